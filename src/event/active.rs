//! The active queues: one for each priority, and one for the next iteration.

use core::cell::Cell;
use core::ffi::c_int;

use super::dispatch::Requests;
use super::{Base, Event, State, Task, What, debug};
use crate::mem::list::List;
use crate::sys::{Errno, Result};

/// A task is in `by_priority` exactly while it is `ACTIVE`, and in `later` exactly while it is `LATER`.
#[repr(C)]
pub(super) struct Queues {
    /// The least urgent priority. It changes only while every queue is empty.
    last: Cell<u8>,
    later: Cell<List<Task>>,
    by_priority: [Cell<List<Task>>; 256],
}

impl Queues {
    pub fn new() -> Self {
        Self {
            last: Cell::new(0),
            later: Cell::default(),
            by_priority: [const { Cell::new(List::EMPTY) }; _],
        }
    }

    /// A task may have got its priority when the base had more of them.
    #[inline(always)]
    fn of(&self, task: Task) -> &Cell<List<Task>> {
        self.at(task.priority.get().min(self.last.get()))
    }

    #[inline(always)]
    pub fn at(&self, priority: u8) -> &Cell<List<Task>> {
        &self.by_priority[usize::from(priority)]
    }

    #[inline]
    pub fn most_urgent(&self) -> Option<u8> {
        (0..=self.last.get()).find(|&priority| !self.at(priority).get().is_empty())
    }

    pub fn iter(&self) -> impl Iterator<Item = Task> {
        let queues = (0..=self.last.get()).map(|priority| self.at(priority));
        queues.chain([&self.later]).flat_map(|queue| queue.get().iter())
    }
}

impl Event {
    /// [`Event::activate`] in any state.
    #[inline(never)]
    pub(super) fn activate_in_full(self, what: What, calls: u32) {
        let Ok(base) = self.base_for("event_active") else { return };
        let guard = base.lock.acquire();
        if self.what.get().intersects(What::SIGNAL) && !self.is(State::ACTIVE) {
            base.await_callback(self, &guard);
        }
        if self.is(State::FINALIZING) || base.is_closed() {
            return;
        }
        if !self.is(State::ACTIVE) {
            self.calls.set(calls);
        }
        base.activate(self, what);
        base.wake();
    }

    /// Fails while the event is active, and for a priority that its base lacks.
    pub fn set_priority(self, priority: c_int) -> Result<()> {
        debug::require_initialized(self, "event_priority_set");
        let base = self.base().ok_or(Errno::INVAL)?;
        let _guard = base.lock.acquire();
        let valid = u8::try_from(priority).ok().filter(|&priority| priority <= base.queues.last.get());
        self.priority.set(valid.filter(|_| !self.is(State::ACTIVE)).ok_or(Errno::INVAL)?);
        Ok(())
    }
}

impl Base {
    pub fn priorities(&self) -> c_int {
        let _guard = self.lock.acquire();
        c_int::from(self.queues.last.get()) + 1
    }

    /// The middle priority, which new events get.
    #[inline]
    pub fn default_priority(&self) -> u8 {
        self.queues.last.get().div_ceil(2)
    }

    /// Fails while anything is active.
    pub fn set_priorities(&self, count: c_int) -> Result<()> {
        let _guard = self.lock.acquire();
        let last = u8::try_from(count).ok().and_then(|count| count.checked_sub(1));
        self.queues.last.set(last.filter(|_| self.active.get() == 0).ok_or(Errno::INVAL)?);
        Ok(())
    }

    /// Queues `event`, or adds `what` to the reasons for which it is queued.
    #[inline(always)]
    pub(super) fn activate(&self, event: Event, what: What) {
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

    /// Like [`Base::activate`], for an event that may be a signal's: its callback is due at least once.
    #[inline(always)]
    pub(super) fn activate_once(&self, event: Event, what: What) {
        if !event.is(State::ACTIVE) {
            event.calls.set(1);
        }
        self.activate(event, what);
    }

    /// Appends a task that is not queued to the queue of its priority.
    #[inline(always)]
    pub(super) fn enqueue(&self, task: Task) {
        self.queues.of(task).update(|queue| queue.with_back(task));
        self.occupy(task, State::ACTIVE);
        self.active.raise(true);
    }

    /// Queues a task that is not queued for after the next poll.
    pub(super) fn enqueue_later(&self, task: Task) {
        self.queues.later.update(|queue| queue.with_back(task));
        self.occupy(task, State::LATER);
        self.active.raise(true);
    }

    /// Takes `task` out of its queue, if it is in one.
    #[inline(always)]
    pub(super) fn deactivate(&self, task: Task) {
        if !task.is(State::QUEUED) {
        } else if task.is(State::AWAITS_TURN) {
            self.cancel_turn(task);
        } else {
            self.dequeue(task, if task.is(State::LATER) { &self.queues.later } else { self.queues.of(task) });
        }
    }

    #[inline(always)]
    pub(super) fn dequeue(&self, task: Task, queue: &Cell<List<Task>>) {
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

    pub(super) fn take_any_active(&self) -> Option<Task> {
        self.queues.iter().chain(self.turns.iter()).next().inspect(|&task| self.deactivate(task))
    }
}
