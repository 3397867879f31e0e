//! libevent 1.4's events, as libev imitates them: an io or signal watcher, and a timer.

use core::ffi::{c_int, c_short};

use libc::timeval;

use super::layout::{Composite, Handle, LastStep, Reply, event};
use super::{Events, Io, Loop, Signal, Timer, Watcher};
use crate::flags;
use crate::sys::{Errno, Fd, Result, signal};

pub type Event<'t> = Handle<'t, event>;

const PERSIST: Events = Events(0x10);

flags! {
    /// `ev_flags`.
    struct Lists: c_int {
        const TIMEOUT = 0x01;
        const INSERTED = 0x02;
        const SIGNAL = 0x04;
        const ACTIVE = 0x08;
        const INIT = 0x80;
    }
}

/// A negative delay is none at all.
pub fn seconds(delay: &timeval) -> f64 {
    (delay.tv_sec as f64 + delay.tv_usec as f64 * 1e-6).max(0.0)
}

impl Composite for event {
    fn on_part<'t>(
        _: &'t Loop<'t>,
        event: Event<'t>,
        part: Watcher<'t>,
        events: Events,
    ) -> Option<LastStep<'t>> {
        let stays = event.wanted().intersects(PERSIST | Events::SIGNAL) && !events.intersects(Events::ERROR);
        if part == event.timer().base() || !stays {
            event.delete();
        }
        let events = events & (Events::IO | Events::TIMER | Events::SIGNAL);
        event.ev_res.set(events.0);
        Some(LastStep::Reply(event.reply()?, events))
    }
}

impl<'t> Event<'t> {
    fn wanted(self) -> Events {
        Events(self.ev_events.get().into())
    }

    fn io(self) -> Io<'t> {
        self.part(|event| &event.iosig)
    }

    fn signal(self) -> Signal<'t> {
        self.signal_part()
    }

    fn timer(self) -> Timer<'t> {
        self.part(|event| &event.to)
    }

    pub fn describe(self, fd: c_int, events: c_short) {
        self.ev_fd.set(fd);
        self.ev_events.set(events);
        self.ev_flags.set(Lists::INIT.0);
    }

    pub fn arm(self, timeout: Option<f64>) -> Result<()> {
        let owner = self.owner().ok_or(Errno::INVAL)?;
        let (io, timer) = (self.io(), self.timer());
        let was_waiting = io.is_active();
        if !was_waiting {
            self.start_waiting(owner)?;
        }
        match timeout {
            Some(delay) => owner.try_move_timer(timer, delay).inspect_err(|_| {
                if !was_waiting {
                    self.stop_waiting(owner);
                }
            })?,
            None => owner.stop_timer(timer),
        }
        let list = if self.wanted().intersects(Events::SIGNAL) { Lists::SIGNAL } else { Lists::INSERTED };
        let lists = list.when(io.is_active()) | Lists::TIMEOUT.when(timer.is_active());
        self.ev_flags.set((Lists::INIT | Lists::ACTIVE | lists).0);
        Ok(())
    }

    fn start_waiting(self, owner: &Loop<'t>) -> Result<()> {
        let (fd, wanted) = (self.ev_fd.get(), self.wanted());
        if wanted.intersects(Events::SIGNAL) {
            if !(1..signal::LIMIT as c_int).contains(&fd) {
                return Err(Errno::INVAL);
            }
            self.signal().signum.set(fd);
            owner.try_start_signal(self.signal())?;
        } else if wanted.intersects(Events::IO) {
            Fd(fd).index().ok_or(Errno::BADF)?;
            self.io().fd.set(fd);
            self.io().events.set(((wanted & Events::IO) | Events::FD_WAS_SET).0);
            owner.try_start_io(self.io())?;
        }
        Ok(())
    }

    fn stop_waiting(self, owner: &Loop<'t>) {
        // The program may have changed `ev_events`; only an io watcher has events of its own.
        if self.iosig.events.get() == 0 {
            owner.stop_signal(self.signal());
        } else {
            owner.stop_io(self.io());
            self.iosig.events.set(0);
        }
    }

    pub fn delete(self) {
        let Some(owner) = self.owner() else { return };
        self.stop_waiting(owner);
        owner.stop_timer(self.timer());
        self.ev_flags.set(Lists::INIT.0);
    }

    pub fn activate(self, events: Events) {
        let Some(owner) = self.owner() else { return };
        for (watcher, its_own) in
            [(self.timer().base(), Events::TIMER), (self.io().base(), Events::IO | Events::SIGNAL)]
        {
            if events.intersects(its_own) {
                owner.feed_by_request(watcher, events & its_own);
            }
        }
    }

    /// What the event waits for, or is about to be called for.
    pub fn awaited(self) -> Events {
        let (io, timer) = (self.io(), self.timer());
        let kind = if self.wanted().intersects(Events::SIGNAL) {
            Events::SIGNAL
        } else {
            self.wanted() & Events::IO
        };
        kind.when(io.is_active() || io.is_pending())
            | Events::TIMER.when(timer.is_active() || timer.is_pending())
    }

    /// What the reference gives for the end of a pending timeout: the present.
    pub fn expiry(self) -> Option<timeval> {
        let at = self.owner().filter(|_| self.awaited().intersects(Events::TIMER))?.now();
        Some(timeval {
            tv_sec: at as _,
            tv_usec: (((at - at as i64 as f64) * 1e6) as libc::c_long).clamp(0, 999_999),
        })
    }
}

impl<'t> Loop<'t> {
    /// With neither a descriptor nor a timeout, the call is due at once.
    pub fn emulated_once(&'t self, fd: Fd, events: Events, timeout: Option<f64>, reply: Reply) -> Result<()> {
        let fd = if events.intersects(Events::IO) { fd } else { Fd::NONE };
        let no_timeout = if fd.index().is_some() { -1.0 } else { 0.0 };
        self.once(fd, events & Events::IO, timeout.unwrap_or(no_timeout), Some(reply))
    }
}
