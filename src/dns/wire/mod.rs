//! DNS messages (RFC 1035), resolv.conf and hosts: bytes in, values out.

mod answer;
pub mod hosts;
mod name;
mod reader;
pub mod resolv_conf;
pub mod words;
mod writer;

pub use answer::{Answer, Reply};
pub use name::{BadName, Name, NameText};
pub use reader::{Reader, Record};
pub use writer::{Data, Section, Writer};

/// The message breaks the wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// The most that a message may take over UDP, without EDNS.
pub const DATAGRAM_LIMIT: usize = 512;
const HEADER_LEN: usize = 12;
pub const CLASS_INTERNET: u16 = 1;

/// The type of a record or of a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type(pub u16);

impl Type {
    pub const A: Self = Self(1);
    pub const CNAME: Self = Self(5);
    pub const SOA: Self = Self(6);
    pub const PTR: Self = Self(12);
    pub const AAAA: Self = Self(28);
    pub const OPT: Self = Self(41);

    /// The size of one address, if records of this type hold addresses.
    pub fn address_len(self) -> Option<usize> {
        match self {
            Self::A => Some(4),
            Self::AAAA => Some(16),
            _ => None,
        }
    }
}

/// The outcome that a server reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResponseCode(pub u16);

impl ResponseCode {
    pub const NO_ERROR: Self = Self(0);
    pub const FORMAT_ERROR: Self = Self(1);
    pub const SERVER_FAILURE: Self = Self(2);
    pub const NO_SUCH_NAME: Self = Self(3);
    pub const NOT_IMPLEMENTED: Self = Self(4);
    pub const REFUSED: Self = Self(5);
}

/// What an OPT record says (RFC 6891).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edns {
    /// The longest datagram that its sender takes.
    pub size: u16,
    pub version: u8,
    /// The upper bits of the response code.
    pub code: u8,
}

/// The fixed start of every message.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub id: u16,
    pub flags: u16,
    pub questions: u16,
    pub answers: u16,
    pub authorities: u16,
    pub additionals: u16,
}

impl Header {
    pub const RESPONSE: u16 = 0x8000;
    pub const TRUNCATED: u16 = 0x0200;
    pub const RECURSION_DESIRED: u16 = 0x0100;
    pub const CHECKING_DISABLED: u16 = 0x0010;
    pub const RESPONSE_CODE: u16 = 0x000f;

    /// Whether any of the bits of `mask` is set.
    pub fn has(&self, mask: u16) -> bool {
        self.flags & mask != 0
    }
}

/// One entry of the question section. Equality ignores the case of the name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Question {
    pub name: Name,
    pub kind: Type,
    pub class: u16,
}
