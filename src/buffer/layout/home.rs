//! Where a buffer lives, and so what has to be kept alive while its callbacks run.

use core::cell::OnceCell;
use core::ops::{Deref, Index};
use core::ptr;

use super::Change;
use crate::buffer::Buffer;
use crate::engine::call::Handler;
use crate::engine::lock::Lock;
use crate::mem::{AnyShared, NoMemory, Shared};

/// Only this file can name any but the default, and it never lets such a buffer move.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Home(Place);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Local,
    Shared,
    First,
    Second,
}

impl Home {
    pub const LOCAL: Self = Self(Place::Local);
}

type OnChange = Handler<fn(*const Buffer, *const Change)>;

/// The two buffers of one owner, with what they share.
#[repr(C)]
pub struct Duplex {
    buffers: [Buffer; 2],
    /// Hears of each change while [`Buffer::notify_owner`] is on, after the program's callbacks.
    pub(in crate::buffer) on_change: OnceCell<OnChange>,
    pub(in crate::buffer) lock: OnceCell<Shared<Lock>>,
}

impl Default for Duplex {
    fn default() -> Self {
        let buffers = [Place::First, Place::Second].map(|place| Buffer::at(Home(place)));
        Self { buffers, on_change: OnceCell::new(), lock: OnceCell::new() }
    }
}

impl Duplex {
    /// Names the owner of the buffers that `field` finds in it. `on_change` captures nothing.
    pub fn attach<O>(
        owner: &Shared<O>,
        field: fn(&O) -> &Self,
        on_change: impl Fn(&Shared<O>, &Buffer, &Change) + Copy + 'static,
    ) {
        let _ = field(owner).on_change.set(OnChange::new(owner, on_change));
    }
}

impl Index<usize> for Duplex {
    type Output = Buffer;
    #[inline(always)]
    fn index(&self, index: usize) -> &Buffer {
        ptr::from_ref(self).expose_provenance();
        &self.buffers[index]
    }
}

impl Buffer {
    /// A buffer that stands alone.
    pub fn shared() -> Result<Shared<Self>, NoMemory> {
        let buffer = Shared::new(Self::at(Home(Place::Shared)))?;
        buffer.as_ptr().expose_provenance();
        Ok(buffer)
    }

    #[inline(always)]
    pub(in crate::buffer) fn duplex(&self) -> Option<&Duplex> {
        let index = [Place::First, Place::Second].iter().position(|&place| place == self.home.0)?;
        // SAFETY: the buffer has that index in the array with which a `Duplex` starts, and was lent by it.
        Some(unsafe { &*ptr::with_exposed_provenance(ptr::from_ref(self).wrapping_sub(index).addr()) })
    }

    /// Keeps the buffer alive, unless it is a local or is being dropped.
    #[inline(always)]
    pub(in crate::buffer) fn hold(&self) -> Option<Held> {
        let buffer = ptr::with_exposed_provenance::<Self>(ptr::from_ref(self).addr());
        let _owner = match self.home.0 {
            // SAFETY: `shared` put the buffer in a counted block, which this borrow shows to be allocated.
            Place::Shared => unsafe { Shared::try_retain_raw(buffer) }?.erase(),
            _ => self.duplex()?.on_change.get()?.hold()?,
        };
        Some(Held { buffer, _owner })
    }
}

/// A buffer, and a count of the block that it is in.
pub struct Held {
    buffer: *const Buffer,
    _owner: AnyShared,
}

impl Deref for Held {
    type Target = Buffer;
    fn deref(&self) -> &Buffer {
        // SAFETY: the count keeps the buffer in place.
        unsafe { &*self.buffer }
    }
}
