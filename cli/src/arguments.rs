//! The command line. `packaging/manual` makes the manual pages and the completions from this file alone.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::{Arg, ArgAction, Command, value_parser};

fn nanoseconds(text: &str) -> Result<u64, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| (0.01..=1e9).contains(seconds));
    seconds.map(|seconds| (seconds * 1e9) as u64).ok_or("give a number of seconds, at least 0.01")
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback
        .or(text.parse())
        .or(Err("give a port, or an address and a port such as 0.0.0.0:9900 or [::1]:9900"))
}

fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

fn seconds(help: &'static str) -> Arg {
    option("seconds", "N", help).value_parser(nanoseconds)
}

pub fn command_line() -> Command {
    let program =
        Arg::new("program").value_name("PROGRAM").required(true).value_parser(value_parser!(OsString));
    let with_arguments =
        program.clone().help("The program and its arguments").num_args(1..).trailing_var_arg(true);
    let pid = Arg::new("pid").value_name("PID").help("A running process").value_parser(value_parser!(u32));
    let on_process = |name, about| Command::new(name).about(about).arg(pid.clone().required(true));
    let file = |name, help| option(name, "FILE", help).value_parser(value_parser!(PathBuf));
    Command::new("eventide")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs programs that use libevent 2.1 or libev 4 on eventide, and looks into their loops")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            Command::new("run")
                .about("Become the program, running on eventide")
                .override_usage("eventide run -- PROGRAM [ARGS]...")
                .arg(&with_arguments),
            Command::new("check")
                .about("Say whether eventide can serve a program, or does serve a running process")
                .arg(
                    program
                        .value_name("PROGRAM|PID")
                        .help("A path, a name to look up in PATH, or a process id"),
                ),
            Command::new("ps")
                .about("List the processes that have libevent or libev, and whose copy each runs on"),
            on_process("top", "Show a process's loops and its hottest callbacks, live").args([
                flag("once", "Print one table, as when the output is no terminal"),
                flag("json", "Print one JSON object"),
                seconds("The time that each picture covers [default: 1]"),
            ]),
            on_process("stack", "Show what each loop is doing now, and its stack"),
            on_process("watch", "Tell of each stall, with its stack, while it lasts").args([
                option("stall", "MS", "An iteration that takes more milliseconds is a stall")
                    .default_value("100")
                    .value_parser(value_parser!(u64).range(1..=86_400_000)),
                seconds("End after this time, and not at Ctrl-C"),
            ]),
            Command::new("profile")
                .about("Time the callbacks of a program or a running process, and then report")
                .override_usage(
                    "eventide profile [OPTIONS] -- PROGRAM [ARGS]...\n       \
                     eventide profile [OPTIONS] --pid PID [--seconds N]",
                )
                .args([
                    pid.clone().long("pid").conflicts_with("program"),
                    seconds("With --pid: end after this time, and not at Ctrl-C").conflicts_with("program"),
                    file("trace", "Also write each call to FILE as Trace Event JSON, for Perfetto"),
                    file("flamegraph", "Also sample stacks, and draw them in FILE as SVG"),
                    option("rate", "HZ", "Samples a second for the flame graph")
                        .default_value("199")
                        .value_parser(value_parser!(u64).range(1..=2000)),
                    with_arguments.required(false).required_unless_present("pid"),
                ]),
            on_process("metrics", "Print a process's figures for Prometheus, or serve them").args([
                option(
                    "listen",
                    "[ADDRESS:]PORT",
                    "Serve them at /metrics, on loopback unless an address is given",
                )
                .value_parser(address),
                seconds("How long to measure, or with --listen how often [default: 1]"),
            ]),
        ])
}
