//! Names from other people's files, made safe for a terminal.

use std::ffi::OsStr;
use std::fmt::{self, Write};

/// Shows text with those characters escaped that a terminal acts on, or that XML cannot hold.
pub struct Printable<'a>(&'a OsStr);

impl<'a> Printable<'a> {
    pub fn new(text: &'a (impl AsRef<OsStr> + ?Sized)) -> Self {
        Self(text.as_ref())
    }
}

fn is_harmful(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string_lossy().chars().try_for_each(|c| match is_harmful(c) {
            true => c.escape_default().fmt(out),
            false => out.write_char(c),
        })
    }
}
