//! Where an event's fields lie with 64-bit pointers: each has a place of its own.

use core::cell::Cell;
use core::ffi::c_void;
use core::mem::offset_of;

use super::{Base, EventRef, Function, Keep, Kind, State, TaskRef, Watch, What};
use crate::mem::list::Links;
use crate::mem::{self};
use crate::sys::Fd;

/// Unlikely in memory that was never initialised, which is where debug mode looks for it.
const LIBRARY_MARK: u32 = 0xe7e2_71de;

/// `struct event_callback`: what an active queue needs.
#[repr(C)]
pub struct Task {
    pub(super) queue: Links<TaskRef<'static>>,
    pub(in crate::event) state: Cell<State>,
    pub(in crate::event) priority: Cell<u8>,
    kind: Cell<Kind>,
    /// [`LIBRARY_MARK`] in the events that the library made for itself.
    maker: Cell<u32>,
    pub(super) function: Cell<Function>,
    pub(super) argument: Cell<*mut c_void>,
}

/// `struct event`, but for its last field. The task, `fd`, `base`, `what` and `result` are where programs
/// expect them; the rest lies in fields and padding that are private in C.
#[repr(C)]
pub struct Event {
    pub(super) task: Task,
    pub(in crate::event) deadline: Cell<Deadline>,
    pub(in crate::event) slot: Cell<u32>,
    calls: Cell<u32>,
    pub(in crate::event) fd: Cell<Fd>,
    watched_fd: Cell<Fd>,
    pub(super) base: Cell<*mut Base>,
    pub(super) siblings: Links<EventRef<'static>>,
    interval: Cell<i64>,
    /// An event that timed out soon after this one. It may be gone: only ever prefetch it.
    follower: Cell<*const Event>,
    pub(in crate::event) what: Cell<What>,
    pub(in crate::event) result: Cell<What>,
    watched: Cell<What>,
    parked: Cell<bool>,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(in crate::event) struct Deadline(pub i64);

/// A watch that is one of the two events of a `struct bufferevent`. Its counts fit into the last field.
pub type StreamWatch = Watch<Keep>;

impl StreamWatch {
    /// # Safety
    /// None here; a 32-bit build has conditions.
    pub unsafe fn for_stream() -> Self {
        Self::new()
    }
}

impl Task {
    #[inline]
    pub fn kind(&self) -> Kind {
        self.kind.get()
    }

    #[inline]
    pub(super) const fn with_kind(mut self, kind: Kind) -> Self {
        self.kind = Cell::new(kind);
        self
    }

    #[inline]
    pub(super) fn set_kind(&self, kind: Kind) {
        self.kind.set(kind);
    }
}

impl Event {
    /// Whether the library made this event for itself, so that debug mode has no record of it.
    pub fn is_the_librarys(&self) -> bool {
        self.task.maker.get() == LIBRARY_MARK
    }

    #[inline]
    pub(super) fn mark_as_the_librarys(&self) {
        self.task.maker.set(LIBRARY_MARK);
    }

    /// The last timeout in nanoseconds, or zero. A persistent event repeats it.
    #[inline(always)]
    pub(in crate::event) fn interval(&self) -> i64 {
        self.interval.get()
    }

    #[inline(always)]
    pub(in crate::event) fn set_interval(&self, interval: i64) {
        self.interval.set(interval);
    }

    /// How often the callback of an active signal event is due.
    #[inline(always)]
    pub(in crate::event) fn calls(&self) -> u32 {
        self.calls.get()
    }

    #[inline(always)]
    pub(in crate::event) fn set_calls(&self, calls: u32) {
        self.calls.set(calls);
    }

    /// `fd` as it was when the event was inserted; programs overwrite the original.
    #[inline(always)]
    pub(in crate::event) fn watched_fd(&self) -> Fd {
        self.watched_fd.get()
    }

    /// Comes after [`Event::set_watched`].
    #[inline(always)]
    pub(in crate::event) fn set_watched_fd(&self, fd: Fd) {
        self.watched_fd.set(fd);
    }

    /// The conditions and `EDGE` of `what`, as they were when the event was inserted.
    #[inline(always)]
    pub(in crate::event) fn watched(&self) -> What {
        self.watched.get()
    }

    #[inline(always)]
    pub(in crate::event) fn set_watched(&self, what: What) {
        self.watched.set(what);
    }

    /// Not inserted, but the kernel may still watch `watched_fd` on its behalf.
    #[inline(always)]
    pub(in crate::event) fn is_parked(&self) -> bool {
        self.parked.get()
    }

    /// Returns whether it was.
    #[inline(always)]
    pub(in crate::event) fn set_parked(&self, parked: bool) -> bool {
        self.parked.replace(parked)
    }

    #[inline(always)]
    fn prefetch_at(start: *const Self) {
        for offset in [0, 64, offset_of!(Self, parked)] {
            mem::prefetch(start.wrapping_byte_add(offset));
        }
    }

    /// Starts loading the event.
    #[inline(always)]
    pub(in crate::event) fn prefetch_fields(&self) {
        Self::prefetch_at(self);
    }

    #[inline(always)]
    pub(in crate::event) fn set_follower(&self, follower: &Self) {
        self.follower.set(follower);
    }

    #[inline(always)]
    pub(in crate::event) fn prefetch_follower(&self) {
        Self::prefetch_at(self.follower.get());
    }
}
