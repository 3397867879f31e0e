//! `struct evhttp_uri`: the parts of a URI as C strings.

use core::ffi::{CStr, c_int};

use super::wire::uri::{Part, Reference, Strictness};
use crate::mem::{Box, CString, NoMemory, Vec};
use crate::sys::Errno;

/// Each part has a block of its own, so that replacing one leaves pointers to the others valid.
pub struct Uri {
    parts: [Option<CString>; Part::ALL.len()],
    port: Option<u16>,
    /// What later changes must obey.
    pub strictness: Strictness,
}

impl Uri {
    /// A copy of `reference`.
    pub fn new(reference: &Reference<'_>, strictness: Strictness) -> Result<Box<Self>, NoMemory> {
        Self::reusing(None, reference, strictness)
    }

    /// Like [`Self::new`], in the blocks of `old` where they are large enough.
    #[inline]
    pub(super) fn reusing(
        old: Option<Box<Self>>,
        reference: &Reference<'_>,
        strictness: Strictness,
    ) -> Result<Box<Self>, NoMemory> {
        let mut uri =
            old.map_or_else(|| Box::new(Self { parts: Default::default(), port: None, strictness }), Ok)?;
        (uri.port, uri.strictness) = (reference.port, strictness);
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

    /// A copy of `text` for [`Self::set`], if it can be this part.
    pub fn checked(&self, part: Part, text: &CStr) -> Result<CString, Errno> {
        if !part.accepts(text.to_bytes(), self.strictness) {
            return Err(Errno::INVAL);
        }
        Ok(CString::new(text.to_bytes())?)
    }

    pub fn set(&mut self, part: Part, text: Option<CString>) {
        self.parts[part as usize] = text;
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
        if !reference.can_join() {
            return Err(Errno::INVAL);
        }
        Ok(reference.join()?)
    }
}
