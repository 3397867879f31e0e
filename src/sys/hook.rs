//! A function that the program can install for the whole process.

use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

/// A replaceable pointer to a C function of type `F`.
pub struct Hook<F>(AtomicPtr<()>, core::marker::PhantomData<F>);

/// The two readings of a hook's word.
#[repr(C)]
union Word<F: Copy> {
    address: *mut (),
    function: F,
}

impl<F: Copy> Hook<F> {
    pub const fn unset() -> Self {
        const { assert!(size_of::<F>() == size_of::<*mut ()>() && size_of::<Option<F>>() == size_of::<F>()) };
        Self(AtomicPtr::new(ptr::null_mut()), core::marker::PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<F> {
        let address = self.0.load(Relaxed);
        if address.is_null() {
            return None;
        }
        // SAFETY: a word that is not null was stored by `set`, from an `F`.
        Some(unsafe { Word { address }.function })
    }

    /// # Safety
    /// `F` is a function pointer, and `function` behaves as the hook's callers expect.
    pub unsafe fn set(&self, function: Option<F>) {
        // SAFETY: a function pointer is an address.
        self.0.store(
            function.map_or(ptr::null_mut(), |function| unsafe { Word { function }.address }),
            Relaxed,
        );
    }
}
