//! A weak link from a part to the shared object that embeds it, without that object's type.

use core::cell::OnceCell;
use core::ptr::NonNull;

use super::lock::Lock;
use crate::mem::{AnyWeak, Shared};

/// An object that embeds a `P`, lends it a lock, and hears its news `N`.
pub trait Host<P, N>: Sized + 'static {
    fn lock(&self) -> &Lock;
    fn hear(this: &Shared<Self>, part: &P, news: N);
}

/// A host's functions, each of which takes the address of a host of that one type.
struct Table<P, N> {
    retain: unsafe fn(NonNull<()>) -> bool,
    release: unsafe fn(NonNull<()>),
    lock: unsafe fn(NonNull<()>) -> *const Lock,
    hear: unsafe fn(NonNull<()>, &P, N),
}

impl<P, N> Table<P, N> {
    const fn of<H: Host<P, N>>() -> Self {
        Self {
            retain: |host| {
                // SAFETY: the caller keeps the block allocated.
                unsafe { Shared::<H>::try_retain_raw(host.as_ptr().cast()) }.map(Shared::into_raw).is_some()
            },
            // SAFETY: the caller gives up a count.
            release: |host| drop(unsafe { Shared::<H>::from_raw(host.as_ptr().cast()) }),
            // SAFETY: the caller has a count.
            lock: |host| unsafe { host.cast::<H>().as_ref() }.lock(),
            hear: |host, part, news| {
                // SAFETY: the caller has a count.
                H::hear(&*unsafe { Shared::borrow_raw(host.as_ptr().cast()) }, part, news)
            },
        }
    }
}

/// Leads nowhere until it is attached.
pub struct Anchor<P: 'static, N: 'static>(OnceCell<(&'static Table<P, N>, AnyWeak)>);

impl<P, N> Anchor<P, N> {
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    /// Only the first call has an effect.
    pub fn attach<H: Host<P, N>>(&self, host: &Shared<H>) {
        self.0.get_or_init(|| (const { &Table::of::<H>() }, host.downgrade().erase()));
    }

    /// Keeps the host alive, unless there is none or it is being dropped.
    #[inline]
    pub fn hold(&self) -> Option<Hold<P, N>> {
        let (table, weak) = self.0.get()?;
        let host = weak.address()?;
        // SAFETY: the table is this host's, and the weak handle keeps its block.
        unsafe { (table.retain)(host) }.then(|| Hold { table, host })
    }
}

impl<P, N> Default for Anchor<P, N> {
    fn default() -> Self {
        Self::new()
    }
}

/// One count of a host.
pub struct Hold<P: 'static, N: 'static> {
    table: &'static Table<P, N>,
    host: NonNull<()>,
}

impl<P, N> Hold<P, N> {
    pub fn lock(&self) -> &Lock {
        // SAFETY: the table is this host's, and this count keeps what the lock was borrowed from.
        unsafe { &*(self.table.lock)(self.host) }
    }

    pub fn tell(&self, part: &P, news: N) {
        // SAFETY: the table is this host's, and this is a count of it.
        unsafe { (self.table.hear)(self.host, part, news) }
    }
}

impl<P, N> Drop for Hold<P, N> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the table is this host's, and this is a count of it.
        unsafe { (self.table.release)(self.host) }
    }
}
