//! The structs and callbacks that evhttp shares with the program.

mod header_list;
mod methods;
mod request;
mod text;

use core::ffi::{c_char, c_int};

pub use header_list::HeaderList;
pub use methods::{ExtensionMethod, MethodNamer};
pub use request::{Flags, Held, RequestError, RequestFields};
pub use text::Text;

use super::{Connection, Request};
use crate::buffer::Buffer;
use crate::engine::call::{Callback, Handler, Parameter};
use crate::event::Base;
use crate::mem::Shared;
use crate::stream::{Bev, Stream};

/// A handler of a server's requests, or the completion of a client's, which gets none after a failure.
pub type OnRequest = Handler<fn(Option<Shared<Request>>)>;
type MakeStream = Callback<fn(Option<Shared<Base>>) -> *mut Stream>;
pub type OnConnection = Callback<fn(Shared<Connection>)>;
pub type OnDrained = Handler<fn(Shared<Connection>)>;
/// Gets a buffer for an error page, the status and the reason.
pub type PageWriter = Callback<fn(Shared<Request>, Shared<Buffer>, c_int, Bytes<c_char>) -> c_int>;

/// A parameter that gives C the start of some bytes. Rust cannot get them back from that alone.
pub struct Bytes<T = u8>(core::marker::PhantomData<T>);

impl<T> Parameter for Bytes<T> {
    type C = *const T;
    type Rust<'a> = &'a [u8];

    #[inline(always)]
    fn to_c(bytes: &[u8]) -> *const T {
        bytes.as_ptr().cast()
    }

    unsafe fn from_c(_: &*const T) -> &[u8] {
        &[]
    }
}

/// The function of `evhttp_set_bevcb`.
#[derive(Clone, Copy)]
pub struct StreamMaker(MakeStream);

impl StreamMaker {
    /// # Safety
    /// `callback` returns null or a live stream.
    pub unsafe fn new(callback: MakeStream) -> Self {
        Self(callback)
    }

    pub fn call(self, base: Option<&Shared<Base>>) -> Option<Bev> {
        // SAFETY: the promise of `new`.
        unsafe { Shared::try_retain_raw(self.0.call(base)) }
    }
}
