//! The watchers that wait for a phase of the loop: idle, prepare, check, fork and cleanup.

use super::layout::{Handle, Kind, ev_watcher};
use super::pending::{LEVELS, level};
use super::sets::WatcherArray;
use super::{Events, Loop, Watcher};
use crate::sys::Result;

#[derive(Default)]
pub(super) struct Phases<'t> {
    idle: [WatcherArray<'t, ev_watcher>; LEVELS],
    pub prepare: WatcherArray<'t, ev_watcher>,
    pub check: WatcherArray<'t, ev_watcher>,
    pub fork: WatcherArray<'t, ev_watcher>,
    pub cleanup: WatcherArray<'t, ev_watcher>,
}

impl<'t> Phases<'t> {
    pub fn has_idle(&self) -> bool {
        self.idle.iter().any(|array| !array.is_empty())
    }

    pub fn arrays(&self) -> impl Iterator<Item = &WatcherArray<'t, ev_watcher>> {
        self.idle.iter().chain([&self.prepare, &self.check, &self.fork, &self.cleanup])
    }
}

impl<'t> Loop<'t> {
    pub fn start_idle(&self, watcher: Watcher<'t>) {
        self.start_in(&self.phases.idle[level(watcher)], watcher);
    }

    pub fn stop_idle(&self, watcher: Watcher<'t>) {
        self.stop_in(&self.phases.idle[level(watcher)], watcher);
    }

    pub fn start_prepare(&self, watcher: Watcher<'t>) {
        self.start_in(&self.phases.prepare, watcher);
    }

    pub fn stop_prepare(&self, watcher: Watcher<'t>) {
        self.stop_in(&self.phases.prepare, watcher);
    }

    pub fn start_check(&self, watcher: Watcher<'t>) {
        self.start_in(&self.phases.check, watcher);
    }

    pub fn stop_check(&self, watcher: Watcher<'t>) {
        self.stop_in(&self.phases.check, watcher);
    }

    pub fn start_fork(&self, watcher: Watcher<'t>) {
        self.start_in(&self.phases.fork, watcher);
    }

    pub fn stop_fork(&self, watcher: Watcher<'t>) {
        self.stop_in(&self.phases.fork, watcher);
    }

    pub fn start_cleanup(&self, watcher: Watcher<'t>) {
        if self.start_in(&self.phases.cleanup, watcher) {
            self.add_references(-1);
        }
    }

    pub fn stop_cleanup(&self, watcher: Watcher<'t>) {
        if self.stop_in(&self.phases.cleanup, watcher) {
            self.add_references(1);
        }
    }

    pub(super) fn try_start_in<W: Kind>(
        &self,
        array: &WatcherArray<'t, W>,
        watcher: Handle<'t, W>,
    ) -> Result<()> {
        self.try_start(watcher.base(), || Ok(array.add(watcher)?))
    }

    /// Returns whether this started the watcher.
    pub(super) fn start_in<W: Kind>(&self, array: &WatcherArray<'t, W>, watcher: Handle<'t, W>) -> bool {
        !watcher.is_active() && self.report(watcher.base(), self.try_start_in(array, watcher))
    }

    /// Returns whether this stopped the watcher.
    pub(super) fn stop_in<W: Kind>(&self, array: &WatcherArray<'t, W>, watcher: Handle<'t, W>) -> bool {
        self.stop(watcher.base(), || array.remove(watcher))
    }

    pub(super) fn feed_all(&self, array: &WatcherArray<'t, ev_watcher>, events: Events) {
        array.iter().for_each(|watcher| self.pending.feed(watcher, events));
    }

    /// Feeds the idle watchers of the highest priority that has some, unless events as urgent are pending.
    pub(super) fn feed_idle(&self) {
        let mut quiet = (0..LEVELS).rev().take_while(|&level| self.pending.is_empty_at(level));
        if let Some(level) = quiet.find(|&level| !self.phases.idle[level].is_empty()) {
            self.feed_all(&self.phases.idle[level], Events::IDLE);
        }
    }
}
