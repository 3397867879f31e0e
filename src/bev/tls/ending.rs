//! For a protocol that runs streams which the program made: ending a session in good order, and noticing
//! that one could not be made.

use super::{Job, Phase};
use crate::bev::Bev;
use crate::raw::global::Global;
use crate::sys::thread_word::ThreadWord;

/// 1 while this thread is in [`fails_during`], until a constructor fails.
static UNFAILED: ThreadWord = ThreadWord::unset();
static HAS_WORD: Global<bool> = Global::new(false);

/// Runs `work`, and tells whether it tried to make a TLS stream and failed. In doubt, it did.
pub fn fails_during<R>(work: impl FnOnce() -> R) -> (R, bool) {
    HAS_WORD.with(|has| *has = *has || UNFAILED.create().is_ok());
    UNFAILED.set(1);
    (work(), UNFAILED.get() == 0)
}

/// Passes on what a constructor made, and records a failure for [`fails_during`].
pub fn noted(made: Option<Bev>) -> Option<Bev> {
    if made.is_none() {
        UNFAILED.set(0);
    }
    made
}

impl Bev {
    /// Sends `close_notify` in each sound session from here down that has sent all of its output. Returns
    /// false if there was no room for it, and another call may find some.
    pub fn end_tls_sessions(&self) -> bool {
        let (mut spoke, mut sent) = (false, true);
        for stream in core::iter::once(self.clone()).chain(self.layers_below()) {
            stream.with_tls(|tls| {
                let is_sound = tls.phase.get() == Phase::Open && tls.failure(Job::Encrypt).is_none();
                if is_sound && !stream.is_closed() && stream.output().is_empty() {
                    spoke = true;
                    sent &= tls.ssl.send_close_notify();
                }
            });
        }
        // The caller is about to close the socket, so the stream that has it gets no turn to write.
        if let Some(last) = self.layers_below().last().filter(|last| spoke && !last.output().is_empty()) {
            let _guard = last.guard();
            let written = last.output().flush_to(last.fd(), usize::MAX);
            sent &= written.map_or_else(|errno| !errno.is_retriable(), |_| last.output().is_empty());
        }
        sent
    }
}
