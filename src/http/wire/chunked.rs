//! The lines around the data of a chunked body (RFC 9112, 7.1). The data itself is never looked at.

use super::Error;
use super::head::Kind;

/// The longest line before a chunk, with its extensions.
pub const MAX_SIZE_LINE: usize = 4096;

#[derive(Clone, Copy)]
enum Place {
    AfterData,
    /// After a CR that a size line follows.
    CrBeforeSize,
    LineStart,
    FirstDigit,
    Digits,
    Blanks,
    Extension,
    Cr,
}

/// Reads what lies between the data of one chunk and the data of the next. Every line ends in CRLF.
#[derive(Clone, Copy)]
pub struct Boundary {
    place: Place,
    size: u64,
    length: usize,
}

impl Boundary {
    /// At the start of a body.
    pub const FIRST: Self = Self { place: Place::LineStart, size: 0, length: 0 };
    /// Just after the data of a chunk.
    pub const NEXT: Self = Self { place: Place::AfterData, ..Self::FIRST };

    /// Reads from `input`, and returns how many bytes that took. Once the size line has ended it
    /// also returns the size: that much data follows, or the trailers if it is 0.
    ///
    /// A response may have the loose forms that libevent reads: empty lines, blanks, `+` or `0x` before the
    /// size, and words after it. In a request they could hide another request from a proxy.
    pub fn feed(&mut self, input: &[u8], kind: Kind) -> Result<(usize, Option<u64>), Error> {
        let loose = kind == Kind::Response;
        for (index, &byte) in input.iter().enumerate() {
            if !matches!(self.place, Place::AfterData | Place::CrBeforeSize) {
                self.length += 1;
            }
            if self.length > MAX_SIZE_LINE {
                return Err(Error::Malformed);
            }
            self.place = match (self.place, byte) {
                (Place::AfterData, b'\r') => Place::CrBeforeSize,
                (Place::CrBeforeSize, b'\n') => Place::LineStart,
                (Place::LineStart | Place::FirstDigit | Place::Digits, _) if byte.is_ascii_hexdigit() => {
                    self.push_digit(byte)?;
                    Place::Digits
                }
                (Place::Digits | Place::Blanks, b' ' | b'\t') => Place::Blanks,
                (Place::Digits | Place::Blanks, b';') => Place::Extension,
                (Place::Digits | Place::Blanks | Place::Extension, b'\r') => Place::Cr,
                (Place::Cr, b'\n') => return Ok((index + 1, Some(self.size))),
                (Place::Extension, _) if byte == b'\t' || !byte.is_ascii_control() => Place::Extension,
                (Place::LineStart, b'\r') if loose => Place::CrBeforeSize,
                (Place::LineStart, b' ' | b'\t') if loose => Place::LineStart,
                (Place::LineStart, b'+') if loose => Place::FirstDigit,
                (Place::Digits, b'x' | b'X') if loose && self.size == 0 => Place::FirstDigit,
                (Place::Blanks, _) if loose && !byte.is_ascii_control() => Place::Extension,
                _ => return Err(Error::Malformed),
            };
        }
        Ok((input.len(), None))
    }

    fn push_digit(&mut self, byte: u8) -> Result<(), Error> {
        // The size must fit the signed `ntoread` of a request.
        match char::from(byte).to_digit(16) {
            Some(digit) if self.size >> 59 == 0 => {
                self.size = self.size << 4 | u64::from(digit);
                Ok(())
            }
            _ => Err(Error::Malformed),
        }
    }
}
