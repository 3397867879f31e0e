//! Usage: eventide-manual SHARE
//!
//! A program of its own, because the command may be built for another machine.

#[path = "../../../cli/src/arguments.rs"]
mod arguments;

use std::path::PathBuf;
use std::{env, fs, io};

use clap_complete::Shell;

const MORE: &str = "With EVENTIDE_SLOW_MS set, a program logs each callback that takes more milliseconds; \
    EVENTIDE_LOG sends those lines to a file, or to syslog.\n\n\
    The guides are in share/doc/eventide/docs under the prefix: see command.md and profiling.md.";

fn main() -> io::Result<()> {
    let share = PathBuf::from(env::args_os().nth(1).ok_or(io::ErrorKind::InvalidInput)?);
    let folder = |name| fs::create_dir_all(share.join(name)).map(|()| share.join(name));
    let command = arguments::command_line().disable_help_subcommand(true).after_help(MORE);
    clap_mangen::generate_to(command, folder("man/man1")?)?;
    for (shell, place, file) in [
        (Shell::Bash, "bash-completion/completions", "eventide"),
        (Shell::Zsh, "zsh/vendor-completions", "_eventide"),
        (Shell::Fish, "fish/vendor_completions.d", "eventide.fish"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut arguments::command_line(), "eventide", &mut script);
        fs::write(folder(place)?.join(file), script)?;
    }
    Ok(())
}
