//! Works out which files glibc's loader would map under `eventide run`, without asking it to map any.
//! The order of the search is that of ld.so(8).

use std::cell::LazyCell;
use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, iter};

use super::elf::Module;
use super::tls;
use crate::installation::Installation;

/// A request for libevent or libev.
pub struct Use {
    pub soname: OsString,
    /// The index of the module that asks.
    pub by: usize,
    /// Our file for it, if we have one.
    pub ours: Option<PathBuf>,
    /// Whether the module names another copy in a way that `LD_LIBRARY_PATH` cannot override.
    pub is_pinned: bool,
    /// Whether it needs no help from the environment: its run path leads to our file, or it is a repeat.
    pub has_run_path: bool,
}

#[derive(Default)]
pub struct Image {
    /// The program, then its libraries in the order of loading, with eventide in its place.
    pub modules: Vec<Module>,
    /// For each module, the index of the one that caused it to load.
    parents: Vec<Option<usize>>,
    pub uses: Vec<Use>,
    /// Libraries that were not found, each with the index of the module that asks.
    pub missing: Vec<(OsString, usize)>,
}

/// "libevent" or "libev", if `soname` is any version of any part of one.
pub fn library_named(soname: &OsStr) -> Option<&'static str> {
    let stem = soname.as_bytes().split(|byte| b"-.".contains(byte)).next().unwrap_or_default();
    let parts: [&[u8]; 6] = [b"", b"_core", b"_extra", b"_pthreads", b"_openssl", b"_mbedtls"];
    match stem.strip_prefix(b"libevent") {
        Some(part) => parts.contains(&part).then_some("libevent"),
        None => (stem == b"libev").then_some("libev"),
    }
}

impl Image {
    pub fn load(program: Module, installation: &Installation) -> Self {
        let cache: LazyCell<_> = LazyCell::new(read_cache);
        let mut image = Self { modules: vec![program], parents: vec![None], ..Self::default() };
        let mut seen = HashSet::new();
        let mut by = 0;
        while let Some(module) = image.modules.get(by) {
            for name in module.needed.clone() {
                let soname = Path::new(&name).file_name().unwrap_or_default();
                let is_new = seen.insert(name.clone());
                let found = if library_named(soname).is_some() {
                    let ours = installation.library(soname);
                    let is_pinned = is_new && ours.as_ref().is_some_and(|ours| image.pins(by, &name, ours));
                    let has_run_path =
                        !is_new || ours.as_ref().is_some_and(|ours| image.leads_to(by, &name, ours));
                    image.uses.push(Use {
                        soname: soname.into(),
                        by,
                        ours: ours.clone(),
                        is_pinned,
                        has_run_path,
                    });
                    ours.filter(|_| is_new).and_then(|path| Module::read(&path).ok())
                } else if is_new {
                    let later = iter::once_with(|| image.later_candidates(by, &name, &cache)).flatten();
                    first_loadable(image.early_candidates(by, &name).into_iter().chain(later))
                } else {
                    None
                };
                match found {
                    Some(module) => {
                        image.modules.push(module);
                        image.parents.push(Some(by));
                    }
                    None if is_new => image.missing.push((name, by)),
                    None => {}
                }
            }
            by += 1;
            if by == image.modules.len() {
                image.bring_libssl(&cache);
            }
        }
        image
    }

    fn bring_libssl(&mut self, cache: &LazyCell<Vec<(OsString, PathBuf)>>) {
        let Some(by) = self.position("libevent_openssl-2.1.so.7") else { return };
        if self.modules.iter().any(tls::is_libssl) {
            return;
        }
        let places =
            |name| [self.early_candidates(by, name), self.later_candidates(by, name, cache)].concat();
        if let Some(libssl) =
            first_loadable(tls::SONAMES.into_iter().map(OsStr::new).flat_map(places)).filter(tls::is_libssl)
        {
            self.modules.push(libssl);
            self.parents.push(Some(by));
        }
    }

