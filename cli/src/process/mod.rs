//! Another process, as `/proc` shows it. Nothing here stops it or sends it a signal.

pub mod files;
mod maps;
mod memory;
mod patience;
pub mod threads;

use std::collections::HashSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Error, Result, anyhow, bail};

pub use self::maps::Module;
pub use self::memory::Memory;
use crate::clock;
use crate::printable::Printable;

pub struct Process {
    pub pid: u32,
    /// Safe to print.
    pub name: String,
    pub uid: u32,
    /// In `/proc`. It is another thread's if the first has ended.
    folder: PathBuf,
    /// Tells it from a later process with the same id.
    started: String,
    /// It is bound to the program that ran when it was opened, so a write can reach no other.
    memory: io::Result<Arc<Memory>>,
    clock_offset: i64,
}

/// The fields of a `stat` file from the third on. The second is a name, which may hold anything.
fn stat_fields(text: &str) -> impl Iterator<Item = &str> {
    text.rsplit_once(')').map_or("", |(_, fields)| fields).split_whitespace()
}

fn read_text(path: impl AsRef<std::path::Path>) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(path)?).into_owned())
}

/// The numbers of one line of a `status` file.
fn status_numbers(status: &str, key: &str) -> Vec<u32> {
    let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'));
    line.unwrap_or_default().split_whitespace().filter_map(|word| word.parse().ok()).collect()
}

/// The entries of a folder whose names are numbers, in order.
pub fn ids(folder: &str) -> Vec<u32> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut ids: Vec<_> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    ids.sort_unstable();
    ids
}

pub fn maps_file(pid: u32, inode: u64) -> bool {
    patience::watch(|| fs::read(format!("/proc/{pid}/maps"))).is_ok_and(|text| maps::has_inode(&text, inode))
}

fn start_time(pid: u32) -> Option<String> {
    Some(stat_fields(&read_text(format!("/proc/{pid}/stat")).ok()?).nth(19)?.into())
}

fn living_thread(pid: u32) -> Option<u32> {
    let lives = |tid: &u32| {
        let stat = read_text(format!("/proc/{pid}/task/{tid}/stat")).unwrap_or_default();
        // The flag is that of a thread that is on its way out.
        let is_exiting = stat_fields(&stat).nth(6).and_then(|flags| flags.parse::<u32>().ok());
        is_exiting.is_some_and(|flags| flags & 4 == 0)
    };
    Some(pid).filter(lives).or_else(|| ids(&format!("/proc/{pid}/task")).into_iter().find(lives))
}

/// How far a time namespace sets the monotonic clock ahead.
fn clock_offset(folder: &str) -> i64 {
    let text = read_text(format!("{folder}/timens_offsets")).unwrap_or_default();
    let mut numbers = text.split_whitespace().skip(1).map(|word| word.parse::<i64>().unwrap_or(0));
    numbers.next().unwrap_or(0).wrapping_mul(1_000_000_000).wrapping_add(numbers.next().unwrap_or(0))
}

impl Process {
    /// The id of any of its threads will do.
    pub fn open(id: u32) -> Result<Self> {
        let status = read_text(format!("/proc/{id}/status")).unwrap_or_default();
        let Some(&pid) = status_numbers(&status, "Tgid").first() else {
            bail!("there is no process {id}. `eventide ps` lists those that have libevent or libev");
        };
        let name = threads::name(pid, pid).unwrap_or_default();
        let (Some(started), Some(tid)) = (start_time(pid), living_thread(pid)) else {
            bail!("process {pid} ({name}) has ended. `eventide ps` lists those that run");
        };
        let folder = format!("/proc/{tid}");
        Ok(Self {
            pid,
            name,
            uid: status_numbers(&status, "Uid").get(1).copied().unwrap_or(0),
            started,
            memory: Memory::of_process(&folder).map(Arc::new),
            clock_offset: clock_offset(&folder).wrapping_sub(clock_offset("/proc/self")),
            folder: folder.into(),
        })
    }

