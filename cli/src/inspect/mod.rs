//! Decides from files alone whether eventide can serve a program.

mod elf;
mod loader;
mod tls;
mod verdict;

use std::collections::HashSet;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fs, ptr};

use anyhow::{Context, Result};

pub use self::elf::FOREIGN;
use self::elf::Module;
pub use self::elf::library_within;
use self::loader::Image;
pub use self::loader::library_named;
pub use self::verdict::{Need, Preload, Verdict};
use crate::installation::Installation;
use crate::printable::Printable;

/// Fails if `path` is not a program for this machine.
pub fn examine(path: &Path, installation: &Installation) -> Result<Verdict> {
    match (Module::read(path), privilege(path)) {
        (Ok(program), privilege) => Ok(judge(&Image::load(program, installation), privilege, installation)),
        // A setuid file is often unreadable too, and that is the lesser reason.
        (Err(_), Some(privilege)) => Ok(Verdict::Privileged(privilege)),
        (Err(error), None) => Err(error).context(Printable::new(path).to_string()),
    }
}

/// What would put the loader into its secure mode, where it ignores the environment.
fn privilege(path: &Path) -> Option<&'static str> {
    let mode = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.mode();
    let name = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: both names are C strings, and a size of zero asks only for the length.
    let capabilities =
        unsafe { libc::getxattr(name.as_ptr(), c"security.capability".as_ptr(), ptr::null_mut(), 0) };
    let setgid = libc::S_ISGID | libc::S_IXGRP;
    let kinds = [
        (mode & libc::S_ISUID != 0, "is setuid"),
        (mode & setgid == setgid, "is setgid"),
        (capabilities > 0, "has file capabilities"),
    ];
    kinds.into_iter().find_map(|(applies, kind)| applies.then_some(kind))
}

fn judge(image: &Image, privilege: Option<&'static str>, installation: &Installation) -> Verdict {
    let need = |name: &std::ffi::OsStr, by: usize| Need {
        name: name.into(),
        through: (by != 0).then(|| image.modules[by].path.clone()),
    };
    let is_ours = |module: &Module| module.path.parent() == Some(installation.lib());
    let uses: Vec<_> = image.uses.iter().filter(|used| !is_ours(&image.modules[used.by])).collect();

    if let Some(other) = uses.iter().find(|used| used.ours.is_none()) {
        return Verdict::OtherSoname(need(&other.soname, other.by));
    }
    if uses.is_empty()
        && let Some(verdict) = image
            .modules
            .iter()
            .enumerate()
            .find_map(|(by, module)| linked_in(module, |name| need(name.as_ref(), by)))
    {
        return verdict;
    }
    // Even with no use of its own, since the loader also keeps the variables from the programs that it starts.
    if let Some(privilege) = privilege
        && (uses.is_empty() || uses.iter().any(|used| !used.has_run_path))
    {
        return Verdict::Privileged(privilege);
    }
    let interpreter = image.modules[0].interpreter.as_ref();
    let is_musl = interpreter.map(|loader| loader.to_string_lossy().contains("ld-musl"));
    if !uses.is_empty() && is_musl.is_some_and(|is_musl| is_musl != cfg!(target_env = "musl")) {
        return Verdict::OtherLibc;
    }
    if let Some((name, by)) = image.missing.first() {
        return Verdict::MissingLibrary(need(name, *by));
    }
    if uses.is_empty() {
        return Verdict::UsesNeither;
    }

    // A plug-in leaves symbols for its host to define, so there only names like the libraries' count.
    let is_relevant = |name: &str, by: usize| {
        ["event_", "ev_", "evutil_", "evbuffer_", "evthread_", "evhttp_", "evdns_", "bufferevent_"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
            || interpreter.is_some() && uses.iter().any(|used| used.by == by)
    };
    let mut lacking = Vec::new();
    for (by, module) in image.modules.iter().enumerate() {
        let is_defined = |name: &str| image.modules.iter().any(|module| module.exports.contains(name));
        let names = module.imports.iter().filter(|name| is_relevant(name, by) && !is_defined(name));
        lacking.extend(names.map(|name| need(name.as_ref(), by)));
    }
    if !lacking.is_empty() {
        return Verdict::MissingSymbols(lacking);
    }

    let pinned = uses.iter().find(|used| used.is_pinned);
    if let Some(pinned) = pinned
        && installation.lib().as_os_str().as_bytes().contains(&b' ')
    {
        return Verdict::CannotPreload(need(&pinned.soname, pinned.by));
    }
    let preload = if pinned.is_some() {
        let reason = "It names another copy by path, which LD_LIBRARY_PATH does not override, \
                      so `eventide run` preloads eventide.";
        // All of them and in order, because libevent and libev define some of the same names.
        let ours = image.modules.iter().filter(|module| is_ours(module));
        Some(Preload { reason, files: ours.map(|module| module.path.clone()).collect() })
    } else {
        None
    };
    let preloads = [overtaken(image, installation), preload].into_iter().flatten().collect();
    if let Some(module) = tls::refused(&image.modules) {
        let name = module.path.file_name().unwrap_or_default();
        let is_shared = name.as_bytes().starts_with(b"libssl");
        return Verdict::OtherTls { file: module.path.clone(), is_shared, preloads };
    }
    let mut named = HashSet::new();
    let firsts = uses.iter().filter(|used| named.insert(&used.soname));
    Verdict::Served { libraries: firsts.map(|used| need(&used.soname, used.by)).collect(), preloads }
}

/// A stand-in's functions come from the main library, which the loader takes after the program's other libraries.
fn overtaken(image: &Image, installation: &Installation) -> Option<Preload> {
    let order =
        ["libevent_core-2.1.so.7", "libev.so.4", "libevent-2.1.so.7"].map(|name| image.position(name));
    (order[0].is_some() && order.is_sorted()).then(|| Preload {
        reason: "It needs libevent_core before libev, which has functions of the same names, \
                 so `eventide run` preloads eventide's libevent.",
        files: vec![installation.preload_for("libevent").into()],
    })
}

fn linked_in(module: &Module, need: impl Fn(&str) -> Need) -> Option<Verdict> {
    let (library, is_eventide) = library_within(&elf::map(&module.path).ok()?)?;
    Some(if is_eventide { Verdict::BuiltIn } else { Verdict::Static(need(library)) })
}
