//! The rules for putting text into header lists.

use super::HeaderList;
use super::wire::framing::Fields;
use super::wire::text::find_break;
use super::wire::uri::coding;
use super::wire::uri::coding::Plus;
use crate::mem::{NoMemory, Vec};
use crate::sys::Errno;

impl Fields for HeaderList {
    #[inline(always)]
    fn each(&self, name: &[u8], visit: impl FnMut(&[u8])) {
        self.each_named(name, visit);
    }
}

impl HeaderList {
    /// Whether some entry is called `name`, ignoring case.
    #[inline]
    pub fn contains(&self, name: &[u8]) -> bool {
        !self.find(name).is_null()
    }

    #[inline]
    pub fn append_if_missing(&self, name: &[u8], value: &[u8]) -> Result<(), NoMemory> {
        if self.contains(name) { Ok(()) } else { self.append(name, value) }
    }
}

/// Appends a field, unless it holds a line break.
pub fn add_header(list: &HeaderList, name: &[u8], value: &[u8]) -> Result<(), Errno> {
    if find_break(name).is_some() || find_break(value).is_some() {
        return Err(Errno::INVAL);
    }
    Ok(list.append(name, value)?)
}

/// Fills an empty list with the arguments of `query`: all of them, or none. Only values are decoded.
pub fn parse_query(list: &HeaderList, query: &[u8]) -> Result<(), Errno> {
    let mut decoded = Vec::new();
    let result = coding::arguments(query).try_for_each(|argument| {
        let (name, value) = argument.ok_or(Errno::INVAL)?;
        decoded.clear();
        coding::decode(value, Plus::Space, &mut decoded)?;
        Ok(list.append(name, &decoded)?)
    });
    result.inspect_err(|_| list.clear())
}
