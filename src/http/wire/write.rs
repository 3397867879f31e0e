//! Writing a head. Whatever text the program gives, each call adds at most one line.

use core::fmt::Write;

use super::Version;
use super::text::{Digits, find_break, is_blank, token_len};
use crate::mem::{NoMemory, Vec};
use crate::sys::date::Date;

/// Enough for most heads, so that they take one allocation.
const USUAL_SIZE: usize = 512;

/// A head under construction.
pub struct Head(Vec<u8>);

impl Head {
    /// Starts the head of a request, whose `method` is a token.
    pub fn request(method: &[u8], target: &[u8], version: Version) -> Result<Self, NoMemory> {
        let mut head = Self(Vec::with_capacity(USUAL_SIZE)?);
        head.0.extend_from_slice(method)?;
        head.0.push(b' ')?;
        head.text(target)?;
        head.0.push(b' ')?;
        head.0.extend_from_slice(&spelled(version))?;
        head.end_line()?;
        Ok(head)
    }

    /// Starts the head of a response.
    #[inline]
    pub fn response(version: Version, code: i32, reason: &[u8]) -> Result<Self, NoMemory> {
        let mut head = Self(Vec::with_capacity(USUAL_SIZE)?);
        head.0.extend_from_slice(&spelled(version))?;
        head.0.push(b' ')?;
        push_code(&mut head.0, code)?;
        head.0.push(b' ')?;
        head.text(reason)?;
        head.end_line()?;
        Ok(head)
    }

    /// Adds a field. One whose name a peer would read as another name, or as a folded line, is left out.
    #[inline(always)]
    pub fn field(&mut self, name: &[u8], value: &[u8]) -> Result<(), NoMemory> {
        let starts_well = name.first().is_some_and(|&first| !is_blank(first));
        if !starts_well || name[token_len(name)..].iter().any(|byte| matches!(byte, b':' | b'\r' | b'\n')) {
            return Ok(());
        }
        self.0.extend_from_slice(name)?;
        self.0.extend_from_slice(b": ")?;
        self.text(value)?;
        self.end_line()
    }

    /// Adds a field whose text the library made, without checking it.
    #[inline(always)]
    pub fn own_field(&mut self, name: &'static [u8], value: &[u8]) -> Result<(), NoMemory> {
        debug_assert!(token_len(name) == name.len() && find_break(value).is_none());
        self.0.extend_from_slice(name)?;
        self.0.extend_from_slice(b": ")?;
        self.0.extend_from_slice(value)?;
        self.end_line()
    }

    /// Adds the empty line, and returns the whole head.
    #[inline]
    pub fn finish(mut self) -> Result<Vec<u8>, NoMemory> {
        self.end_line()?;
        Ok(self.0)
    }

    /// Adds `text` with a space for each byte that would end the line.
    #[inline(always)]
    fn text(&mut self, mut text: &[u8]) -> Result<(), NoMemory> {
        while let Some(at) = find_break(text) {
            self.0.extend_from_slice(&text[..at])?;
            self.0.push(b' ')?;
            text = &text[at + 1..];
        }
        self.0.extend_from_slice(text)
    }

    #[inline(always)]
    fn end_line(&mut self) -> Result<(), NoMemory> {
        self.0.extend_from_slice(b"\r\n")
    }
}

fn spelled(version: Version) -> [u8; 8] {
    let digit = |number: u8| b'0' + number.min(9);
    [b'H', b'T', b'T', b'P', b'/', digit(version.major), b'.', digit(version.minor)]
}

/// Appends a status code as the program gave it, also one that is out of range.
#[inline]
pub(super) fn push_code(out: &mut Vec<u8>, code: i32) -> Result<(), NoMemory> {
    if let 100..1000 = code {
        let digit = |place| b'0' + (code / place % 10) as u8;
        return out.extend_from_slice(&[digit(100), digit(10), digit(1)]);
    }
    if code < 0 {
        out.push(b'-')?;
    }
    out.extend_from_slice(Digits::decimal(code.unsigned_abs().into()).as_bytes())
}

/// The value of a `Date` field, kept so that it is formatted once a second.
#[derive(Clone, Copy, Default)]
pub struct DateText {
    second: Option<i64>,
    text: [u8; 29],
}

impl DateText {
    /// The text for `second`, counted from the start of 1970.
    pub fn at(mut self, second: i64) -> Result<Self, NoMemory> {
        if self.second != Some(second) {
            let mut text = Vec::new();
            write!(text, "{}", Date::from_unix(second))?;
            self.text.iter_mut().zip(text.iter()).for_each(|(to, from)| *to = *from);
            self.second = Some(second);
        }
        Ok(self)
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.text
    }
}
