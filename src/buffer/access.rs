//! The frame around every call: keep the buffer alive, lock it, change it, free, and tell.
//!
//! The chain is borrowed while it changes, and only an allocation hook, or an OpenSSL callback while TLS
//! fills it, can run then; a call that it makes on the same buffer gets [`Error::Busy`]. Cleanup functions
//! and callbacks run afterwards, on a whole buffer, and may do anything, free it included.

use core::sync::atomic::Ordering::Relaxed;

use super::chain::{Chain, Edit};
use super::layout::Held;
use super::layout::chunk::Ring;
use super::{Buffer, Change, Error, Flags, Result};
use crate::engine::lock::{Guard, Lock};

/// One call's stay in a buffer.
pub(super) struct Access<'a> {
    buffer: &'a Buffer,
    /// The flags that mattered on arrival. With none, the buffer is not touched once the program has run.
    flags: Flags,
    _owner: Option<Held>,
}

impl<'a> Access<'a> {
    /// Keeps the buffer alive if any of `reasons` is set.
    #[inline(always)]
    pub fn new(buffer: &'a Buffer, reasons: Flags) -> Self {
        let flags = buffer.flags() & reasons;
        Self { buffer, flags, _owner: if flags.is_empty() { None } else { buffer.hold() } }
    }

    #[inline(always)]
    pub fn lock(&self) -> Option<&Lock> {
        if self.flags.intersects(Flags::OWN_LOCK) {
            self.buffer.own_lock()
        } else if self.flags.intersects(Flags::OWNER_LOCK) {
            self.buffer.duplex()?.lock().map(|lock| &**lock)
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn acquire(&self) -> Option<Guard<'_>> {
        self.lock().map(Lock::acquire)
    }

    /// Tells the callbacks, and then the owner, that the length went from `before` to `after`.
    #[inline(always)]
    pub fn report(&self, before: usize, after: usize) {
        if !self.flags.is_empty() && before != after {
            self.notify(after.saturating_sub(before), before.saturating_sub(after));
        }
    }

    fn notify(&self, added: usize, removed: usize) {
        let buffer = self.buffer;
        // A cleanup function may have drained what was added.
        let change = Change::ending_at(buffer.len.get().max(added), added, removed);
        if buffer.has(Flags::CALLBACKS) {
            buffer.call_callbacks(change);
        }
        if buffer.has(Flags::NOTIFY_OWNER)
            && let Some(handler) = buffer.duplex().and_then(|duplex| duplex.on_change.get())
        {
            handler.call(buffer, &change);
        }
    }
}

impl Buffer {
    #[inline(always)]
    fn flags(&self) -> Flags {
        Flags(self.flags.load(Relaxed))
    }

    #[inline(always)]
    pub(super) fn has(&self, flags: Flags) -> bool {
        self.flags().intersects(flags)
    }

    pub(super) fn set(&self, flags: Flags, on: bool) {
        self.flags.store(((self.flags() - flags) | flags.when(on)).0, Relaxed);
    }

    #[inline(always)]
    pub(super) fn refuse(&self, frozen: Flags) -> Result<()> {
        if self.has(frozen) { Err(Error::Frozen) } else { Ok(()) }
    }

    /// Runs `work` with the buffer's lock held, so that several calls are one step to other threads.
    #[inline(always)]
    pub fn locked<R>(&self, work: impl FnOnce() -> R) -> R {
        let access = Access::new(self, Flags::LOCKED);
        let _guard = access.acquire();
        work()
    }

    /// As [`Buffer::locked`], and keeps the buffer alive even if one of its callbacks frees it meanwhile.
    pub fn held<R>(&self, work: impl FnOnce(&Self) -> R) -> R {
        let _owner = self.hold();
        self.locked(|| work(self))
    }

    /// Whether an allocation hook has interrupted a call on this buffer, so that a change would fail.
    pub fn is_busy(&self) -> bool {
        self.locked(|| self.chain.try_borrow_mut().is_err())
    }

    /// Shows `work` the buffer's lock, if it has one.
    pub fn with_lock(&self, work: impl FnOnce(&Lock)) {
        Access::new(self, Flags::LOCKED).lock().map(work);
    }

    /// Shows `look` the chain.
    #[inline(always)]
    pub(super) fn view<R>(&self, look: impl FnOnce(&Chain) -> Result<R>) -> Result<R> {
        self.locked(|| look(&*self.chain.try_borrow().map_err(|_| Error::Busy)?))
    }

    /// Tries a `change` that runs no cleanup function and keeps the length itself. That needs
    /// no frame, if the buffer has no lock, nobody to tell, and none of the flags in `unless`.
    #[inline(always)]
    pub(super) fn shortcut<R>(
        &self,
        unless: Flags,
        change: impl FnOnce(&mut Chain) -> Option<R>,
    ) -> Option<R> {
        if self.has(Flags::GUARDED | unless) {
            return None;
        }
        change(&mut *self.chain.try_borrow_mut().ok()?)
    }

    /// Makes a change that only adds or only removes, unless the buffer is `frozen` for it.
    #[inline(always)]
    pub(super) fn edit<R>(&self, frozen: Flags, change: impl FnOnce(&mut Edit) -> Result<R>) -> Result<R> {
        self.edit_during(Access::new(self, Flags::GUARDED), frozen, change)
    }

    #[inline(always)]
    pub(super) fn edit_during<R>(
        &self,
        access: Access,
        frozen: Flags,
        change: impl FnOnce(&mut Edit) -> Result<R>,
    ) -> Result<R> {
        let _guard = access.acquire();
        self.refuse(frozen)?;
        let before = self.len.get();
        let mut released = Ring::new();
        let result = self.open(&mut released, change);
        let after = self.len.get();
        drop(released);
        access.report(before, after);
        result
    }

    #[inline(always)]
    pub(super) fn open<R>(
        &self,
        released: &mut Ring,
        change: impl FnOnce(&mut Edit) -> Result<R>,
    ) -> Result<R> {
        let mut chain = self.chain.try_borrow_mut().map_err(|_| Error::Busy)?;
        change(&mut Edit { chain: &mut chain, len: &self.len, released })
    }
}
