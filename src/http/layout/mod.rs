//! The structs and callbacks that evhttp shares with the program.

mod callback;
mod header_list;
mod request;
mod text;

pub use callback::{Callback, Function, StreamMaker};
pub use header_list::HeaderList;
pub use request::{Flags, Held, RequestError, RequestFields};
pub use text::Text;
