//! `ev_stat`: a file is looked at when inotify reports something, and on a timer where inotify may not.

use core::ffi::{CStr, c_int};

use super::io::OwnFd;
use super::layout::{Composite, Handle, LastStep, ev_stat};
use super::sets::Chains;
use super::{Events, Flags, Loop, Timer, Watcher};
use crate::sys::{Errno, Fd, inotify};

type Stat<'t> = Handle<'t, ev_stat>;

const DEFAULT_INTERVAL: f64 = 5.0;
const MIN_INTERVAL: f64 = 0.1;
const NO_WATCH: c_int = -1;

const ARRIVALS: u32 = libc::IN_CREATE | libc::IN_MOVED_TO | libc::IN_ATTRIB | libc::IN_MOVE_SELF;
const CHANGES: u32 =
    ARRIVALS | libc::IN_MODIFY | libc::IN_DELETE | libc::IN_MOVED_FROM | libc::IN_DONT_FOLLOW;

#[derive(Default)]
pub(super) struct Files<'t> {
    pub inotify: OwnFd,
    /// By inotify watch. Watchers of one file share theirs.
    pub watchers: Chains<'t, ev_stat>,
}

fn timer_of<'t>(watcher: Stat<'t>) -> Timer<'t> {
    watcher.part(|watcher| &watcher.timer)
}

impl Composite for ev_stat {
    fn on_part<'t>(
        owner: &'t Loop<'t>,
        watcher: Stat<'t>,
        _: Watcher<'t>,
        _: Events,
    ) -> Option<LastStep<'t>> {
        owner.look_again(watcher);
        None
    }
}

/// Compares what libev's manual lists, so times count in whole seconds.
fn differ(a: &libc::stat, b: &libc::stat) -> bool {
    let identity = |file: &libc::stat| (file.st_dev, file.st_ino, file.st_rdev, file.st_nlink);
    let rights = |file: &libc::stat| (file.st_mode, file.st_uid, file.st_gid);
    let contents = |file: &libc::stat| (file.st_size, file.st_atime, file.st_mtime, file.st_ctime);
    identity(a) != identity(b) || rights(a) != rights(b) || contents(a) != contents(b)
}

/// Watches the nearest directory above `path` that exists, for the next part of the path to appear.
fn watch_ancestor(inotify: Fd, path: &CStr) -> Option<c_int> {
    let mut copy = [0u8; libc::PATH_MAX as usize];
    let path = path.to_bytes();
    copy.get_mut(..path.len())?.copy_from_slice(path);
    (0..path.len()).rev().filter(|&at| path[at] == b'/').find_map(|slash| {
        copy[slash.max(1)] = 0;
        inotify::watch(inotify, CStr::from_bytes_until_nul(&copy).ok()?, ARRIVALS).ok()
    })
}

impl<'t> Loop<'t> {
    pub fn start_stat(&self, watcher: Stat<'t>) {
        if watcher.is_active() {
            return;
        }
        let started = self.try_start(watcher.base(), || {
            let asked = watcher.interval.get();
            let interval = if asked == 0.0 { DEFAULT_INTERVAL } else { asked.max(MIN_INTERVAL) };
            watcher.interval.set(interval);
            let timer = timer_of(watcher).reset(watcher.base().priority.get());
            timer.at.set(interval);
            timer.repeat.set(interval);
            self.try_start_timer(timer)?;
            self.add_references(-1);
            watcher.wd.set(NO_WATCH);
            self.files.watchers.add(NO_WATCH, watcher);
            Ok(())
        });
        if self.report(watcher.base(), started) {
            self.open_inotify();
            self.follow(watcher);
            self.read_attributes(watcher);
        }
    }

    pub fn stop_stat(&self, watcher: Stat<'t>) {
        if self.stop(watcher.base(), || self.files.watchers.remove(watcher.wd.get(), watcher)) {
            self.release_watch(watcher.wd.replace(NO_WATCH));
            self.add_references(1);
            self.stop_timer(timer_of(watcher));
        }
    }

    pub fn read_attributes(&self, watcher: Stat<'t>) {
        watcher.attr.set(inotify::attributes(watcher.path()));
    }

    /// Without inotify, the timers do all the work.
    fn open_inotify(&self) {
        if !self.flags.intersects(Flags::NO_INOTIFY) {
            let _ = self.open_own(&self.files.inotify, inotify::create);
        }
    }

    /// Moves the watch to whatever the path now names, and sets the timer for the next look.
    fn follow(&self, watcher: Stat<'t>) {
        let (watch, complete) = self.place_watch(watcher.path());
        let before = watcher.wd.replace(watch);
        if before != watch {
            self.files.watchers.remove(before, watcher);
            self.files.watchers.add(watch, watcher);
            self.release_watch(before);
        }
        // A timer that is not needed stays active, so that needing it again takes no memory.
        let timer = timer_of(watcher);
        timer.repeat.set(if complete { f64::MAX } else { watcher.interval.get() });
        self.restart_timer(timer);
    }

    /// Returns the watch, and whether it reports every change.
    fn place_watch(&self, path: &CStr) -> (c_int, bool) {
        // Until the fork is dealt with, the descriptor is the parent's too.
        let Some(fd) = self.files.inotify.get().filter(|_| !self.forked.get()) else {
            return (NO_WATCH, false);
        };
        match inotify::watch(fd, path, CHANGES) {
            Ok(watch) => (watch, inotify::sees_all_changes(path)),
            Err(Errno(libc::ENOENT | libc::EACCES | libc::ENOTDIR)) => {
                (watch_ancestor(fd, path).unwrap_or(NO_WATCH), false)
            }
            Err(_) => (NO_WATCH, false),
        }
    }

    fn release_watch(&self, watch: c_int) {
        let in_use = || self.files.watchers.near(watch).iter().any(|other| other.wd.get() == watch);
        if let Some(fd) =
            self.files.inotify.get().filter(|_| watch != NO_WATCH && !self.forked.get() && !in_use())
        {
            inotify::unwatch(fd, watch);
        }
    }

    /// The watch is placed before the look, so that no change falls between the two.
    fn look_again(&self, watcher: Stat<'t>) {
        self.follow(watcher);
        let before = watcher.attr.get();
        self.read_attributes(watcher);
        if differ(&before, &watcher.attr.get()) {
            watcher.prev.set(before);
            self.pending.feed(watcher.base(), Events::STAT);
        }
    }

    /// Many events for one watcher become one look.
    pub(super) fn read_inotify(&self, fd: Fd) {
        let look_soon = |watcher| self.pending.feed(timer_of(watcher).base(), Events::TIMER);
        inotify::read_events(fd, |watch| match watch {
            NO_WATCH => self.files.watchers.iter().for_each(look_soon),
            _ => self
                .files
                .watchers
                .near(watch)
                .iter()
                .filter(|near| near.wd.get() == watch)
                .for_each(look_soon),
        });
    }

    /// The old descriptor and its events went to the other process, so every file is looked at.
    pub(super) fn renew_inotify(&self) {
        self.open_inotify();
        for watcher in self.files.watchers.iter().filter(|watcher| watcher.wd.get() != NO_WATCH) {
            self.files.watchers.remove(watcher.wd.replace(NO_WATCH), watcher);
            self.files.watchers.add(NO_WATCH, watcher);
        }
        self.files
            .watchers
            .iter()
            .for_each(|watcher| self.pending.feed(timer_of(watcher).base(), Events::TIMER));
    }
}
