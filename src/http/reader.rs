//! Moves one incoming message from a connection's input into its request.

use core::cell::Cell;

use super::request::Bit;
use super::wire::Error;
use super::wire::chunked::Boundary;
use super::wire::framing::Framing;
use super::wire::head::{Kind, Parser, Sink};
use super::wire::start_line::{RequestLine, StatusLine};
use super::wire::uri::{Reference, Strictness};
use super::{HeaderList, Method, Request, Uri, UriFlags};
use crate::buffer::{self, Buffer};
use crate::mem::CString;

/// Smaller pieces of a body are copied together, or a peer that drips them would tie up a block for each.
const SMALL_PIECE: usize = 16 << 10;

/// The most of a body that is kept in memory, unless the program chose a limit.
const DEFAULT_BODY: u64 = 1 << 30;
/// However low the body limit, a peer may send this much ahead.
const LEAST_BACKLOG: u64 = 64 << 20;

/// The most bytes that a message may have.
#[derive(Clone, Copy)]
pub struct Limits {
    head: usize,
    /// The program's limit, which also counts what has been passed on.
    body: Option<u64>,
}

impl Limits {
    pub const DEFAULT: Self = Self { head: 1 << 20, body: None };

    /// A negative `size` lifts the limit.
    pub fn with_head(self, size: isize) -> Self {
        Self { head: size.try_into().unwrap_or(usize::MAX), ..self }
    }

    /// A negative `size` lifts the limit.
    pub fn with_body(self, size: isize) -> Self {
        Self { body: Some(size.try_into().unwrap_or(u64::MAX)), ..self }
    }

    /// The most input that may wait while the connection writes: a whole message at least.
    pub(super) fn backlog(self) -> u64 {
        self.body.unwrap_or(DEFAULT_BODY).max(LEAST_BACKLOG).saturating_add(Self::DEFAULT.head as u64)
    }

    #[inline]
    fn allow(self, request: &Request, more: u64) -> bool {
        match self.body {
            Some(most) => more.saturating_add(request.body_size.get() as u64) <= most,
            None => more == 0 || more.saturating_add(request.input().len() as u64) <= DEFAULT_BODY,
        }
    }
}

/// What a step has brought.
pub enum Step {
    /// Nothing to act on, but there may be more input.
    Again,
    Starved,
    /// A head. Unless [`Reader::expect_body`] is called, another follows.
    Head,
    /// A whole chunk, or a piece of a body that is not chunked.
    Data,
    End,
}

#[derive(Clone, Copy)]
enum Stage {
    Head,
    /// The rest of a body with a length.
    Sized(u64),
    UntilClose,
    Boundary(Boundary),
    /// The rest of a chunk's data.
    Chunk(u64),
    Trailers,
}

pub struct Reader {
    kind: Kind,
    parser: Cell<Parser>,
    stage: Cell<Stage>,
    pub limits: Cell<Limits>,
    /// Whether a body past the limit is read to its end, and dropped, before it is refused.
    pub lingers: Cell<bool>,
    dropping: Cell<bool>,
    /// Whether the program may take the body as it comes.
    streams: Cell<bool>,
    /// Whether the program takes the body in pieces of any size, whatever its chunks are.
    pub is_piecemeal: Cell<bool>,
    /// The name of the request's method, if the library does not know it.
    pub unknown_method: Cell<Option<CString>>,
}

impl From<buffer::Error> for Error {
    /// Short of memory, a buffer fails only if the program has frozen it. The message is lost either way.
    fn from(_: buffer::Error) -> Self {
        Self::NoMemory
    }
}

