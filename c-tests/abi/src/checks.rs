//! Each way in which our headers and libraries must agree with the reference and with each other.

use std::collections::BTreeMap;
use std::path::Path;

use crate::facts;
use crate::header::{Header, including};
use crate::tools::{Names, Outcome, STRICT, compile, exports, none};

pub type Headers = BTreeMap<String, Header>;

/// The parameters that have their type of libevent 2.2, which takes every argument that 2.1's did.
const WIDENED: [(&str, &str, &str); 2] = [
    ("evhttp_set_allowed_methods", "uint16_t", "uint32_t"),
    ("evhttp_uri_join", "struct evhttp_uri", "const struct evhttp_uri"),
];

pub fn compiles_alone(include: &Path, name: &str) -> Outcome {
    let source = format!("#include <{name}>\n#include <{name}>\n");
    [["-xc", "-std=c89"], ["-xc", "-std=c11"], ["-xc++", "-std=c++98"], ["-xc++", "-std=c++20"]]
        .iter()
        .filter(|language| language[0] == "-xc++" || !name.contains("++"))
        .try_for_each(|language| {
            let flags = [&STRICT[..], language, &["-fsyntax-only"]].concat();
            compile(include, &source, &flags).map(drop).map_err(|error| format!("{}: {error}", language[1]))
        })
}

/// Also those of the system headers that Debian's header pulls in, since programs lean on that.
pub fn offers_every_macro(ours: &Header, theirs: &Header) -> Outcome {
    none("lacks", theirs.visible_macros.difference(&ours.visible_macros).filter(|name| !is_guard(name)))
}

/// A macro in which a header keeps a note to itself.
fn is_guard(name: &str) -> bool {
    name.starts_with("__")
        || name.starts_with("EVENT_DEFINED_")
        || name.starts_with('_') && name.ends_with("_H")
}

/// The compiler refuses a second declaration of a function or typedef unless it has the same type.
pub fn declares_the_same_types(include: &Path, name: &str, ours: &Header, theirs: &Header) -> Outcome {
    none("lacks", theirs.functions.keys().filter(|name| !ours.functions.contains_key(*name)))?;
    let mut source = including(name);
    for typedef in &theirs.typedefs {
        source += &format!("typedef {} *present_{};\n{typedef}\n", defined_by(typedef), defined_by(typedef));
    }
    for (name, function) in &theirs.functions {
        let widened = WIDENED.iter().find(|(function, ..)| function == name);
        let prototype = &function.prototype;
        let prototype = widened.map_or(prototype.clone(), |(_, old, new)| prototype.replace(old, new));
        source += &format!("#undef {name}\n{prototype}\n");
    }
    compile(include, &source, &["-fsyntax-only", "-Werror"]).map(drop)
}

/// The name in `typedef int (*name)(void);`, `typedef int name(void);` or `typedef int name;`.
fn defined_by(typedef: &str) -> &str {
    let end = match typedef.split_once('(') {
        Some((_, rest)) if rest.trim_start().starts_with('*') => rest.split(')').next(),
        Some((before, _)) => Some(before),
        None => typedef.strip_suffix(';'),
    };
    end.and_then(|text| text.trim_end().rsplit([' ', '*']).next()).unwrap_or(typedef)
}

/// Returns how many facts were compared.
pub fn has_the_same_facts(
    include: &Path,
    reference: &Path,
    headers: &[(&String, &Header)],
) -> Outcome<usize> {
    let names: Vec<_> = headers.iter().map(|(name, _)| name.as_str()).collect();
    let macros = headers.iter().flat_map(|(_, header)| header.macros.clone()).collect();
    let program = facts::program(reference, &names, &macros)?;
    let (theirs, ours) = (facts::values(reference, &program)?, facts::values(include, &program)?);
    // Our headers are those of the next patch release.
    let theirs = theirs
        .replace("2.1.12-stable", "2.1.13-stable")
        .replace(&format!("= {}.", 0x0201_0c00), &format!("= {}.", 0x0201_0d00));
    let differing = theirs.lines().zip(ours.lines()).filter(|(theirs, ours)| theirs != ours);
    let report: String =
        differing.map(|(theirs, ours)| format!("Debian: {theirs}\n  ours: {ours}\n")).collect();
    if report.is_empty() { Ok(theirs.lines().count()) } else { Err(report) }
}

/// The functions of these headers that a library has to supply.
pub fn declared<'a>(headers: impl Iterator<Item = &'a Header>) -> Names {
    let functions = headers.flat_map(|header| &header.functions);
    functions.filter(|(_, function)| !function.is_inline).map(|(name, _)| name.clone()).collect()
}

/// `library` exports all that is `declared` and nothing else, but for the `optional` symbols.
pub fn exports_what_is_declared(library: &Path, declared: &Names, optional: &Names) -> Outcome {
    let exported = exports(library)?;
    none("does not export", declared.difference(&exported).filter(|name| !optional.contains(*name)))?;
    none("exports, undeclared", exported.difference(declared).filter(|name| !optional.contains(*name)))
}
