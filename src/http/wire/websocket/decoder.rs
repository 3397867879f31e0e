//! A client's frames, taken in pieces of any size and joined into messages.

use super::{CloseCode, FINAL, LONGEST_CONTROL, Opcode};
use crate::mem::{NoMemory, Vec};

const MASKED: u8 = 0x80;
const LONGEST_HEAD: usize = 14;
/// Between messages, no larger block is kept.
const KEPT_CAPACITY: usize = 256;

/// What a frame has completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Received<'a> {
    /// Text or binary.
    Message(Opcode, &'a [u8]),
    Ping(&'a [u8]),
    Close(CloseCode),
}

impl From<NoMemory> for CloseCode {
    fn from(_: NoMemory) -> Self {
        Self::INTERNAL_ERROR
    }
}

#[derive(Clone, Copy)]
struct Frame {
    opcode: Opcode,
    is_final: bool,
    /// Turned so that it starts at the next byte.
    mask: [u8; 4],
    /// Where its payload starts in the decoder's.
    start: usize,
    left: usize,
}

/// Its memory follows the bytes that have arrived, and not the lengths that were announced.
pub struct Decoder {
    limit: usize,
    head: [u8; LONGEST_HEAD],
    head_size: usize,
    frame: Option<Frame>,
    /// The kind of the message that has begun.
    kind: Option<Opcode>,
    /// The message so far, and behind it the control frame that interrupts it.
    payload: Vec<u8>,
    /// How much of a text is known to be UTF-8.
    checked: usize,
}

impl Decoder {
    /// For messages of at most `limit` bytes.
    pub const fn new(limit: usize) -> Self {
        Self { limit, head: [0; _], head_size: 0, frame: None, kind: None, payload: Vec::new(), checked: 0 }
    }

    /// Reads up to the end of one frame, and returns how many bytes that took. [`Self::finish_frame`] follows
    /// each call. An error is the code with which to close.
    #[inline]
    pub fn feed(&mut self, bytes: &[u8]) -> Result<usize, CloseCode> {
        let used = if self.frame.is_none() { self.read_head(bytes)? } else { 0 };
        let Some(frame) = &mut self.frame else { return Ok(used) };
        let (count, at) = (frame.left.min(bytes.len() - used), self.payload.len());
        self.payload.extend_from_slice(&bytes[used..used + count])?;
        unmask(&mut self.payload[at..], &mut frame.mask);
        frame.left -= count;
        if !frame.opcode.is_control() && self.kind == Some(Opcode::Text) {
            let is_whole = frame.is_final && frame.left == 0;
            self.checked += match str::from_utf8(&self.payload[self.checked..]) {
                Ok(text) => text.len(),
                Err(error) if error.error_len().is_none() && !is_whole => error.valid_up_to(),
                Err(_) => return Err(CloseCode::NOT_UTF8),
            };
        }
        Ok(used + count)
    }

    /// If a frame has ended, shows `take` what it has completed, if anything.
    #[inline]
    pub fn finish_frame(&mut self, take: impl FnOnce(Received<'_>)) -> Result<(), CloseCode> {
        let Some(frame) = self.frame.take_if(|frame| frame.left == 0).filter(|frame| frame.is_final) else {
            return Ok(());
        };
        if frame.opcode.is_control() {
            match (frame.opcode, &self.payload[frame.start..]) {
                (Opcode::Ping, payload) => take(Received::Ping(payload)),
                (Opcode::Close, payload) => take(Received::Close(close_code(payload)?)),
                _ => {}
            }
            self.payload.truncate(frame.start);
        } else if let Some(kind) = self.kind.take() {
            take(Received::Message(kind, &self.payload));
            self.checked = 0;
            self.payload.clear();
            if self.payload.capacity() > KEPT_CAPACITY {
                self.payload = Vec::new();
            }
        }
        Ok(())
    }

    #[inline]
    fn read_head(&mut self, bytes: &[u8]) -> Result<usize, CloseCode> {
        let had = self.head_size;
        let count = bytes.len().min(LONGEST_HEAD - had);
        match bytes.first_chunk() {
            Some(whole) if had == 0 => self.head = *whole,
            _ => self.head[had..had + count].copy_from_slice(&bytes[..count]),
        }
        self.head_size += count;
        let [first, second, rest @ ..] = self.head;
        if self.head_size < 2 {
            return Ok(count);
        }
        let opcode = Opcode::of(first).filter(|_| second & MASKED != 0).ok_or(CloseCode::PROTOCOL_ERROR)?;
        let (length_size, least, length) = match (second & !MASKED, rest) {
            (126, [high, low, ..]) => (2, 126, u16::from_be_bytes([high, low]).into()),
            (127, [length @ .., _, _, _, _]) => (8, 0x1_0000, u64::from_be_bytes(length)),
            (length, _) => (0, 0, length.into()),
        };
        let size = 2 + length_size + 4;
        if self.head_size < size {
            return Ok(count);
        }
        let (is_final, start) = (first & FINAL != 0, self.payload.len());
        let is_in_place = match opcode.is_control() {
            true => is_final && length <= LONGEST_CONTROL,
            false => (opcode == Opcode::Continuation) == self.kind.is_some(),
        };
        if !is_in_place || !(least..1 << 63).contains(&length) {
            return Err(CloseCode::PROTOCOL_ERROR);
        }
        if !opcode.is_control() {
            if length > (self.limit - start) as u64 {
                return Err(CloseCode::TOO_BIG);
            }
            self.kind.get_or_insert(opcode);
        }
        let mask = rest[length_size..].first_chunk().copied().unwrap_or_default();
        self.frame = Some(Frame { opcode, is_final, mask, start, left: length as usize });
        self.head_size = 0;
        Ok(size - had)
    }
}

#[inline]
fn unmask(bytes: &mut [u8], mask: &mut [u8; 4]) {
    let ((words, rest), key) = (bytes.as_chunks_mut(), u64::from(u32::from_ne_bytes(*mask)) * 0x1_0000_0001);
    words.iter_mut().for_each(|word| *word = (u64::from_ne_bytes(*word) ^ key).to_ne_bytes());
    rest.iter_mut().zip(key.to_ne_bytes()).for_each(|(byte, key)| *byte ^= key);
    *mask = u32::from_le_bytes(*mask).rotate_right(8 * rest.len() as u32).to_le_bytes();
}

fn close_code(payload: &[u8]) -> Result<CloseCode, CloseCode> {
    if payload.is_empty() {
        return Ok(CloseCode::NONE);
    }
    let (code, reason) = payload.split_first_chunk().ok_or(CloseCode::PROTOCOL_ERROR)?;
    match CloseCode(u16::from_be_bytes(*code)) {
        code if !code.may_be_sent() => Err(CloseCode::PROTOCOL_ERROR),
        code => str::from_utf8(reason).map(|_| code).map_err(|_| CloseCode::NOT_UTF8),
    }
}
