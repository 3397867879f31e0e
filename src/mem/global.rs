//! Process-wide state behind a mutex that needs no set-up.

use core::cell::UnsafeCell;

use super::{AddressMap, NoMemory};

pub struct Global<T> {
    mutex: UnsafeCell<libc::pthread_mutex_t>,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only under the mutex.
unsafe impl<T: Send> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self { mutex: UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER), value: UnsafeCell::new(value) }
    }

    /// Reaching this global again from `work` would deadlock, so it must not allocate or free.
    pub fn with<R>(&'static self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: the mutex is initialised and never moves, and it makes the borrow exclusive.
        unsafe {
            libc::pthread_mutex_lock(self.mutex.get());
            let result = work(&mut *self.value.get());
            libc::pthread_mutex_unlock(self.mutex.get());
            result
        }
    }

    /// Unlocks the mutex, whose holder did not come along through `fork`.
    ///
    /// # Safety
    /// The process has one thread, which is not inside [`Global::with`].
    pub unsafe fn reset_after_fork(&self) {
        // SAFETY: nothing else uses the mutex.
        unsafe { self.mutex.get().write(libc::PTHREAD_MUTEX_INITIALIZER) }
    }
}

impl<V: Copy> Global<AddressMap<V>> {
    /// Allocates and frees outside the mutex.
    pub fn insert(&'static self, key: usize, value: V) -> Result<(), NoMemory> {
        AddressMap::insert(|work| self.with(work), key, value)
    }
}
