//! `struct evhttp_uri`: the parts of a URI as C strings.

use core::ffi::{c_int, c_uint};

use super::wire::uri::{Part, Reference, Strictness, split_at_socket};
use crate::flags;
use crate::mem::{Box, CString, NoMemory, Vec};
use crate::sys::Errno;

flags! {
    /// `EVHTTP_URI_*`.
    pub struct UriFlags: c_uint {
        const NONCONFORMANT = 1;
        const STRIP_BRACKETS = 4;
        const UNIX_SOCKET = 8;
    }
}

impl UriFlags {
    fn strictness(self) -> Strictness {
        if self.intersects(Self::NONCONFORMANT) { Strictness::Lenient } else { Strictness::Conformant }
    }
}

/// Each part has a block of its own, so that replacing one leaves pointers to the others valid.
#[derive(Default)]
pub struct Uri {
    parts: [Option<CString>; Part::ALL.len()],
    port: Option<u16>,
    /// Stands in place of the host and the port.
    socket: Option<CString>,
    /// Whether the host is kept without its brackets.
    is_stripped: bool,
    /// What later changes must obey.
    pub flags: UriFlags,
}

fn joined(pieces: &[&[u8]]) -> Result<Vec<u8>, NoMemory> {
    let mut all = Vec::new();
    pieces.iter().try_for_each(|piece| all.extend_from_slice(piece)).map(|()| all)
}

impl Uri {
    pub fn parse(text: &[u8], flags: UriFlags) -> Result<Box<Self>, Errno> {
        let split = flags.intersects(UriFlags::UNIX_SOCKET).then(|| split_at_socket(text)).flatten();
        let rest = split.map(|[before, _, after]| joined(&[before, after])).transpose()?;
        let reference = Reference::parse(rest.as_deref().unwrap_or(text), flags.strictness());
        let reference = reference.ok_or(Errno::INVAL)?;
        let mut uri = Self::reusing(None, &reference, flags)?;
        if let Some([_, socket, _]) = split {
            uri.socket = Some(CString::new(socket)?);
            uri.set(Part::Host, None);
        } else if let Some(host) = reference.get(Part::Host).filter(|host| uri.stripped(host).is_some()) {
            let host = uri.checked(Part::Host, host)?;
            uri.set(Part::Host, Some(host));
        }
        Ok(uri)
    }

    /// A copy of `reference`, in the blocks of `old` where they are large enough.
    #[inline]
    pub(super) fn reusing(
        old: Option<Box<Self>>,
        reference: &Reference<'_>,
        flags: UriFlags,
    ) -> Result<Box<Self>, NoMemory> {
        let mut uri = old.map_or_else(|| Box::new(Self::default()), Ok)?;
        (uri.port, uri.flags, uri.socket, uri.is_stripped) = (reference.port, flags, None, false);
        for (part, slot) in Part::ALL.into_iter().zip(&mut uri.parts) {
            *slot = reference.get(part).map(|text| CString::reusing(slot.take(), text)).transpose()?;
        }
        Ok(uri)
    }

    pub fn get(&self, part: Part) -> Option<&CString> {
        self.parts[part as usize].as_ref()
    }

    pub fn bytes(&self, part: Part) -> Option<&[u8]> {
        self.get(part).map(|text| text.to_bytes())
    }

    /// What is kept of `host`, if the flags take its brackets off.
    fn stripped<'a>(&self, host: &'a [u8]) -> Option<&'a [u8]> {
        host.strip_prefix(b"[")?
            .strip_suffix(b"]")
            .filter(|_| self.flags.intersects(UriFlags::STRIP_BRACKETS))
    }

    /// A copy of `text` for [`Self::set`], if it can be this part, and whether it has lost its brackets.
    pub fn checked(&self, part: Part, text: &[u8]) -> Result<(CString, bool), Errno> {
        if !part.accepts(text, self.flags.strictness()) {
            return Err(Errno::INVAL);
        }
        let stripped = self.stripped(text).filter(|_| part == Part::Host);
        Ok((CString::new(stripped.unwrap_or(text))?, stripped.is_some()))
    }

    pub fn set(&mut self, part: Part, checked: Option<(CString, bool)>) {
        let (text, is_stripped) = checked.unzip();
        self.parts[part as usize] = text;
        if part == Part::Host {
            self.is_stripped = is_stripped == Some(true);
        }
    }

    pub fn socket(&self) -> Option<&CString> {
        self.socket.as_ref()
    }

    /// A colon would end the path early in the joined URI.
    pub fn set_socket(&mut self, path: Option<CString>) -> Result<(), Errno> {
        if path.as_ref().is_some_and(|path| path.is_empty() || path.to_bytes().contains(&b':')) {
            return Err(Errno::INVAL);
        }
        self.socket = path;
        Ok(())
    }

    /// The port, or -1.
    pub fn port(&self) -> c_int {
        self.port.map_or(-1, c_int::from)
    }

    /// Takes a port, or -1 for none.
    pub fn set_port(&mut self, port: c_int) -> Result<(), Errno> {
        self.port = (port != -1).then(|| u16::try_from(port)).transpose().map_err(|_| Errno::INVAL)?;
        Ok(())
    }

    /// The parts as one reference.
    pub fn join(&self) -> Result<Vec<u8>, Errno> {
        let mut reference = Reference::default();
        reference.port = self.port;
        for part in Part::ALL {
            reference.set(part, self.bytes(part));
        }
        let host = match (&self.socket, self.bytes(Part::Host)) {
            (Some(socket), _) => Some(joined(&[b"unix:", socket.to_bytes(), b":"])?),
            (None, Some(host)) if self.is_stripped => Some(joined(&[b"[", host, b"]"])?),
            _ => None,
        };
        if let Some(host) = &host {
            reference.set(Part::Host, Some(host));
            reference.port = self.port.filter(|_| self.socket.is_none());
        }
        if !reference.can_join() {
            return Err(Errno::INVAL);
        }
        Ok(reference.join()?)
    }
}
