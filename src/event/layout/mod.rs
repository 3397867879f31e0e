//! `struct event` as the loop sees it, and the handles by which the loop reaches one.
//!
//! The program owns this memory. It promises to keep it in place from `event_add` until the event is deleted
//! or its callback begins, and during each call that it makes with it. The loop keeps a handle for no longer.
//! `B` is the loop's type, which this room does not know.

#[allow(non_camel_case_types)]
pub mod declared;
pub mod embedded;

use core::cell::Cell;
use core::ffi::{c_int, c_short, c_void};
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, offset_of};
use core::ops::Deref;
use core::ptr::{self, NonNull};

use crate::engine::call::{enter, enter_for};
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
pub(super) type DeferredFn = unsafe fn(*mut c_void, Turn);

/// Why a deferred callback runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    Loop,
    /// The base is being freed, and takes no more events.
    BaseFreed,
}

/// Says which field of [`Function`] is set, and who frees the event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Event = 0,
    /// The library made the event, and frees it after one callback.
    Once,
    Finalizer,
    FreeingFinalizer,
    /// A bare [`Header`] with no event around it.
    Deferred,
}

#[derive(Clone, Copy)]
pub(super) union Function {
    pub event: Option<EventFn>,
    pub finalizer: Option<FinalizerFn>,
    pub deferred: DeferredFn,
}

/// Unlikely in memory that was never initialised, which is where debug mode looks for it.
pub(super) const LIBRARY_MARK: u32 = 0xe7e2_71de;

/// `struct event_callback`: what an active queue needs.
#[repr(C)]
pub struct Header<B> {
    queue: Links<Task<B>>,
    pub(crate) state: Cell<State>,
    pub(crate) priority: Cell<u8>,
    pub(super) kind: Cell<Kind>,
    /// [`LIBRARY_MARK`] in the events that the library made for itself.
    pub(super) maker: Cell<u32>,
    pub(super) function: Cell<Function>,
    pub(super) argument: Cell<*mut c_void>,
}

impl<B> Header<B> {
    pub(super) const fn new(kind: Kind) -> Self {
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
    pub(crate) fn mark(&self, state: State) {
        self.state.set(self.state.get() | state);
    }

    #[inline]
    pub(crate) fn unmark(&self, state: State) {
        self.state.set(self.state.get() - state);
    }
}

/// `struct event`. The header, `fd`, `base`, `what` and `result` are where programs expect them; the rest
/// lies in fields and padding that are private in C.
#[repr(C)]
pub struct Fields<B> {
    header: Header<B>,
    pub(crate) deadline: Cell<i64>,
    pub(crate) slot: Cell<u32>,
    /// How often the callback of an active signal event is due.
    pub(crate) calls: Cell<u32>,
    pub(crate) fd: Cell<Fd>,
    /// `fd` as it was when the event was inserted; programs overwrite the original.
    pub(crate) watched_fd: Cell<Fd>,
    pub(super) base: Cell<*mut B>,
    siblings: Links<Event<B>>,
    /// The last timeout in nanoseconds, or zero. A persistent event repeats it.
    pub(crate) interval: Cell<i64>,
    /// An event that timed out soon after this one. It may be gone: only ever prefetch it.
    follower: Cell<*const Fields<B>>,
    pub(crate) what: Cell<What>,
    pub(crate) result: Cell<What>,
    /// `what` as it was when the event was inserted.
    pub(crate) watched: Cell<What>,
    /// Not inserted, but the kernel may still watch `watched_fd` on its behalf.
    pub(crate) parked: Cell<bool>,
    /// In a `Watch` only: keeps `base` allocated.
    pub(super) held_base: ManuallyDrop<Cell<Option<Shared<B>>>>,
    /// In a `Watch` only: keeps its callback's argument allocated.
    pub(super) owner: ManuallyDrop<Cell<AnyWeak>>,
}

const _: () = {
    type F = Fields<()>;
    assert!(size_of::<Header<()>>() == 40 && size_of::<F>() == 128);
    assert!(offset_of!(F, header.state) == 16 && offset_of!(F, header.priority) == 18);
    assert!(offset_of!(F, header.function) == 24 && offset_of!(F, header.argument) == 32);
    assert!(offset_of!(F, fd) == 56 && offset_of!(F, base) == 64);
    assert!(offset_of!(F, what) == 104 && offset_of!(F, result) == 106);
};

impl<B> Fields<B> {
    /// All zeros, which is an event that is not initialised.
    pub(super) const fn zeroed() -> Self {
        // SAFETY: every field is a number, a pointer that may be null, or `Kind::Event`.
        unsafe { core::mem::zeroed() }
    }

