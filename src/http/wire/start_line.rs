//! The first line of a request or a response.

use super::text::{parse_decimal, token_len};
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
    pub code: i32,
    pub reason: &'a [u8],
}

impl<'a> RequestLine<'a> {
    /// Parses a line without its ending. As in libevent, spaces may stand inside the target and
    /// after the version.
    pub fn parse(mut line: &'a [u8]) -> Result<Self, Error> {
        while let [rest @ .., b' '] = line {
            line = rest;
        }
        let (rest, version) = line.split_at(line.iter().rposition(|&byte| byte == b' ').unwrap_or(0));
        match (rest.split_at(token_len(rest)), version) {
            ((method @ [_, ..], [b' ', target @ ..]), [b' ', version @ ..]) if !target.is_empty() => {
                Ok(Self { method, target, version: parse_version(version).ok_or(Error::Malformed)? })
            }
            _ => Err(Error::Malformed),
        }
    }
}

impl<'a> StatusLine<'a> {
    /// Parses a line without its ending. As in libevent, the code is the number that the second word starts
    /// with, as in `404.3` or `200OK`, and the reason is whatever follows that word.
    pub fn parse(line: &'a [u8]) -> Result<Self, Error> {
        let mut words = line.splitn(3, |&byte| byte == b' ');
        let version = words.next().and_then(parse_version).ok_or(Error::Malformed)?;
        match words.next().and_then(leading_number) {
            Some((code, _)) if code != 0 => {
                Ok(Self { version, code, reason: words.next().unwrap_or_default() })
            }
            _ => Err(Error::Malformed),
        }
    }
}

#[inline]
fn parse_version(text: &[u8]) -> Option<Version> {
    if text == b"HTTP/1.1" {
        return Some(Version::HTTP_1_1);
    }
    let (major @ 0..=1, [b'.', rest @ ..]) = leading_number(text.strip_prefix(b"HTTP/")?)? else {
        return None;
    };
    let (minor, []) = leading_number(rest)? else { return None };
    Some(Version { major: major as u8, minor: minor.try_into().ok()? })
}

/// A decimal number after any white space and a sign, and the text after it.
fn leading_number(text: &[u8]) -> Option<(i32, &[u8])> {
    let (sign, text) = match text.trim_ascii_start() {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] | rest => (1, rest),
    };
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    Some((sign * i32::try_from(parse_decimal(digits)?).ok()?, rest))
}
