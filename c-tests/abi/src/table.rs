//! The table of the API by header, which ends docs/compatibility.md.

use std::path::Path;

use crate::checks::Headers;
use crate::tools::{Names, Outcome, read, write};

const PAGE: &str = "docs/compatibility.md";
const START: &str = "## API by header

`make api-table` writes this table from the headers and the libraries. It counts the functions that each of
Debian's headers declares and its library exports.

| header | functions in the reference | in eventide | missing |
| --- | ---: | ---: | --- |
";

pub fn render(reference: &Headers, their_exports: &Names, our_exports: &Names) -> String {
    let mut table = START.to_owned();
    let (mut all, mut served) = (0, 0);
    for (name, header) in reference {
        let own = header.functions.iter().filter(|(_, function)| function.home == *name);
        let functions: Vec<_> =
            own.map(|(name, _)| name).filter(|name| their_exports.contains(*name)).collect();
        let missing = functions.iter().filter(|name| !our_exports.contains(**name));
        let missing: Vec<_> = missing.map(|name| format!("`{name}`")).collect();
        let (count, ours) = (functions.len(), functions.len() - missing.len());
        if count > 0 {
            let missing = if missing.is_empty() { "none".to_owned() } else { missing.join(", ") };
            table += &format!("| `{name}` | {count} | {ours} | {missing} |\n");
        }
        (all, served) = (all + count, served + ours);
    }
    table + &format!("| all | {all} | {served} | |\n")
}

pub fn check(table: &str) -> Outcome {
    let is_current = read(Path::new(PAGE))?.ends_with(table);
    if is_current { Ok(()) } else { Err(format!("{PAGE} is out of date: run make api-table")) }
}

pub fn store(table: &str) -> Outcome {
    let page = read(Path::new(PAGE))?;
    let heading = START.lines().next().unwrap_or_default();
    let before = page.split(heading).next().unwrap_or_default();
    write(Path::new(PAGE), &format!("{before}{table}"))
}
