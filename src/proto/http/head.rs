//! The head of a message, or its trailers: lines up to the first empty one.
//!
//! A line that arrives whole is parsed where it lies. Only a line that is split between two
//! pieces of input is copied, once.

use super::Error;
use super::start_line::{RequestLine, StatusLine};
use super::text::{find_break, is_blank, token_len, trim};
use crate::mem::Vec;

/// Receives the parts of a head. None of them holds a CR, an LF or a NUL.
pub trait Sink {
    /// The first line of a request.
    fn request_line(&mut self, line: RequestLine<'_>) -> Result<(), Error>;
    /// The first line of a response.
    fn status_line(&mut self, line: StatusLine<'_>) -> Result<(), Error>;
    /// A field, with its value trimmed.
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
    AfterField { has_text: bool },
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

    /// Reads from `input` up to the end of the head. [`Self::size`] may grow to `limit`.
    #[inline(never)]
    pub fn feed(&mut self, input: &[u8], limit: usize, sink: &mut impl Sink) -> Result<Progress, Error> {
        let (mut used, mut done) = (0, false);
        if !self.partial.is_empty() {
            Progress { used, done } = self.continue_line(input, limit, sink)?;
        }
        let mut rest = &input[used..];
        while !done && !rest.is_empty() {
            let (text, Some(ending)) = split_line(rest, limit.saturating_sub(self.size))? else {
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
            (Some(b'\r'), [_, ..]) => return Err(Error::Malformed),
            _ => split_line(input, room)?,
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
            (Place::AfterField { has_text }, Some(b' ' | b'\t')) => self.fold(trim(line), has_text)?,
            (_, Some(_)) => {
                self.end_field(sink)?;
                let (name, value) = split_field(line, self.kind).ok_or(Error::Malformed)?;
                sink.field(name, value)?;
                self.place = Place::AfterField { has_text: !value.is_empty() };
            }
            (_, None) => {
                self.end_field(sink)?;
                self.place = Place::StartLine;
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[cold]
    fn fold(&mut self, text: &[u8], has_text: bool) -> Result<(), Error> {
        if !text.is_empty() {
            if has_text {
                self.folded.push(b' ')?;
            }
            self.folded.extend_from_slice(text)?;
            self.place = Place::AfterField { has_text: true };
        }
        Ok(())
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
fn split_line(input: &[u8], room: usize) -> Result<(usize, Option<usize>), Error> {
    let text = find_break(input).unwrap_or(input.len());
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
    let mut colon = token_len(line);
    if kind == Kind::Response && colon > 0 {
        // Servers send names with spaces and slashes inside, and libevent's clients read them.
        // Such a name cannot be taken for one that frames the message.
        colon += line[colon..].iter().position(|&byte| byte == b':' || byte.is_ascii_control())?;
    }
    match line.split_at(colon) {
        (name @ [.., last], [b':', value @ ..]) if !is_blank(*last) => Some((name, trim(value))),
        _ => None,
    }
}