impl Reader {
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            parser: Cell::new(Parser::new(kind)),
            stage: Cell::new(Stage::Head),
            limits: Cell::new(Limits::DEFAULT),
            lingers: Cell::new(false),
            dropping: Cell::new(false),
            streams: Cell::new(false),
            is_piecemeal: Cell::new(false),
            unknown_method: Cell::new(None),
        }
    }

    /// Gets ready for the next message.
    #[inline]
    pub fn restart(&self) {
        self.parser.set(Parser::new(self.kind));
        self.stage.set(Stage::Head);
        self.dropping.set(false);
        self.is_piecemeal.set(false);
    }

    /// Whether the end of the input is the end of the message.
    pub fn ends_at_close(&self) -> bool {
        matches!(self.stage.get(), Stage::UntilClose)
    }

    pub fn is_in_head(&self) -> bool {
        matches!(self.stage.get(), Stage::Head)
    }

    pub fn is_at_end(&self) -> bool {
        matches!(self.stage.get(), Stage::Sized(0))
    }

    /// Whether a part of a message has arrived. Empty lines before one are no part of it.
    pub fn has_begun(&self) -> bool {
        let parser = self.parser.replace(Parser::new(self.kind));
        let has_begun = parser.has_begun() || !matches!(self.stage.get(), Stage::Head);
        self.parser.set(parser);
        has_begun
    }

    /// Whether much of a body is likely to come, in pieces whose size the program has no reason to count on.
    pub fn wants_bulk(&self, request: &Request) -> bool {
        let is_long = match self.stage.get() {
            Stage::Head | Stage::Trailers => false,
            Stage::Sized(left) => left >= SMALL_PIECE as u64,
            Stage::Chunk(left) if left >= SMALL_PIECE as u64 => true,
            Stage::Chunk(_) | Stage::Boundary(_) | Stage::UntilClose => {
                request.body_size.get() >= SMALL_PIECE
            }
        };
        is_long && (self.is_piecemeal.get() || !self.streams.get() && !request.has_chunk_callback())
    }

    /// Whether the body has passed the limit, and is read only to be refused.
    pub fn is_dropping(&self) -> bool {
        self.dropping.get()
    }

    /// Goes on from a head to its body.
    #[inline]
    pub fn expect_body(&self, request: &Request, framing: Framing) -> Result<(), Error> {
        request.body_size.set(0);
        request.set_bit(Bit::Chunked, framing == Framing::Chunked);
        request.left_to_read.set(-1);
        self.streams.set(framing != Framing::Length(0) && request.may_stream());
        self.stage.set(match framing {
            Framing::Length(length) if self.limits.get().body.is_none() && self.streams.get() => {
                request.left_to_read.set(length as i64);
                Stage::Sized(length)
            }
            Framing::Length(length) => Stage::Sized(self.announce(request, length)?),
            Framing::Chunked => Stage::Boundary(Boundary::FIRST),
            Framing::UntilClose => Stage::UntilClose,
        });
        Ok(())
    }

    /// [`Self::expect_body`] for a message without one, which no limit can refuse.
    #[inline]
    pub fn expect_end(&self, request: &Request) {
        request.body_size.set(0);
        request.set_bit(Bit::Chunked, false);
        request.left_to_read.set(0);
        self.stage.set(Stage::Sized(0));
    }

    /// Takes what it can from `input`. The stage is always stored before a buffer is changed, because
    /// the buffer's callbacks may restart the reader.
    #[inline]
    pub fn step(
        &self,
        input: &Buffer,
        request: &Request,
        spares: Option<&HeaderList>,
    ) -> Result<Step, Error> {
        match self.stage.get() {
            Stage::Sized(0) if self.dropping.get() => Err(Error::BodyTooLarge),
            Stage::Sized(0) => Ok(Step::End),
            _ if input.is_empty() => Ok(Step::Starved),
            Stage::Head => {
                let done = self.read_lines(input, request, &mut IntoRequest(request, spares, self))?;
                Ok(if done { Step::Head } else { Step::Again })
            }
            Stage::Sized(left) => {
                let count = left.min(input.len() as u64);
                self.stage.set(Stage::Sized(left - count));
                request.left_to_read.set((left - count) as i64);
                self.take_data(input, request, count)
            }
            Stage::UntilClose => self.take_data(input, request, input.len() as u64),
            Stage::Boundary(boundary) => self.read_boundary(input, request, boundary),
            Stage::Chunk(left) => {
                let count = left.min(input.len() as u64);
                let whole = count == left;
                self.stage.set(if whole {
                    Stage::Boundary(Boundary::NEXT)
                } else {
                    Stage::Chunk(left - count)
                });
                request.left_to_read.set(if whole { -1 } else { (left - count) as i64 });
                let step = self.take_data(input, request, count)?;
                Ok(if whole || self.is_piecemeal.get() { step } else { Step::Again })
            }
            Stage::Trailers => {
                if self.read_lines(input, request, &mut Discard)? {
                    self.stage.set(Stage::Sized(0));
                }
                Ok(Step::Again)
            }
        }
    }

    /// Checks `length` more bytes of body against the limit, before they arrive.
    #[inline]
    fn announce(&self, request: &Request, length: u64) -> Result<u64, Error> {
        if !self.limits.get().allow(request, length) {
            if !self.lingers.get() {
                return Err(Error::BodyTooLarge);
            }
            self.dropping.set(true);
        }
        request.left_to_read.set(length as i64);
        Ok(length)
    }

    #[inline]
    fn read_lines(&self, input: &Buffer, request: &Request, sink: &mut impl Sink) -> Result<bool, Error> {
        let mut parser = self.parser.replace(Parser::new(self.kind));
        let progress = input.with_front(|bytes| parser.feed(bytes, self.limits.get().head, sink));
        // Also after a failure, since the request holds the lines before it.
        request.headers_size.set(parser.size());
        let progress = progress??;
        self.parser.set(parser);
        consume(input, progress.used)?;
        Ok(progress.done)
    }

    fn read_boundary(
        &self,
        input: &Buffer,
        request: &Request,
        mut boundary: Boundary,
    ) -> Result<Step, Error> {
        let (used, size) = input.with_front(|bytes| boundary.feed(bytes, self.kind))??;
        self.stage.set(match size {
            None => Stage::Boundary(boundary),
            Some(0) => {
                let mut parser = self.parser.replace(Parser::new(self.kind));
                parser.expect_trailers();
                self.parser.set(parser);
                request.left_to_read.set(0);
                Stage::Trailers
            }
            Some(size) if self.limits.get().body.is_none() && self.is_piecemeal.get() => Stage::Chunk(size),
            Some(size) => Stage::Chunk(self.announce(request, size)?),
        });
        consume(input, used)?;
        Ok(Step::Again)
    }

    /// `count` is at most the length of `input`.
    fn take_data(&self, input: &Buffer, request: &Request, count: u64) -> Result<Step, Error> {
        let count = count as usize;
        if self.dropping.get() {
            consume(input, count)?;
            return Ok(Step::Again);
        }
        if !self.limits.get().allow(request, count as u64) {
            return Err(Error::BodyTooLarge);
        }
        request.body_size.set(request.body_size.get().saturating_add(count));
        let body = request.input();
        let moved = if count < SMALL_PIECE && !body.is_empty() {
            input.pack_into(body, count)
        } else {
            input.move_to(body, count)
        };
        if moved? != count {
            return Err(Error::NoMemory);
        }
        Ok(Step::Data)
    }
}

