//! The HTTP parsers against `httparse`, and against themselves on every split of the input.

use eventide::http::wire::chunked::Boundary;
use eventide::http::wire::head::{Kind, Parser, Sink};
use eventide::http::wire::start_line::{RequestLine, StatusLine};
use eventide::http::wire::text::{find_break, token_len, trim};
use eventide::http::wire::write::{self, DateText};
use eventide::http::wire::{Error, Version, host};
use fastrand::Rng;

#[derive(Debug, Default, PartialEq)]
struct Head {
    /// The method and the target, or the code and the reason.
    words: [Vec<u8>; 2],
    minor: u8,
    fields: Vec<(Vec<u8>, Vec<u8>)>,
    length: usize,
}

impl Sink for Head {
    fn request_line(&mut self, line: RequestLine<'_>) -> Result<(), Error> {
        (self.words, self.minor) = ([line.method.into(), line.target.into()], line.version.minor);
        Ok(())
    }

    fn status_line(&mut self, line: StatusLine<'_>) -> Result<(), Error> {
        (self.words, self.minor) = ([line.code.to_string().into(), line.reason.into()], line.version.minor);
        Ok(())
    }

    fn field(&mut self, name: &[u8], value: &[u8]) -> Result<(), Error> {
        self.fields.push((name.into(), trim(value).into()));
        Ok(())
    }

    fn folded(&mut self, more: &[u8]) -> Result<(), Error> {
        let value = &mut self.fields.last_mut().unwrap().1;
        *value = trim(&[value, more].concat()).into();
        Ok(())
    }
}

/// `None` if the head has not ended.
fn parse<'a>(
    kind: Kind,
    limit: usize,
    pieces: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Option<Head>, Error> {
    let (mut parser, mut head) = (Parser::new(kind), Head::default());
    for piece in pieces {
        let progress = parser.feed(piece, limit, &mut head)?;
        head.length += progress.used;
        if progress.done {
            return Ok(Some(head));
        }
        assert_eq!(progress.used, piece.len());
    }
    Ok(None)
}

fn oracle(kind: Kind, text: &[u8]) -> Option<Head> {
    let mut room = [httparse::EMPTY_HEADER; 32];
    let (status, words, minor, fields) = if kind == Kind::Request {
        let mut request = httparse::Request::new(&mut room);
        let status = request.parse(text).ok()?;
        (status, [request.method?.into(), request.path?.into()], request.version?, request.headers)
    } else {
        let mut response = httparse::Response::new(&mut room);
        let status = response.parse(text).ok()?;
        let code = response.code.filter(|&code| code >= 100)?;
        (status, [code.to_string().into(), response.reason?.into()], response.version?, response.headers)
    };
    let httparse::Status::Complete(length) = status else { return None };
    let fields = fields.iter().map(|field| (field.name.into(), trim(field.value).into())).collect();
    Some(Head { words, minor, fields, length })
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn message(random: &mut Rng, kind: Kind, folds: bool) -> Vec<u8> {
    let version = pick(random, &["HTTP/1.0", "HTTP/1.1"]);
    let mut lines = vec![match kind {
        Kind::Request => {
            let target = pick(random, &["/", "*", "/a/b?c=d", "http://example.test:80/%41"]);
            format!("{} {target} {version}", pick(random, &["GET", "POST", "M-SEARCH"]))
        }
        Kind::Response => {
            format!("{version} {}{}", random.u16(100..600), pick(random, &["", " ", " OK", " Not Found"]))
        }
    }];
    for _ in 0..random.usize(..6) {
        let name = pick(random, &["A", "Host", "content-length", "X_9.~!"]);
        let value =
            pick(random, &["", "1", " a: b", "\ttab\tinside ", "  a value longer than two words  ", " é"]);
        lines.push(format!("{name}:{value}"));
        lines.extend(
            (0..random.usize(..3)).filter(|_| folds).map(|_| pick(random, &[" ", " x", "\ty z "]).into()),
        );
    }
    lines.push(String::new());
    let text: String = lines.into_iter().map(|line| line + pick(random, &["\r\n", "\r\n", "\n"])).collect();
    (text + "body\r\n").into()
}

fn damage(random: &mut Rng, text: &mut Vec<u8>) {
    let at = random.usize(..text.len());
    let byte = random.choice(*b"\r\n\0\t :;/x0\x7f\x01").unwrap();
    match random.u8(..3) {
        0 => text[at] = byte,
        1 => text.insert(at, byte),
        _ => drop(text.remove(at)),
    }
}

fn split<'a>(random: &mut Rng, mut text: &'a [u8]) -> Vec<&'a [u8]> {
    let most = 1 << random.u8(..6);
    std::iter::from_fn(|| {
        text.split_off(..random.usize(1..=most).min(text.len())).filter(|piece| !piece.is_empty())
    })
    .collect()
}

const KINDS: [Kind; 2] = [Kind::Request, Kind::Response];

#[test]
fn what_httparse_accepts_is_read_the_same() {
    let mut random = Rng::with_seed(1);
    let mut compared = 0;
    for round in 0..20_000 {
        let kind = KINDS[round % 2];
        let mut text = message(&mut random, kind, false);
        assert!(oracle(kind, &text).is_some(), "{}", text.escape_ascii());
        (0..round % 3).for_each(|_| damage(&mut random, &mut text));
        // httparse hides a reason that is not ASCII.
        let reason_is_plain =
            text.split(|&byte| byte == b'\n').find(|line| line.len() > 1).is_some_and(<[u8]>::is_ascii);
        if let Some(expected) = oracle(kind, &text).filter(|_| reason_is_plain) {
            assert_eq!(parse(kind, usize::MAX, [&text[..]]), Ok(Some(expected)), "{}", text.escape_ascii());
            compared += 1;
        }
    }
    assert!(compared > 10_000);
}

