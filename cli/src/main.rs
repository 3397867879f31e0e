//! The `eventide` command: runs, checks and profiles programs on eventide.
//! `docs/command.md` and `docs/profiling.md` are its manual.

mod inspect;
mod installation;
mod launch;
mod printable;
mod profile;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Arg, ArgMatches, Command, value_parser};

use crate::inspect::Verdict;
use crate::installation::Installation;
use crate::launch::{CannotStart, Launch};
use crate::printable::Printable;

fn command_line() -> Command {
    let program = Arg::new("program")
        .value_name("PROGRAM")
        .help("A path, or a name to look up in PATH")
        .required(true)
        .value_parser(value_parser!(OsString));
    let with_arguments =
        program.clone().help("The program and its arguments").num_args(1..).trailing_var_arg(true);
    let trace = Arg::new("trace")
        .long("trace")
        .value_name("FILE")
        .help("Also write each call to FILE as Trace Event JSON, for Perfetto")
        .value_parser(value_parser!(PathBuf));
    Command::new("eventide")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs programs that use libevent 2.1 or libev 4 on eventide, with no recompile")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            Command::new("run")
                .about("Become the program, running on eventide")
                .override_usage("eventide run -- PROGRAM [ARGS]...")
                .arg(&with_arguments),
            Command::new("check")
                .about("Say whether eventide can serve a program, without running it")
                .arg(program),
            Command::new("profile")
                .about("Run the program on eventide, then show the time that each callback took")
                .override_usage("eventide profile [--trace FILE] -- PROGRAM [ARGS]...")
                .args([trace, with_arguments]),
        ])
}

fn check(program: &OsString, installation: &Installation) -> Result<ExitCode> {
    let path = launch::find(program)?;
    let verdict = inspect::examine(&path, installation)?;
    writeln!(io::stdout(), "{}: {verdict}", Printable::new(&path))?;
    let is_served = matches!(verdict, Verdict::Served { .. } | Verdict::BuiltIn);
    Ok(if is_served { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn dispatch(name: &str, options: &ArgMatches) -> Result<ExitCode> {
    let installation = Installation::find()?;
    let words: Vec<OsString> = options.get_many("program").into_iter().flatten().cloned().collect();
    let (program, arguments) = words.split_first().expect("clap requires a program");
    if name == "check" {
        return check(program, &installation);
    }
    let launch = Launch::prepare(program, arguments, &installation)?;
    match name {
        "run" => Err(launch.exec().into()),
        _ => profile::run(launch, options.get_one::<PathBuf>("trace").map(PathBuf::as_path)),
    }
}

/// Prints a line to stderr. A terminal that has hung up is no reason to stop.
fn note(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "eventide: {text}");
}

fn main() -> ExitCode {
    let matches = command_line().get_matches();
    let (name, options) = matches.subcommand().expect("clap requires a subcommand");
    dispatch(name, options).unwrap_or_else(|error| {
        note(format_args!("{error:#}"));
        match error.downcast_ref::<CannotStart>() {
            Some(failure) if name != "check" => failure.status(),
            _ => ExitCode::FAILURE,
        }
    })
}
