//! Turns that a watch gets without the kernel's word, so that streams save polls and no program can tell.
//!
//! A *presumed* watch runs in the next iteration, as if the poll had found it ready. A watch that asks for
//! another *round* runs again in this one, if nothing else could be waiting. Until then both count as added
//! and not as active, so the loop leaves where it would have. If no presumed watch will call the program, they
//! all run just before the poll, which can then wait.

use core::cell::Cell;

use super::layout::Keeps;
use super::{Base, Loop, State, TaskRef, Watch, What};
use crate::engine::time::Span;
use crate::mem::list::List;

/// No round begins later than this after the poll.
const LONGEST: Span = Span::from_micros(250);
/// Nor later than this, divided among the streams that want one: many of them share one poll anyway.
const SHARED: Span = Span::from_micros(1000);

#[derive(Default)]
pub(super) struct Turns<'t> {
    presumed: Cell<List<TaskRef<'t>>>,
    next_round: Cell<List<TaskRef<'t>>>,
    rounds_ended: Cell<bool>,
    /// The loop was started with `EVLOOP_ONCE`.
    pub runs_once: Cell<bool>,
    /// A presumed watch will call the program.
    needs_poll: Cell<bool>,
    /// The turns of this iteration that a poll would not have given.
    pub spurious: Cell<u32>,
    /// How many tasks this iteration began with.
    pub ready: Cell<u32>,
}

impl<'t> Turns<'t> {
    #[inline(always)]
    pub fn any_presumed(&self) -> bool {
        !self.presumed.get().is_empty()
    }

    #[inline(always)]
    pub fn round_is_wanted(&self) -> bool {
        !self.next_round.get().is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = TaskRef<'t>> {
        self.presumed.get().iter().chain(self.next_round.get().iter())
    }

    fn list(&self, place: State) -> &Cell<List<TaskRef<'t>>> {
        if place.intersects(State::PRESUMED) { &self.presumed } else { &self.next_round }
    }
}

impl<K: Keeps> Watch<K> {
    /// Has the handler run with `what` after the next poll, unless it is to run anyway. A `quiet` one, which
    /// will not call the program, may run just before it.
    #[inline]
    pub fn presume(&self, what: What, quiet: bool) {
        self.await_turn(State::PRESUMED, what, quiet);
    }

    /// Takes back that a presumed turn is quiet.
    pub fn insist_on_poll(&self) {
        self.event().with_base(|base, event| {
            base.turns.needs_poll.update(|needed| needed || event.is(State::PRESUMED))
        });
    }

    /// Offers to run the handler again in this iteration, with [`What::ROUND`].
    #[inline]
    pub fn ask_for_round(&self) {
        self.await_turn(State::NEXT_ROUND, What::ROUND, true);
    }

    #[inline(always)]
    fn await_turn(&self, place: State, what: What, quiet: bool) {
        self.event().with_base(|base, event| {
            base.turns.needs_poll.update(|needed| needed || !quiet);
            if event.is(State::QUEUED) {
                event.result.set(event.result.get() | what);
            } else if !base.is_closed() {
                event.forget_old_interval();
                event.result.set(what);
                base.turns.list(place).update(|list| list.with_back(event.task()));
                base.occupy(event.task(), place);
                base.wake();
            }
        });
    }

    /// Lets no stream read again before the next poll.
    #[inline]
    pub fn end_rounds(&self) {
        self.event().with_base(|base, _| base.end_rounds());
    }

    /// Says that the handler found nothing to do, so that `EVLOOP_ONCE` goes on waiting.
    pub fn note_spurious_turn(&self) {
        self.event().with_base(|base, _| base.turns.spurious.update(|count| count + 1));
    }

    /// How many callbacks share this iteration.
    pub fn crowd(&self) -> usize {
        self.event().with_base(|base, _| base.turns.ready.get() as usize).unwrap_or(0).max(1)
    }
}

impl<'t> Loop<'t> {
    #[inline(always)]
    pub(super) fn end_rounds(&self) {
        self.turns.rounds_ended.set(true);
    }

    /// Takes a task out of the list in which it awaits a turn.
    #[inline]
    pub(super) fn cancel_turn(&self, task: TaskRef<'t>) {
        self.turns.list(task.state.get()).update(|list| list.without(task));
        self.vacate(task, State::AWAITS_TURN);
    }

    /// Begins an iteration. Presumed watches come before those that the poll finds.
    #[inline(always)]
    pub(super) fn activate_presumed(&self) {
        self.turns.rounds_ended.set(false);
        self.turns.spurious.set(0);
        self.turns.needs_poll.set(false);
        self.activate_all(&self.turns.presumed);
    }

    /// Activates the watches that asked for a round, or turns them all down. Returns whether it activated them.
    pub(super) fn begin_round(&self) -> bool {
        let granted = self.has_time_for_round();
        if granted {
            self.deferred_this_iteration.set(0);
            self.activate_all(&self.turns.next_round);
        }
        while let Some(task) = self.turns.next_round.get().first() {
            self.cancel_turn(task);
        }
        granted
    }

    /// Ends an iteration by activating the presumed watches, if all are quiet. Returns whether it did.
    #[inline]
    pub(super) fn begin_quiet_turns(&self) -> bool {
        let granted = !self.turns.needs_poll.get() && self.active.get() == 0 && self.may_skip_poll();
        if granted {
            self.clock.refresh();
            self.activate_all(&self.turns.presumed);
        }
        granted
    }

    /// Not where the program has said what must happen between two polls.
    fn may_skip_poll(&self) -> bool {
        !self.turns.runs_once.get()
            && self.default_priority() == 0
            && self.limits.are_none()
            && !self.phases.are_watched()
            && self.requests().is_empty()
            && !self.got_exit()
            && !self.signals_have_arrived()
    }

    fn has_time_for_round(&self) -> bool {
        !self.turns.rounds_ended.get() && self.active.get() == 0 && self.may_skip_poll() && {
            let now = self.clock.refresh();
            let share = Span(SHARED.0 / i64::from(self.turns.ready.get().max(1)));
            now - self.polled_at.get() < share.min(LONGEST) && now < self.timers.next_wake(now)
        }
    }

    #[inline(always)]
    fn activate_all(&self, list: &Cell<List<TaskRef<'t>>>) {
        while let Some(task) = list.get().first() {
            self.cancel_turn(task);
            self.enqueue(task);
        }
    }
}

impl Base {
    /// Whether a protocol may go on with work that the reference would leave until after a poll.
    pub fn may_skip_poll(&self) -> bool {
        self.locked(|base| base.may_skip_poll())
    }
}