    /// The index of the module with this file name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.modules.iter().position(|module| module.path.ends_with(name))
    }

    fn pins(&self, by: usize, name: &OsStr, ours: &Path) -> bool {
        // `$LIB` and `$PLATFORM` are the loader's secrets, and may lead anywhere.
        let candidates = self.early_candidates(by, name);
        candidates.iter().any(|path| path.as_os_str().as_bytes().contains(&b'$'))
            || first_loadable(candidates).is_some_and(|other| !is_same_file(&other.path, ours))
    }

    /// `$ORIGIN` does not count, because the loader distrusts it in a privileged program.
    fn leads_to(&self, by: usize, name: &OsStr, ours: &Path) -> bool {
        let Module { rpath, runpath, .. } = &self.modules[0];
        let late = self.expand(by, self.modules[by].runpath.as_deref());
        let late = late.iter().map(|folder| folder.join(name));
        !rpath.iter().chain(runpath).any(|paths| paths.as_bytes().contains(&b'$'))
            && first_loadable(self.early_candidates(by, name).into_iter().chain(late))
                .is_some_and(|found| is_same_file(&found.path, ours))
    }

    /// The places that come before `LD_LIBRARY_PATH`.
    fn early_candidates(&self, by: usize, name: &OsStr) -> Vec<PathBuf> {
        if name.as_bytes().contains(&b'/') {
            return self.expand(by, Some(name));
        }
        if self.modules[by].runpath.is_some() {
            return Vec::new();
        }
        iter::successors(Some(by), |&index| self.parents[index])
            .flat_map(|index| self.expand(index, self.modules[index].rpath.as_deref()))
            .map(|folder| folder.join(name))
            .collect()
    }

    fn later_candidates(&self, by: usize, name: &OsStr, cache: &[(OsString, PathBuf)]) -> Vec<PathBuf> {
        let mut folders = self.expand(0, env::var_os("LD_LIBRARY_PATH").as_deref());
        folders.extend(self.expand(by, self.modules[by].runpath.as_deref()));
        let cached = cache.iter().filter(|(soname, _)| soname == name).map(|(_, path)| path.clone());
        let defaults = library_folders().map(|lib| ["/", "/usr"].map(|root| Path::new(root).join(&lib)));
        let defaults = defaults.iter().flatten().map(|folder| folder.join(name));
        folders.iter().map(|folder| folder.join(name)).chain(cached).chain(defaults).collect()
    }

    /// Splits a search path, with `$ORIGIN` standing for the folder of the module at `index`.
    fn expand(&self, index: usize, paths: Option<&OsStr>) -> Vec<PathBuf> {
        let file = &self.modules[index].path;
        // The loader learns the program's own path from the kernel, which has followed its links.
        let file = if index == 0 { fs::canonicalize(file).unwrap_or_default() } else { file.clone() };
        let entries = paths.filter(|paths| !paths.is_empty()).into_iter().flat_map(env::split_paths);
        entries
            .flat_map(with_guesses)
            .map(|entry| match entry.strip_prefix("$ORIGIN").or(entry.strip_prefix("${ORIGIN}")) {
                Ok(rest) => file.with_file_name(".").join(rest),
                Err(_) => entry.clone(),
            })
            .collect()
    }
}

/// An entry with `$LIB` in it, after what that usually stands for.
fn with_guesses(entry: PathBuf) -> Vec<PathBuf> {
    let text = entry.to_str().filter(|text| text.contains("$LIB") || text.contains("${LIB}"));
    let guess = |lib: String| Some(text?.replace("${LIB}", &lib).replace("$LIB", &lib).into());
    library_folders().into_iter().filter_map(guess).chain([entry.clone()]).collect()
}

fn library_folders() -> [String; 3] {
    [format!("lib/{}-linux-gnu", env::consts::ARCH), "lib64".into(), "lib".into()]
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    fs::canonicalize(one).ok() == fs::canonicalize(other).ok()
}

/// The loader, too, passes over a file for another architecture.
fn first_loadable(candidates: impl IntoIterator<Item = PathBuf>) -> Option<Module> {
    candidates.into_iter().find_map(|path| Module::read(&path).ok())
}

/// The loader's cache, from lines like `libc.so.6 (libc6,x86-64) => /lib/libc.so.6`.
fn read_cache() -> Vec<(OsString, PathBuf)> {
    let listing =
        Command::new("/sbin/ldconfig").arg("-p").output().map(|output| output.stdout).unwrap_or_default();
    let entry =
        |line: &str| Some((line.split_whitespace().next()?.into(), line.split_once(" => ")?.1.into()));
    String::from_utf8_lossy(&listing).lines().filter_map(entry).collect()
}
