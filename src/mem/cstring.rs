//! An owned C string that the program may free.

#[cfg(test)]
mod tests;

use core::ffi::{CStr, c_char};
use core::ops::Deref;
use core::ptr::NonNull;

use super::{NoMemory, hooks};

/// One pointer wide, so `Option<CString>` has the layout of a `char *` that may be null.
#[repr(transparent)]
pub struct CString(NonNull<c_char>);

impl CString {
    /// Copies `bytes` and adds the terminator. Read as a string, it ends at the first NUL.
    #[inline]
    pub fn new(bytes: &[u8]) -> Result<Self, NoMemory> {
        let block = hooks::malloc(bytes.len() + 1)?;
        // SAFETY: the block is fresh, and one byte longer than `bytes`.
        unsafe {
            block.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            block.add(bytes.len()).write(0);
        }
        Ok(Self(block.cast()))
    }

    /// Like [`Self::new`], in the block of `old` if that string is as long.
    #[inline(always)]
    pub fn reusing(old: Option<Self>, bytes: &[u8]) -> Result<Self, NoMemory> {
        let Some(old) = old.filter(|old| old.count_bytes() >= bytes.len()) else { return Self::new(bytes) };
        // SAFETY: the block is this string's own, and has room for as many bytes as it holds.
        unsafe {
            old.0.as_ptr().copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len());
            old.0.add(bytes.len()).write(0);
        }
        Ok(old)
    }

    #[inline]
    pub fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr()
    }

    pub fn into_raw(self) -> *mut c_char {
        core::mem::ManuallyDrop::new(self).0.as_ptr()
    }

    /// # Safety
    /// `pointer` is null, or a C string in a block of the allocator that nothing else uses any more.
    pub unsafe fn from_raw(pointer: *mut c_char) -> Option<Self> {
        NonNull::new(pointer).map(Self)
    }
}

impl Drop for CString {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the string owns its block.
        unsafe { hooks::free(self.0.as_ptr().cast()) }
    }
}

impl Deref for CString {
    type Target = CStr;
    #[inline]
    fn deref(&self) -> &CStr {
        // SAFETY: the block holds a terminator.
        unsafe { CStr::from_ptr(self.as_ptr()) }
    }
}
