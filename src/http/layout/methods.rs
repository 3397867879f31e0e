//! `struct evhttp_ext_method`, and the function with which a program names methods of its own.

use core::ffi::{CStr, c_char, c_int};
use core::ptr;

use crate::engine::call::enter;
use crate::http::wire::text::token_len;
use crate::mem::Vec;
use crate::sys::convert::c_str;

const HAS_BODY: u16 = 1;

#[repr(C)]
pub struct ExtensionMethod {
    name: *const c_char,
    bit: u32,
    flags: u16,
}

type Function = unsafe extern "C" fn(*mut ExtensionMethod) -> c_int;

#[derive(Clone, Copy)]
pub struct MethodNamer(Function);

impl MethodNamer {
    /// # Safety
    /// `function` may be called while the result is in use. A name that it gives is a C string.
    pub unsafe fn new(function: Option<Function>) -> Option<Self> {
        function.map(Self)
    }

    fn complete(self, name: *const c_char, bit: u32) -> Option<ExtensionMethod> {
        let mut method = ExtensionMethod { name, bit, flags: 0 };
        // SAFETY: the promise of `new`.
        (enter(self.0 as usize, || unsafe { self.0(&raw mut method) }) == 0).then_some(method)
    }

    pub fn bit_of(self, name: &CStr) -> Option<u32> {
        self.complete(name.as_ptr(), 0).map(|method| method.bit)
    }

    /// The method's name, which is a token, and whether its requests have a body.
    pub fn name_of(self, bit: u32) -> Option<(Vec<u8>, bool)> {
        let method = self.complete(ptr::null(), bit)?;
        // SAFETY: the promise of `new`.
        let name = unsafe { c_str(method.name) }?.to_bytes();
        let name =
            Vec::from_slice(name).ok().filter(|name| !name.is_empty() && token_len(name) == name.len())?;
        Some((name, method.flags & HAS_BODY != 0))
    }
}
