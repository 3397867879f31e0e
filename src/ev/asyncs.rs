//! `ev_async`: the one way into a loop from other threads and from signal handlers.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::layout::{Handle, ev_async};
use super::sets::WatcherArray;
use super::{Events, Loop};

type Async<'t> = Handle<'t, ev_async>;

/// A sender sets `sent` and then reads `sleeping`; the loop sets `sleeping` and then reads `sent`. One of
/// the two sees the other's write, so either the loop does not sleep or the sender wakes it.
#[derive(Default)]
pub(super) struct Asyncs<'t> {
    pub watchers: WatcherArray<'t, ev_async>,
    sent: AtomicBool,
    sleeping: AtomicBool,
}

impl<'t> Asyncs<'t> {
    pub fn has_news(&self) -> bool {
        self.sent.load(SeqCst)
    }

    /// Check [`Asyncs::has_news`] after this.
    pub fn announce_sleep(&self) {
        self.sleeping.store(true, SeqCst);
    }

    pub fn end_sleep(&self) {
        self.sleeping.store(false, Relaxed);
    }
}

impl<'t> Loop<'t> {
    pub fn start_async(&self, watcher: Async<'t>) {
        if !watcher.is_active() {
            watcher.sent.store(0, Relaxed);
            self.start_in(&self.asyncs.watchers, watcher);
        }
    }

    pub fn stop_async(&self, watcher: Async<'t>) {
        self.stop_in(&self.asyncs.watchers, watcher);
    }

    /// Touches only atomics.
    pub fn send_async(&self, watcher: Async<'t>) {
        watcher.sent.store(1, SeqCst);
        if !self.asyncs.sent.swap(true, SeqCst) && self.asyncs.sleeping.load(SeqCst) {
            self.descriptors.waker().wake();
        }
    }

    pub(super) fn feed_sent_asyncs(&self) {
        if self.asyncs.sent.swap(false, SeqCst) {
            for watcher in self.asyncs.watchers.iter().rev() {
                if watcher.sent.load(SeqCst) != 0 && watcher.sent.swap(0, SeqCst) != 0 {
                    self.pending.feed(watcher.base(), Events::ASYNC);
                }
            }
        }
    }
}
