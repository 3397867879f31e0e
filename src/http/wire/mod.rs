//! HTTP/1 messages as RFC 9112 defines them: bytes in, values out.
//!
//! The parsers take their input in pieces of any size, give the same result for every split, and
//! look at each byte a bounded number of times.

pub mod chunked;
pub mod framing;
pub mod head;
pub mod host;
pub mod start_line;
pub mod status;
pub mod text;
pub mod uri;
pub mod websocket;
pub mod write;

use crate::mem::NoMemory;

/// Why a message cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// It breaks the grammar, or leaves its own end in doubt.
    Malformed,
    /// Its head or its trailers pass the limit.
    HeadTooLarge,
    /// Its body passes the limit.
    BodyTooLarge,
    /// An allocation failed.
    NoMemory,
}

impl From<NoMemory> for Error {
    fn from(_: NoMemory) -> Self {
        Self::NoMemory
    }
}

/// A request method. The values are those of `enum evhttp_cmd_type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Get = 1 << 0,
    Post = 1 << 1,
    Head = 1 << 2,
    Put = 1 << 3,
    Delete = 1 << 4,
    Options = 1 << 5,
    Trace = 1 << 6,
    Connect = 1 << 7,
    Patch = 1 << 8,
    Propfind = 1 << 9,
    Proppatch = 1 << 10,
    Mkcol = 1 << 11,
    Lock = 1 << 12,
    Unlock = 1 << 13,
    Copy = 1 << 14,
    Move = 1 << 15,
}

impl Method {
    /// The bits above these are for a program's own methods.
    pub const ALL_BITS: u32 = 0xffff;

    const ALL: [Self; 16] = [
        Self::Get,
        Self::Post,
        Self::Head,
        Self::Put,
        Self::Delete,
        Self::Options,
        Self::Trace,
        Self::Connect,
        Self::Patch,
        Self::Propfind,
        Self::Proppatch,
        Self::Mkcol,
        Self::Lock,
        Self::Unlock,
        Self::Copy,
        Self::Move,
    ];

    /// The method that a request line spells as `name`, with case significant.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::ALL.iter().copied().find(|method| method.name() == name)
    }

    /// The method with this value of `enum evhttp_cmd_type`.
    pub fn from_bit(bit: u32) -> Option<Self> {
        Self::ALL.get(bit.trailing_zeros() as usize).copied().filter(|&method| method as u32 == bit)
    }

    /// The method as a request line spells it.
    pub fn name(self) -> &'static [u8] {
        match self {
            Self::Get => b"GET",
            Self::Post => b"POST",
            Self::Head => b"HEAD",
            Self::Put => b"PUT",
            Self::Delete => b"DELETE",
            Self::Options => b"OPTIONS",
            Self::Trace => b"TRACE",
            Self::Connect => b"CONNECT",
            Self::Patch => b"PATCH",
            Self::Propfind => b"PROPFIND",
            Self::Proppatch => b"PROPPATCH",
            Self::Mkcol => b"MKCOL",
            Self::Lock => b"LOCK",
            Self::Unlock => b"UNLOCK",
            Self::Copy => b"COPY",
            Self::Move => b"MOVE",
        }
    }
}

/// A protocol version. Later versions compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
}

impl Version {
    pub const HTTP_1_1: Self = Self { major: 1, minor: 1 };
}
