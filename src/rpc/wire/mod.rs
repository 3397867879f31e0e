//! The coding of tagged fields, which RPC messages are made of.
//!
//! A field is a tag, a length and that many bytes. The tag is in base 128, lowest digit first, with
//! the top bit set in every byte but the last. Lengths and other integers are a row of nibbles, high
//! nibble of each byte first: the count of hex digits less one, then the digits, lowest first, then
//! a zero if that is needed to fill the last byte.

use core::ops::Deref;

const MAX_TAG: usize = 5;
const MAX_U32: usize = 5;

/// The most bytes that a tag and a length take.
pub const MAX_HEADER: usize = MAX_TAG + MAX_U32;

/// A header, an integer or a time, in coded form.
#[derive(Clone, Copy, Default)]
pub struct Coded {
    bytes: [u8; MAX_HEADER],
    len: usize,
}

impl Coded {
    /// What precedes `length` bytes of payload.
    pub fn header(tag: u32, length: u32) -> Self {
        Self::default().with_tag(tag).with_integer(length.into())
    }

    pub fn integer(number: u64) -> Self {
        Self::default().with_integer(number)
    }

    pub fn time(seconds: u32, microseconds: u32) -> Self {
        Self::integer(seconds.into()).with_integer(microseconds.into())
    }

    fn with_tag(mut self, mut tag: u32) -> Self {
        while tag >= 0x80 {
            self.push(tag as u8 | 0x80);
            tag >>= 7;
        }
        self.push(tag as u8);
        self
    }

    fn with_integer(mut self, number: u64) -> Self {
        let last_digit = number.checked_ilog(16).unwrap_or(0);
        let nibbles = u128::from(number) << 4 | u128::from(last_digit);
        for byte in &nibbles.to_le_bytes()[..coded_size(last_digit as usize + 1)] {
            self.push(byte.rotate_left(4));
        }
        self
    }

    fn push(&mut self, byte: u8) {
        self.bytes[self.len] = byte;
        self.len += 1;
    }
}

impl Deref for Coded {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

fn coded_size(digits: usize) -> usize {
    digits / 2 + 1
}

/// Reads coded items off the front of a slice. `None` means that the item is cut short or too big
/// for its type, and the reader then stays in front of it.
pub struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Reader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    /// How many bytes have been read.
    pub fn position(&self) -> usize {
        self.at
    }

    pub fn tag(&mut self) -> Option<u32> {
        let rest = &self.bytes[self.at..];
        let last = rest.iter().take(MAX_TAG).position(|byte| byte & 0x80 == 0)?;
        let digits = rest[..=last].iter().rev();
        let tag = digits.fold(0, |tag, byte| tag << 7 | u64::from(byte & 0x7f));
        let tag = tag.try_into().ok()?;
        self.at += last + 1;
        Some(tag)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.integer(8).map(|number| number as u32)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.integer(16)
    }

    fn integer(&mut self, most_digits: usize) -> Option<u64> {
        let rest = &self.bytes[self.at..];
        let digits = usize::from(rest.first()? >> 4) + 1;
        let coded = rest.get(..coded_size(digits)).filter(|_| digits <= most_digits)?;
        let bytes = coded.iter().rev();
        let nibbles = bytes.fold(0, |all, byte| all << 8 | u128::from(byte.rotate_left(4)));
        self.at += coded.len();
        Some((nibbles >> 4) as u64 & u64::MAX >> (64 - 4 * digits))
    }
}
