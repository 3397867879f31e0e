//! evbuffer: a queue of bytes, kept as a chain of chunks that move between buffers without copying.

#[allow(unsafe_code, non_camel_case_types)]
pub mod api;
#[allow(unsafe_code)]
pub mod layout;

mod access;
mod append;
mod callbacks;
mod chain;
mod deferral;
mod files;
mod io;
mod search;
mod segment;
mod sparse;
mod take;
mod transfer;

use core::cell::{Cell, OnceCell, Ref, RefCell};
use core::num::NonZeroU32;
use core::sync::atomic::AtomicU8;

use callbacks::Observers;
pub use callbacks::{CallbackId, Observer};
use chain::Chain;
use deferral::Deferral;
pub use io::{LARGEST_READ, READ_SIZE};
use layout::{BufferLock, Home};
pub use layout::{Change, Duplex};
pub use search::Eol;
pub use segment::{Segment, SegmentFlags};

use crate::engine::lock::Lock;
use crate::mem::{NoMemory, Shared};
use crate::sys::Errno;

/// Why a call failed. It changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Frozen,
    /// Also a size that overflows.
    NoMemory,
    Invalid,
    /// The call came from an allocation hook inside another call on the same buffer.
    Busy,
    System(Errno),
}

pub type Result<T, E = Error> = core::result::Result<T, E>;

impl From<NoMemory> for Error {
    fn from(_: NoMemory) -> Self {
        Self::NoMemory
    }
}

impl From<Errno> for Error {
    fn from(errno: Errno) -> Self {
        Self::System(errno)
    }
}

impl From<Error> for Errno {
    fn from(error: Error) -> Self {
        match error {
            Error::Frozen => Self::PERM,
            Error::NoMemory => Self::NOMEM,
            Error::Invalid => Self::INVAL,
            Error::Busy => Self(libc::EBUSY),
            Error::System(errno) => errno,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

crate::flags! {
    struct Flags: u8 {
        const FROZEN_FRONT = 1 << 0;
        const FROZEN_BACK = 1 << 1;
        const DRAINS_TO_FD = 1 << 2;
        const OWN_LOCK = 1 << 4;
        const OWNER_LOCK = 1 << 5;
        const CALLBACKS = 1 << 6;
        const NOTIFY_OWNER = 1 << 7;
        const LOCKED = Self::OWN_LOCK.0 | Self::OWNER_LOCK.0;
        /// With none of these, a change takes no lock and tells nobody.
        const GUARDED = Self::LOCKED.0 | Self::CALLBACKS.0 | Self::NOTIFY_OWNER.0;
    }
}

/// Every method takes the buffer's lock if it has one. An empty buffer holds no memory, unless room
/// was reserved in it.
pub struct Buffer {
    chain: RefCell<Chain>,
    len: Cell<usize>,
    /// Atomic only because it is read to learn whether there is a lock; it changes under the lock.
    flags: AtomicU8,
    home: Home,
    extras: OnceCell<Shared<Extras>>,
}

/// What few buffers have.
#[derive(Default)]
struct Extras {
    observers: Observers,
    lock: OnceCell<BufferLock>,
    deferral: Deferral,
    /// The most that one read brings, if the program has said so.
    max_read: Cell<Option<NonZeroU32>>,
}

// Two of these are part of every connection.
const _: () = assert!(size_of::<Buffer>() <= 48);

impl Buffer {
    /// A buffer that no callback can free.
    pub const fn new() -> Self {
        Self::at(Home::LOCAL)
    }

    const fn at(home: Home) -> Self {
        Self {
            chain: RefCell::new(Chain::new()),
            len: Cell::new(0),
            flags: AtomicU8::new(0),
            home,
            extras: OnceCell::new(),
        }
    }

    fn extras(&self) -> Result<&Shared<Extras>> {
        if let Some(extras) = self.extras.get() {
            return Ok(extras);
        }
        let extras = Shared::new(Extras::default())?;
        Ok(self.extras.get_or_init(|| extras))
    }

    fn own_lock(&self) -> Option<&Lock> {
        self.extras.get()?.lock.get().map(BufferLock::get)
    }

    /// Gives the buffer a lock, unless it has one or threads are not enabled.
    pub fn enable_locking(&self, lock: BufferLock) -> Result<()> {
        if self.has(Flags::LOCKED) || !lock.get().is_real() {
            return Err(Error::Invalid);
        }
        self.extras()?.lock.set(lock).map_err(|_| Error::Invalid)?;
        self.set(Flags::OWN_LOCK, true);
        Ok(())
    }

    pub fn notify_owner(&self, on: bool) {
        self.locked(|| self.set(Flags::NOTIFY_OWNER, on));
    }

    #[inline]
    pub fn len(&self) -> usize {
        if self.has(Flags::LOCKED) { self.locked_len() } else { self.len.get() }
    }

    #[inline(never)]
    fn locked_len(&self) -> usize {
        self.locked(|| self.len.get())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it holds nothing and has no setting.
    #[inline]
    pub fn is_as_new(&self) -> bool {
        let unused = |chain: Ref<Chain>| chain.data.front().is_none() && chain.spare.front().is_none();
        !self.has(Flags(u8::MAX)) && self.extras.get().is_none() && self.chain.try_borrow().is_ok_and(unused)
    }

    pub fn freeze(&self, end: End) {
        self.locked(|| self.set(frozen(end), true));
    }

    pub fn unfreeze(&self, end: End) {
        self.locked(|| self.set(frozen(end), false));
    }

    /// Says that the bytes will leave for a descriptor, so that files can go by `sendfile`.
    pub fn set_drains_to_fd(&self, on: bool) {
        self.locked(|| self.set(Flags::DRAINS_TO_FD, on));
    }

    /// Drops the callbacks and then the bytes, telling nobody.
    pub fn close(&self) {
        self.notify_owner(false);
        self.remove_callbacks();
        self.clear();
    }
}

impl Duplex {
    #[inline]
    pub fn lock(&self) -> Option<&Shared<Lock>> {
        self.lock.get()
    }

    /// Has both buffers take `lock`. Returns false if they have one already.
    pub fn adopt_lock(&self, lock: &Shared<Lock>) -> bool {
        (0..2).for_each(|index| self[index].set(Flags::OWNER_LOCK, true));
        self.lock.set(lock.clone()).is_ok()
    }
}

impl Default for Buffer {
    fn default() -> Self {
        Self::new()
    }
}

fn frozen(end: End) -> Flags {
    match end {
        End::Front => Flags::FROZEN_FRONT,
        End::Back => Flags::FROZEN_BACK,
    }
}
