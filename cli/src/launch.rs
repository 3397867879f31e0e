//! Finds a program, and starts it so that the loader gives it eventide.

use std::ffi::{CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, fmt, io};

use anyhow::{Result, bail};

use crate::inspect::{self, Verdict};
use crate::installation::Installation;
use crate::printable::Printable;

/// Rust's runtime ignores SIGPIPE, and resets it for a child. A service that was started with it ignored,
/// as systemd does, must stay that way, so it is read before the runtime starts.
static INHERITED_SIGPIPE: AtomicUsize = AtomicUsize::new(libc::SIG_DFL);

#[used]
#[unsafe(link_section = ".init_array")]
static READ_SIGPIPE: extern "C" fn() = {
    extern "C" fn read() {
        // SAFETY: no handler is installed.
        INHERITED_SIGPIPE.store(unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) }, Relaxed);
    }
    read
};

#[derive(Debug)]
pub enum CannotStart {
    NotInPath(OsString),
    Refused(PathBuf, io::Error),
}

impl CannotStart {
    /// What a shell would exit with.
    pub fn status(&self) -> ExitCode {
        match self {
            Self::Refused(_, error) if error.kind() != io::ErrorKind::NotFound => ExitCode::from(126),
            _ => ExitCode::from(127),
        }
    }
}

impl fmt::Display for CannotStart {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotInPath(name) if Path::new(name).exists() => {
                write!(
                    out,
                    "{0}: no such program in PATH. For the file here, write ./{0}",
                    Printable::new(name)
                )
            }
            Self::NotInPath(name) => write!(out, "{}: no such program in PATH", Printable::new(name)),
            Self::Refused(path, error) => write!(out, "{}: {error}", Printable::new(path)),
        }
    }
}

impl std::error::Error for CannotStart {}

/// The file that a shell would run for `name`.
pub fn find(name: &OsStr) -> Result<PathBuf, CannotStart> {
    if name.as_bytes().contains(&b'/') {
        return Ok(name.into());
    }
    let folders = env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
    env::split_paths(&folders)
        .map(
            |folder| {
                if folder.as_os_str().is_empty() { Path::new(".").join(name) } else { folder.join(name) }
            },
        )
        .find(|path| path.is_file() && is_executable(path))
        .ok_or_else(|| CannotStart::NotInPath(name.into()))
}

fn is_executable(path: &Path) -> bool {
    // SAFETY: the path is a C string.
    CString::new(path.as_os_str().as_bytes())
        .is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::X_OK) } == 0)
}

/// A program that is ready to start.
pub struct Launch {
    pub command: Command,
}

impl Launch {
    /// Refuses a program that would break, or would silently stay on another copy of the library.
    pub fn prepare(name: &OsStr, arguments: &[OsString], installation: &Installation) -> Result<Self> {
        let path = find(name)?;
        let mut command = Command::new(&path);
        command.arg0(name).args(arguments);
        // A search path, unlike a preload, gives each descendant the ABI that it asks for.
        prepend(&mut command, "LD_LIBRARY_PATH", [installation.lib()]);
        let inherited = preloads_without_other_copies(installation);
        inherited.iter().for_each(|list| _ = command.env("LD_PRELOAD", list));
        match inspect::examine(&path, installation) {
            // It may never turn TLS on, and the library refuses if it does.
            Ok(Verdict::Served { preloads, .. } | Verdict::OtherTls { preloads, .. }) => {
                if !preloads.is_empty() {
                    let files = preloads.iter().flat_map(|preload| &preload.files);
                    prepend(&mut command, "LD_PRELOAD", files.map(PathBuf::as_path));
                }
            }
            Err(error) if error.downcast_ref() == Some(&inspect::FOREIGN) => {
                crate::note(format_args!("{error:#}"))
            }
            // A shell, a script or `env` may go on to start a program that we serve. If the file cannot
            // be read or a library was not found, the kernel and the loader are the judges.
            Ok(Verdict::BuiltIn | Verdict::UsesNeither | Verdict::MissingLibrary(_)) | Err(_) => {}
            Ok(verdict) => bail!("{}: {verdict}", Printable::new(&path)),
        }
        // SAFETY: signal() is safe between fork and exec, and no handler is installed.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGPIPE, INHERITED_SIGPIPE.load(Relaxed));
                Ok(())
            })
        };
        Ok(Self { command })
    }

    /// Returns only if it failed.
    pub fn exec(mut self) -> CannotStart {
        let error = self.command.exec();
        CannotStart::Refused(self.command.get_program().into(), error)
    }

    pub fn spawn(mut self) -> Result<Child, CannotStart> {
        self.command.spawn().map_err(|error| CannotStart::Refused(self.command.get_program().into(), error))
    }
}

fn prepend<'a>(command: &mut Command, variable: &str, paths: impl IntoIterator<Item = &'a Path>) {
    let mut entries: Vec<OsString> = paths.into_iter().map(OsString::from).collect();
    // An empty entry would mean the current directory.
    let set = command.get_envs().find(|(name, _)| *name == variable).and_then(|(_, value)| value);
    entries.extend(set.map(OsString::from).or(env::var_os(variable)).filter(|value| !value.is_empty()));
    command.env(variable, entries.join(OsStr::new(":")));
}

/// `LD_PRELOAD` with eventide in the place of each other copy that it names, if it names one. That holds for
/// the programs that this one starts too.
fn preloads_without_other_copies(installation: &Installation) -> Option<OsString> {
    let list = env::var_os("LD_PRELOAD")?;
    let entries = list.as_bytes().split(|byte| b": ".contains(byte)).filter(|entry| !entry.is_empty());
    let entries: Vec<_> = entries.map(|entry| Path::new(OsStr::from_bytes(entry))).collect();
    let library = |entry: &Path| inspect::library_named(entry.file_name()?);
    let replaced = entries.iter().map(|entry| match library(entry) {
        Some(library) => installation.preload_for(library),
        None => entry.into(),
    });
    let replaced: Vec<OsString> = replaced.collect();
    entries.iter().any(|entry| library(entry).is_some()).then(|| replaced.join(OsStr::new(":")))
}
