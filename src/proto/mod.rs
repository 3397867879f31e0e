//! Wire and file formats: bytes in, values out, with no I/O and no `unsafe`.

pub mod address;
pub mod date;
pub mod dns;
pub mod hosts;
pub mod http;
pub mod resolv_conf;
pub mod tag;
pub mod uri;
pub mod words;
