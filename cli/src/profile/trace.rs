//! Writes the recorded calls in the Trace Event format, which Perfetto opens.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};
use std::mem;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::json;

use super::layout::{Thread, Trace};
use super::summary::Summary;

/// Shows nanoseconds in the format's unit.
struct Microseconds(u64);

impl Display for Microseconds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// Returns the number of calls that the trace had no room for.
pub fn write(out: impl Write, trace: &Trace, summary: &Summary) -> io::Result<u64> {
    let mut out = BufWriter::new(out);
    out.write_all(b"{\"traceEvents\": [\n")?;
    let mut separator = "";
    let mut emit = |event: &dyn Display| write!(out, "{}{event}", mem::replace(&mut separator, ",\n"));
    let place = |Thread { pid, tid }, start: u64| {
        format!(r#""pid":{pid},"tid":{tid},"ts":{}"#, Microseconds(start.saturating_sub(summary.start)))
    };
    // Each name is encoded once, and not for each of half a million calls.
    let names: BTreeMap<_, _> =
        summary.names.iter().map(|(number, name)| (number, json!(name.function).to_string())).collect();

    let programs: BTreeMap<_, _> =
        summary.loops.iter().map(|each| (each.thread.pid, &each.program)).collect();
    for (pid, program) in programs {
        emit(&json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": program}}))?;
    }
    let (pushed, mut calls) = (trace.pushed.load(Relaxed), 0);
    for call in (pushed.saturating_sub(Trace::CAPACITY)..pushed).filter_map(|index| trace.get(index)) {
        let Some(name) = names.get(&call.callback) else { continue };
        let (place, duration) = (place(call.thread, call.start), Microseconds(call.duration));
        emit(&format_args!(r#"{{"ph":"X","name":{name},{place},"dur":{duration}}}"#))?;
        calls += 1;
    }
    // A beginning with no end is drawn to the edge of the trace.
    for call in &summary.unfinished {
        let (name, place) = (json!(call.name.function), place(call.thread, call.start));
        emit(&format_args!(r#"{{"ph":"B","name":{name},{place}}}"#))?;
    }

    let dropped = pushed - calls;
    writeln!(out, "\n], \"otherData\": {}}}", json!({"droppedCalls": dropped}))?;
    out.flush()?;
    Ok(dropped)
}
