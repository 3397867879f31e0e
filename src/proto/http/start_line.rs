//! The first line of a request or a response.

use super::text::{parse_decimal, position, token_len};
use super::{Error, Version};

/// `GET /index.html HTTP/1.1`
#[derive(Debug, PartialEq, Eq)]
pub struct RequestLine<'a> {
    pub method: &'a [u8],
    pub target: &'a [u8],
    pub version: Version,
}

/// `HTTP/1.1 200 OK`
#[derive(Debug, PartialEq, Eq)]
pub struct StatusLine<'a> {
    pub version: Version,
    pub code: u16,
    pub reason: &'a [u8],
}

impl<'a> RequestLine<'a> {
    /// Parses a line without its ending. As in libevent, spaces may stand inside the target and
    /// after the version.
    pub fn parse(mut line: &'a [u8]) -> Result<Self, Error> {
        while let [rest @ .., b' '] = line {
            line = rest;
        }
        let (rest, version) = line.split_last_chunk().ok_or(Error::Malformed)?;
        let (method, rest) = rest.split_at(token_len(rest));
        match rest {
            [b' ', target @ .., b' '] if !method.is_empty() && is_target(target) => {
                Ok(Self { method, target, version: parse_version(version)? })
            }
            _ => Err(Error::Malformed),
        }
    }
}

impl<'a> StatusLine<'a> {
    /// Parses a line without its ending. The reason may be missing, with or without its space.
    pub fn parse(line: &'a [u8]) -> Result<Self, Error> {
        let (version, rest) = line.split_first_chunk().ok_or(Error::Malformed)?;
        let (digits, reason) = match *rest {
            [b' ', a, b, c] => ([a, b, c], &[][..]),
            [b' ', a, b, c, b' ', ref reason @ ..] => ([a, b, c], reason),
            _ => return Err(Error::Malformed),
        };
        match parse_decimal(&digits) {
            Some(code @ 100..) => Ok(Self { version: parse_version(version)?, code: code as u16, reason }),
            _ => Err(Error::Malformed),
        }
    }
}

/// Whether `target` can stand in a request line.
pub fn is_target(target: &[u8]) -> bool {
    !target.is_empty() && position(target, |byte| (byte < b' ') | (byte == 0x7f)).is_none()
}

fn parse_version(text: &[u8; 8]) -> Result<Version, Error> {
    match *text {
        [b'H', b'T', b'T', b'P', b'/', major @ b'0'..=b'1', b'.', minor @ b'0'..=b'9'] => {
            Ok(Version { major: major - b'0', minor: minor - b'0' })
        }
        _ => Err(Error::Malformed),
    }
}
