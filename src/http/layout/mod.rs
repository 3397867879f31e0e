//! The structs and callbacks that evhttp shares with the program.

mod header_list;
mod request;
mod text;

pub use header_list::HeaderList;
pub use request::{Flags, Held, RequestError, RequestFields};
pub use text::Text;

use super::{Connection, Request};
use crate::engine::call::{Callback, Handler};
use crate::event::Base;
use crate::mem::Shared;
use crate::stream::{Bev, Stream};

/// A handler of a server's requests, or the completion of a client's, which gets none after a failure.
pub type OnRequest = Handler<fn(Option<Shared<Request>>)>;
type MakeStream = Callback<fn(Option<Shared<Base>>) -> *mut Stream>;
pub type OnConnection = Callback<fn(Shared<Connection>)>;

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
