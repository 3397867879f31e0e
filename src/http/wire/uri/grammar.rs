//! What each part of a URI may hold (RFC 3986, 3).

use core::net::Ipv6Addr;

use super::{Strictness, split_at_first};

/// A part of a URI that is text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Scheme,
    Userinfo,
    Host,
    Path,
    Query,
    Fragment,
}

impl Part {
    /// Every part, in the order of a URI.
    pub const ALL: [Self; 6] =
        [Self::Scheme, Self::Userinfo, Self::Host, Self::Path, Self::Query, Self::Fragment];

    /// Whether `text` can be this part.
    pub fn accepts(self, text: &[u8], strictness: Strictness) -> bool {
        match (self, strictness) {
            (Self::Scheme, _) => {
                text.first().is_some_and(u8::is_ascii_alphabetic)
                    && text.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
            }
            (Self::Userinfo, _) => is_encoded(text, b":"),
            (Self::Host, _) => match text {
                [b'[', literal @ .., b']'] => is_ip_literal(literal),
                _ => is_encoded(text, b""),
            },
            (Self::Path, Strictness::Conformant) => is_encoded(text, b":@/"),
            (Self::Query | Self::Fragment, Strictness::Conformant) => is_encoded(text, b":@/?"),
            (Self::Path, Strictness::Lenient) => !text.iter().any(|byte| matches!(byte, b'?' | b'#')),
            (Self::Query, Strictness::Lenient) => !text.contains(&b'#'),
            (Self::Fragment, Strictness::Lenient) => true,
        }
    }
}

/// Whether `byte` never needs to be encoded.
pub(super) fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'~')
}

fn is_plain(byte: u8) -> bool {
    is_unreserved(byte) || matches!(byte, b'!' | b'$' | b'&'..=b',' | b';' | b'=')
}

/// Whether `text` is made of unreserved bytes, sub-delimiters, escapes and bytes of `also`.
fn is_encoded(mut text: &[u8], also: &[u8]) -> bool {
    loop {
        text = match text {
            [] => return true,
            [b'%', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => rest,
            [byte, rest @ ..] if is_plain(*byte) || also.contains(byte) => rest,
            _ => return false,
        };
    }
}

fn is_ip_literal(text: &[u8]) -> bool {
    let Some(future) = text.strip_prefix(b"v") else {
        return str::from_utf8(text).is_ok_and(|text| text.parse::<Ipv6Addr>().is_ok());
    };
    let (version, address) = split_at_first(future, b'.');
    !version.is_empty()
        && version.iter().all(u8::is_ascii_hexdigit)
        && address.is_some_and(|address| address.iter().all(|&byte| is_plain(byte) || byte == b':'))
}
