//! Holds the headers and libraries under a prefix against Debian's.
//!
//! Usage, from the top of the checkout: `abi-check PREFIX [--write-table]`
//!
//! For another processor, set `CC` and `LDFLAGS`, `ABI_REFERENCE` to the folder of Debian's headers for it, and
//! `ABI_WRAPPER` to its emulator.

mod checks;
mod facts;
mod header;
mod table;
mod tools;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use checks::Headers;
use header::Header;
use tools::{Names, Outcome, exports, none, output_of, scratch, system_library};

/// It is held against Debian's by `c-tests/ev/classes.cc`.
const CXX_HEADER: &str = "ev++.h";
const REFERENCE_TOP_LEVEL: [&str; 6] = ["ev.h", "evdns.h", "event.h", "evhttp.h", "evrpc.h", "evutil.h"];
const REFERENCE_LIBEVENT: [&str; 3] =
    ["libevent-2.1.so.7", "libevent_pthreads-2.1.so.7", "libevent_openssl-2.1.so.7"];
const LIBEV: &str = "libev.so.4";

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

impl Tally {
    fn add(&mut self, name: &str, outcome: Outcome) {
        let Err(message) = outcome else { return self.passed += 1 };
        self.failed += 1;
        println!("FAIL {name}");
        message.lines().take(40).for_each(|line| println!("    {line}"));
    }
}

/// The folder of Debian's headers.
fn reference() -> PathBuf {
    env::var_os("ABI_REFERENCE").unwrap_or("/usr/include".into()).into()
}

/// The names of the headers in `folders` of `root`.
fn listing(root: &Path, folders: &[&str]) -> Names {
    let files = folders.iter().flat_map(|folder| fs::read_dir(root.join(folder))).flatten().flatten();
    let names = files.filter_map(|file| Some(file.path().strip_prefix(root).ok()?.to_str()?.to_owned()));
    names.filter(|name| name.ends_with(".h")).collect()
}

fn read_all(root: &Path, names: Names) -> Outcome<Headers> {
    names.into_iter().map(|name| Header::read(root, &name).map(|header| (name, header))).collect()
}

fn is_libev(header: &str) -> bool {
    header == "ev.h" || header.starts_with("libev/")
}

fn check_headers(tally: &mut Tally, include: &Path, ours: &Headers, theirs: &Headers) {
    let drift = output_of(Command::new("diff").args(["-rq", "include"]).arg(include));
    tally.add("include/ is current", drift.map(drop).map_err(|_| "run make headers".to_owned()));
    tally.add("every header exists", none("lacks", theirs.keys().filter(|name| !ours.contains_key(*name))));
    tally.add("ev++.h compiles alone", checks::compiles_alone(include, CXX_HEADER));
    for (name, header) in ours {
        tally.add(&format!("{name} compiles alone"), checks::compiles_alone(include, name));
        if let Some(wanted) = theirs.get(name) {
            tally.add(&format!("{name} offers every macro"), checks::offers_every_macro(header, wanted));
            let outcome = checks::declares_the_same_types(include, name, header, wanted);
            tally.add(&format!("{name} has the same prototypes and typedefs"), outcome);
        }
    }
    for (library, libev) in [("libevent", false), ("libev", true)] {
        let shared = theirs.iter().filter(|(name, _)| is_libev(name) == libev && ours.contains_key(*name));
        let shared: Vec<_> = shared.collect();
        let outcome = checks::has_the_same_facts(include, &reference(), &shared);
        let outcome = outcome.map(|count| println!("{library}: {count} layouts and constants are equal"));
        tally.add(&format!("{library}'s layouts and constants"), outcome);
    }
}

fn check_exports(tally: &mut Tally, lib: &Path, ours: &Headers, theirs: &Headers, their_exports: &Names) {
    for (files, libev) in [([REFERENCE_LIBEVENT[0], "libevent.a"], false), ([LIBEV, "libev.a"], true)] {
        let of_this_library = |headers: &Headers| {
            checks::declared(headers.iter().filter(|(name, _)| is_libev(name) == libev).map(|(_, it)| it))
        };
        // Debian's headers declare a few functions that its libraries lack.
        let mut optional = &of_this_library(theirs) - their_exports;
        let mut declared = of_this_library(ours);
        declared.extend(libev.then(|| "ev_default_loop_ptr".to_owned()));
        for file in files {
            if file == "libevent.a" {
                // These join the archive's two members.
                optional
                    .extend(["table", "filter_new", "socket_new"].map(|it| format!("eventide_openssl_{it}")));
            }
            let outcome = checks::exports_what_is_declared(&lib.join(file), &declared, &optional);
            tally.add(&format!("{file} exports what its headers declare"), outcome);
        }
    }
    let lacking = || Ok(&exports(&system_library(LIBEV)?)? - &exports(&lib.join(LIBEV))?);
    let outcome = lacking().and_then(|names: Names| none("lacks", names.iter()));
    tally.add("libev.so.4 exports all that Debian's does", outcome);
}

fn run(prefix: &Path, write_table: bool) -> Outcome<Tally> {
    let (include, lib, reference) = (prefix.join("include"), prefix.join("lib"), &reference());
    let mut their_names = listing(reference, &["event2"]);
    their_names.extend(REFERENCE_TOP_LEVEL.map(str::to_owned));
    let theirs = read_all(reference, their_names)?;

    let (mut their_exports, mut our_exports) = (Names::new(), Names::new());
    for soname in REFERENCE_LIBEVENT.into_iter().chain([LIBEV]) {
        their_exports.extend(exports(&system_library(soname)?)?);
    }
    for soname in [REFERENCE_LIBEVENT[0], LIBEV] {
        our_exports.extend(exports(&lib.join(soname)).into_iter().flatten());
    }
    let mut our_names = listing(&include, &["", "event2", "libev"]);
    our_names.remove(CXX_HEADER);
    let ours = read_all(&include, our_names)?;
    let table = table::render(&theirs, &ours, &their_exports, &our_exports);

    let mut tally = Tally::default();
    if write_table {
        tally.add("the table is written", table::store(&table));
    } else {
        check_headers(&mut tally, &include, &ours, &theirs);
        check_exports(&mut tally, &lib, &ours, &theirs, &their_exports);
        tally.add("the table of the API is current", table::check(&table));
    }
    Ok(tally)
}

fn main() -> ExitCode {
    let prefix = env::args().nth(1).map_or_else(|| PathBuf::from("build/release"), PathBuf::from);
    let write_table = env::args().any(|argument| argument == "--write-table");
    let prepared = fs::create_dir_all(scratch("")).map_err(|error| error.to_string());
    let outcome = prepared.and_then(|()| run(&prefix, write_table));
    let _ = fs::remove_dir_all(scratch(""));
    let tally = outcome.unwrap_or_else(|message| {
        let mut tally = Tally::default();
        tally.add("the headers can be read", Err(message));
        tally
    });
    println!("{} passed, {} failed", tally.passed, tally.failed);
    if tally.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
