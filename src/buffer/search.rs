//! Finding strings and line endings across chunks.

use super::chain::Chain;
use super::{Buffer, Error, Flags, Result};
use crate::mem::Vec;
use crate::sys::bytes::{find, find_byte};

/// What ends a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eol {
    /// Any run of CR and LF.
    Any,
    /// LF, with the CR before it if there is one.
    Crlf,
    /// CR and LF.
    CrlfStrict,
    Lf,
    Nul,
}

impl Eol {
    /// The byte that every ending of this style ends with, if there is one.
    #[inline]
    fn last_byte(self) -> Option<u8> {
        match self {
            Self::Any => None,
            Self::Nul => Some(0),
            Self::Crlf | Self::CrlfStrict | Self::Lf => Some(b'\n'),
        }
    }

    /// The line among the bytes that come `before` that byte, if it ends there.
    #[inline]
    fn text_of(self, before: &[u8]) -> Option<&[u8]> {
        match self {
            Self::Crlf => Some(before.strip_suffix(b"\r").unwrap_or(before)),
            Self::CrlfStrict => before.strip_suffix(b"\r"),
            _ => Some(before),
        }
    }
}

impl Buffer {
    /// The position of the first `needle` that lies wholly within `from..to`.
    pub fn search(&self, needle: &[u8], from: usize, to: usize) -> Option<usize> {
        self.view(|chain| search(chain, needle, from, to.min(self.len.get()))).ok()?
    }

    /// The position and length of the first line ending from `from` on.
    pub fn search_eol(&self, from: usize, style: Eol) -> Option<(usize, usize)> {
        self.view(|chain| search_eol(chain, from, style)).ok()?
    }

    /// Removes the first whole line, and returns it without its ending, with capacity for one more byte.
    #[inline(always)]
    pub fn read_line(&self, style: Eol) -> Result<Option<Vec<u8>>> {
        let line = self.shortcut(Flags::FROZEN_FRONT, |chain| {
            chain.nibble(&self.len, |bytes| {
                let end = find_byte(bytes, style.last_byte()?)?;
                let text = style.text_of(bytes.get(..end)?)?;
                let copy = || {
                    let mut line = Vec::with_capacity(text.len() + 1)?;
                    line.extend_from_slice(text).map(|()| line)
                };
                Some(copy().map_or((0, Err(Error::NoMemory)), |line| (end + 1, Ok(Some(line)))))
            })
        });
        line.unwrap_or_else(|| self.read_line_slowly(style))
    }

    #[inline(never)]
    fn read_line_slowly(&self, style: Eol) -> Result<Option<Vec<u8>>> {
        self.edit(Flags::FROZEN_FRONT, |edit| {
            self.load_files(edit.chain)?;
            let Some((len, ending)) = search_eol(edit.chain, 0, style) else { return Ok(None) };
            let mut line = Vec::with_capacity(len + 1)?;
            for chunk in edit.chain.data.iter() {
                let bytes = chunk.bytes();
                line.extend_from_slice(&bytes[..bytes.len().min(len - line.len())])?;
                if line.len() == len {
                    break;
                }
            }
            edit.drain(len + ending);
            Ok(Some(line))
        })
    }
}

fn search(chain: &Chain, needle: &[u8], from: usize, to: usize) -> Option<usize> {
    let last_start = to.checked_sub(needle.len()).filter(|&last| from <= last)?;
    let Some(&initial) = needle.first() else { return Some(from) };
    let mut extents = chain.extents(from);
    let mut position = from;
    while position <= last_start {
        let extent = extents.next()?;
        let extent = &extent[..extent.len().min(to - position)];
        if let Some(offset) = find(extent, needle) {
            return Some(position + offset);
        }
        // What is left are matches that run on into later extents.
        let mut offset = extent.len().saturating_sub(needle.len() - 1);
        while let Some(skipped) = find_byte(&extent[offset..], initial) {
            offset += skipped;
            if position + offset > last_start {
                return None;
            }
            let bytes = extent[offset..].iter().chain(extents.clone().flatten());
            if bytes.take(needle.len()).eq(needle) {
                return Some(position + offset);
            }
            offset += 1;
        }
        position += extent.len();
    }
    None
}

#[inline]
fn search_eol(chain: &Chain, from: usize, style: Eol) -> Option<(usize, usize)> {
    let Some(last_byte) = style.last_byte() else { return search_any_eol(chain, from) };
    let mut position = from;
    let mut byte_before = None;
    for mut extent in chain.extents(from) {
        while let Some(offset) = find_byte(extent, last_byte) {
            let after_cr = extent[..offset].last().or(byte_before) == Some(&b'\r');
            match style {
                Eol::Crlf | Eol::CrlfStrict if after_cr => return Some((position + offset - 1, 2)),
                Eol::CrlfStrict => {}
                _ => return Some((position + offset, 1)),
            }
            position += offset + 1;
            (extent, byte_before) = (&extent[offset + 1..], None);
        }
        position += extent.len();
        byte_before = extent.last();
    }
    None
}

fn search_any_eol(chain: &Chain, from: usize) -> Option<(usize, usize)> {
    // Short windows, or text with only one of the two bytes would be scanned to its end for every line.
    const WINDOW: usize = 256;
    let mut windows = chain.extents(from).flat_map(|extent| extent.chunks(WINDOW));
    let mut position = from;
    loop {
        let window = windows.next()?;
        let lf = find_byte(window, b'\n');
        if let Some(offset) = find_byte(&window[..lf.unwrap_or(window.len())], b'\r').or(lf) {
            let bytes = window[offset..].iter().chain(windows.flatten());
            return Some((position + offset, bytes.take_while(|byte| b"\r\n".contains(byte)).count()));
        }
        position += window.len();
    }
}
