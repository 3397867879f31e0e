//! Where an event's fields lie with 32-bit pointers. `struct event` then has 64 bytes, aligned to 4, so the
//! small values share words. `wide.rs` says what each method means.

use core::cell::Cell;
use core::ffi::{c_short, c_void};

use super::{Base, EventRef, Function, Kind, State, TaskRef, Watch, What};
use crate::mem::list::Links;
use crate::sys::Fd;

// The parts of `Task::bits`. `EDGE` and `CLOSED` of the watched conditions keep their values there.
const KIND: u8 = 0x07;
const READ_AND_WRITE: u8 = 0x18;
const EDGE_AND_CLOSED: u8 = 0xa0;
const PARKED: u8 = 0x40;

// The low bits of `Event::interval`, which leave it 36 years.
const MARK_BITS: u32 = 3;
const MARK: i64 = (1 << MARK_BITS) - 1;
const LIBRARY_MARK: i64 = 0b011;

// The low bits of `Event::source` in an event that watches no descriptor. The rest counts its calls.
const SIGNAL_BITS: u32 = 8;
const SIGNAL: u32 = (1 << SIGNAL_BITS) - 1;

/// `struct event_callback`: what an active queue needs.
#[repr(C)]
pub struct Task {
    pub(super) queue: Links<TaskRef<'static>>,
    pub(in crate::event) state: Cell<State>,
    pub(in crate::event) priority: Cell<u8>,
    bits: Cell<u8>,
    pub(super) function: Cell<Function>,
    pub(super) argument: Cell<*mut c_void>,
}

/// `struct event`. The task, `fd`, `base`, `what` and `result` are where programs expect them.
#[repr(C)]
pub struct Event {
    pub(super) task: Task,
    pub(in crate::event) deadline: Cell<Deadline>,
    pub(in crate::event) fd: Cell<Fd>,
    pub(super) base: Cell<*mut Base>,
    pub(super) siblings: Links<EventRef<'static>>,
    interval: Cell<Deadline>,
    pub(in crate::event) what: Cell<What>,
    pub(in crate::event) result: Cell<What>,
    pub(in crate::event) slot: Cell<u32>,
    /// The watched descriptor, or else the watched signal and its calls.
    source: Cell<u32>,
}

/// On Arm an `i64` is aligned to 8.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(in crate::event) struct Deadline(pub i64);

/// A watch that is one of the two events of a `struct bufferevent`, which has no room for its counts.
pub type StreamWatch = Watch<()>;

impl StreamWatch {
    /// # Safety
    /// The watch lies in the block of the owner that it is bound to, and something else keeps its base
    /// allocated until the watch has another or has been dropped.
    pub unsafe fn for_stream() -> Self {
        // SAFETY: every field of an event is a number, or a pointer that may be null.
        unsafe { core::mem::zeroed() }
    }
}

impl Task {
    #[inline]
    pub fn kind(&self) -> Kind {
        use Kind::*;
        let kinds = [Event, Once, Finalizer, FreeingFinalizer, Deferred, Exit];
        kinds.get(usize::from(self.bits.get() & KIND)).copied().unwrap_or(Event)
    }

    #[inline]
    pub(super) const fn with_kind(mut self, kind: Kind) -> Self {
        self.bits = Cell::new(kind as u8);
        self
    }

    #[inline]
    pub(super) fn set_kind(&self, kind: Kind) {
        self.set_bits(KIND, kind as u8);
    }

    #[inline(always)]
    fn set_bits(&self, part: u8, bits: u8) {
        self.bits.set(self.bits.get() & !part | bits & part);
    }
}

impl Event {
    pub fn is_the_librarys(&self) -> bool {
        self.is(State::INITIALIZED) && self.interval.get().0 & MARK == LIBRARY_MARK
    }

    #[inline]
    pub(super) fn mark_as_the_librarys(&self) {
        self.interval.set(Deadline(self.interval.get().0 & !MARK | LIBRARY_MARK));
    }

    #[inline(always)]
    pub(in crate::event) fn interval(&self) -> i64 {
        self.interval.get().0 >> MARK_BITS
    }

    #[inline(always)]
    pub(in crate::event) fn set_interval(&self, interval: i64) {
        let interval = interval.clamp(i64::MIN >> MARK_BITS, i64::MAX >> MARK_BITS);
        self.interval.set(Deadline(interval << MARK_BITS | self.interval.get().0 & MARK));
    }

    #[inline(always)]
    fn holds_descriptor(&self) -> bool {
        self.watched().intersects(What::IO) && (self.is(State::INSERTED) || self.is_parked())
    }

    #[inline(always)]
    pub(in crate::event) fn calls(&self) -> u32 {
        if self.holds_descriptor() { 1 } else { self.source.get() >> SIGNAL_BITS }
    }

    #[inline(always)]
    pub(in crate::event) fn set_calls(&self, calls: u32) {
        if self.what.get().intersects(What::SIGNAL) && !self.holds_descriptor() {
            self.source.set(calls.min(u32::MAX >> SIGNAL_BITS) << SIGNAL_BITS | self.source.get() & SIGNAL);
        }
    }

    #[inline(always)]
    pub(in crate::event) fn watched_fd(&self) -> Fd {
        let source = self.source.get();
        Fd(if self.watched().intersects(What::IO) { source } else { source & SIGNAL }.cast_signed())
    }

    #[inline(always)]
    pub(in crate::event) fn set_watched_fd(&self, fd: Fd) {
        let part = if self.watched().intersects(What::IO) { u32::MAX } else { SIGNAL };
        self.source.set(self.source.get() & !part | fd.0.cast_unsigned() & part);
    }

    #[inline(always)]
    pub(in crate::event) fn watched(&self) -> What {
        let bits = self.task.bits.get();
        What(c_short::from((bits & READ_AND_WRITE) >> 2 | bits & EDGE_AND_CLOSED))
    }

    #[inline(always)]
    pub(in crate::event) fn set_watched(&self, what: What) {
        self.set_bits(READ_AND_WRITE, (what.0 as u8) << 2);
        self.set_bits(EDGE_AND_CLOSED, what.0 as u8);
    }

    #[inline(always)]
    pub(in crate::event) fn is_parked(&self) -> bool {
        self.task.bits.get() & PARKED != 0
    }

    #[inline(always)]
    pub(in crate::event) fn set_parked(&self, parked: bool) -> bool {
        let was = self.is_parked();
        self.set_bits(PARKED, if parked { PARKED } else { 0 });
        was
    }

    // Nothing is prefetched on these processors.

    pub(in crate::event) fn prefetch_fields(&self) {}

    pub(in crate::event) fn set_follower(&self, _: &Self) {}

    pub(in crate::event) fn prefetch_follower(&self) {}
}
