//! `eventide profile`: times a program from its start, or a running process for a while, and reports afterwards.

mod attached;
mod flame;
mod launched;
mod memory;
mod report;
mod supervise;
mod trace;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use self::attached::attach;
use self::flame::Flame;
pub use self::launched::launch;
use self::trace::Trace;
use crate::note;
use crate::printable::Printable;
use crate::probe::layout::Thread;
use crate::probe::{Callee, Key, Usage};
use crate::symbols::Name;

pub struct Options {
    pub trace: Option<PathBuf>,
    pub flame_graph: Option<PathBuf>,
    /// Nanoseconds between two samples of a stack.
    pub period: u64,
}

/// A call that had not returned at the end.
struct Unfinished {
    /// Only a loop notes who is in a call, and since when.
    thread: Option<Thread>,
    callee: Callee,
    start: u64,
    /// Known if we saw its process end, or it still runs.
    duration: Option<u64>,
}

/// All that was found. Its ids of processes and threads are the ones to print.
struct Profile {
    start: u64,
    usage: Usage,
    names: BTreeMap<Callee, Name>,
    /// By the numbers that the trace uses.
    sites: BTreeMap<Key, Callee>,
    unfinished: Vec<Unfinished>,
}

/// A file that is opened before the run, so that a bad path does not waste it. It keeps its contents until
/// there is something to write: in `--trace ./server ./server.conf` it is the program that the user meant to run.
struct Output {
    what: &'static str,
    path: PathBuf,
    file: File,
}

impl Output {
    fn open(what: &'static str, path: &Path) -> Result<Self> {
        let file = File::options().write(true).create(true).truncate(false).open(path);
        let file = file.with_context(|| format!("cannot write the {what} to {}", Printable::new(path)))?;
        Ok(Self { what, path: path.into(), file })
    }

    fn write(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let (what, path) = (self.what, Printable::new(&self.path));
        let replace = || {
            // A pipe or a terminal has nothing to take away.
            if self.file.metadata()?.is_file() {
                self.file.set_len(0)?;
            }
            let mut out = BufWriter::new(&self.file);
            write(&mut out).and_then(|()| out.flush())
        };
        replace().with_context(|| format!("cannot write the {what} to {path}"))?;
        note(format_args!("wrote the {what} to {path}"));
        Ok(())
    }
}

/// The files that were asked for, and what is gathered for them.
struct Extras {
    trace: Option<(Trace, Output)>,
    flame: Option<(Flame, Output)>,
}

impl Extras {
    fn prepare(options: &Options) -> Result<Self> {
        let trace = |path| Ok((Trace::default(), Output::open("trace", path)?));
        let flame = |path| Ok((Flame::new(options.period)?, Output::open("flame graph", path)?));
        Ok(Self {
            trace: options.trace.as_deref().map::<Result<_>, _>(trace).transpose()?,
            flame: options.flame_graph.as_deref().map::<Result<_>, _>(flame).transpose()?,
        })
    }

    fn write(self, profile: &Profile, title: &str) -> Result<()> {
        if let Some((trace, output)) = self.trace {
            output.write(|out| trace.write(out, profile))?;
            trace.loss().into_iter().for_each(note);
        }
        if let Some((flame, output)) = self.flame {
            output.write(|out| flame.write(out, title, profile.usage.span))?;
            flame.remarks().for_each(note);
        }
        Ok(())
    }
}
