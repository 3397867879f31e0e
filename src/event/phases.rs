//! Prepare and check watchers: the program's calls before and after each poll.

use core::cell::Cell;

use super::dispatch::Mode;
use super::{Base, Dispatcher, Loop};
use crate::engine::call::Callback;
use crate::engine::time::{Instant, Span};
use crate::mem::shared_list::{Link, Member, SharedList};
use crate::mem::{Shared, Weak};
use crate::sys::Result;

pub type OnPhase = Callback<fn(Shared<Watcher>, *const Poll)>;

#[derive(Clone, Copy)]
pub enum Phase {
    Prepare,
    Check,
}

/// What a watcher is told.
pub struct Poll {
    /// How long the poll may wait. With none, there is no limit.
    pub timeout: Option<Span>,
}

/// `struct evwatch`. Its base owns it.
pub struct Watcher {
    link: Link<Self>,
    base: Weak<Base>,
    phase: Phase,
    callback: OnPhase,
    /// The pass during or after which it was made, and which does not call it.
    made_in: Cell<u64>,
}

impl Watcher {
    pub fn new(base: &Shared<Base>, phase: Phase, callback: OnPhase) -> Result<Shared<Self>> {
        let (link, made_in) = Default::default();
        Ok(Shared::new(Self { link, base: base.downgrade(), phase, callback, made_in })?)
    }

    pub fn base(&self) -> Option<Shared<Base>> {
        self.base.upgrade()
    }
}

impl Member for Watcher {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

#[derive(Default)]
pub(super) struct Phases {
    watched: Cell<bool>,
    lists: [SharedList<Watcher>; 2],
    pass: Cell<u64>,
    /// Whom the running pass calls next.
    next: Cell<Option<Shared<Watcher>>>,
}

impl Phases {
    #[inline(always)]
    pub fn are_watched(&self) -> bool {
        self.watched.get()
    }

    pub fn clear(&self) {
        self.next.take();
        self.lists.iter().for_each(|list| while list.pop_front().is_some() {});
        self.watched.set(false);
    }

    fn advance(&self) -> Option<Shared<Watcher>> {
        let watcher = self.next.take().filter(|watcher| watcher.made_in.get() != self.pass.get())?;
        self.next.set(watcher.link.next());
        Some(watcher)
    }
}

impl Dispatcher<'_> {
    pub fn add_watcher(&self, watcher: &Shared<Watcher>) {
        let phases = &self.get().phases;
        watcher.made_in.set(phases.pass.get());
        phases.lists[watcher.phase as usize].push_back(watcher.clone());
        phases.watched.set(true);
        self.get().end_rounds();
    }

    pub fn remove_watcher(&self, watcher: &Shared<Watcher>) {
        let phases = &self.get().phases;
        let next = phases.next.take();
        phases.next.set(if next.as_ref() == Some(watcher) { watcher.link.next() } else { next });
        phases.lists[watcher.phase as usize].remove(watcher);
        phases.watched.set(phases.lists.iter().any(|list| !list.is_empty()));
    }

    /// Polls between the two kinds of watcher. What a prepare watcher adds, activates or writes counts for this poll.
    #[cold]
    #[inline(never)]
    pub(super) fn poll_watched(&mut self, mode: Mode) -> Result<Instant> {
        let poll = Poll { timeout: self.get().expected_wait(mode) };
        self.call_watchers(Phase::Prepare, &poll);
        self.end_iteration();
        let base = self.get();
        base.activate_presumed();
        // A round would run a stream's callback a second time with no watcher between.
        base.end_rounds();
        base.clock.forget();
        let now = self.poll(mode)?;
        self.call_watchers(Phase::Check, &poll);
        Ok(now)
    }

    fn call_watchers(&mut self, phase: Phase, poll: &Poll) {
        let phases = &self.get().phases;
        phases.pass.update(|pass| pass + 1);
        phases.next.set(phases.lists[phase as usize].first());
        while let Some(watcher) = self.get().phases.advance() {
            self.unlocked(move || watcher.callback.call(&watcher, poll));
        }
    }
}

impl Loop<'_> {
    fn expected_wait(&self, mode: Mode) -> Option<Span> {
        if self.active.get() > 0 || mode.intersects(Mode::NONBLOCK) {
            return Some(Span::ZERO);
        }
        let now = Instant::now();
        self.timers.next_wake(now).wait_from(now)
    }
}
