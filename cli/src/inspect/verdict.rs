//! The answers to "can eventide serve this program?", each with its reason and its remedy.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::path::PathBuf;

use crate::printable::Printable;

/// A library or a symbol that the program asks for, itself or `through` one of its libraries.
pub struct Need {
    pub name: OsString,
    pub through: Option<PathBuf>,
}

/// Files that must be loaded first, where `LD_LIBRARY_PATH` is not enough.
pub struct Preload {
    pub files: Vec<PathBuf>,
    pub reason: &'static str,
}

pub enum Verdict {
    Served {
        libraries: Vec<Need>,
        preloads: Vec<Preload>,
    },
    /// It is served until it makes a TLS bufferevent, with the library that is in `file`.
    OtherTls {
        file: PathBuf,
        is_shared: bool,
        preloads: Vec<Preload>,
    },
    /// It was linked with eventide's static library.
    BuiltIn,
    UsesNeither,
    Static(Need),
    OtherSoname(Need),
    OtherLibc,
    MissingLibrary(Need),
    MissingSymbols(Vec<Need>),
    CannotPreload(Need),
    Privileged(&'static str),
}

impl Display for Need {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Printable::new(&self.name).fmt(out)?;
        self.through.iter().try_for_each(|path| write!(out, " (through {})", Printable::new(path)))
    }
}

fn list(needs: &[Need]) -> String {
    const MOST: usize = 20;
    let mut shown: Vec<_> = needs.iter().take(MOST).map(Need::to_string).collect();
    shown.extend((needs.len() > MOST).then(|| format!("and {} more", needs.len() - MOST)));
    shown.join(", ")
}

impl Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (reason, remedy) = match self {
            Self::Served { libraries, preloads } => {
                write!(out, "eventide can serve it. It uses {}.", list(libraries))?;
                return preloads.iter().try_for_each(|preload| write!(out, "\n{}", preload.reason));
            }
            Self::OtherTls { file, is_shared: true, .. } => (
                format!(
                    "makes TLS bufferevents with {}, which is not OpenSSL 1.1.1, 3 or 4",
                    Printable::new(file)
                ),
                "Rebuild it with one of those, or use it without TLS.",
            ),
            Self::OtherTls { file, .. } => (
                format!(
                    "makes TLS bufferevents with a TLS library that is linked into {}",
                    Printable::new(file)
                ),
                "Link it with a shared OpenSSL 1.1.1, 3 or 4, or with eventide's static library.",
            ),
            Self::BuiltIn => return out.write_str("it has eventide linked in, and needs nothing more."),
            Self::UsesNeither => (
                "uses neither libevent nor libev".into(),
                "If it starts another program or loads a plug-in that does, check that file instead.",
            ),
            Self::Static(library) => (
                format!("links {library} statically"),
                "Link it again, with the shared library or with eventide's static one.",
            ),
            Self::OtherSoname(need) => (
                format!("needs {need}, which is not an ABI that eventide offers"),
                "Rebuild it against libevent 2.1 (soname 7) or libev 4, or against eventide's headers.",
            ),
            Self::OtherLibc => {
                let [its, ours] =
                    if cfg!(target_env = "musl") { ["glibc", "musl"] } else { ["musl", "glibc"] };
                (
                    format!("is built for {its}, and eventide for {ours}"),
                    "Use a build of eventide for its C library.",
                )
            }
            Self::MissingLibrary(need) => (
                format!("needs {need}, which was not found"),
                "Install that library, or add its folder to LD_LIBRARY_PATH.",
            ),
            Self::MissingSymbols(needs) => (
                format!("imports what eventide lacks: {}", list(needs)),
                "eventide has all that the public headers of libevent 2.1.13 and libev 4.33 declare. \
                 Rebuild the program with those alone, or leave it on its present library.",
            ),
            Self::CannotPreload(need) => (
                format!("names another copy of {need} by path, so eventide must be preloaded"),
                "LD_PRELOAD cannot hold a space: move eventide to a path that has none.",
            ),
            Self::Privileged(privilege) => (
                format!("{privilege}, so the loader ignores LD_LIBRARY_PATH and LD_PRELOAD"),
                "Run a plain copy of it as the user that it needs, \
                 or link it with an absolute run path to eventide.",
            ),
        };
        write!(out, "eventide cannot serve it: it {reason}.\n{remedy}")
    }
}
