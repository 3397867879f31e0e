//! OpenSSL's functions, found in the copy that the program already has.

use core::ffi::{c_char, c_int, c_long, c_uint, c_ulong, c_void};
use core::mem::MaybeUninit;
use core::ptr;
use core::sync::atomic::{AtomicPtr, Ordering};

use crate::mem::global::Global;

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
        /// `library` is a handle that `dlsym` takes.
        unsafe fn look_up(library: *mut c_void) -> Option<Table> {
            Some(Table {
                // SAFETY: the name is a C string, and OpenSSL 3 gives the function this type.
                $($name: unsafe {
                    let address = libc::dlsym(library, concat!(stringify!($name), "\0").as_ptr().cast());
                    core::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($argument),*) $(-> $result)?>>(
                        address,
                    )?
                },)*
            })
        }
    };
}

// mk/libevent.mk reads these lines, to make the same table for the static library.
table! {
    fn OPENSSL_version_major() -> c_uint;
    fn BIO_clear_flags(*mut Bio, c_int);
    fn BIO_ctrl(*mut Bio, c_int, c_long, *mut c_void) -> c_long;
    fn BIO_get_data(*mut Bio) -> *mut c_void;
    fn BIO_get_new_index() -> c_int;
    fn BIO_meth_new(c_int, *const c_char) -> *mut BioMethod;
    fn BIO_meth_set_ctrl(*mut BioMethod, ControlFn) -> c_int;
    fn BIO_meth_set_destroy(*mut BioMethod, DestroyFn) -> c_int;
    fn BIO_meth_set_read(*mut BioMethod, ReadFn) -> c_int;
    fn BIO_meth_set_write(*mut BioMethod, WriteFn) -> c_int;
    fn BIO_new(*const BioMethod) -> *mut Bio;
    fn BIO_new_socket(c_int, c_int) -> *mut Bio;
    fn BIO_number_read(*mut Bio) -> u64;
    fn BIO_number_written(*mut Bio) -> u64;
    fn BIO_set_data(*mut Bio, *mut c_void);
    fn BIO_set_flags(*mut Bio, c_int);
    fn BIO_set_init(*mut Bio, c_int);
    fn ERR_clear_error();
    fn ERR_get_error() -> c_ulong;
    fn ERR_peek_error() -> c_ulong;
    fn SSL_clear(*mut RawSsl) -> c_int;
    fn SSL_clear_options(*mut RawSsl, u64) -> u64;
    fn SSL_ctrl(*mut RawSsl, c_int, c_long, *mut c_void) -> c_long;
    fn SSL_do_handshake(*mut RawSsl) -> c_int;
    fn SSL_free(*mut RawSsl);
    fn SSL_get_error(*const RawSsl, c_int) -> c_int;
    fn SSL_get_options(*const RawSsl) -> u64;
    fn SSL_get_rbio(*const RawSsl) -> *mut Bio;
    fn SSL_get_shutdown(*const RawSsl) -> c_int;
    fn SSL_get_wbio(*const RawSsl) -> *mut Bio;
    fn SSL_has_pending(*const RawSsl) -> c_int;
    fn SSL_in_init(*const RawSsl) -> c_int;
    fn SSL_peek(*mut RawSsl, *mut c_void, c_int) -> c_int;
    fn SSL_pending(*const RawSsl) -> c_int;
    fn SSL_read(*mut RawSsl, *mut c_void, c_int) -> c_int;
    fn SSL_renegotiate(*mut RawSsl) -> c_int;
    fn SSL_renegotiate_pending(*const RawSsl) -> c_int;
    fn SSL_set_accept_state(*mut RawSsl);
    fn SSL_set_bio(*mut RawSsl, *mut Bio, *mut Bio);
    fn SSL_set_connect_state(*mut RawSsl);
    fn SSL_set_options(*mut RawSsl, u64) -> u64;
    fn SSL_set_shutdown(*mut RawSsl, c_int);
    fn SSL_shutdown(*mut RawSsl) -> c_int;
    fn SSL_want(*const RawSsl) -> c_int;
    fn SSL_write(*mut RawSsl, *const c_void, c_int) -> c_int;
}

/// The table in use, which never changes once set. In a static link, static.c sets it.
#[unsafe(export_name = "eventide_openssl_table")]
static CURRENT: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

/// Written once, under `PUBLISHING`, before `CURRENT` points to it.
static mut FOUND: MaybeUninit<Table> = MaybeUninit::uninit();
static PUBLISHING: Global<()> = Global::new(());

/// Loads nothing: a program that holds an `SSL` has loaded OpenSSL, though perhaps privately.
pub fn get() -> Option<&'static Table> {
    // SAFETY: a table that was published is static, and is never written again.
    if let Some(table) = unsafe { CURRENT.load(Ordering::Acquire).as_ref() } {
        return Some(table);
    }
    // SAFETY: the name is a C string. The handle is never closed, so the functions stay mapped.
    let table = unsafe {
        let library = libc::dlopen(c"libssl.so.3".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        look_up(if library.is_null() { libc::RTLD_DEFAULT } else { library })
            .filter(|table| (table.OPENSSL_version_major)() == 3)?
    };
    PUBLISHING.with(|()| {
        if CURRENT.load(Ordering::Relaxed).is_null() {
            let slot = (&raw mut FOUND).cast::<Table>();
            // SAFETY: nothing points to the slot yet, and the mutex keeps other writers out.
            unsafe { slot.write(table) };
            CURRENT.store(slot, Ordering::Release);
        }
    });
    get()
}
