//! The active queues: one for each priority, and one for the next iteration.

use core::cell::Cell;
use core::ffi::c_int;

use super::requests::Requests;
use super::{Event, EventRef, Loop, State, TaskRef, What, debug};
use crate::mem::list::List;
use crate::sys::{Errno, Result};

/// A task is in `by_priority` exactly while it is `ACTIVE`, and in `later` exactly while it is `LATER`.
#[repr(C)]
pub(super) struct Queues<'t> {
    /// The least urgent priority. It changes only while every queue is empty.
    last: Cell<u8>,
    later: Cell<List<TaskRef<'t>>>,
    by_priority: [Cell<List<TaskRef<'t>>>; 256],
}

impl<'t> Queues<'t> {
    pub fn new() -> Self {
        Self {
            last: Cell::new(0),
            later: Cell::default(),
            by_priority: [const { Cell::new(List::EMPTY) }; _],
        }
    }

    /// A task may have got its priority when the base had more of them.
    #[inline(always)]
    fn of(&self, task: TaskRef<'t>) -> &Cell<List<TaskRef<'t>>> {
        self.at(task.priority.get().min(self.last.get()))
    }

    #[inline(always)]
    pub fn at(&self, priority: u8) -> &Cell<List<TaskRef<'t>>> {
        &self.by_priority[usize::from(priority)]
    }

    #[inline]
    pub fn most_urgent(&self) -> Option<u8> {
        (0..=self.last.get()).find(|&priority| !self.at(priority).get().is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = TaskRef<'t>> {
        let queues = (0..=self.last.get()).map(|priority| self.at(priority));
        queues.chain([&self.later]).flat_map(|queue| queue.get().iter())
    }
}

impl Event {
    /// [`Event::activate`] in any state.
    #[inline(never)]
    pub(super) fn activate_in_full(&self, what: What, calls: u32) {
        let _ = self.locked_for("event_active", |locked| {
            let (_, event) = locked.get();
            if event.what.get().intersects(What::SIGNAL) && !event.is(State::ACTIVE) {
                locked.await_callback();
            }
            let (base, event) = locked.get();
            if event.is(State::FINALIZING) || base.is_closed() {
                return;
            }
            if !event.is(State::ACTIVE) {
                event.set_calls(calls);
            }
            base.activate(event, what);
            base.wake();
        });
    }

    /// Fails while the event is active, and for a priority that its base lacks.
    pub fn set_priority(&self, priority: c_int) -> Result<()> {
        debug::require_initialized(self, "event_priority_set");
        let set = self.with_base(|base, event| {
            let valid = u8::try_from(priority).ok().filter(|&priority| priority <= base.queues.last.get());
            valid.filter(|_| !event.is(State::ACTIVE)).map(|priority| event.priority.set(priority))
        });
        set.flatten().ok_or(Errno::INVAL)
    }
}

impl<'t> Loop<'t> {
    pub fn priorities(&self) -> c_int {
        c_int::from(self.queues.last.get()) + 1
    }

    /// The middle priority, which new events get.
    #[inline]
    pub fn default_priority(&self) -> u8 {
        self.queues.last.get().div_ceil(2)
    }

    /// Fails while anything is active.
    pub fn set_priorities(&self, count: c_int) -> Result<()> {
        let last = u8::try_from(count).ok().and_then(|count| count.checked_sub(1));
        self.queues.last.set(last.filter(|_| self.active.get() == 0).ok_or(Errno::INVAL)?);
        Ok(())
    }

    /// Queues `event`, or adds `what` to the reasons for which it is queued.
    #[inline(always)]
    pub(super) fn activate(&self, event: EventRef<'t>, what: What) {
        let queued = event.is(State::QUEUED);
        event.result.set(event.result.get().when(queued) | what);
        if queued {
            if event.is(State::ACTIVE) {
                return;
            }
            self.deactivate(event.task());
        }
        if event.priority.get() < self.running_priority.get() {
            self.request(Requests::POLL_AGAIN);
        }
        self.enqueue(event.task());
    }

    /// Like [`Loop::activate`], for an event that may be a signal's: its callback is due at least once.
    #[inline(always)]
    pub(super) fn activate_once(&self, event: EventRef<'t>, what: What) {
        if !event.is(State::ACTIVE) {
            event.set_calls(1);
        }
        self.activate(event, what);
    }

    /// Appends a task that is not queued to the queue of its priority.
    #[inline(always)]
    pub(super) fn enqueue(&self, task: TaskRef<'t>) {
        self.queues.of(task).update(|queue| queue.with_back(task));
        self.occupy(task, State::ACTIVE);
        self.active.raise(true);
    }

    /// Queues a task that is not queued for after the next poll.
    pub(super) fn enqueue_later(&self, task: TaskRef<'t>) {
        self.queues.later.update(|queue| queue.with_back(task));
        self.occupy(task, State::LATER);
        self.active.raise(true);
    }

    /// Takes `task` out of its queue, if it is in one.
    #[inline(always)]
    pub(super) fn deactivate(&self, task: TaskRef<'t>) {
        if !task.is(State::QUEUED) {
        } else if task.is(State::AWAITS_TURN) {
            self.cancel_turn(task);
        } else {
            self.dequeue(task, if task.is(State::LATER) { &self.queues.later } else { self.queues.of(task) });
        }
    }

    #[inline(always)]
    pub(super) fn dequeue(&self, task: TaskRef<'t>, queue: &Cell<List<TaskRef<'t>>>) {
        queue.update(|queue| queue.without(task));
        self.vacate(task, State::QUEUED);
        self.active.lower(true);
    }

    /// Moves what waited for this iteration into the active queues.
    #[inline]
    pub(super) fn promote_later(&self) {
        while let Some(task) = self.queues.later.get().first() {
            self.dequeue(task, &self.queues.later);
            self.enqueue(task);
        }
    }

    pub(super) fn take_any_active(&self) -> Option<TaskRef<'t>> {
        self.queues.iter().chain(self.turns.iter()).next().inspect(|&task| self.deactivate(task))
    }
}
