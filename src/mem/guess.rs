//! Guessing a pointer that is still on its way from memory.
//!
//! All that depends on a load waits for it, and soon fills the processor's queues. A branch does not wait: the
//! processor goes on with the guess, and so reaches the next cache miss while this one lasts.

use core::hint::black_box;
use core::ptr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::sys::rarely;

#[derive(Default)]
pub struct Guess(AtomicUsize);

impl Guess {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// Every thread reads the guess, so it should seldom change.
    pub fn set<T>(&self, likely: &T) {
        self.0.store(ptr::from_ref(likely).addr(), Relaxed);
    }

    /// Returns `loaded`, whatever the guess.
    #[inline(always)]
    pub fn settle<T>(&self, loaded: *const T) -> *const T {
        let guess = self.0.load(Relaxed);
        // If it knew that the two are equal, the compiler would use either, or choose without a branch.
        if black_box(guess) == loaded.expose_provenance() {
            ptr::with_exposed_provenance(guess)
        } else {
            rarely();
            black_box(loaded)
        }
    }
}
