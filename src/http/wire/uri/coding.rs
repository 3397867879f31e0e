//! Percent-encoding, and the `name=value&...` form of a query.

use super::grammar::is_unreserved;
use super::split_at_first;
use crate::mem::{NoMemory, Vec};

/// What a `+` means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plus {
    Itself,
    Space,
}

/// Appends `text` to `out` with every byte encoded that is not unreserved.
pub fn encode(text: &[u8], plus: Plus, out: &mut Vec<u8>) -> Result<(), NoMemory> {
    let digit = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble)];
    text.iter().try_for_each(|&byte| match byte {
        b' ' if plus == Plus::Space => out.push(b'+'),
        _ if is_unreserved(byte) => out.push(byte),
        _ => out.extend_from_slice(&[b'%', digit(byte >> 4), digit(byte & 15)]),
    })
}

/// The bytes that `text` stands for. A `%` that starts no escape stands for itself.
pub fn decoded(mut text: &[u8], plus: Plus) -> impl Iterator<Item = u8> {
    core::iter::from_fn(move || {
        let (&byte, rest) = text.split_first()?;
        text = rest;
        if let (b'%', [high, low, rest @ ..]) = (byte, rest)
            && let (Some(high), Some(low)) = (char::from(*high).to_digit(16), char::from(*low).to_digit(16))
        {
            text = rest;
            return Some((high << 4 | low) as u8);
        }
        Some(if byte == b'+' && plus == Plus::Space { b' ' } else { byte })
    })
}

/// Appends the bytes that `text` stands for to `out`.
pub fn decode(text: &[u8], plus: Plus, out: &mut Vec<u8>) -> Result<(), NoMemory> {
    out.reserve(text.len())?;
    decoded(text, plus).try_for_each(|byte| out.push(byte))
}

/// Decodes a whole URI, in which a `+` is a space only after the first `?`.
pub fn decode_whole(text: &[u8], out: &mut Vec<u8>) -> Result<(), NoMemory> {
    let (before, query) = text.split_at(split_at_first(text, b'?').0.len());
    decode(before, Plus::Itself, out)?;
    decode(query, Plus::Space, out)
}

/// The arguments of a query as names and values, still encoded. One without `=` has no value.
/// The query may end in `&`.
pub fn arguments(mut query: &[u8]) -> impl Iterator<Item = (&[u8], Option<&[u8]>)> {
    core::iter::from_fn(move || {
        if query.is_empty() {
            return None;
        }
        let (argument, rest) = split_at_first(query, b'&');
        query = rest.unwrap_or_default();
        Some(split_at_first(argument, b'='))
    })
}
