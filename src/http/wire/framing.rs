//! What the fields of a head say about the end of the body and of the connection (RFC 9112, 6 and 9).

use super::head::Kind;
use super::text::{members, parse_decimal, trim};
use super::{Error, Method, Version};

/// The fields of a head, wherever they are kept.
pub trait Fields {
    /// Calls `visit` with the value of each field called `name`, in order, ignoring case.
    fn each(&self, name: &[u8], visit: impl FnMut(&[u8]));

    /// Whether `token` is in the comma-separated list that the fields called `name` make.
    fn lists(&self, name: &[u8], token: &[u8]) -> bool {
        let mut found = false;
        self.each(name, |value| found |= members(value).any(|member| member.eq_ignore_ascii_case(token)));
        found
    }
}

/// How the end of a body is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Framing {
    /// After this many bytes, at most `i64::MAX`.
    Length(u64),
    Chunked,
    UntilClose,
}

/// What follows the head of a response.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AfterHead {
    Body,
    Nothing,
    /// The final response, after this interim one.
    Response,
    /// Another protocol, for the rest of the connection.
    Tunnel,
}

impl AfterHead {
    /// What follows a response with `code` to a request with `method`.
    pub fn of(method: Option<Method>, code: i32) -> Self {
        match (method, code) {
            (_, 101) | (Some(Method::Connect), 200..300) => Self::Tunnel,
            (_, 100 | 102..=104) => Self::Response,
            (Some(Method::Head), _) | (_, 100..200 | 204 | 304) => Self::Nothing,
            _ => Self::Body,
        }
    }
}

/// The framing of a request's body, which does not depend on its method.
#[inline]
pub fn of_request(fields: &impl Fields) -> Result<Framing, Error> {
    match declared(fields, Kind::Request)? {
        Some(Framing::UntilClose) if is_coded(fields) => Err(Error::Malformed),
        Some(Framing::UntilClose) => Ok(Framing::Length(0)),
        framing => Ok(framing.unwrap_or(Framing::Length(0))),
    }
}

/// Whether there is a transfer coding other than `identity`, which RFC 2616 had for none.
fn is_coded(fields: &impl Fields) -> bool {
    let mut coded = false;
    fields.each(b"Transfer-Encoding", |value| coded |= !trim(value).eq_ignore_ascii_case(b"identity"));
    coded
}

/// The framing of a response whose [`AfterHead`] is a body.
pub fn of_response(fields: &impl Fields) -> Result<Framing, Error> {
    Ok(declared(fields, Kind::Response)?.unwrap_or(Framing::UntilClose))
}

fn declared(fields: &impl Fields, kind: Kind) -> Result<Option<Framing>, Error> {
    let mut sound = true;
    let mut length = None;
    fields.each(b"Content-Length", |value| {
        let digits = match trim(value) {
            [b'+', digits @ ..] if kind == Kind::Response => digits,
            b"-0" if kind == Kind::Response => b"0",
            digits => digits,
        };
        let this = parse_decimal(digits).filter(|&length| i64::try_from(length).is_ok());
        sound &= this.is_some() && (length.is_none() || length == this);
        length = this;
    });

    let mut coded = None;
    let mut times_chunked = 0usize;
    fields.each(b"Transfer-Encoding", |value| {
        coded.get_or_insert(Framing::UntilClose);
        for coding in members(value) {
            let name = trim(coding.split(|&byte| byte == b';').next().unwrap_or_default());
            let chunked = name.eq_ignore_ascii_case(b"chunked");
            times_chunked += usize::from(chunked);
            coded = Some(if chunked { Framing::Chunked } else { Framing::UntilClose });
        }
    });
    if coded.is_some() {
        sound &= length.is_none() && times_chunked == usize::from(coded == Some(Framing::Chunked));
    }
    if sound { Ok(coded.or(length.map(Framing::Length))) } else { Err(Error::Malformed) }
}

/// Whether a message is chunked in a version that has no chunks, after which its connection must close
/// (RFC 9112, 6.1).
#[inline]
pub fn is_chunked_too_early(fields: &impl Fields, version: Version) -> bool {
    let mut found = false;
    if version < Version::HTTP_1_1 {
        fields.each(b"Transfer-Encoding", |_| found = true);
    }
    found
}

/// What the `Connection` fields of one message ask for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Persistence {
    pub close: bool,
    pub keep_alive: bool,
}

impl Persistence {
    /// Reads the `Connection` fields.
    pub fn of(fields: &impl Fields) -> Self {
        let mut asked = Self::default();
        fields.each(b"Connection", |value| {
            // What nearly every client sends.
            if value == b"keep-alive" {
                asked.keep_alive = true;
                return;
            }
            for option in members(value) {
                asked.close |= option.eq_ignore_ascii_case(b"close");
                asked.keep_alive |= option.eq_ignore_ascii_case(b"keep-alive");
            }
        });
        asked
    }

    /// Whether the sender of a message of `version` can take another on the same connection.
    pub fn persists(self, version: Version) -> bool {
        !self.close && (self.keep_alive || version >= Version::HTTP_1_1)
    }
}

/// What a request waits for before it sends its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expectation {
    Nothing,
    Continue,
    Unknown,
}

impl Expectation {
    /// Reads the `Expect` fields, which mean nothing before HTTP/1.1.
    pub fn of(fields: &impl Fields, version: Version) -> Self {
        let mut found = Self::Nothing;
        if version >= Version::HTTP_1_1 {
            fields.each(b"Expect", |value| {
                let known = found != Self::Unknown && trim(value).eq_ignore_ascii_case(b"100-continue");
                found = if known { Self::Continue } else { Self::Unknown };
            });
        }
        found
    }
}
