//! Keeps the latest calls, and writes them in the Trace Event format, which Perfetto opens.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::mem;
use std::ops::Range;

use serde_json::json;

use super::Profile;
use crate::probe::Ring;
use crate::probe::layout::{Call, SharedRecording, Thread};

const ROOM: usize = SharedRecording::SHAPE.calls.1;

#[derive(Default)]
pub struct Trace {
    /// Each with the index of its recording.
    calls: VecDeque<(usize, Call)>,
    dropped: u64,
}

/// Shows nanoseconds in the format's unit.
struct Microseconds(u64);

impl Display for Microseconds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

impl Trace {
    pub fn drain(&mut self, index: usize, ring: &mut Ring) -> io::Result<()> {
        ring.drain(|words| {
            if self.calls.len() == ROOM {
                self.calls.pop_front();
                self.dropped = self.dropped.saturating_add(1);
            }
            self.calls.push_back((index, Call::unpack(words)));
        })?;
        self.dropped = self.dropped.saturating_add(mem::take(&mut ring.lost));
        Ok(())
    }

    pub fn keep_within(&mut self, times: Range<u64>) {
        self.calls.retain(|(_, call)| times.contains(&call.start));
    }

    pub fn rename_threads(&mut self, rename: impl Fn(Thread) -> Thread) {
        self.calls.iter_mut().for_each(|(_, call)| call.thread = rename(call.thread));
    }

    pub fn loss(&self) -> Option<String> {
        let reason = match self.calls.len() {
            ROOM => format!("which keeps the last {ROOM}"),
            _ => "since they came faster than they were read".into(),
        };
        (self.dropped > 0).then(|| {
            format!("dropped {} calls from the trace, {reason}; the table counts them", self.dropped)
        })
    }

    pub fn write(&self, out: &mut dyn Write, profile: &Profile) -> io::Result<()> {
        out.write_all(b"{\"traceEvents\": [\n")?;
        let mut separator = "";
        let mut emit = |event: &dyn Display| write!(out, "{}{event}", mem::replace(&mut separator, ",\n"));
        let place = |Thread { pid, tid }, start: u64| {
            format!(r#""pid":{pid},"tid":{tid},"ts":{}"#, Microseconds(start.saturating_sub(profile.start)))
        };
        // Each name is encoded once, and not for each of half a million calls.
        let encoded = |callee| Some(json!(profile.names.get(callee)?.function).to_string());
        let names: BTreeMap<_, _> =
            profile.sites.iter().filter_map(|(key, callee)| Some((*key, encoded(callee)?))).collect();

        let loops = profile.usage.loops.iter();
        let programs: BTreeMap<_, _> =
            loops.map(|each| (each.timed.thread.pid, &each.timed.program)).collect();
        for (pid, program) in programs {
            emit(&json!({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": program}}))?;
        }
        for (index, call) in &self.calls {
            let Some(name) = names.get(&(*index, call.site)) else { continue };
            let (place, duration) = (place(call.thread, call.start), Microseconds(call.duration));
            emit(&format_args!(r#"{{"ph":"X","name":{name},{place},"dur":{duration}}}"#))?;
        }
        // A beginning with no end is drawn to the edge of the trace.
        for call in &profile.unfinished {
            let Some(thread) = call.thread else { continue };
            let (name, place) = (encoded(&call.callee).unwrap_or_default(), place(thread, call.start));
            emit(&format_args!(r#"{{"ph":"B","name":{name},{place}}}"#))?;
        }
        writeln!(out, "\n], \"otherData\": {}}}", json!({"droppedCalls": self.dropped}))
    }
}
