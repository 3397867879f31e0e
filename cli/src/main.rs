//! The `eventide` command: runs programs on eventide, and looks into them while they run.
//! `docs/command.md` and `docs/profiling.md` are its manual.

mod arguments;
mod census;
mod clock;
mod inspect;
mod installation;
mod launch;
mod meter;
mod metrics;
mod printable;
mod probe;
mod process;
mod profile;
mod signals;
mod stack;
mod stacks;
mod symbols;
mod text;
mod top;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::ArgMatches;

use crate::clock::{MILLISECOND, SECOND};
use crate::inspect::Verdict;
use crate::installation::Installation;
use crate::launch::{CannotStart, Launch};
use crate::printable::Printable;

fn check(program: &OsString) -> Result<ExitCode> {
    let found = launch::find(program);
    if let (Err(_), Some(Ok(pid))) = (&found, program.to_str().map(str::parse)) {
        return census::check(pid);
    }
    let path = found?;
    let verdict = inspect::examine(&path, &Installation::find()?)?;
    writeln!(io::stdout(), "{}: {verdict}", Printable::new(&path))?;
    let is_served = matches!(verdict, Verdict::Served { .. } | Verdict::BuiltIn);
    Ok(if is_served { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn prepare(options: &ArgMatches) -> Result<Launch> {
    let words: Vec<OsString> = options.get_many("program").into_iter().flatten().cloned().collect();
    let (program, arguments) = words.split_first().expect("clap requires a program");
    Launch::prepare(program, arguments, &Installation::find()?)
}

fn dispatch(name: &str, options: &ArgMatches) -> Result<ExitCode> {
    let pid = || *options.get_one::<u32>("pid").expect("clap requires it");
    let number = |name| options.get_one::<u64>(name).copied();
    let interval = || number("seconds").unwrap_or(SECOND);
    match name {
        "run" => Err(prepare(options)?.exec().into()),
        "check" => check(options.get_one("program").expect("clap requires it")),
        "ps" => census::list(),
        "top" => {
            let (once, json) = (options.get_flag("once"), options.get_flag("json"));
            top::run(pid(), &top::Options { interval: interval(), once, json })
        }
        "stack" => stack::run(pid()),
        "watch" => {
            watch::run(pid(), number("stall").expect("it has a default") * MILLISECOND, number("seconds"))
        }
        "metrics" => metrics::run(pid(), options.get_one("listen").copied(), interval()),
        _ => {
            let profile = profile::Options {
                trace: options.get_one("trace").cloned(),
                flame_graph: options.get_one("flamegraph").cloned(),
                period: SECOND / number("rate").expect("it has a default"),
            };
            match options.contains_id("pid") {
                true => profile::attach(pid(), number("seconds"), &profile),
                false => profile::launch(prepare(options)?, &profile),
            }
        }
    }
}

/// Prints a line to stderr. A terminal that has hung up is no reason to stop.
fn note(text: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("eventide: {text}\n").as_bytes());
}

fn main() -> ExitCode {
    let matches = arguments::command_line().get_matches();
    let (name, options) = matches.subcommand().expect("clap requires a subcommand");
    dispatch(name, options).unwrap_or_else(|error| {
        // A reader such as `head` has had enough.
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            note(format_args!("{error:#}"));
        }
        match error.downcast_ref::<CannotStart>() {
            Some(failure) if name != "check" => failure.status(),
            _ => ExitCode::FAILURE,
        }
    })
}
