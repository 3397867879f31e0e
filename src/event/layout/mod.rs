//! `struct event`, and the only ways from a pointer to an event that the loop may use.
//!
//! The program owns this memory, and any callback may free it. So the loop's lists hold [`EventRef`]s, which
//! are borrowed from a guard of the base's lock ([`access`]), and calling the program needs that guard whole.

mod access;
mod calls;
#[allow(non_camel_case_types)]
pub mod declared;
mod embedded;
#[cfg_attr(target_pointer_width = "32", path = "narrow.rs")]
#[cfg_attr(target_pointer_width = "64", path = "wide.rs")]
mod fields;

use core::ffi::{c_int, c_short, c_void};
use core::marker::PhantomData;
use core::mem::offset_of;
use core::ops::Deref;
use core::ptr::{self, NonNull};

pub use access::{Base, Dispatcher, Locked};
pub use calls::{Call, Finalizer, OnEvent, Turn};
pub use embedded::{Deferred, Keep, Keeps, Scheduled, Watch};
pub(super) use fields::Deadline;
pub use fields::{Event, StreamWatch, Task};

use crate::flags;
use crate::mem::list::{Links, Node};
use crate::mem::{self, Box, NoMemory};
use crate::sys::Fd;

flags! {
    /// The `EV_*` flags.
    pub struct What: c_short {
        const TIMEOUT = 0x01;
        const READ = 0x02;
        const WRITE = 0x04;
        const SIGNAL = 0x08;
        const PERSIST = 0x10;
        const EDGE = 0x20;
        const FINALIZE = 0x40;
        const CLOSED = 0x80;
        /// For the library's own watches: another turn in the same iteration.
        const ROUND = 0x100;
        const IO = 0x86;
        /// Everything that can be waited for, but a timeout.
        const WATCHABLE = 0x8e;
    }
}

flags! {
    /// The `EVLIST_*` flags.
    pub struct State: c_short {
        const ARMED = 0x01;
        /// Linked to its descriptor or signal.
        const INSERTED = 0x02;
        const ACTIVE = 0x08;
        /// Does not keep the loop running.
        const BACKGROUND = 0x10;
        /// To become active in the next iteration.
        const LATER = 0x20;
        const FINALIZING = 0x40;
        const INITIALIZED = 0x80;
        /// The library's own watches can wait for these turns too.
        const PRESUMED = 0x100;
        const NEXT_ROUND = 0x200;
        const AWAITS_TURN = 0x300;
        /// A deferred callback that waits for the base to be freed.
        const AT_CLOSE = 0x400;
        const QUEUED = 0x328;
        const PENDING = 0x32b;
    }
}

pub type EventFn = unsafe extern "C" fn(c_int, c_short, *mut c_void);
pub type FinalizerFn = unsafe extern "C" fn(*mut c_void, *mut c_void);

/// Says which field of [`Function`] is set, and who frees the event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Event = 0,
    /// The library made the event, and frees it after one callback.
    Once,
    Finalizer,
    FreeingFinalizer,
    /// A bare [`Task`] with no event around it.
    Deferred,
    /// The bare task that ends a loop.
    Exit,
}

#[derive(Clone, Copy)]
union Function {
    event: Option<EventFn>,
    finalizer: Option<FinalizerFn>,
    deferred: unsafe extern "C" fn(c_int, *mut c_void),
}

impl Task {
    const fn new(kind: Kind) -> Self {
        // SAFETY: every field is a number, a pointer that may be null, or `Kind::Event`.
        unsafe { core::mem::zeroed::<Self>() }.with_kind(kind)
    }

    pub(super) const fn exit() -> Self {
        Self::new(Kind::Exit)
    }

    /// An identity to compare, which stays meaningful after a callback.
    #[inline]
    pub fn address(&self) -> usize {
        ptr::from_ref(self).expose_provenance()
    }

    #[inline]
    pub fn is(&self, any_of: State) -> bool {
        self.state.get().intersects(any_of)
    }

    #[inline]
    pub(super) fn mark(&self, state: State) {
        self.state.set(self.state.get() | state);
    }

    #[inline]
    pub(super) fn unmark(&self, state: State) {
        self.state.set(self.state.get() - state);
    }
}

const _: () = {
    use declared::{event, event_callback as task};
    assert!(size_of::<Task>() == size_of::<task>() && align_of::<Event>() == align_of::<event>());
    assert!(size_of::<StreamWatch>() == size_of::<event>());
    assert!(offset_of!(Task, state) == offset_of!(task, evcb_flags));
    assert!(offset_of!(Task, priority) == offset_of!(task, evcb_pri));
    assert!(offset_of!(Task, function) == offset_of!(task, evcb_cb_union));
    assert!(offset_of!(Task, argument) == offset_of!(task, evcb_arg));
    assert!(offset_of!(Event, fd) == offset_of!(event, ev_fd));
    assert!(offset_of!(Event, base) == offset_of!(event, ev_base));
    assert!(offset_of!(Event, what) == offset_of!(event, ev_events));
    assert!(offset_of!(Event, result) == offset_of!(event, ev_res));
};

