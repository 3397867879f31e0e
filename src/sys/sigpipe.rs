//! Keeping `SIGPIPE` from calls that take no `MSG_NOSIGNAL`: `sendfile`, and OpenSSL's writes.

use core::mem::MaybeUninit;
use core::ptr;

use libc::{SIGPIPE, sigset_t};

use super::Errno;

/// Runs `call`, and drops the `SIGPIPE` that it raises if `is_unwanted` says so of its result.
#[inline]
pub fn suppressed<R>(call: impl FnOnce() -> R, is_unwanted: impl FnOnce(&R) -> bool) -> R {
    let held = Held::new();
    let result = call();
    if let Some(held) = held.as_ref().filter(|_| is_unwanted(&result)) {
        held.discard();
    }
    result
}

/// Blocks `SIGPIPE` in this thread until it is dropped. It leaves `errno` alone.
struct Held {
    was_blocked: bool,
    /// One that was waiting already is the program's.
    was_pending: bool,
}

fn sigpipe_alone() -> sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: the first call initialises the set.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), SIGPIPE);
        set.assume_init()
    }
}

impl Held {
    /// `None` if the signal is ignored, as most programs have it.
    fn new() -> Option<Self> {
        // Should a sandbox refuse these calls, the sets say that there is nothing to undo or to discard.
        let (mut before, mut pending) = (sigpipe_alone(), sigpipe_alone());
        // SAFETY: every set is initialised, and zeros are a valid action.
        Errno::preserved(|| unsafe {
            let mut action: libc::sigaction = core::mem::zeroed();
            libc::sigaction(SIGPIPE, ptr::null(), &mut action);
            if action.sa_sigaction == libc::SIG_IGN {
                return None;
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &sigpipe_alone(), &mut before);
            let was_blocked = libc::sigismember(&before, SIGPIPE) == 1;
            if was_blocked {
                libc::sigpending(&mut pending);
            }
            Some(Self { was_blocked, was_pending: was_blocked && libc::sigismember(&pending, SIGPIPE) == 1 })
        })
    }

    /// Drops the signal, if one was raised meanwhile.
    fn discard(&self) {
        if !self.was_pending {
            let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: the set and the timeout are readable, and the details may go nowhere.
            Errno::preserved(|| unsafe { libc::sigtimedwait(&sigpipe_alone(), ptr::null_mut(), &at_once) });
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.was_blocked {
            // SAFETY: the set is readable. This call returns its error, and does not set `errno`.
            unsafe { libc::pthread_sigmask(libc::SIG_UNBLOCK, &sigpipe_alone(), ptr::null_mut()) };
        }
    }
}
