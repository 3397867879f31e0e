//! `eventide profile`: runs a program with a recording attached, and reports what is in it afterwards.

// The library writes and this command reads, so each leaves half of the file unused.
#[allow(dead_code)]
#[path = "../../../src/probe/layout.rs"]
mod layout;
mod memory;
mod names;
mod report;
mod summary;
mod supervise;
mod trace;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};

use self::memory::Memory;
use self::summary::Summary;
use crate::launch::Launch;
use crate::note;
use crate::printable::Printable;

pub fn run(mut launch: Launch, trace_path: Option<&Path>) -> Result<ExitCode> {
    let cannot_write = |path| format!("cannot write the trace to {}", Printable::new(path));
    // Before the run, so that a bad path does not waste it. The file keeps its contents until there is a
    // trace: in `--trace ./server ./server.conf` it is the program that the user meant to run.
    let open = |path| File::options().write(true).create(true).truncate(false).open(path);
    let trace_file = trace_path.map(|path| open(path).with_context(|| cannot_write(path))).transpose()?;
    let memory = Memory::create().context("cannot make the memory for the recording")?;
    let recording = memory.recording();
    recording.tracing.store(trace_file.is_some().into(), Relaxed);
    launch.command.env(OsStr::from_bytes(layout::VARIABLE.to_bytes()), memory.paths());

    let run = supervise::supervise(launch)?;
    // Whatever is still running stops overwriting the trace.
    recording.tracing.store(0, Relaxed);
    let summary = Summary::read(recording, &run);
    let _ = io::stderr().write_all(report::render(&summary).as_bytes());

    if let Some((path, file)) = trace_path.zip(trace_file) {
        let dropped = empty(&file)
            .and_then(|()| trace::write(file, &recording.trace, &summary))
            .with_context(|| cannot_write(path))?;
        note(format_args!("wrote the trace to {}", Printable::new(path)));
        if dropped > 0 {
            let room = layout::Trace::CAPACITY;
            note(format_args!(
                "dropped {dropped} calls from the trace, which keeps the last {room}; the table counts them"
            ));
        }
    }
    Ok(ExitCode::from(run.status))
}

/// A pipe or a terminal has nothing to take away.
fn empty(file: &File) -> io::Result<()> {
    if file.metadata()?.is_file() { file.set_len(0) } else { Ok(()) }
}
