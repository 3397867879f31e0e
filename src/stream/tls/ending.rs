//! For a protocol that runs streams which the program made: ending a session in good order, and noticing
//! that one could not be made.

use super::{Job, Phase};
use crate::mem::global::Global;
use crate::stream::{Bev, Ways, What};
use crate::sys::Errno;
use crate::sys::thread_word::ThreadWord;
use crate::sys::transfer::Calls;

/// [`UNFAILED`], [`FAILED`], or 0 if neither is known of this thread.
static RECORD: ThreadWord = ThreadWord::unset();
static HAS_RECORD: Global<bool> = Global::new(false);

/// No constructor has failed since [`fails_during`] began.
const UNFAILED: usize = 1;
/// The last constructor failed, and nobody has asked since.
const FAILED: usize = 2;

fn record(state: usize) {
    HAS_RECORD.with(|has| *has = *has || RECORD.create().is_ok());
    RECORD.set(state);
}

/// Runs `work`, and tells whether it tried to make a TLS stream and failed. In doubt, it did.
pub fn fails_during<R>(work: impl FnOnce() -> R) -> (R, bool) {
    record(UNFAILED);
    let (result, state) = (work(), RECORD.get());
    RECORD.set(0);
    (result, state != UNFAILED)
}

/// Tells, once, whether this thread's last attempt to make a TLS stream failed.
pub fn take_failure() -> bool {
    let failed = RECORD.get() == FAILED;
    if failed {
        RECORD.set(0);
    }
    failed
}

/// Passes on what a constructor made, and records how it went.
pub fn noted(made: Option<Bev>) -> Option<Bev> {
    if made.is_none() {
        record(FAILED);
    } else {
        take_failure();
    }
    made
}

impl Bev {
    /// This stream and those under it, from the top.
    pub fn layers(&self) -> impl Iterator<Item = Bev> {
        core::iter::successors(Some(self.clone()), Bev::underlying)
    }

    pub fn speaks_tls(&self) -> bool {
        self.with_tls(|_| ()).is_some()
    }

    /// Sends `close_notify` in each sound session from here down that has sent all of its output. Returns
    /// false if there was no room for it, and another call may find some.
    pub fn end_tls_sessions(&self) -> bool {
        let (mut has_tls, mut sent) = (false, true);
        for stream in self.layers() {
            stream.with_tls(|tls| {
                has_tls = true;
                let is_sound = tls.phase.get() == Phase::Open && tls.failure(Job::Encrypt).is_none();
                if is_sound && !stream.is_closed() && stream.output().is_empty() {
                    if tls.ssl.send_close_notify() {
                        tls.set_failure(Ways::WRITE, Some((What::ERROR, Errno(libc::EPIPE))));
                    } else {
                        sent = false;
                    }
                }
            });
        }
        // The caller is about to close the socket, so the stream that has it gets no turn to write.
        if let Some(last) = self.layers_below().last().filter(|last| has_tls && !last.output().is_empty()) {
            let _guard = last.guard();
            let written = last.output().flush_to(last.fd(), usize::MAX, Calls::SocketAtOnce);
            sent &= written.map_or_else(|errno| !errno.is_retriable(), |_| last.output().is_empty());
        }
        sent
    }
}
