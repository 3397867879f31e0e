//! A `char *` that the library owns and the program may read or replace.

use core::cell::Cell;
use core::ffi::{CStr, c_char};

use crate::mem::{CString, NoMemory};

/// Null, or a string in a block of its own.
#[derive(Default)]
#[repr(transparent)]
pub struct Text(Cell<Option<CString>>);

impl Text {
    /// The string for C, valid until it is replaced. Reading writes nothing, so threads may share it.
    #[inline]
    pub fn as_ptr(&self) -> *const c_char {
        // SAFETY: `Option<CString>` has the layout of a pointer that may be null.
        unsafe { self.0.as_ptr().cast::<*const c_char>().read() }
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        !self.as_ptr().is_null()
    }

    #[inline]
    pub fn set(&self, text: Option<CString>) {
        self.0.set(text);
    }

    /// Replaces the string, in the same block if the old one was as long. A failure leaves null.
    #[inline(always)]
    pub fn assign(&self, bytes: &[u8]) -> Result<(), NoMemory> {
        self.set(Some(CString::reusing(self.0.take(), bytes)?));
        Ok(())
    }

    /// Lends the string. The field is null meanwhile, so `read` must not call the program's callbacks.
    #[inline]
    pub fn with<R>(&self, read: impl FnOnce(Option<&CStr>) -> R) -> R {
        let text = self.0.take();
        let result = read(text.as_deref());
        self.0.set(text);
        result
    }

    /// Like [`Self::with`], reading null as the empty string.
    #[inline]
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> R {
        self.with(|text| read(text.map_or(&[], CStr::to_bytes)))
    }
}

impl From<CString> for Text {
    fn from(text: CString) -> Self {
        Self(Cell::new(Some(text)))
    }
}