    #[inline(always)]
    fn prefetch(start: *const Self) {
        for offset in [0, 64, offset_of!(Self, parked)] {
            mem::prefetch(start.wrapping_byte_add(offset));
        }
    }
}

impl<B> Deref for Fields<B> {
    type Target = Header<B>;
    #[inline]
    fn deref(&self) -> &Header<B> {
        &self.header
    }
}

/// The program's callback with its argument.
#[derive(Clone, Copy)]
pub struct Callback {
    function: Option<EventFn>,
    argument: *mut c_void,
}

impl Callback {
    /// # Safety
    /// `function` may be called with `argument` whenever the event that gets it is active.
    pub unsafe fn new(function: Option<EventFn>, argument: *mut c_void) -> Self {
        Self { function, argument }
    }

    /// A callback that does nothing.
    pub const NONE: Self = Self { function: None, argument: ptr::null_mut() };

    pub fn parts(self) -> (Option<EventFn>, *mut c_void) {
        (self.function, self.argument)
    }

    /// `event` is only an address for the profiler.
    #[inline(always)]
    pub(crate) fn call(self, event: usize, fd: Fd, what: What) {
        if let Some(function) = self.function {
            // SAFETY: the promise made to `new`.
            enter_for(event, function as usize, || unsafe { function(fd.0, what.0, self.argument) });
        }
    }
}

/// The program's last word on an event.
#[derive(Clone, Copy)]
pub struct Finalizer(Option<FinalizerFn>);

impl Finalizer {
    /// # Safety
    /// `function` may be called once, with the event that gets it and that event's argument.
    pub unsafe fn new(function: Option<FinalizerFn>) -> Self {
        Self(function)
    }
}

macro_rules! handle {
    ($(#[$meta:meta])* $name:ident, $target:ident, $links:ident) => {
        $(#[$meta])*
        #[repr(transparent)]
        pub struct $name<B>(pub(super) NonNull<$target<B>>, PhantomData<*mut B>);

        impl<B> $name<B> {
            #[inline]
            pub(super) fn at(address: NonNull<$target<B>>) -> Self {
                Self(address, PhantomData)
            }

            #[inline]
            pub fn as_ptr(self) -> *mut c_void {
                self.0.as_ptr().cast()
            }
        }

        impl<B> Clone for $name<B> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<B> Copy for $name<B> {}

        impl<B> PartialEq for $name<B> {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0
            }
        }

        impl<B> Deref for $name<B> {
            type Target = $target<B>;
            #[inline(always)]
            fn deref(&self) -> &$target<B> {
                // SAFETY: the promise at the top of this file; every field is a `Cell`.
                unsafe { self.0.as_ref() }
            }
        }

        impl<B> Node for $name<B> {
            #[inline(always)]
            fn links(&self) -> &Links<Self> {
                &self.$links
            }
        }
    };
}

handle!(
    /// An event. Its list is that of its descriptor or signal.
    Event, Fields, siblings
);
handle!(
    /// An event or a deferred callback. Its list is an active queue.
    Task, Header, queue
);

impl<B> Event<B> {
    /// # Safety
    /// `event` is a `struct event` that was initialised or zeroed, under the promise at the top of this
    /// file. Its base, if it has one, is alive.
    #[inline]
    pub unsafe fn from_ptr(event: *const c_void) -> Self {
        // SAFETY: the caller's promise.
        Self::at(unsafe { NonNull::new_unchecked(event.cast_mut().cast()) })
    }

    /// Sets up the memory at `event`, which need not hold anything. The fields of a `Watch` are left alone.
    ///
    /// # Safety
    /// As for [`Event::from_ptr`], except that any content will do. The event is in no list.
    #[inline]
    pub unsafe fn initialize(event: *mut c_void, fd: Fd, what: What, callback: Callback) -> Self {
        // SAFETY: the memory is writable, and zero is valid for all of these fields.
        let event = unsafe {
            event.write_bytes(0, offset_of!(Fields<B>, held_base));
            Self::from_ptr(event)
        };
        event.state.set(State::INITIALIZED);
        event.function.set(Function { event: callback.function });
        event.argument.set(callback.argument);
        event.fd.set(fd);
        event.what.set(what);
        event
    }

    /// Memory for an event, to be given back by [`Event::free`].
    pub fn allocate() -> Result<*mut c_void, NoMemory> {
        Ok(Box::into_raw(Box::new(Fields::<B>::zeroed())?).cast())
    }

    /// An event that the loop frees, by [`Event::dispose`].
    pub(crate) fn once(fd: Fd, what: What, callback: Callback) -> Result<Self, NoMemory> {
        // SAFETY: the memory is fresh, and stays until `dispose`.
        let event = unsafe { Self::initialize(Self::allocate()?, fd, what, callback) };
        event.kind.set(Kind::Once);
        event.maker.set(LIBRARY_MARK);
        Ok(event)
    }

    /// Frees an event of the loop's own that is in no list. Any other event is left alone.
    pub(crate) fn dispose(self) {
        if self.kind() == Kind::Once && !self.is(State::PENDING) {
            // SAFETY: only `once` makes this kind, and no list holds another handle.
            unsafe { self.free() }
        }
    }

    /// # Safety
    /// The event came from [`Event::allocate`], is in no list, and is not used again.
    pub unsafe fn free(self) {
        // SAFETY: the caller's promise.
        unsafe { mem::hooks::free(self.0.as_ptr().cast()) }
    }

    #[inline]
    pub fn task(self) -> Task<B> {
        Task::at(self.0.cast())
    }

    #[inline]
    pub fn base_ptr(self) -> *mut B {
        self.base.get()
    }

    #[inline]
    pub fn base(&self) -> Option<&B> {
        // SAFETY: the program keeps a base alive while it uses that base's events.
        unsafe { self.base.get().as_ref() }
    }

    #[inline]
    pub(crate) fn set_base(self, base: &Shared<B>) {
        self.base.set(base.as_ptr());
    }

    /// Nothing, once the event is being finalized.
    #[inline]
    pub fn callback(self) -> Callback {
        let function = if matches!(self.kind(), Kind::Event | Kind::Once) {
            // SAFETY: these kinds have that field.
            unsafe { self.function.get().event }
        } else {
            None
        };
        Callback { function, argument: self.argument.get() }
    }

    /// With `free`, the finalizer also frees the event.
    ///
    /// # Safety
    /// If `free`, the event came from [`Event::allocate`], and its owner gives it up.
    pub unsafe fn finalization(self, finalizer: Finalizer, free: bool) -> impl FnOnce() {
        move || {
            self.kind.set(if free { Kind::FreeingFinalizer } else { Kind::Finalizer });
            self.function.set(Function { finalizer: finalizer.0 });
        }
    }

    /// Runs the finalizer of an event that is in no list. The event may be gone afterwards.
    pub(crate) fn run_finalizer(self) {
        let kind = self.kind();
        if !matches!(kind, Kind::Finalizer | Kind::FreeingFinalizer) {
            return;
        }
        // SAFETY: these kinds have that field; the promises made to `Finalizer::new` and `finalization`.
        unsafe {
            if let Some(function) = self.function.get().finalizer {
                enter(function as usize, || function(self.as_ptr(), self.argument.get()));
            }
            if kind == Kind::FreeingFinalizer {
                self.free();
            }
        }
    }

    /// Starts loading the event.
    #[inline(always)]
    pub fn prefetch_fields(self) {
        Fields::prefetch(self.0.as_ptr());
    }

    /// Starts loading the deadline and the slot.
    #[inline(always)]
    pub fn prefetch_timer(self) {
        mem::prefetch(self.deadline.as_ptr());
        mem::prefetch(self.slot.as_ptr());
    }

    #[inline(always)]
    pub(crate) fn set_follower(self, follower: Self) {
        self.follower.set(follower.0.as_ptr());
    }

    #[inline(always)]
    pub(crate) fn prefetch_follower(self) {
        Fields::prefetch(self.follower.get());
    }
}

impl<B> Task<B> {
    /// The event, unless this is a deferred callback.
    #[inline]
    pub fn event(self) -> Option<Event<B>> {
        (self.kind() != Kind::Deferred).then(|| Event::at(self.0.cast()))
    }
}
