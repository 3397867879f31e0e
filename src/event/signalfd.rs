//! `EVENT_BASE_FLAG_USE_SIGNALFD`: hearing the signals that the program keeps blocked.
//!
//! The handler stays for threads that do not block a signal, so no mask is changed and none is inherited.

use core::cell::Cell;
use core::ffi::CStr;

use super::{Base, Loop, Watch, What};
use crate::engine::signals::{Inbox, Signal, deliver};
use crate::mem::Shared;
use crate::mem::cell::cloned;
use crate::sys::{OwnedFd, Result, process, signalfd};

pub(super) struct Reader {
    watch: Watch,
    fd: OwnedFd,
    /// Until `event_reinit`, a forked child shares the descriptor's mask with this process.
    owner: Cell<libc::pid_t>,
}

impl Reader {
    pub fn open(base: &Shared<Base>) -> Result<Shared<Self>> {
        let reader =
            Shared::new(Self { watch: Watch::new(), fd: signalfd::create()?, owner: process::id().into() })?;
        Watch::bind(
            &reader,
            |it| &it.watch,
            Some(base),
            reader.fd.fd(),
            What::READ | What::PERSIST,
            |it, _| it.read(),
        );
        reader.watch.set_background();
        reader.watch.add(None)?;
        Ok(reader)
    }

    fn read(&self) {
        signalfd::read(self.fd.fd(), |number| deliver(number));
        self.watch.base().inspect(|base| base.locked(|base| base.activate_arrived_signals()));
    }
}

impl Loop<'_> {
    pub(super) fn update_signalfd(&self, inbox: &Inbox) {
        if let Some(reader) = cloned(&self.signalfd).filter(|reader| reader.owner.get() == process::id()) {
            // This fails only if the program has closed the descriptor.
            let _ = signalfd::select(reader.fd.fd(), inbox.subscriptions().map(Signal::number));
        }
    }

    pub(super) fn reopen_signalfd(&self, inbox: Option<&Inbox>) -> Result<()> {
        let Some(reader) = cloned(&self.signalfd) else { return Ok(()) };
        let fresh = signalfd::create()?;
        if fresh.fd() == reader.fd.fd() {
            fresh.release();
        } else {
            reader.fd.fd().take_over(fresh.fd())?;
        }
        reader.owner.set(process::id());
        inbox.inspect(|inbox| self.update_signalfd(inbox));
        Ok(())
    }

    pub fn signal_method_name(&self) -> &'static CStr {
        if cloned(&self.signalfd).is_some() { c"signalfd_signal" } else { c"signal" }
    }
}
