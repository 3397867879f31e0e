//! Makes a symbol readable, short and safe to print.

use std::fmt::{self, Write};

use crate::printable::Printable;

const LONGEST: usize = 300;

/// Refuses more than fits, because a short mangled name can stand for an endless one.
#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars()
            .try_for_each(|c| if self.0.len() < LONGEST { self.0.write_char(c) } else { Err(fmt::Error) })
    }
}

pub fn demangle(symbol: &[u8]) -> String {
    let symbol = String::from_utf8_lossy(symbol.split(|&byte| byte == b'@').next().unwrap_or_default());
    let mut name = Bounded::default();
    // Without its prefix, a C name such as `f` would be read as a C++ type.
    if symbol.starts_with("_Z") || symbol.starts_with("_R") {
        if let Ok(rust) = rustc_demangle::try_demangle(&symbol) {
            let _ = write!(name, "{rust:#}");
        } else if let Ok(cpp) = cpp_demangle::Symbol::new(symbol.as_bytes()) {
            let _ = cpp.structured_demangle(&mut name, &Default::default());
        }
    }
    if name.0.is_empty() {
        let _ = name.write_str(&symbol);
    }
    Printable::new(&name.0).to_string()
}
