//! Names from other people's files, made safe for a terminal.

use std::ffi::OsStr;
use std::fmt::{self, Write};

/// Shows text with its control characters escaped.
pub struct Printable<'a>(&'a OsStr);

impl<'a> Printable<'a> {
    pub fn new(text: &'a (impl AsRef<OsStr> + ?Sized)) -> Self {
        Self(text.as_ref())
    }
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string_lossy().chars().try_for_each(|c| match c.is_control() {
            true => c.escape_default().fmt(out),
            false => out.write_char(c),
        })
    }
}
