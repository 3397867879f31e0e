//! A word that each thread has its own copy of. Unlike ELF thread-local storage, it costs a program
//! nothing until it is created.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use super::{Errno, Result};

const NO_KEY: libc::pthread_key_t = libc::pthread_key_t::MAX;

/// Starts as zero in every thread, and stays zero until [`ThreadWord::create`] has succeeded.
pub struct ThreadWord(AtomicU32);

impl ThreadWord {
    pub const fn unset() -> Self {
        Self(AtomicU32::new(NO_KEY))
    }

    pub fn create(&self) -> Result<()> {
        let mut key = NO_KEY;
        // SAFETY: `key` is writable.
        let error = unsafe { libc::pthread_key_create(&mut key, None) };
        self.0.store(key, Relaxed);
        if error == 0 { Ok(()) } else { Err(Errno(error)) }
    }

    pub fn get(&self) -> usize {
        // SAFETY: the key was created, and is never deleted.
        self.key().map_or(0, |key| unsafe { libc::pthread_getspecific(key) } as usize)
    }

    /// The word stays zero if libc has no memory for it.
    pub fn set(&self, value: usize) {
        // SAFETY: as in `get`; nothing follows the pointer.
        self.key().map(|key| unsafe { libc::pthread_setspecific(key, value as *const _) });
    }

    fn key(&self) -> Option<libc::pthread_key_t> {
        Some(self.0.load(Relaxed)).filter(|&key| key != NO_KEY)
    }
}
