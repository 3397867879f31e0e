//! The head of a message, or its trailers: lines up to the first empty one.
//!
//! A line that arrives whole is parsed where it lies. Only a line that is split between two
//! pieces of input is copied, once.

use super::Error;
use super::start_line::{RequestLine, StatusLine};
use super::text::{find_break, position, token_len, trim};
use crate::mem::Vec;

/// Receives the parts of a head. None of them holds a CR, an LF or a NUL.
pub trait Sink {
    /// The first line of a request.
    fn request_line(&mut self, line: RequestLine<'_>) -> Result<(), Error>;
    /// The first line of a response.
    fn status_line(&mut self, line: StatusLine<'_>) -> Result<(), Error>;
    /// A field, without the spaces before its value and the blanks after it.
    fn field(&mut self, name: &[u8], value: &[u8]) -> Result<(), Error>;
    /// Text that was folded under the last field, to append to its value. Called at most once
    /// for a field, however many lines it takes.
    fn folded(&mut self, more: &[u8]) -> Result<(), Error>;
}

/// Which way a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Response,
}

/// What a call of [`Parser::feed`] did.
#[derive(Debug, PartialEq, Eq)]
pub struct Progress {
    /// How many bytes it took: all of them, unless the head ended.
    pub used: usize,
    /// Whether the empty line was among them.
    pub done: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    StartLine,
    FirstField,
    AfterField,
}

/// Reads the head of one message, and then any that belongs with it: its trailers, or the final
/// response after an interim one. They all count against one limit.
pub struct Parser {
    kind: Kind,
    place: Place,
    size: usize,
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    /// The folded lines under the last field, joined.
    folded: Vec<u8>,
}

impl Parser {
    /// A parser at the start of a message.
    pub const fn new(kind: Kind) -> Self {
        Self { kind, place: Place::StartLine, size: 0, partial: Vec::new(), folded: Vec::new() }
    }

    /// Makes the next section one of fields alone.
    pub fn expect_trailers(&mut self) {
        self.place = Place::FirstField;
    }

    /// The bytes in the lines read so far, without their endings, as libevent counts them.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether anything but empty lines has arrived since the last head ended.
    pub fn has_begun(&self) -> bool {
        self.place != Place::StartLine || !matches!(*self.partial, [] | [b'\r'])
    }

    /// Reads from `input` up to the end of the head. [`Self::size`] may grow to `limit`.
    #[inline(never)]
    pub fn feed(&mut self, input: &[u8], limit: usize, sink: &mut impl Sink) -> Result<Progress, Error> {
        let (mut used, mut done) = (0, false);
        if !self.partial.is_empty() {
            Progress { used, done } = self.continue_line(input, limit, sink)?;
        }
        let mut rest = &input[used..];
        while !done && !rest.is_empty() {
            let (text, Some(ending)) = split_line(rest, limit.saturating_sub(self.size), self.kind)? else {
                self.partial.extend_from_slice(rest)?;
                return Ok(Progress { used: input.len(), done });
            };
            done = self.line(&rest[..text], limit, sink)?;
            rest = &rest[text + ending..];
        }
        Ok(Progress { used: input.len() - rest.len(), done })
    }

    /// Reads up to the end of a line that began in an earlier piece.
    #[cold]
    fn continue_line(&mut self, input: &[u8], limit: usize, sink: &mut impl Sink) -> Result<Progress, Error> {
        let room = limit.saturating_sub(self.size).saturating_sub(self.partial.len());
        let (text, ending) = match (self.partial.last(), input) {
            (Some(b'\r'), [b'\n', ..]) => {
                self.partial.pop();
                (0, Some(1))
            }
            (Some(b'\r'), [_, ..]) if self.kind == Kind::Request => return Err(Error::Malformed),
            (_, [_, ..]) if self.size.saturating_add(self.partial.len()) > limit => {
                return Err(Error::HeadTooLarge);
            }
            _ => split_line(input, room, self.kind)?,
        };
        let Some(ending) = ending else {
            self.partial.extend_from_slice(input)?;
            return Ok(Progress { used: input.len(), done: false });
        };
        let mut whole = core::mem::take(&mut self.partial);
        whole.extend_from_slice(&input[..text])?;
        Ok(Progress { used: text + ending, done: self.line(&whole, limit, sink)? })
    }

