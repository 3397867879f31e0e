//! `ev_once`: one call, for a descriptor or a timeout, on watchers that the loop owns.

use super::layout::{Composite, Handle, LastStep, Once, Reply};
use super::{Break, Events, Io, Loop, Timer, Watcher};
use crate::sys::{Fd, Result};

fn watchers_of(once: Handle<'_, Once>) -> (Io<'_>, Timer<'_>) {
    (once.part(|once| &once.io), once.part(|once| &once.timer))
}

impl Composite for Once {
    fn on_part<'t>(
        owner: &'t Loop<'t>,
        once: Handle<'t, Self>,
        _: Watcher<'t>,
        events: Events,
    ) -> Option<LastStep<'t>> {
        let (io, timer) = watchers_of(once);
        let events = events | owner.clear_pending(io.base()) | owner.clear_pending(timer.base());
        owner.stop_io(io);
        owner.stop_timer(timer);
        if once.reply.is_none() {
            owner.request_break(Break::Innermost);
        }
        Some(LastStep::End(once, events))
    }
}

impl<'t> Loop<'t> {
    /// Without a `reply`, it breaks the loop.
    pub fn once(&'t self, fd: Fd, events: Events, timeout: f64, reply: Option<Reply>) -> Result<()> {
        self.add_once(reply, |this, once| {
            let (io, timer) = watchers_of(once);
            if timeout >= 0.0 {
                timer.at.set(timeout);
                this.try_start_timer(timer)?;
            }
            if fd.index().is_some() {
                io.fd.set(fd.0);
                io.events.set((events | Events::FD_WAS_SET).0);
                this.try_start_io(io).inspect_err(|_| this.stop_timer(timer))?;
            }
            Ok(())
        })
    }
}
