//! OpenSSL's functions and their types.

use core::ffi::{CStr, c_char, c_int, c_long, c_ulong, c_void};

/// Declares types that are only ever pointed to.
macro_rules! opaque {
    ($($name:ident),*) => { $(#[repr(C)] pub struct $name([u8; 0]);)* };
}
opaque!(RawSsl, Bio, BioMethod);

pub type ReadFn = unsafe extern "C" fn(*mut Bio, *mut c_char, c_int) -> c_int;
pub type WriteFn = unsafe extern "C" fn(*mut Bio, *const c_char, c_int) -> c_int;
pub type ControlFn = unsafe extern "C" fn(*mut Bio, c_int, c_long, *mut c_void) -> c_long;
pub type DestroyFn = unsafe extern "C" fn(*mut Bio) -> c_int;

macro_rules! table {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct Table {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        /// Functions that do nothing, and return zero or null.
        pub static INERT: Table = Table {
            $($name: {
                extern "C" fn nothing($(_: $argument),*) $(-> $result)? {
                    Default::default()
                }
                nothing
            },)*
        };

        /// # Safety
        /// `address_of` gives null, or the function of that name, which stays mapped.
        pub unsafe fn look_up(address_of: impl Fn(&CStr) -> *mut c_void) -> Option<Table> {
            Some(Table {
                // SAFETY: the name is a C string, and OpenSSL gives the function this type.
                $($name: unsafe {
                    let address = address_of(CStr::from_ptr(concat!(stringify!($name), "\0").as_ptr().cast()));
                    core::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($argument),*) $(-> $result)?>>(
                        address,
                    )?
                },)*
            })
        }
    };
}

include!("functions.rs");

impl Table {
    /// As 0xMNNFFPPS: major, minor, fix, patch and status.
    fn version(&self) -> c_ulong {
        // SAFETY: no memory is involved.
        unsafe { (self.OpenSSL_version_num)() }
    }

    /// OpenSSL 1.1.1, 3 or 4. LibreSSL gives 2.
    pub fn is_known(&self) -> bool {
        self.version() >> 12 == 0x10101 || matches!(self.version() >> 28, 3 | 4)
    }

    /// 1.1.1 has no `SSL_OP_IGNORE_UNEXPECTED_EOF`, and its options are only as wide as a `long`.
    pub fn is_before_3(&self) -> bool {
        self.version() >> 28 < 3
    }
}