impl Request {
    /// Whether the program may take the body as it comes, in the chunk callback or in one of the buffer's.
    fn may_stream(&self) -> bool {
        self.has_chunk_callback() || !self.input().is_as_new()
    }
}

/// Drains what a parser has read. Input that could not be read at all would make the caller spin.
#[inline]
fn consume(input: &Buffer, count: usize) -> Result<(), Error> {
    if count == 0 { Err(Error::Malformed) } else { Ok(input.drain(count)?) }
}

/// Fills a request, with spare header entries if there are any.
struct IntoRequest<'a>(&'a Request, Option<&'a HeaderList>, &'a Reader);

impl Sink for IntoRequest<'_> {
    #[inline(never)]
    fn request_line(&mut self, line: RequestLine<'_>) -> Result<(), Error> {
        let method = Method::from_name(line.method);
        self.0.method_bit.set(method.map_or(0, |method| method as u32));
        if method.is_none() {
            self.2.unknown_method.set(Some(CString::new(line.method)?));
        }
        self.0.set_version(line.version);
        self.0.target.assign(line.target)?;
        let reference = match method {
            Some(Method::Connect) => Reference::parse_authority(line.target),
            _ => Reference::parse(line.target, Strictness::Lenient),
        };
        let reference = reference.ok_or(Error::Malformed)?;
        self.0.uri.set(Some(Uri::reusing(self.0.uri.take(), &reference, UriFlags::NONCONFORMANT)?));
        Ok(())
    }

    fn status_line(&mut self, line: StatusLine<'_>) -> Result<(), Error> {
        self.0.input_headers.clear();
        self.0.set_version(line.version);
        self.0.code.set(line.code);
        self.0.reason.set(Some(CString::new(line.reason)?));
        Ok(())
    }

    #[inline(always)]
    fn field(&mut self, name: &[u8], value: &[u8]) -> Result<(), Error> {
        Ok(match self.1 {
            Some(spares) => self.0.input_headers.append_reusing(spares, name, value),
            None => self.0.input_headers.append(name, value),
        }?)
    }

    fn folded(&mut self, more: &[u8]) -> Result<(), Error> {
        Ok(self.0.input_headers.extend_last(more)?)
    }
}

/// Trailers are checked and dropped: a program would take them for headers.
struct Discard;

impl Sink for Discard {
    fn request_line(&mut self, _: RequestLine<'_>) -> Result<(), Error> {
        Err(Error::Malformed)
    }

    fn status_line(&mut self, _: StatusLine<'_>) -> Result<(), Error> {
        Err(Error::Malformed)
    }

    fn field(&mut self, _: &[u8], _: &[u8]) -> Result<(), Error> {
        Ok(())
    }

    fn folded(&mut self, _: &[u8]) -> Result<(), Error> {
        Ok(())
    }
}
