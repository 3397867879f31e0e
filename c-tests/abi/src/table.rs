//! The table of the API by header, which ends docs/compatibility.md.

use std::collections::BTreeSet;
use std::path::Path;

use crate::checks::{Headers, declared};
use crate::tools::{Names, Outcome, read, write};

const PAGE: &str = "docs/compatibility.md";
const START: &str = "## API by header

`make api-table` writes this table from the headers and the libraries. It counts the functions that each of
Debian's headers declares and its library exports, and those that eventide adds: libevent 2.2's, and its own.

| header | functions in the reference | in eventide | missing | added |
| --- | ---: | ---: | --- | ---: |
";

/// The functions that the header `name` itself declares.
fn functions_of(headers: &Headers, name: &str) -> Names {
    let functions = headers.get(name).into_iter().flat_map(|header| &header.functions);
    functions.filter(|(_, function)| function.home == name).map(|(name, _)| name.clone()).collect()
}

pub fn render(reference: &Headers, ours: &Headers, their_exports: &Names, our_exports: &Names) -> String {
    let mut table = START.to_owned();
    let (mut all, mut served, mut all_added) = (0, 0, 0);
    let new_exports = &(our_exports - their_exports) - &declared(reference.values());
    for name in reference.keys().chain(ours.keys()).collect::<BTreeSet<_>>() {
        let functions = &functions_of(reference, name) & their_exports;
        let added = (&functions_of(ours, name) & &new_exports).len();
        let missing: Vec<_> = functions.difference(our_exports).map(|name| format!("`{name}`")).collect();
        let (count, ours) = (functions.len(), functions.len() - missing.len());
        if count + added > 0 {
            let missing = if missing.is_empty() { "none".to_owned() } else { missing.join(", ") };
            table += &format!("| `{name}` | {count} | {ours} | {missing} | {added} |\n");
        }
        (all, served, all_added) = (all + count, served + ours, all_added + added);
    }
    table + &format!("| all | {all} | {served} | | {all_added} |\n")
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
