//! The lines around the data of a chunked body (RFC 9112, 7.1). The data itself is never looked at.

use super::Error;

/// The longest line before a chunk, with its extensions.
pub const MAX_SIZE_LINE: usize = 4096;

#[derive(Clone, Copy)]
enum Place {
    AfterData,
    AfterDataCr,
    FirstDigit,
    Digits,
    Blanks,
    Extension,
    Cr,
}

/// Reads what lies between the data of one chunk and the data of the next.
#[derive(Clone, Copy)]
pub struct Boundary {
    place: Place,
    size: u64,
    line_len: usize,
}

impl Boundary {
    /// At the start of a body.
    pub const FIRST: Self = Self { place: Place::FirstDigit, size: 0, line_len: 0 };
    /// Just after the data of a chunk.
    pub const NEXT: Self = Self { place: Place::AfterData, ..Self::FIRST };

    /// Reads from `input`, and returns how many bytes that took. Once the size line has ended it
    /// also returns the size: that much data follows, or the trailers if it is 0.
    pub fn feed(&mut self, input: &[u8]) -> Result<(usize, Option<u64>), Error> {
        for (index, &byte) in input.iter().enumerate() {
            self.line_len += 1;
            if self.line_len > MAX_SIZE_LINE {
                return Err(Error::Malformed);
            }
            self.place = match (self.place, byte) {
                (Place::AfterData, b'\r') => Place::AfterDataCr,
                (Place::AfterData | Place::AfterDataCr, b'\n') => {
                    self.line_len = 0;
                    Place::FirstDigit
                }
                (Place::FirstDigit | Place::Digits, _) if byte.is_ascii_hexdigit() => {
                    self.push_digit(byte)?;
                    Place::Digits
                }
                (Place::Digits | Place::Blanks, b' ' | b'\t') => Place::Blanks,
                (Place::Digits | Place::Blanks, b';') => Place::Extension,
                (Place::Digits | Place::Blanks | Place::Extension, b'\r') => Place::Cr,
                (Place::Digits | Place::Blanks | Place::Extension | Place::Cr, b'\n') => {
                    return Ok((index + 1, Some(self.size)));
                }
                (Place::Extension, _) if byte == b'\t' || !byte.is_ascii_control() => Place::Extension,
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
