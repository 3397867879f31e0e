//! Memory from the program's allocator. Every allocation here can fail, and no other module can name `alloc`.

extern crate alloc;

mod address_map;
mod boxed;
pub mod cell;
mod cell_vec;
mod cstring;
pub mod global;
pub mod guess;
pub mod hooks;
pub mod list;
mod live;
mod shared;
pub mod shared_list;
#[cfg(test)]
pub mod testing;
mod vec;

pub use address_map::AddressMap;
pub use boxed::Box;
pub use cell_vec::CellVec;
pub use cstring::CString;
pub use live::{Const, Counted, Live};
pub use shared::{AnyShared, AnyWeak, Shared, Weak};
pub use vec::Vec;

use crate::sys::Errno;

/// An allocation failed, or its size overflowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoMemory;

impl From<NoMemory> for Errno {
    fn from(_: NoMemory) -> Self {
        Self::NOMEM
    }
}

/// Writing to a `Vec<u8>` fails for no other reason.
impl From<core::fmt::Error> for NoMemory {
    fn from(_: core::fmt::Error) -> Self {
        Self
    }
}

/// Asks the processor to load the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        core::arch::x86_64::_mm_prefetch(address.cast(), core::arch::x86_64::_MM_HINT_T0);
    }
    // SAFETY: a prefetch never faults.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        core::arch::asm!("prfm pldl1keep, [{0}]", in(reg) address.addr(), options(nostack, readonly, preserves_flags));
    }
    #[cfg(target_pointer_width = "32")]
    let _ = address;
}
