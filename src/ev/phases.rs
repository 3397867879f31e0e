//! The watchers that wait for a phase of the loop: idle, prepare, check, fork and cleanup.

use super::layout::{Handle, Kind, ev_watcher};
use super::pending::{LEVELS, level};
use super::sets::Roster;
use super::{Events, Loop, Watcher};
use crate::sys::Result;

#[derive(Default)]
pub(super) struct Phases {
    idle: [Roster<ev_watcher>; LEVELS],
    pub prepare: Roster<ev_watcher>,
    pub check: Roster<ev_watcher>,
    pub fork: Roster<ev_watcher>,
    pub cleanup: Roster<ev_watcher>,
}

impl Phases {
    pub fn has_idle(&self) -> bool {
        self.idle.iter().any(|roster| !roster.is_empty())
    }

    pub fn rosters(&self) -> impl Iterator<Item = &Roster<ev_watcher>> {
        self.idle.iter().chain([&self.prepare, &self.check, &self.fork, &self.cleanup])
    }
}

impl Loop {
    pub fn start_idle(&self, watcher: Watcher) {
        self.enrol(&self.phases.idle[level(watcher)], watcher);
    }

    pub fn stop_idle(&self, watcher: Watcher) {
        self.dismiss(&self.phases.idle[level(watcher)], watcher);
    }

    pub fn start_prepare(&self, watcher: Watcher) {
        self.enrol(&self.phases.prepare, watcher);
    }

    pub fn stop_prepare(&self, watcher: Watcher) {
        self.dismiss(&self.phases.prepare, watcher);
    }

    pub fn start_check(&self, watcher: Watcher) {
        self.enrol(&self.phases.check, watcher);
    }

    pub fn stop_check(&self, watcher: Watcher) {
        self.dismiss(&self.phases.check, watcher);
    }

    pub fn start_fork(&self, watcher: Watcher) {
        self.enrol(&self.phases.fork, watcher);
    }

    pub fn stop_fork(&self, watcher: Watcher) {
        self.dismiss(&self.phases.fork, watcher);
    }

    pub fn start_cleanup(&self, watcher: Watcher) {
        if self.enrol(&self.phases.cleanup, watcher) {
            self.add_references(-1);
        }
    }

    pub fn stop_cleanup(&self, watcher: Watcher) {
        if self.dismiss(&self.phases.cleanup, watcher) {
            self.add_references(1);
        }
    }

    pub(super) fn try_enrol<W: Kind>(&self, roster: &Roster<W>, watcher: Handle<W, Self>) -> Result<()> {
        self.try_start(watcher.base(), || Ok(roster.add(watcher)?))
    }

    /// Returns whether this started the watcher.
    pub(super) fn enrol<W: Kind>(&self, roster: &Roster<W>, watcher: Handle<W, Self>) -> bool {
        !watcher.is_active() && self.report(watcher.base(), self.try_enrol(roster, watcher))
    }

    /// Returns whether this stopped the watcher.
    pub(super) fn dismiss<W: Kind>(&self, roster: &Roster<W>, watcher: Handle<W, Self>) -> bool {
        self.stop(watcher.base(), || roster.remove(watcher))
    }

    pub(super) fn feed_all(&self, roster: &Roster<ev_watcher>, events: Events) {
        roster.iter().for_each(|watcher| self.pending.feed(watcher, events));
    }

    /// Feeds the idle watchers of the highest priority that has some, unless events as urgent are pending.
    pub(super) fn feed_idle(&self) {
        let mut quiet = (0..LEVELS).rev().take_while(|&level| self.pending.is_empty_at(level));
        if let Some(level) = quiet.find(|&level| !self.phases.idle[level].is_empty()) {
            self.feed_all(&self.phases.idle[level], Events::IDLE);
        }
    }
}
