//! Character classes and small conversions that the HTTP grammar shares.

use crate::mem::{NoMemory, Vec};
use crate::sys::bytes::first_mark;

const TOKEN: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric()
            || matches!(byte, b'!' | b'#'..=b'\'' | b'*' | b'+' | b'-' | b'.' | b'^'..=b'`' | b'|' | b'~');
        byte += 1;
    }
    table
};

/// Where the first byte is that passes `test`. The compiler turns a test of plain comparisons, joined with
/// `|` and `&`, into a few vector instructions for each block.
#[inline(always)]
pub fn position(text: &[u8], test: impl Fn(u8) -> bool) -> Option<usize> {
    let in_block = |block: &[u8; 16]| {
        let mut marks = [0; 16];
        for (mark, &byte) in marks.iter_mut().zip(block) {
            *mark = if test(byte) { 255 } else { 0 };
        }
        first_mark(marks)
    };
    let Some(last) = text.last_chunk() else { return text.iter().position(|&byte| test(byte)) };
    for (index, block) in text.as_chunks().0.iter().enumerate() {
        if let Some(at) = in_block(block) {
            return Some(index * 16 + at);
        }
    }
    // The last block overlaps the others, and covers the rest.
    Some(text.len() - 16 + in_block(last)?)
}

/// How many bytes at the start of `text` may stand in a token (RFC 9110, 5.6.2).
#[inline(always)]
pub fn token_len(text: &[u8]) -> usize {
    // Most tokens are all letters and hyphens.
    let is_rare = |byte: u8| ((byte | 0x20).wrapping_sub(b'a') >= 26) & (byte != b'-');
    let usual = position(text, is_rare).unwrap_or(text.len());
    usual + text[usual..].iter().take_while(|&&byte| TOKEN[usize::from(byte)]).count()
}

/// Whether `byte` is a space or a tab.
pub fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// `text` without the spaces and tabs at its ends.
#[inline]
pub fn trim(mut text: &[u8]) -> &[u8] {
    while let [b' ' | b'\t', rest @ ..] = text {
        text = rest;
    }
    while let [rest @ .., b' ' | b'\t'] = text {
        text = rest;
    }
    text
}

/// The members of a comma-separated list, trimmed, without the empty ones.
pub fn members(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b',').map(trim).filter(|member| !member.is_empty())
}

/// Where the first CR, LF or NUL is: the bytes that no line may hold.
#[inline(always)]
pub fn find_break(text: &[u8]) -> Option<usize> {
    let mut start = 0;
    loop {
        // One comparison finds all three, and seldom anything else.
        start += position(&text[start..], |byte| byte <= b'\r')?;
        if matches!(text[start], b'\r' | b'\n' | 0) {
            return Some(start);
        }
        start += 1;
    }
}

/// The value of a string of decimal digits, unless it is empty, holds anything else or overflows.
pub fn parse_decimal(digits: &[u8]) -> Option<u64> {
    if digits.is_empty() {
        return None;
    }
    digits.iter().try_fold(0u64, |value, &digit| {
        let digit = char::from(digit).to_digit(10)?;
        value.checked_mul(10)?.checked_add(digit.into())
    })
}

/// A number written out, without the cost of `core::fmt`.
pub struct Digits {
    bytes: [u8; 20],
    start: usize,
}

impl Digits {
    /// `value` in base 10.
    pub fn decimal(value: u64) -> Self {
        Self::in_base::<10>(value)
    }

    /// `value` in base 16, in lower case.
    pub fn hex(value: u64) -> Self {
        Self::in_base::<16>(value)
    }

    fn in_base<const BASE: u64>(mut value: u64) -> Self {
        let mut digits = Self { bytes: [0; 20], start: 20 };
        for byte in digits.bytes.iter_mut().rev() {
            *byte = b"0123456789abcdef"[(value % BASE) as usize];
            digits.start -= 1;
            value /= BASE;
            if value == 0 {
                break;
            }
        }
        digits
    }

    /// The digits, most significant first.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[self.start..]
    }
}

/// Appends `text` to `out` so that an HTML page shows it as text.
pub fn escape_html(text: &[u8], out: &mut Vec<u8>) -> Result<(), NoMemory> {
    text.iter().try_for_each(|&byte| match byte {
        b'<' => out.extend_from_slice(b"&lt;"),
        b'>' => out.extend_from_slice(b"&gt;"),
        b'"' => out.extend_from_slice(b"&quot;"),
        b'\'' => out.extend_from_slice(b"&#039;"),
        b'&' => out.extend_from_slice(b"&amp;"),
        _ => out.push(byte),
    })
}
