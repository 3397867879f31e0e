//! `ev_once`: one call, for a descriptor or a timeout, on watchers that the loop owns.

use core::ffi::c_int;

use super::layout::{Handle, Once, Part, Reply};
use super::{Break, Events, Io, Loop, Timer};
use crate::sys::{Fd, Result};

fn watchers_of(once: Handle<Once, Loop>) -> (Io, Timer) {
    (once.part(|once| &once.io, on_either), once.part(|once| &once.timer, on_either))
}

extern "C" fn on_either(owner: &Loop, watcher: Part<Once, Loop>, events: c_int) {
    let once = watcher.whole();
    let (io, timer) = watchers_of(once);
    let events = Events(events) | owner.clear_pending(io.base()) | owner.clear_pending(timer.base());
    let reply = once.reply;
    owner.stop_io(io);
    owner.stop_timer(timer);
    // Freed before the call, which may never return.
    owner.onces.remove(&once.share());
    match reply {
        Some(reply) => reply.call(events.0),
        None => owner.request_break(Break::Innermost),
    }
}

impl Loop {
    pub fn once(&self, fd: Fd, events: Events, timeout: f64, reply: Reply) {
        if self.try_once(fd, events, timeout, Some(reply)).is_err() {
            reply.call((Events::ERROR | Events::IO | Events::TIMER).0);
        }
    }

    pub fn break_after(&self, delay: f64) -> Result<()> {
        self.try_once(Fd::NONE, Events::NONE, delay, None)
    }

    /// Without a `reply`, it breaks the loop.
    pub(super) fn try_once(&self, fd: Fd, events: Events, timeout: f64, reply: Option<Reply>) -> Result<()> {
        let once = Once::new(reply)?;
        let (io, timer) = watchers_of(Handle::of(&once));
        if timeout >= 0.0 {
            timer.at.set(timeout);
            self.try_start_timer(timer)?;
        }
        if fd.index().is_some() {
            io.fd.set(fd.0);
            io.events.set((events | Events::FD_WAS_SET).0);
            self.try_start_io(io).inspect_err(|_| self.stop_timer(timer))?;
        }
        if io.is_active() || timer.is_active() {
            self.onces.push_back(once);
        }
        Ok(())
    }
}
