//! The C compiler and `nm`, as the checks use them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub type Names = BTreeSet<String>;
/// The error is a message for the reader.
pub type Outcome<T = ()> = Result<T, String>;

pub const STRICT: [&str; 3] = ["-Wall", "-Wextra", "-Werror"];

pub fn output_of(command: &mut Command) -> Outcome<String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn read(path: &Path) -> Outcome<String> {
    fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))
}

pub fn write(path: &Path, text: &str) -> Outcome {
    fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))
}

/// A file in this run's scratch folder.
pub fn scratch(name: &str) -> PathBuf {
    env::temp_dir().join(format!("abi-check-{}", std::process::id())).join(name)
}

/// The words of an environment variable.
pub fn words(variable: &str) -> Vec<String> {
    env::var(variable).unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

fn compiler() -> Command {
    let mut words = words("CC").into_iter();
    let mut command = Command::new(words.next().unwrap_or("gcc".to_owned()));
    command.args(words);
    command
}

/// Runs the compiler on `source`, with `include` first on its path.
pub fn compile(include: &Path, source: &str, flags: &[&str]) -> Outcome<String> {
    let file = scratch("source.c");
    write(&file, source)?;
    output_of(compiler().arg("-I").arg(include).args(flags).arg(file))
}

/// The symbols that a shared library or an archive offers.
pub fn exports(library: &Path) -> Outcome<Names> {
    let table = if library.extension().is_some_and(|kind| kind == "a") { "-g" } else { "-D" };
    let listing = output_of(Command::new("nm").args([table, "-j", "--defined-only"]).arg(library))?;
    // gcc gives each i686 object hidden helpers that the linker merges.
    Ok(listing.split_whitespace().filter(|name| !name.starts_with("__x86.")).map(str::to_owned).collect())
}

pub fn system_library(soname: &str) -> Outcome<PathBuf> {
    Ok(output_of(compiler().arg(format!("-print-file-name={soname}")))?.trim().into())
}

/// Fails, naming them, if there are any `names`.
pub fn none<'a>(what: &str, names: impl Iterator<Item = &'a String>) -> Outcome {
    let names: Vec<_> = names.map(String::as_str).collect();
    if names.is_empty() { Ok(()) } else { Err(format!("{what}: {}", names.join(" "))) }
}
