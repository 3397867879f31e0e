//! URI references as RFC 3986 defines them.

pub mod coding;
mod grammar;

pub use grammar::Part;

use super::text::{Digits, parse_decimal};
use crate::mem::{NoMemory, Vec};
use crate::sys::bytes::find_byte;

/// How closely a path, a query and a fragment must follow the grammar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strictness {
    Conformant,
    /// They may hold any byte that does not end them.
    Lenient,
}

/// The parts of a URI reference, still percent-encoded. It has an authority if it has a host,
/// even an empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reference<'a> {
    parts: [Option<&'a [u8]>; Part::ALL.len()],
    pub port: Option<u16>,
}

impl<'a> Reference<'a> {
    /// Parses a URI or a relative reference. The result always has a path, which may be empty.
    pub fn parse(text: &'a [u8], strictness: Strictness) -> Option<Self> {
        let mut uri = Self::default();
        let (text, fragment) = split_at_first(text, b'#');
        let (mut path, query) = split_at_first(text, b'?');
        let first_segment = split_at_first(path, b'/').0;
        if let (scheme, Some(_)) = split_at_first(first_segment, b':') {
            uri.set(Part::Scheme, Some(scheme));
            path = &path[scheme.len() + 1..];
        }
        if let Some(rest) = path.strip_prefix(b"//") {
            let authority = split_at_first(rest, b'/').0;
            uri.set_authority(authority)?;
            path = &rest[authority.len()..];
        }
        uri.set(Part::Path, Some(path));
        uri.set(Part::Query, query);
        uri.set(Part::Fragment, fragment);
        uri.is_valid(strictness).then_some(uri)
    }

    /// Parses the `host:port` that a `CONNECT` request names. What follows it is ignored.
    pub fn parse_authority(text: &'a [u8]) -> Option<Self> {
        let mut uri = Self::default();
        uri.set_authority(text.split(|byte| b"/?#".contains(byte)).next()?)?;
        uri.set(Part::Path, Some(b""));
        uri.is_valid(Strictness::Conformant).then_some(uri)
    }

    /// One part, if the reference has it.
    pub fn get(&self, part: Part) -> Option<&'a [u8]> {
        self.parts[part as usize]
    }

    /// Replaces one part, without checking it.
    pub fn set(&mut self, part: Part, text: Option<&'a [u8]>) {
        self.parts[part as usize] = text;
    }

    /// Whether the parts can be written as one reference: after an authority, a path must be absolute.
    pub fn can_join(&self) -> bool {
        self.get(Part::Host).is_none() || matches!(self.get(Part::Path), None | Some([] | [b'/', ..]))
    }

    /// The parts as one reference. A user and a port are left out unless there is a host.
    pub fn join(&self) -> Result<Vec<u8>, NoMemory> {
        let mut out = Vec::new();
        let mut add = |before: &[u8], text: Option<&[u8]>, after: &[u8]| match text {
            Some(text) => [before, text, after].iter().try_for_each(|piece| out.extend_from_slice(piece)),
            None => Ok(()),
        };
        add(b"", self.get(Part::Scheme), b":")?;
        if let Some(host) = self.get(Part::Host) {
            add(b"//", Some(b""), b"")?;
            add(b"", self.get(Part::Userinfo), b"@")?;
            add(b"", Some(host), b"")?;
            let port = self.port.map(|port| Digits::decimal(port.into()));
            add(b":", port.as_ref().map(Digits::as_bytes), b"")?;
        }
        add(b"", self.get(Part::Path), b"")?;
        add(b"?", self.get(Part::Query), b"")?;
        add(b"#", self.get(Part::Fragment), b"")?;
        Ok(out)
    }

    fn set_authority(&mut self, mut text: &'a [u8]) -> Option<()> {
        if let (userinfo, Some(rest)) = split_at_first(text, b'@') {
            self.set(Part::Userinfo, Some(userinfo));
            text = rest;
        }
        if let Some(colon) = text.iter().rposition(|byte| !byte.is_ascii_digit())
            && let (host, [b':', digits @ ..]) = text.split_at(colon)
        {
            if !digits.is_empty() {
                self.port = Some(parse_decimal(digits)?.try_into().ok()?);
            }
            text = host;
        }
        self.set(Part::Host, Some(text));
        Some(())
    }

    #[inline]
    fn is_valid(&self, strictness: Strictness) -> bool {
        // Parsing has split the text at every byte that a lenient path or query may not hold.
        let checked = match strictness {
            Strictness::Conformant => &Part::ALL[..],
            Strictness::Lenient => &[Part::Scheme, Part::Userinfo, Part::Host],
        };
        checked.iter().all(|&part| self.get(part).is_none_or(|text| part.accepts(text, strictness)))
    }
}

/// Splits `http://user@unix:/run/a.sock:/path` into `http://user@unix`, the socket's path and `/path`.
pub fn split_at_socket(text: &[u8]) -> Option<[&[u8]; 3]> {
    let slashes = find_byte(text, b'/').filter(|&at| text[at..].starts_with(b"//"))?;
    let authority = text[slashes + 2..].split(|byte| b"/?#".contains(byte)).next()?;
    let host = slashes + 2 + find_byte(authority, b'@').map_or(0, |at| at + 1);
    let (socket, rest) = split_at_first(text[host..].strip_prefix(b"unix:")?, b':');
    let is_whole = !socket.is_empty() && !text[..slashes].iter().any(|byte| b"?#".contains(byte));
    let rest = rest.filter(|rest| is_whole && matches!(rest, [] | [b'/' | b'?' | b'#', ..]))?;
    Some([&text[..host + b"unix".len()], socket, rest])
}

/// The text before the first `delimiter`, and the text after it if there is one.
#[inline]
fn split_at_first(text: &[u8], delimiter: u8) -> (&[u8], Option<&[u8]>) {
    match find_byte(text, delimiter) {
        Some(at) => (&text[..at], Some(&text[at + 1..])),
        None => (text, None),
    }
}
