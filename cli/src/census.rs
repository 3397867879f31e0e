//! `eventide ps` and `eventide check PID`: whose copy of libevent or libev a running process is on.

use std::ffi::{CStr, OsStr};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;

use crate::inspect::{self, Verdict};
use crate::installation::Installation;
use crate::note;
use crate::printable::Printable;
use crate::probe::copies::{self, Census, Copy, Maker};
use crate::process::{self, Process};
use crate::text::{Column, whole_table};

fn place(copy: &Copy) -> String {
    let path = Printable::new(&copy.module.path);
    let gone = if copy.module.is_deleted { " (replaced since it was loaded)" } else { "" };
    format!("{}{path}{gone}", if copy.is_linked_in { "linked into " } else { "" })
}

fn maker(copy: &Copy) -> String {
    match &copy.maker {
        Maker::Eventide(mark) if copy.has_made_no_loop => format!("eventide {}, with no loop", mark.release),
        Maker::Eventide(mark) => format!("eventide {}", mark.release),
        Maker::EarlyEventide => "eventide 0.1".into(),
        Maker::Other => "another copy".into(),
    }
}

fn user_name(uid: u32) -> String {
    // SAFETY: the entry is null or holds a C string, and no other thread asks for one.
    let name = unsafe { libc::getpwuid(uid).as_ref().map(|entry| CStr::from_ptr(entry.pw_name)) };
    name.map_or_else(
        || uid.to_string(),
        |name| Printable::new(OsStr::from_bytes(name.to_bytes())).to_string(),
    )
}

pub fn list() -> Result<ExitCode> {
    let (mut census, mut rows, mut hidden) = (Census::default(), Vec::new(), 0);
    let others = process::ids("/proc").into_iter().filter(|&pid| pid != std::process::id());
    for process in others.filter_map(|pid| Process::open(pid).ok()) {
        let Ok(copies) = census.take(&process) else {
            hidden += 1;
            continue;
        };
        let mut copies = copies::in_use(&copies);
        // libevent comes in several files, of which the core says most.
        copies.sort_by_key(|copy| (copy.library, maker(copy), copy.module.file_name().len()));
        copies.dedup_by_key(|copy| (copy.library, maker(copy)));
        rows.extend(copies.into_iter().map(|copy| {
            let (pid, user, library) = (process.pid, user_name(process.uid), copy.library.unwrap_or("-"));
            let command = process.command_line().chars().take(40).collect();
            [pid.to_string(), user, command, library.into(), maker(copy), place(copy)]
        }));
    }
    if rows.is_empty() {
        note("found no process that has libevent or libev");
    } else {
        let [user, command, library, maker, file] =
            ["user", "command", "library", "runs on", "file"].map(Column::text);
        let columns = [Column::figures("pid"), user, command, library, maker, file];
        io::stdout().write_all(whole_table(columns, rows).as_bytes())?;
    }
    if hidden > 0 {
        note(format_args!(
            "left out {hidden} that this user may not trace. Root with CAP_SYS_PTRACE sees them all"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn check(pid: u32) -> Result<ExitCode> {
    let (text, is_on_eventide) = explain(&Process::open(pid)?)?;
    writeln!(io::stdout(), "{text}")?;
    Ok(if is_on_eventide { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Says what the process runs on, and whether that is eventide.
pub fn explain(process: &Process) -> Result<(String, bool)> {
    Ok(judge(process, &Census::default().take(process)?))
}

fn judge(process: &Process, copies: &[Copy]) -> (String, bool) {
    let used = copies::in_use(copies);
    let (others, ours): (Vec<&Copy>, Vec<&Copy>) =
        used.iter().partition(|copy| matches!(copy.maker, Maker::Other));
    let text = match (others.iter().min_by_key(|copy| copy.module.file_name().len()), ours.iter().min_by_key(|copy| copy.has_made_no_loop)) {
        (None, Some(copy)) => {
            let advice = match &copy.maker {
                Maker::Eventide(mark) if mark.is_readable() => "",
                _ => "\nThis command cannot look into that release. Restart the program on this one for that.",
            };
            return (format!("{process} runs on {}: {}.{advice}", maker(copy), place(copy)), true);
        }
        (None, None) => "it has neither libevent nor libev.\n\
                         If it is a wrapper, give the id of its child. `eventide ps` lists those that have one."
            .into(),
        (Some(other), _) => {
            let (library, remedy) = (other.library.unwrap_or("library"), remedy(process, other, copies));
            format!("its {library} is another copy, {}.\n{remedy}", place(other))
        }
    };
    (format!("{process} does not run on eventide: {text}"), false)
}

fn remedy(process: &Process, other: &Copy, copies: &[Copy]) -> String {
    if other.is_linked_in {
        return "Link it again, with the shared library or with eventide's static one.".into();
    }
    if copies.iter().any(|copy| copy.library == other.library && !matches!(copy.maker, Maker::Other)) {
        return "eventide is loaded too, and has made no loop. If the program has one, the other copy comes \
                first: restart it with `eventide run`."
            .into();
    }
    let program = process.executable().unwrap_or_default();
    let verdict = Installation::find().and_then(|installation| inspect::examine(&program, &installation));
    match verdict {
        Ok(Verdict::Served { .. } | Verdict::UsesNeither | Verdict::MissingLibrary(_)) | Err(_) => format!(
            "A process keeps the library that it started with. Restart it as `eventide run -- {} ...`.",
            Printable::new(&program)
        ),
        Ok(verdict) => format!("{}: {verdict}", Printable::new(&program)),
    }
}
