//! The structs and callbacks that evrpc shares with the program. Messages are opaque: only the
//! program's own functions touch them. `R` is the type of an HTTP request, and `B` that of a buffer.

mod client;
mod hook;
mod server;

use core::ffi::{c_int, c_void};

pub use client::{Completion, Failure, Messages, Status};
pub use hook::Hook;
pub use server::{Definition, Registered, Served};

type Marshal<B> = Option<unsafe extern "C" fn(*mut B, *mut c_void)>;
type Unmarshal<B> = Option<unsafe extern "C" fn(*mut c_void, *mut B) -> c_int>;
type Dispose = Option<unsafe extern "C" fn(*mut c_void)>;
