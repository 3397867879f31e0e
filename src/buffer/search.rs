//! Finding strings and line endings across chunks.

use super::chain::Chain;
use super::{Buffer, Error, Flags, Result};
use crate::mem::Vec;
use crate::sys::bytes::{find, find_byte};

/// How much of a file a search reads at a time.
const FILE_PIECE: usize = 2048;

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
            chain.take_from_first(&self.len, |bytes| {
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
        self.held(|this| {
            let mut ending_left = 0;
            let line = this.edit(Flags::FROZEN_FRONT, |edit| {
                edit.chain.load_front(1)?;
                let Some((len, ending)) = search_eol(edit.chain, 0, style)? else { return Ok(None) };
                let mut line = Vec::with_capacity(len + 1)?;
                line.resize(len, 0)?;
                edit.chain.copy_out(0, &mut line)?;
                // The program's callbacks hear of the line, and then of its ending.
                ending_left = if this.has(Flags::CALLBACKS) && len > 0 { ending } else { 0 };
                edit.drain(len + ending - ending_left);
                Ok(Some(line))
            });
            if ending_left > 0 {
                let _ = this.drain(ending_left);
            }
            line
        })
    }
}

/// Shows `look` the bytes in `from..to`, a run at a time and each with its position, until it finds something.
#[inline]
fn scan<R>(
    chain: &Chain,
    (mut position, to): (usize, usize),
    mut look: impl FnMut(usize, &[u8]) -> Result<Option<R>>,
) -> Result<Option<R>> {
    let (chunks, mut skip) = chain.data.seek(position);
    let mut piece = None;
    for chunk in chunks {
        while skip < chunk.len() {
            let count = (chunk.len() - skip).min(to.saturating_sub(position));
            let run = match chunk.bytes().get(skip..skip + count) {
                _ if count == 0 => return Ok(None),
                Some(run) => run,
                None => {
                    let piece = &mut piece.get_or_insert([0; FILE_PIECE])[..count.min(FILE_PIECE)];
                    chunk.copy_to(skip, piece)?;
                    piece
                }
            };
            if let Some(found) = look(position, run)? {
                return Ok(Some(found));
            }
            (position, skip) = (position + run.len(), skip + run.len());
        }
        skip = 0;
    }
    Ok(None)
}

fn search(chain: &Chain, needle: &[u8], from: usize, to: usize) -> Result<Option<usize>> {
    let Some(last_start) = to.checked_sub(needle.len()).filter(|&last| from <= last) else { return Ok(None) };
    let Some(&initial) = needle.first() else { return Ok(Some(from)) };
    scan(chain, (from, to), |position, run| {
        if let Some(offset) = find(run, needle) {
            return Ok(Some(position + offset));
        }
        // What is left are matches that go on into later runs.
        let mut offset = run.len().saturating_sub(needle.len() - 1);
        while let Some(skipped) = find_byte(&run[offset..], initial) {
            offset += skipped;
            if position + offset <= last_start
                && let Some(rest) = needle.strip_prefix(&run[offset..])
                && matches_at(chain, position + run.len(), rest)?
            {
                return Ok(Some(position + offset));
            }
            offset += 1;
        }
        Ok(None)
    })
}

/// Whether the bytes from `start`, of which there are enough, are `wanted`.
fn matches_at(chain: &Chain, start: usize, wanted: &[u8]) -> Result<bool> {
    let differs =
        |position: usize, run: &[u8]| Ok((!wanted[position - start..].starts_with(run)).then_some(()));
    Ok(scan(chain, (start, start + wanted.len()), differs)?.is_none())
}

#[inline]
fn search_eol(chain: &Chain, from: usize, style: Eol) -> Result<Option<(usize, usize)>> {
    let Some(last_byte) = style.last_byte() else { return search_any_eol(chain, from) };
    let mut byte_before = None;
    scan(chain, (from, usize::MAX), |mut position, mut run| {
        while let Some(offset) = find_byte(run, last_byte) {
            let after_cr = run[..offset].last().copied().or(byte_before) == Some(b'\r');
            match style {
                Eol::Crlf | Eol::CrlfStrict if after_cr => return Ok(Some((position + offset - 1, 2))),
                Eol::CrlfStrict => {}
                _ => return Ok(Some((position + offset, 1))),
            }
            position += offset + 1;
            (run, byte_before) = (&run[offset + 1..], None);
        }
        byte_before = run.last().copied();
        Ok(None)
    })
}

fn search_any_eol(chain: &Chain, from: usize) -> Result<Option<(usize, usize)>> {
    // Short windows, or text with only one of the two bytes would be scanned to its end for every line.
    const WINDOW: usize = 256;
    let start = scan(chain, (from, usize::MAX), |position, run| {
        Ok(run.chunks(WINDOW).enumerate().find_map(|(index, window)| {
            let lf = find_byte(window, b'\n');
            let offset = find_byte(&window[..lf.unwrap_or(window.len())], b'\r').or(lf)?;
            Some(position + index * WINDOW + offset)
        }))
    })?;
    let Some(start) = start else { return Ok(None) };
    let mut len = 0;
    scan(chain, (start, usize::MAX), |_, run| {
        let count = run.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        len += count;
        Ok((count < run.len()).then_some(()))
    })?;
    Ok(Some((start, len)))
}
