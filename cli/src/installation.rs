//! The libraries that were installed with this command.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::printable::Printable;

const MAIN_LIBRARY: &str = "libevent-2.1.so.7";

pub struct Installation {
    lib: PathBuf,
}

impl Installation {
    /// The command is `PREFIX/bin/eventide`, maybe reached through a link, and they are in `PREFIX/lib`.
    pub fn find() -> Result<Self> {
        let command = std::env::current_exe().context("cannot find this command's own file")?;
        let lib = command.ancestors().nth(2).unwrap_or(Path::new("/")).join("lib");
        let shown = Printable::new(&lib);
        ensure!(
            lib.join(MAIN_LIBRARY).is_file(),
            "eventide's libraries are not in {shown}. Keep bin/ and lib/ side by side, \
             and link to the command instead of copying it"
        );
        ensure!(
            !lib.as_os_str().as_bytes().iter().any(|byte| b":;$".contains(byte)),
            "the loader cannot search {shown}. Move eventide to a path with no ':', ';' or '$' in it"
        );
        Ok(Self { lib })
    }

    pub fn lib(&self) -> &Path {
        &self.lib
    }

    /// What to put in `LD_PRELOAD` for "libevent" or "libev". A path cannot hold a space there, and the bare
    /// name is looked for in `LD_LIBRARY_PATH`.
    pub fn preload_for(&self, library: &str) -> OsString {
        let soname = if library == "libev" { "libev.so.4" } else { MAIN_LIBRARY };
        if self.lib.as_os_str().as_bytes().contains(&b' ') {
            soname.into()
        } else {
            self.lib.join(soname).into()
        }
    }

    /// Our file for `soname`, if we have one.
    pub fn library(&self, soname: &OsStr) -> Option<PathBuf> {
        // The unversioned links are for the linker, and say nothing about a program's ABI.
        let is_versioned = !soname.as_bytes().ends_with(b".so");
        Some(self.lib.join(soname)).filter(|path| is_versioned && path.is_file())
    }
}