impl Deref for Event {
    type Target = Task;
    #[inline]
    fn deref(&self) -> &Task {
        &self.task
    }
}

impl Event {
    /// # Safety
    /// `event` is a `struct event` that was initialised or zeroed. It stays in place for `'a`, and afterwards
    /// while it is pending or active. Its base, if it has one, is alive as long.
    #[inline]
    pub unsafe fn from_ptr<'a>(event: *const c_void) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*event.cast() }
    }

    /// Sets up the memory at `event`, which need not hold anything. The counts of a `Watch` are left alone.
    ///
    /// # Safety
    /// As for [`Event::from_ptr`], except that any content will do. The event is in no list. `function` may be
    /// called with `argument` whenever the event is active.
    #[inline]
    pub unsafe fn initialize<'a>(
        event: *mut c_void,
        fd: Fd,
        what: What,
        function: Option<EventFn>,
        argument: *mut c_void,
    ) -> &'a Self {
        // SAFETY: the memory is writable, and zero is valid for all of these fields.
        let event = unsafe {
            event.write_bytes(0, size_of::<Self>());
            Self::from_ptr(event)
        };
        event.state.set(State::INITIALIZED);
        event.function.set(Function { event: function });
        event.argument.set(argument);
        event.fd.set(fd);
        event.what.set(what);
        event
    }

    /// Memory for an event, to be given back by [`Event::free`].
    pub fn allocate() -> Result<*mut c_void, NoMemory> {
        Ok(Box::into_raw(Box::new([0usize; size_of::<declared::event>() / size_of::<usize>()])?).cast())
    }

    /// # Safety
    /// The event came from [`Event::allocate`], is in no list, and is not used again.
    pub unsafe fn free(event: *mut c_void) {
        // SAFETY: the caller's promise.
        unsafe { mem::hooks::free(event.cast()) }
    }

    #[inline]
    pub fn as_ptr(&self) -> *mut c_void {
        ptr::from_ref(self).cast_mut().cast()
    }

    #[inline]
    pub fn base_ptr(&self) -> *mut Base {
        self.base.get()
    }

    /// Gives an event that is not pending a base, and its middle priority.
    ///
    /// # Safety
    /// `base` is in a counted block, which outlives the use of the event.
    #[inline]
    pub unsafe fn join(&self, base: &Base) {
        self.base.set(ptr::from_ref(base).cast_mut());
        self.priority.set(base.default_priority());
    }

    /// The callback and its argument. An event that is being finalized has no callback.
    #[inline]
    pub fn callback(&self) -> (Option<EventFn>, *mut c_void) {
        let has_one = matches!(self.kind(), Kind::Event | Kind::Once);
        // SAFETY: these kinds have that field.
        (if has_one { unsafe { self.function.get().event } } else { None }, self.argument.get())
    }
}

macro_rules! handle {
    ($(#[$meta:meta])* $name:ident, $target:ident, $links:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq)]
        #[repr(transparent)]
        pub struct $name<'t>(NonNull<$target>, PhantomData<&'t ()>);

        impl Deref for $name<'_> {
            type Target = $target;
            #[inline(always)]
            fn deref(&self) -> &$target {
                // SAFETY: it was pending, or lent by the caller, when the guard was borrowed, and nothing
                // can free it before that borrow ends. Every field is a `Cell`.
                unsafe { self.0.as_ref() }
            }
        }

        impl Node for $name<'_> {
            #[inline(always)]
            fn links(&self) -> &Links<Self> {
                // SAFETY: only a lifetime differs. The neighbours in a list are pending, and so as alive.
                unsafe { &*ptr::from_ref(&self.$links).cast() }
            }
        }
    };
}

handle!(
    /// An event, for as long as no callback can run. Its list is that of its descriptor or signal.
    EventRef, Event, siblings
);
handle!(
    /// An event or a bare task, for as long as no callback can run. Its list is an active queue.
    TaskRef, Task, queue
);

impl<'t> EventRef<'t> {
    #[inline(always)]
    fn to(event: &'t Event) -> Self {
        Self(event.into(), PhantomData)
    }

    #[inline]
    pub fn task(self) -> TaskRef<'t> {
        TaskRef(self.0.cast(), PhantomData)
    }
}

impl<'t> TaskRef<'t> {
    #[inline(always)]
    fn to(task: &'t Task) -> Self {
        Self(task.into(), PhantomData)
    }

    /// The event, unless the task is bare.
    #[inline]
    pub fn event(self) -> Option<EventRef<'t>> {
        (!matches!(self.kind(), Kind::Deferred | Kind::Exit)).then(|| EventRef(self.0.cast(), PhantomData))
    }
}
