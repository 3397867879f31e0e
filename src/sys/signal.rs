//! Signal dispositions.

use core::ffi::c_int;

use super::{Result, check};

/// One more than the highest signal number.
pub const LIMIT: usize = 65;

/// What a signal does when it arrives.
#[derive(Clone, Copy)]
pub struct Action(libc::sigaction);

impl Action {
    // SAFETY: all zeros is SIG_DFL with no flags and an empty mask.
    pub const DEFAULT: Self = Self(unsafe { core::mem::zeroed() });

    /// Runs `handler` with every signal blocked, and restarts the call that it interrupted.
    pub fn handler(handler: extern "C" fn(c_int)) -> Self {
        let mut action = Self::DEFAULT;
        action.0.sa_sigaction = handler as usize;
        action.0.sa_flags = libc::SA_RESTART;
        // SAFETY: the mask is writable.
        unsafe { libc::sigfillset(&mut action.0.sa_mask) };
        action
    }

    /// Makes this the action of `signal`, and returns the one before.
    pub fn install(&self, signal: c_int) -> Result<Self> {
        let mut previous = Self::DEFAULT;
        // SAFETY: both structs are valid, and the handler is a safe function or came from the kernel.
        check(unsafe { libc::sigaction(signal, &self.0, &mut previous.0) })?;
        Ok(previous)
    }
}