    /// Takes one line, and tells whether it ended the head.
    #[inline(always)]
    fn line(&mut self, line: &[u8], limit: usize, sink: &mut impl Sink) -> Result<bool, Error> {
        self.size = self.size.saturating_add(line.len());
        let line = if self.kind == Kind::Response { self.readable_part(line)? } else { line };
        match (self.place, line.first()) {
            // RFC 9112, 2.2 asks to skip empty lines here. They count, so that they cannot go on for ever.
            (Place::StartLine, None) => {
                self.size = self.size.saturating_add(1);
                if self.size > limit {
                    return Err(Error::HeadTooLarge);
                }
            }
            (Place::StartLine, Some(_)) => {
                match self.kind {
                    Kind::Request => sink.request_line(RequestLine::parse(line)?)?,
                    Kind::Response => sink.status_line(StatusLine::parse(line)?)?,
                }
                self.place = Place::FirstField;
            }
            (Place::AfterField, Some(b' ' | b'\t')) => self.fold(trim(line))?,
            (_, Some(_)) => {
                self.end_field(sink)?;
                let (name, value) = split_field(line, self.kind).ok_or(Error::Malformed)?;
                sink.field(name, value)?;
                self.place = Place::AfterField;
            }
            (_, None) => {
                self.end_field(sink)?;
                self.place = Place::StartLine;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// As in libevent, a NUL ends the text of a response's line, and its status line may hold a CR.
    fn readable_part<'a>(&self, line: &'a [u8]) -> Result<&'a [u8], Error> {
        match find_break(line) {
            None => Ok(line),
            Some(at @ 1..) if line[at] == 0 || self.place == Place::StartLine => Ok(&line[..at]),
            Some(_) => Err(Error::Malformed),
        }
    }

    #[cold]
    fn fold(&mut self, text: &[u8]) -> Result<(), Error> {
        self.folded.push(b' ')?;
        Ok(self.folded.extend_from_slice(text)?)
    }

    #[inline(always)]
    fn end_field(&mut self, sink: &mut impl Sink) -> Result<(), Error> {
        if self.folded.is_empty() {
            return Ok(());
        }
        sink.folded(&core::mem::take(&mut self.folded))
    }
}

/// The length of the text of the first line, and of its ending if that has arrived.
#[inline(always)]
fn split_line(input: &[u8], room: usize, kind: Kind) -> Result<(usize, Option<usize>), Error> {
    let text = match kind {
        Kind::Request => find_break(input).unwrap_or(input.len()),
        Kind::Response => {
            let end = position(input, |byte| byte == b'\n').unwrap_or(input.len());
            end - usize::from(input[..end].ends_with(b"\r"))
        }
    };
    if text > room {
        return Err(Error::HeadTooLarge);
    }
    match input[text..] {
        [b'\r', b'\n', ..] => Ok((text, Some(2))),
        [b'\n', ..] => Ok((text, Some(1))),
        [] | [b'\r'] => Ok((text, None)),
        _ => Err(Error::Malformed),
    }
}

#[inline(always)]
fn split_field(line: &[u8], kind: Kind) -> Option<(&[u8], &[u8])> {
    let (name, mut value) = match line.split_at(token_len(line)) {
        (name, [b':', value @ ..]) => (name, value),
        _ => split_odd_field(line, kind)?,
    };
    while let [b' ', rest @ ..] = value {
        value = rest;
    }
    while let [rest @ .., b' ' | b'\t'] = value {
        value = rest;
    }
    Some((name, value))
}

/// Peers send names that are no tokens, and libevent reads them. What matters is that no other reader
/// takes such a name for another one.
#[cold]
fn split_odd_field(line: &[u8], kind: Kind) -> Option<(&[u8], &[u8])> {
    let (name, value) = line.split_at(line.iter().position(|&byte| byte == b':')?);
    let is_invisible = |byte: &u8| *byte == b' ' || byte.is_ascii_control();
    let resembles = |known: &[u8]| {
        let visible = name.iter().filter(|byte| byte.is_ascii_graphic());
        visible.map(u8::to_ascii_lowercase).eq(known.iter().map(u8::to_ascii_lowercase))
    };
    let frames = [&b"Content-Length"[..], b"Transfer-Encoding"].into_iter().find(|known| resembles(known));
    match (kind, name) {
        (_, [b' ' | b'\t', ..]) => None,
        // A proxy that passes the field on must frame the message as we did.
        (Kind::Response, _) => Some((frames.unwrap_or(name), &value[1..])),
        // RFC 9112, 5.1.
        (Kind::Request, [end, ..] | [.., end]) if is_invisible(end) => None,
        (Kind::Request, _) => (frames.is_none() && !resembles(b"Host")).then_some((name, &value[1..])),
    }
}
