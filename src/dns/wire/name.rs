//! Domain names, in wire form and as text.

use core::net::IpAddr;

/// Two more than RFC 1035 allows, because libevent sends and serves names of up to 255 characters.
pub(super) const WIRE_LIMIT: usize = 257;
pub(super) const LABEL_LIMIT: usize = 63;

/// A label is empty or too long, the name is too long, or it has no form as C text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadName;

/// An uncompressed name.
///
/// `bytes[..len]` is a run of labels, each behind its length, and `len` is below the wire limit,
/// which leaves room for the root's zero. Equality ignores ASCII case.
#[derive(Clone, Copy, Debug)]
pub struct Name {
    bytes: [u8; WIRE_LIMIT],
    len: u16,
}

impl Name {
    pub const ROOT: Self = Self { bytes: [0; WIRE_LIMIT], len: 0 };

    /// Reads dotted text, with or without the final dot. There are no escapes.
    pub fn from_text(text: &[u8]) -> Result<Self, BadName> {
        let mut name = Self::ROOT;
        name.push_text(text)?;
        Ok(name)
    }

    /// The name under which the PTR record of `address` is kept.
    pub fn reverse(address: IpAddr) -> Result<Self, BadName> {
        let mut name = Self::ROOT;
        match address {
            IpAddr::V4(address) => {
                for octet in address.octets().into_iter().rev() {
                    let digits = [octet / 100, octet / 10 % 10, octet % 10].map(|digit| b'0' + digit);
                    name.push_label(&digits[usize::from(octet < 100) + usize::from(octet < 10)..])?;
                }
                name.push_text(b"in-addr.arpa")?;
            }
            IpAddr::V6(address) => {
                for octet in address.octets().into_iter().rev() {
                    for nibble in [octet & 15, octet >> 4] {
                        name.push_label(&[b"0123456789abcdef"[usize::from(nibble)]])?;
                    }
                }
                name.push_text(b"ip6.arpa")?;
            }
        }
        Ok(name)
    }

    /// Appends the labels of dotted text.
    pub fn push_text(&mut self, text: &[u8]) -> Result<(), BadName> {
        let text = text.strip_suffix(b".").unwrap_or(text);
        if text.is_empty() {
            return Ok(());
        }
        text.split(|&byte| byte == b'.').try_for_each(|label| self.push_label(label))
    }

    pub(super) fn push_label(&mut self, label: &[u8]) -> Result<(), BadName> {
        let start = usize::from(self.len);
        let end = start + 1 + label.len();
        if label.is_empty() || label.len() > LABEL_LIMIT || end >= WIRE_LIMIT {
            return Err(BadName);
        }
        self.bytes[start] = label.len() as u8;
        self.bytes[start + 1..end].copy_from_slice(label);
        self.len = end as u16;
        Ok(())
    }

    /// The labels behind their lengths, without the root's zero.
    pub(super) fn wire(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.wire();
        core::iter::from_fn(move || {
            let (&len, tail) = rest.split_first()?;
            let label;
            (label, rest) = tail.split_at_checked(usize::from(len))?;
            Some(label)
        })
    }

    /// Gives each letter the case that the next of `bits` chooses.
    pub fn scramble_case(&mut self, mut bits: impl FnMut() -> u16) {
        // No length byte is a letter: lengths end at 63 and letters start at 65.
        for chunk in self.bytes[..usize::from(self.len)].chunks_mut(16) {
            let bits = bits();
            for (index, byte) in chunk.iter_mut().enumerate() {
                if byte.is_ascii_alphabetic() {
                    *byte = (*byte & !0x20) | ((bits >> index) as u8 & 1) << 5;
                }
            }
        }
    }

    /// The dotted form. A name with a NUL in it has none: C would read only a part.
    pub fn to_text(&self) -> Result<NameText, BadName> {
        let mut text = NameText { bytes: [0; WIRE_LIMIT], len: 0 };
        for label in self.labels() {
            if label.contains(&0) {
                return Err(BadName);
            }
            if text.len > 0 {
                text.bytes[text.len] = b'.';
                text.len += 1;
            }
            text.bytes[text.len..][..label.len()].copy_from_slice(label);
            text.len += label.len();
        }
        Ok(text)
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.wire() == other.wire() || self.wire().eq_ignore_ascii_case(other.wire())
    }
}

impl Eq for Name {}

/// A name as dotted text, with no final dot and no NUL.
pub struct NameText {
    bytes: [u8; WIRE_LIMIT],
    len: usize,
}

impl core::ops::Deref for NameText {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}
