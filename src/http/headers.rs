//! The rules for putting text into header lists.

use core::ffi::c_uint;

use super::HeaderList;
use super::wire::framing::Fields;
use super::wire::text::find_break;
use super::wire::uri::coding;
use super::wire::uri::coding::Plus;
use crate::flags;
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

flags! {
    /// `EVHTTP_URI_QUERY_*`.
    pub struct QueryFlags: c_uint {
        const NONCONFORMANT = 1;
        const LAST_VALUE = 2;
    }
}

/// Fills an empty list with the arguments of `query`: all of them, or none. Only values are decoded.
pub fn parse_query(list: &HeaderList, query: &[u8], flags: QueryFlags) -> Result<(), Errno> {
    let is_lenient = flags.intersects(QueryFlags::NONCONFORMANT);
    let replaced = if flags.intersects(QueryFlags::LAST_VALUE) { replaced_in(query)? } else { Vec::new() };
    let mut decoded = Vec::new();
    let result = coding::arguments(query).enumerate().try_for_each(|(index, (name, value))| {
        if !is_lenient && (name.is_empty() || value.is_none()) {
            return Err(Errno::INVAL);
        }
        if name.is_empty() || replaced.get(index) == Some(&true) {
            return Ok(());
        }
        decoded.clear();
        coding::decode(value.unwrap_or_default(), Plus::Space, &mut decoded)?;
        Ok(list.append(name, &decoded)?)
    });
    result.inspect_err(|_| list.clear())
}

/// For each argument, whether a later one has its name. Sorting keeps a long query from taking quadratic time.
fn replaced_in(query: &[u8]) -> Result<Vec<bool>, NoMemory> {
    let (mut names, mut replaced) = (Vec::new(), Vec::new());
    coding::arguments(query).enumerate().try_for_each(|(index, (name, _))| names.push((name, index)))?;
    let folded = |name| <[u8]>::iter(name).map(u8::to_ascii_lowercase);
    names.sort_unstable_by(|a, b| folded(a.0).cmp(folded(b.0)).then(a.1.cmp(&b.1)));
    replaced.resize(names.len(), false)?;
    names.windows(2).for_each(|pair| replaced[pair[0].1] = pair[0].0.eq_ignore_ascii_case(pair[1].0));
    Ok(replaced)
}
