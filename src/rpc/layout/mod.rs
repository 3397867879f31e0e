//! The structs and callbacks that evrpc shares with the program. Messages are opaque: only the
//! program's own functions touch them.

mod client;
mod server;

use core::ffi::{c_int, c_void};

pub use client::{Completion, Failure, Messages, Status};
pub use server::{Definition, Registered, Served};

use crate::buffer::Buffer;
use crate::engine::call::{Callback, Parameter};
use crate::http::Request;
use crate::mem::Shared;

/// A function that sees each message on its way in or out. Its first parameter is a call of either side.
pub type Hook = Callback<fn(Opaque, Shared<Request>, *mut Buffer) -> c_int>;

/// The address of a shared value, for a program that does not look inside.
pub struct Opaque(*mut c_void);

pub fn opaque<T>(value: &Shared<T>) -> Opaque {
    Opaque(value.as_ptr().cast())
}

impl Parameter for Opaque {
    type C = *mut c_void;
    type Rust<'a> = Self;

    fn to_c(value: Self) -> *mut c_void {
        value.0
    }

    unsafe fn from_c(value: &*mut c_void) -> Self {
        Self(*value)
    }
}

type Marshal = Option<unsafe extern "C" fn(*mut Buffer, *mut c_void)>;
type Unmarshal = Option<unsafe extern "C" fn(*mut c_void, *mut Buffer) -> c_int>;
type Dispose = Option<unsafe extern "C" fn(*mut c_void)>;
