//! Reading an HTTP message in pieces of a given size.

use eventide::http::wire::chunked::Boundary;
use eventide::http::wire::framing::{self, Expectation, Fields, Framing, Persistence};
use eventide::http::wire::head::{Kind, Parser, Sink};
use eventide::http::wire::start_line::{RequestLine, StatusLine};
use eventide::http::wire::{Error, Version, host};

/// Small enough for the fuzzer to reach.
const HEAD_LIMIT: usize = 1000;

/// All that was read of a message.
#[derive(Debug, Default, PartialEq)]
pub struct Message {
    start: Vec<Vec<u8>>,
    version: Option<Version>,
    fields: Vec<(Vec<u8>, Vec<u8>)>,
    body: Vec<u8>,
}

/// No part of a head may be able to start a new line when it is written out again.
fn one_line(text: &[u8]) -> Vec<u8> {
    assert!(!text.iter().any(|byte| b"\r\n\0".contains(byte)));
    text.to_vec()
}

impl Sink for Message {
    fn request_line(&mut self, line: RequestLine<'_>) -> Result<(), Error> {
        self.start = vec![one_line(line.method), one_line(line.target)];
        self.version = Some(line.version);
        Ok(())
    }

    fn status_line(&mut self, line: StatusLine<'_>) -> Result<(), Error> {
        self.start = vec![line.code.to_string().into(), one_line(line.reason)];
        self.version = Some(line.version);
        Ok(())
    }

    fn field(&mut self, name: &[u8], value: &[u8]) -> Result<(), Error> {
        assert!(!name.contains(&b':'));
        self.fields.push((one_line(name), one_line(value)));
        Ok(())
    }

    fn folded(&mut self, more: &[u8]) -> Result<(), Error> {
        self.fields.last_mut().expect("a fold follows a field").1.extend(one_line(more));
        Ok(())
    }
}

impl Fields for Message {
    fn each(&self, name: &[u8], mut visit: impl FnMut(&[u8])) {
        self.fields
            .iter()
            .filter(|field| field.0.eq_ignore_ascii_case(name))
            .for_each(|field| visit(&field.1));
    }
}

/// Input that arrives `step` bytes at a time.
pub struct Input<'a> {
    rest: &'a [u8],
    step: usize,
}

/// A message that is incomplete is refused too, once its input ends. A fault may show earlier in one
/// split than in another, so refusals are not told apart.
pub struct Refused;

impl From<Error> for Refused {
    fn from(_: Error) -> Self {
        Self
    }
}

impl<'a> Input<'a> {
    fn piece(&self) -> Result<&'a [u8], Refused> {
        self.rest.chunks(self.step).next().ok_or(Refused)
    }

    fn take(&mut self, count: u64) -> Result<&'a [u8], Refused> {
        self.rest.split_off(..count as usize).ok_or(Refused)
    }

    fn head(&mut self, parser: &mut Parser, message: &mut Message) -> Result<(), Refused> {
        loop {
            let piece = self.piece()?;
            let progress = parser.feed(piece, HEAD_LIMIT, message)?;
            assert!(parser.size() <= HEAD_LIMIT && (progress.done || progress.used == piece.len()));
            self.take(progress.used as u64)?;
            if progress.done {
                return Ok(());
            }
        }
    }

    /// Reads a chunked body up to its trailers.
    pub fn chunks(&mut self, kind: Kind) -> Result<Vec<u8>, Refused> {
        let (mut body, mut boundary) = (Vec::new(), Boundary::FIRST);
        loop {
            let (used, size) = boundary.feed(self.piece()?, kind)?;
            assert!(used > 0);
            self.take(used as u64)?;
            match size {
                None => continue,
                Some(0) => return Ok(body),
                Some(size) => body.extend(self.take(size)?),
            }
            boundary = Boundary::NEXT;
        }
    }

    pub fn message(&mut self, kind: Kind) -> Result<Message, Refused> {
        let (mut parser, mut message) = (Parser::new(kind), Message::default());
        self.head(&mut parser, &mut message)?;
        let version = message.version.expect("a head has a first line");
        Persistence::of(&message);
        Expectation::of(&message, version);
        message.each(b"Host", |value| {
            assert!(host::matches(b"*.", &[host::without_port(value), b"."].concat()))
        });
        let framing = match kind {
            Kind::Request => framing::of_request(&message)?,
            Kind::Response => framing::of_response(&message)?,
        };
        // Two readers could disagree about where such a message ends.
        let has = |name: &[u8]| message.fields.iter().any(|field| field.0.eq_ignore_ascii_case(name));
        assert!(!(has(b"Transfer-Encoding") && has(b"Content-Length")));
        match framing {
            Framing::Length(count) => message.body = self.take(count)?.to_vec(),
            Framing::UntilClose => message.body = self.take(self.rest.len() as u64)?.to_vec(),
            Framing::Chunked => {
                message.body = self.chunks(kind)?;
                parser.expect_trailers();
                self.head(&mut parser, &mut message)?;
            }
        }
        Ok(message)
    }
}

/// Checks that `read` gives the same result, and stops at the same byte, however `bytes` is split.
pub fn check_splits<T: PartialEq + std::fmt::Debug>(
    bytes: &[u8],
    read: impl Fn(&mut Input) -> Result<T, Refused>,
) {
    let in_steps_of = |step| {
        let mut input = Input { rest: bytes, step };
        read(&mut input).ok().map(|value| (value, input.rest.len()))
    };
    let whole = in_steps_of(usize::MAX);
    for step in [1, 2 + bytes.len() % 37] {
        assert_eq!(in_steps_of(step), whole, "in steps of {step}");
    }
}
