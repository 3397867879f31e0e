//! IP addresses and socket addresses as text.
//!
//! These are more lenient than `core::net`'s parsers, because programs feed them text from
//! configuration files that libevent accepts: numbers may have leading zeros (still decimal),
//! leading space or a plus sign, and whatever follows a port is ignored.

use core::fmt;
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

/// Reads a dotted quad.
pub fn parse_ipv4(text: &[u8]) -> Option<Ipv4Addr> {
    let mut parts = text.split(|&byte| byte == b'.');
    let mut octets = [0; 4];
    for octet in &mut octets {
        *octet = whole_number(parts.next()?)?;
    }
    parts.next().is_none().then(|| octets.into())
}

/// Reads the forms of inet_aton(3): one to four numbers as in C, the last of which fills the rest.
pub fn parse_short_ipv4(text: &[u8]) -> Option<Ipv4Addr> {
    let number = |part: &[u8]| {
        let (digits, radix) = match part {
            [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
            [b'0', ..] => (part, 8),
            _ => (part, 10),
        };
        u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
    };
    let mut parts = text.split(|&byte| byte == b'.');
    let mut octets = number(parts.next_back()?)?.to_be_bytes();
    for (index, part) in parts.enumerate() {
        *octets[..3].get_mut(index).filter(|octet| **octet == 0)? = number(part)?.try_into().ok()?;
    }
    Some(octets.into())
}

/// Reads an IPv6 address in any form of RFC 4291, without a zone. Like libevent, it passes over a colon
/// after the last group, and `0x` before a short one.
pub fn parse_ipv6(text: &[u8]) -> Option<Ipv6Addr> {
    let text = match text {
        [.., digit, b':'] if digit.is_ascii_hexdigit() && !text.contains(&b'.') => &text[..text.len() - 1],
        _ => text,
    };
    let mut groups = [0; 8];
    let Some(gap) = text.windows(2).position(|pair| pair == b"::") else {
        return (parse_groups(text, &mut groups)? == 8).then(|| groups.into());
    };
    let (head, tail) = (&text[..gap], &text[gap + 2..]);
    if head.contains(&b'.') {
        return None;
    }
    // The gap stands for at least one group.
    let before = parse_groups(head, &mut groups[..7])?;
    let after = parse_groups(tail, &mut groups[before..7])?;
    groups[before..].rotate_left(after);
    Some(groups.into())
}

/// Reads groups between colons, the last of which may be a dotted quad, and returns their count.
fn parse_groups(text: &[u8], groups: &mut [u16]) -> Option<usize> {
    if text.is_empty() {
        return Some(0);
    }
    let mut count = 0;
    let mut parts = text.split(|&byte| byte == b':').peekable();
    while let Some(part) = parts.next() {
        if parts.peek().is_none() && part.contains(&b'.') {
            let [a, b, c, d] = parse_ipv4(part).filter(|_| part[0].is_ascii_digit())?.octets();
            let pair = [u16::from_be_bytes([a, b]), u16::from_be_bytes([c, d])];
            groups.get_mut(count..count + 2)?.copy_from_slice(&pair);
            return Some(count + 2);
        }
        if !(1..=4).contains(&part.len()) {
            return None;
        }
        let digits = match part {
            [b'0', b'x' | b'X', _, ..] => &part[2..],
            _ => part,
        };
        *groups.get_mut(count)? = digits
            .iter()
            .try_fold(0, |group, &digit| Some(group << 4 | char::from(digit).to_digit(16)? as u16))?;
        count += 1;
    }
    Some(count)
}

/// Reads an IPv6 address with an optional `%zone`, which is an interface's name or number.
pub fn parse_scoped_ipv6(
    text: &[u8],
    interface_index: impl Fn(&[u8]) -> Option<u32>,
) -> Option<(Ipv6Addr, u32)> {
    let (address, zone) = split_at_byte(text, b'%').unwrap_or((text, b""));
    let address = parse_ipv6(address)?;
    let scope = match zone {
        [] => 0,
        _ => interface_index(zone).or_else(|| whole_number(zone))?,
    };
    Some((address, scope))
}

/// Reads `[v6]:port`, `[v6]`, `v6`, `v4:port` or `v4`. A missing port is 0; a written one is not.
pub fn parse_socket_address(
    text: &[u8],
    interface_index: impl Fn(&[u8]) -> Option<u32>,
) -> Option<SocketAddr> {
    let port = |text: Option<&[u8]>| match text {
        Some(text) => leading_number(text).map(|(port, _)| port).filter(|&port| port != 0),
        None => Some(0),
    };
    let v6 = |host, port| {
        let (address, scope) = parse_scoped_ipv6(host, &interface_index)?;
        Some(SocketAddrV6::new(address, port, 0, scope).into())
    };
    if let Some(bracketed) = text.strip_prefix(b"[") {
        let (host, rest) = split_at_byte(bracketed, b']')?;
        return v6(host, port(rest.strip_prefix(b":"))?);
    }
    match split_at_byte(text, b':') {
        Some((_, rest)) if rest.contains(&b':') => v6(text, 0),
        Some((host, rest)) => Some((parse_ipv4(host)?, port(Some(rest))?).into()),
        None => Some((parse_ipv4(text)?, 0).into()),
    }
}

/// Reads a decimal number that fills `text` and fits `T`.
pub fn whole_number<T: TryFrom<u32>>(text: &[u8]) -> Option<T> {
    let (number, rest) = leading_number(text)?;
    rest.is_empty().then_some(number)
}

fn leading_number<T: TryFrom<u32>>(text: &[u8]) -> Option<(T, &[u8])> {
    let text = text.trim_ascii_start();
    let text = text.strip_prefix(b"+").unwrap_or(text);
    let (digits, rest) = text.split_at(text.iter().take_while(|c| c.is_ascii_digit()).count());
    let number: u32 = str::from_utf8(digits).ok()?.parse().ok()?;
    Some((number.try_into().ok()?, rest))
}

fn split_at_byte(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = text.iter().position(|&byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

/// Shows an address as libevent does: RFC 5952, but IPv4-compatible addresses end in a dotted quad.
pub struct Text(pub IpAddr);

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            IpAddr::V6(v6) if matches!(v6.segments(), [0, 0, 0, 0, 0, 0, 1..=0xffff, 1..=0xffff]) => {
                write!(out, "::{}", Ipv4Addr::from_bits(v6.to_bits() as u32))
            }
            address => address.fmt(out),
        }
    }
}