#[test]
fn a_request_that_we_accept_means_the_same_to_httparse_once_written_out() {
    let mut random = Rng::with_seed(2);
    for _ in 0..10_000 {
        let mut text = message(&mut random, Kind::Request, true);
        damage(&mut random, &mut text);
        let Ok(Some(head)) = parse(Kind::Request, usize::MAX, [&text[..]]) else { continue };
        let mut written = write::Head::response(Version::HTTP_1_1, 200, b"OK").unwrap();
        head.fields.iter().for_each(|(name, value)| written.field(name, value).unwrap());
        // A value may keep the control characters that RFC 9110, 5.5 calls safe, which httparse refuses.
        // And a name need not be a token.
        let has_tokens =
            head.fields.iter().all(|(name, _)| !name.is_empty() && token_len(name) == name.len());
        if has_tokens && !text.contains(&1) && !text.contains(&0x7f) {
            assert_eq!(oracle(Kind::Response, &written.finish().unwrap()).unwrap().fields, head.fields);
        }
    }
}

#[test]
fn any_split_of_a_head_gives_the_same_result() {
    let mut random = Rng::with_seed(3);
    for round in 0..20_000 {
        let kind = KINDS[round % 2];
        let mut text = message(&mut random, kind, true);
        (0..round % 3).for_each(|_| damage(&mut random, &mut text));
        let limit = random.usize(..200);
        let whole = parse(kind, limit, [&text[..]]);
        assert_eq!(parse(kind, limit, split(&mut random, &text)), whole, "{}", text.escape_ascii());
    }
}

/// Work that grew with the square of these inputs would not end within the hour.
#[test]
fn a_mebibyte_of_any_shape_can_be_dripped() {
    for (start, filler) in [("A: ", "x"), ("A: x\n", " x\n"), ("", "a:\n"), ("A: x\n", " \n"), ("A:", " ")] {
        let text = format!("GET / HTTP/1.1\n{start}{}\n\n", filler.repeat((1 << 20) / filler.len()));
        let head = parse(Kind::Request, usize::MAX, text.as_bytes().chunks(1)).unwrap().unwrap();
        assert!(head.length >= text.len() - 1);
    }
}

fn chunk_size<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Option<(usize, u64)>, Error> {
    let (mut boundary, mut length) = (Boundary::FIRST, 0);
    for piece in pieces {
        let (used, size) = boundary.feed(piece, Kind::Request)?;
        length += used;
        if let Some(size) = size {
            return Ok(Some((length, size)));
        }
    }
    Ok(None)
}

#[test]
fn chunk_sizes_agree_with_httparse_on_any_split() {
    let mut random = Rng::with_seed(4);
    for round in 0..20_000 {
        let size = random.u64(..) >> random.u32(5..64);
        let mut text =
            format!("{size:X}{}\r\ndata", pick(&mut random, &["", " ", ";a", "\t; a=\"b c\""])).into_bytes();
        if round % 2 == 0 {
            assert_eq!(chunk_size([&text[..]]), Ok(Some((text.len() - 4, size))));
        } else {
            damage(&mut random, &mut text);
        }
        let whole = chunk_size([&text[..]]);
        assert_eq!(chunk_size(split(&mut random, &text)), whole);
        if let Ok(Some((length, size))) = whole {
            assert_eq!(httparse::parse_chunk_size(&text), Ok(httparse::Status::Complete((length, size))));
        }
    }
}

#[test]
fn no_text_can_add_a_line_to_a_head() {
    let mut random = Rng::with_seed(5);
    for _ in 0..5_000 {
        let mut text = || -> Vec<u8> {
            (0..random.usize(..20)).map(|_| random.choice(*b"aaaaaa\r\n\0\t :").unwrap()).collect()
        };
        let (reason, name, value) = (text(), text(), text());
        assert_eq!(find_break(&value), value.iter().position(|byte| b"\r\n\0".contains(byte)));
        let mut head = write::Head::response(Version::HTTP_1_1, 200, &reason).unwrap();
        head.field(&name, &value).unwrap();
        let head = head.finish().unwrap();
        let lines = head.iter().filter(|&&byte| byte == b'\n').count();
        assert!(lines <= 3);
        assert_eq!(head.iter().filter(|&&byte| byte == b'\r').count(), lines);
    }
}

#[test]
fn the_date_follows_the_clock_both_ways() {
    let later = DateText::default().at(784_111_777).unwrap();
    assert_eq!(later.as_bytes(), b"Sun, 06 Nov 1994 08:49:37 GMT");
    assert_eq!(later.at(0).unwrap().as_bytes(), b"Thu, 01 Jan 1970 00:00:00 GMT");
}

#[test]
fn host_patterns_match_as_the_plain_recursion_does() {
    fn slowly(pattern: &[u8], name: &[u8]) -> bool {
        match (pattern, name) {
            ([b'*', rest @ ..], _) => (0..name.len()).any(|skip| slowly(rest, &name[skip..])),
            ([wanted, rest @ ..], [byte, name @ ..]) => {
                wanted.eq_ignore_ascii_case(byte) && slowly(rest, name)
            }
            _ => pattern.is_empty() && name.is_empty(),
        }
    }
    let mut random = Rng::with_seed(6);
    for _ in 0..20_000 {
        let mut text = |from: &[u8]| -> Vec<u8> {
            (0..random.usize(..7)).map(|_| *random.choice(from).unwrap()).collect()
        };
        let (pattern, name) = (text(b"ab**?"), text(b"aAb*"));
        assert_eq!(host::matches(&pattern, &name), slowly(&pattern, &name));
    }
}
