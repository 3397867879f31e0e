//! `struct event`, and the only ways from a pointer to an event that the loop may use.
//!
//! The program owns this memory, and any callback may free it. So the loop's lists hold [`EventRef`]s, which
//! are borrowed from a guard of the base's lock ([`access`]), and calling the program needs that guard whole.

mod access;
mod calls;
#[allow(non_camel_case_types)]
pub mod declared;
mod embedded;

use core::cell::Cell;
use core::ffi::{c_int, c_short, c_void};
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, offset_of};
use core::ops::Deref;
use core::ptr::{self, NonNull};

pub use access::{Base, Dispatcher, Locked};
pub use calls::{Call, Finalizer, OnEvent, Turn};
pub use embedded::{Deferred, Scheduled, Watch};

use crate::flags;
use crate::mem::list::{Links, Node};
use crate::mem::{self, AnyWeak, Box, NoMemory, Shared};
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

/// Unlikely in memory that was never initialised, which is where debug mode looks for it.
const LIBRARY_MARK: u32 = 0xe7e2_71de;

/// `struct event_callback`: what an active queue needs.
#[repr(C)]
pub struct Task {
    queue: Links<TaskRef<'static>>,
    pub(super) state: Cell<State>,
    pub(super) priority: Cell<u8>,
    kind: Cell<Kind>,
    /// [`LIBRARY_MARK`] in the events that the library made for itself.
    maker: Cell<u32>,
    function: Cell<Function>,
    argument: Cell<*mut c_void>,
}

impl Task {
    const fn new(kind: Kind) -> Self {
        Self {
            queue: Links::new(),
            state: Cell::new(State::NONE),
            priority: Cell::new(0),
            kind: Cell::new(kind),
            maker: Cell::new(0),
            function: Cell::new(Function { event: None }),
            argument: Cell::new(ptr::null_mut()),
        }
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
    pub fn kind(&self) -> Kind {
        self.kind.get()
    }

    /// Whether the library made this event for itself, so that debug mode has no record of it.
    pub fn is_the_librarys(&self) -> bool {
        self.maker.get() == LIBRARY_MARK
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

/// `struct event`. The task, `fd`, `base`, `what` and `result` are where programs expect them; the rest
/// lies in fields and padding that are private in C.
#[repr(C)]
pub struct Event {
    task: Task,
    pub(super) deadline: Cell<i64>,
    pub(super) slot: Cell<u32>,
    /// How often the callback of an active signal event is due.
    pub(super) calls: Cell<u32>,
    pub(super) fd: Cell<Fd>,
    /// `fd` as it was when the event was inserted; programs overwrite the original.
    pub(super) watched_fd: Cell<Fd>,
    base: Cell<*mut Base>,
    siblings: Links<EventRef<'static>>,
    /// The last timeout in nanoseconds, or zero. A persistent event repeats it.
    pub(super) interval: Cell<i64>,
    /// An event that timed out soon after this one. It may be gone: only ever prefetch it.
    follower: Cell<*const Event>,
    pub(super) what: Cell<What>,
    pub(super) result: Cell<What>,
    /// `what` as it was when the event was inserted.
    pub(super) watched: Cell<What>,
    /// Not inserted, but the kernel may still watch `watched_fd` on its behalf.
    pub(super) parked: Cell<bool>,
    /// In a `Watch` only: keeps `base` allocated.
    held_base: ManuallyDrop<Cell<Option<Shared<Base>>>>,
    /// In a `Watch` only: keeps its callback's argument allocated.
    owner: ManuallyDrop<Cell<AnyWeak>>,
}

const _: () = {
    assert!(size_of::<Task>() == 40 && size_of::<Event>() == 128);
    assert!(offset_of!(Event, task.state) == 16 && offset_of!(Event, task.priority) == 18);
    assert!(offset_of!(Event, task.function) == 24 && offset_of!(Event, task.argument) == 32);
    assert!(offset_of!(Event, fd) == 56 && offset_of!(Event, base) == 64);
    assert!(offset_of!(Event, what) == 104 && offset_of!(Event, result) == 106);
};

impl Deref for Event {
    type Target = Task;
    #[inline]
    fn deref(&self) -> &Task {
        &self.task
    }
}

impl Event {
    /// All zeros, which is an event that is not initialised.
    const fn zeroed() -> Self {
        // SAFETY: every field is a number, a pointer that may be null, or `Kind::Event`.
        unsafe { core::mem::zeroed() }
    }

    /// # Safety
    /// `event` is a `struct event` that was initialised or zeroed. It stays in place for `'a`, and afterwards
    /// while it is pending or active. Its base, if it has one, is alive as long.
    #[inline]
    pub unsafe fn from_ptr<'a>(event: *const c_void) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*event.cast() }
    }

    /// Sets up the memory at `event`, which need not hold anything. The fields of a `Watch` are left alone.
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
            event.write_bytes(0, offset_of!(Self, held_base));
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
        Ok(Box::into_raw(Box::new(Self::zeroed())?).cast())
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

    #[inline(always)]
    fn prefetch_at(start: *const Self) {
        for offset in [0, 64, offset_of!(Self, parked)] {
            mem::prefetch(start.wrapping_byte_add(offset));
        }
    }

    /// Starts loading the event.
    #[inline(always)]
    pub(super) fn prefetch_fields(&self) {
        Self::prefetch_at(self);
    }

    #[inline(always)]
    pub(super) fn set_follower(&self, follower: &Self) {
        self.follower.set(follower);
    }

    #[inline(always)]
    pub(super) fn prefetch_follower(&self) {
        Self::prefetch_at(self.follower.get());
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