    pub fn memory(&self) -> Result<&Arc<Memory>> {
        self.memory.as_ref().map_err(|error| self.refusal(error))
    }

    /// The executable and the libraries, in the order of their addresses.
    pub fn modules(&self) -> Result<Vec<Module>> {
        let text = patience::watch(|| fs::read(self.folder.join("maps")));
        Ok(maps::parse(&text.map_err(|error| self.refusal(&error))?))
    }

    pub fn executable(&self) -> Option<PathBuf> {
        fs::read_link(self.folder.join("exe")).ok()
    }

    /// Where its absolute paths start, which in a container is not where ours do.
    pub fn root(&self) -> PathBuf {
        self.folder.join("root")
    }

    /// Safe to print, and without the program's folder.
    pub fn command_line(&self) -> String {
        let bytes = patience::watch(|| files::read_start(&self.folder.join("cmdline"), 4096));
        let text = String::from_utf8_lossy(bytes.as_deref().unwrap_or_default());
        let (program, arguments) = text.split_once('\0').unwrap_or((&text, ""));
        let text =
            format!("{} {}", program.rsplit('/').next().unwrap_or(program), arguments.replace('\0', " "));
        if text.trim().is_empty() { self.name.clone() } else { Printable::new(text.trim()).to_string() }
    }

    /// What its monotonic clock says.
    pub fn now(&self) -> u64 {
        clock::now().wrapping_add_signed(self.clock_offset)
    }

    fn has_ended(&self) -> bool {
        start_time(self.pid).as_ref() != Some(&self.started) || living_thread(self.pid).is_none()
    }

    /// Why its memory could not be read, after it could.
    pub fn loss(&self, error: &io::Error) -> Error {
        if self.has_ended() {
            anyhow!("{self} has ended. If it left a daemon behind, `eventide ps` shows the new id")
        } else if error.kind() == ErrorKind::UnexpectedEof {
            anyhow!("{self} has replaced its program by exec. Run this command again to look at the new one")
        } else {
            anyhow!(
                "{self} has unloaded eventide, or its memory is damaged: {error}. `eventide check {}` says more",
                self.pid
            )
        }
    }

    fn refusal(&self, error: &io::Error) -> Error {
        if self.has_ended() {
            return self.loss(error);
        }
        if error.kind() != ErrorKind::PermissionDenied {
            return anyhow!("cannot look into {self}: {error}");
        }
        // SAFETY: no memory is involved.
        let me = unsafe { libc::geteuid() };
        let yama = read_text("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let reason = match yama.trim() {
            "3" => "kernel.yama.ptrace_scope is 3, which only a reboot undoes. Use EVENTIDE_SLOW_MS instead",
            _ if me == 0 => {
                "root lacks CAP_SYS_PTRACE here. In a container, add it (--cap-add SYS_PTRACE), or look from the host"
            }
            _ if me != self.uid => "it belongs to another user. Run this command with sudo",
            "1" | "2" => "kernel.yama.ptrace_scope keeps a user from tracing it. Run this command with sudo",
            _ => "it has changed its user or forbidden tracing. Run this command with sudo",
        };
        anyhow!("may not trace {self}: {reason}")
    }
}

impl std::fmt::Display for Process {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "process {} ({})", self.pid, self.name)
    }
}

/// Notices the copies that a process makes of itself.
pub struct Forks {
    known: HashSet<u32>,
}

impl Forks {
    pub fn from_now() -> Self {
        Self { known: ids("/proc").into_iter().collect() }
    }

    /// Its children since the last call, but for those that have started another program.
    pub fn news(&mut self, process: &Process) -> Vec<u32> {
        let known = std::mem::replace(self, Self::from_now()).known;
        let is_copy = |pid: &u32| {
            let stat = read_text(format!("/proc/{pid}/stat")).unwrap_or_default();
            stat_fields(&stat).nth(1) == Some(&process.pid.to_string())
                && fs::read_link(format!("/proc/{pid}/exe")).ok() == process.executable()
        };
        self.known.difference(&known).copied().filter(is_copy).collect()
    }
}
