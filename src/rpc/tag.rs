//! Tagged fields on a buffer.
//!
//! A read that fails on bad input removes as much as it does on the reference, because programs
//! loop until the buffer is empty. A read that fails for lack of memory removes nothing.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::wire::{Coded, MAX_HEADER, Reader};
use crate::buffer::Buffer;
use crate::mem::CString;

/// The functions that write fields return nothing, so generated code cannot report their failure.
static LOST_FIELDS: AtomicUsize = AtomicUsize::new(0);

/// Records that something could not be written, unless `written`.
pub fn note_loss(written: Option<()>) {
    if written.is_none() {
        LOST_FIELDS.fetch_add(1, Relaxed);
    }
}

/// Runs `marshal`, and says whether every field was written. A loss in another thread counts too,
/// which errs on the safe side.
pub fn written_whole(marshal: impl FnOnce()) -> bool {
    let before = LOST_FIELDS.load(Relaxed);
    marshal();
    LOST_FIELDS.load(Relaxed) == before
}

pub fn write(out: &Buffer, tag: u32, payload: &[u8]) -> Option<()> {
    out.add_all(&[&Coded::header(tag, payload.len().try_into().ok()?), payload]).ok()
}

/// Writes a field by moving all of `payload`.
pub fn write_buffer(out: &Buffer, tag: u32, payload: &Buffer) -> Option<()> {
    // Only a frozen payload can fail to move, so that is found out before the header is written.
    payload.copy_out(0, &mut [0]).ok()?;
    out.add(&Coded::header(tag, payload.len().try_into().ok()?)).ok()?;
    out.add_buffer(payload).ok()
}

/// Decodes from the first bytes of `input`, at most `limit` of them, without removing any. Returns
/// the value and its coded size.
fn peek<T>(
    input: &Buffer,
    limit: usize,
    decode: impl FnOnce(&mut Reader) -> Option<T>,
) -> Option<(T, usize)> {
    let mut bytes = [0; MAX_HEADER];
    let count = input.copy_out(0, &mut bytes).ok()?;
    let mut reader = Reader::new(&bytes[..count.min(limit)]);
    Some((decode(&mut reader)?, reader.position()))
}

fn take<T>(input: &Buffer, decode: impl FnOnce(&mut Reader) -> Option<T>) -> Option<T> {
    let (value, size) = peek(input, usize::MAX, decode)?;
    input.drain(size).ok().map(|()| value)
}

/// The next tag, and its coded size.
pub fn peek_tag(input: &Buffer) -> Option<(u32, usize)> {
    peek(input, usize::MAX, |reader| reader.tag())
}

/// What stands before a payload.
#[derive(Clone, Copy)]
pub struct Header {
    pub tag: u32,
    pub payload_len: u32,
    /// The coded size of the tag and the length.
    pub size: usize,
}

impl Header {
    pub fn peek(input: &Buffer) -> Option<Self> {
        let ((tag, payload_len), size) =
            peek(input, usize::MAX, |reader| Some((reader.tag()?, reader.u32()?)))?;
        Some(Self { tag, payload_len, size })
    }

    /// Removes a header, and returns it if all of its payload is there.
    pub fn take(input: &Buffer) -> Option<Self> {
        let Some(header) = Self::peek(input) else {
            take(input, |reader| reader.tag());
            return None;
        };
        let complete = header.is_complete(input);
        input.drain(header.size).ok()?;
        complete.then_some(header)
    }

    /// Of the header and the payload together.
    pub fn total(self) -> u64 {
        self.size as u64 + u64::from(self.payload_len)
    }

    pub fn field_len(self) -> usize {
        self.total().try_into().unwrap_or(usize::MAX)
    }

    /// C gets the length as an `int`.
    fn is_complete(self, input: &Buffer) -> bool {
        i32::try_from(self.payload_len).is_ok() && self.field_len() <= input.len()
    }
}

/// Removes a field, unread.
pub fn skip(input: &Buffer) -> Option<()> {
    input.drain(Header::take(input)?.payload_len as usize).ok()
}

/// Lends a payload to `copy`, and removes the field if that succeeds.
fn read_with<T>(
    input: &Buffer,
    tag: Option<u32>,
    copy: impl FnOnce(&[u8]) -> Option<T>,
) -> Option<(Header, T)> {
    let wanted = |header: &Header| header.is_complete(input) && tag.is_none_or(|tag| tag == header.tag);
    let Some(header) = Header::peek(input).filter(wanted) else {
        Header::take(input);
        return None;
    };
    let value = input.with_contiguous(header.field_len(), |field| copy(&field[header.size..])).ok()??;
    input.drain(header.field_len()).ok().map(|()| (header, value))
}

/// Appends the payload of a field with any tag to `out`.
pub fn read_into(input: &Buffer, out: &Buffer) -> Option<Header> {
    read_with(input, None, |payload| out.add(payload).ok()).map(|(header, ())| header)
}

pub fn read_string(input: &Buffer, tag: u32) -> Option<CString> {
    read_with(input, Some(tag), |payload| CString::new(payload).ok()).map(|(_, text)| text)
}

/// Reads a payload that is exactly as long as `out`.
pub fn read_fixed(input: &Buffer, tag: u32, out: &mut [u8]) -> Option<()> {
    Header::take(input).filter(|header| header.tag == tag && header.payload_len as usize == out.len())?;
    input.remove(out).ok().map(drop)
}

/// Reads an integer with `decode`, and returns it with its coded size.
pub fn read_integer<T>(
    input: &Buffer,
    tag: u32,
    decode: impl FnOnce(&mut Reader) -> Option<T>,
) -> Option<(T, usize)> {
    if peek_tag(input)?.0 != tag {
        take(input, |reader| reader.tag());
        return None;
    }
    decode_payload(input, Header::take(input)?, decode)
}

/// Reads seconds and microseconds.
pub fn read_time(input: &Buffer, tag: u32) -> Option<(u32, u32)> {
    let header = Header::take(input)?;
    let (time, _) = decode_payload(input, header, |reader| Some((reader.u32()?, reader.u32()?)))?;
    (header.tag == tag).then_some(time)
}

/// Removes a payload, whether or not it can be decoded.
fn decode_payload<T>(
    input: &Buffer,
    header: Header,
    decode: impl FnOnce(&mut Reader) -> Option<T>,
) -> Option<(T, usize)> {
    let value = peek(input, header.payload_len as usize, decode);
    input.drain(header.payload_len as usize).ok().and(value)
}
