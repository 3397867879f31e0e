//! Character classes and small conversions that the HTTP grammar shares.

use crate::mem::{NoMemory, Vec};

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

/// How many bytes at the start of `text` may stand in a token (RFC 9110, 5.6.2).
#[inline]
pub fn token_len(text: &[u8]) -> usize {
    let is_token = |byte: &u8| TOKEN[usize::from(*byte)];
    // Four at a time saves three in four tests of the length.
    let quads = text.as_chunks::<4>().0.iter().take_while(|quad| quad.iter().all(is_token)).count();
    quads * 4 + text[quads * 4..].iter().take_while(|byte| is_token(byte)).count()
}

/// Whether `byte` is a space or a tab.
pub fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// `text` without the spaces and tabs at its ends.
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
#[inline]
pub fn find_break(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    // All three are below 14, and a word can be tested for such a byte in one step.
    let low_bytes = |word: &[u8; 8]| {
        let word = u64::from_le_bytes(*word);
        word.wrapping_sub(ONES * 14) & !word & (ONES * 128)
    };
    let (words, tail) = text.as_chunks::<8>();
    let is_break = |byte: &u8| matches!(byte, b'\r' | b'\n' | 0);
    for (index, word) in words.iter().enumerate() {
        let low = low_bytes(word);
        if low != 0 {
            let first = low.trailing_zeros() as usize / 8;
            if let Some(more) = word[first..].iter().position(is_break) {
                return Some(index * 8 + first + more);
            }
        }
    }
    // The last word overlaps the others, and covers the tail.
    if text.last_chunk().is_some_and(|word| low_bytes(word) == 0) {
        return None;
    }
    Some(words.len() * 8 + tail.iter().position(is_break)?)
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
