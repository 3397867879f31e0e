//! What a program gets by including one header, as the C compiler sees it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::tools::{Names, Outcome, compile, read, scratch};

pub struct Function {
    pub prototype: String,
    /// The header that declares it, which may be one that this header includes.
    pub home: String,
    pub is_inline: bool,
}

#[derive(Default)]
pub struct Header {
    pub functions: BTreeMap<String, Function>,
    /// Each as `NAME`, or `NAME/2` if it takes two arguments.
    pub macros: Names,
    pub typedefs: Vec<String>,
    /// Every macro in sight, the system headers' too.
    pub visible_macros: Names,
}

pub fn including(name: &str) -> String {
    // These of Debian's do not compile alone.
    let first = match name {
        "event2/bufferevent_compat.h" | "event2/bufferevent_struct.h" => "#include <event2/bufferevent.h>\n",
        "event2/buffer_compat.h" => "#include <stddef.h>\n",
        "event2/dns_compat.h" => "#include <event2/dns.h>\n",
        "event2/http_struct.h" => "#include <event2/http.h>\n",
        _ => "",
    };
    format!("{first}#include <{name}>\n")
}

/// The name of one of the libraries' headers under `root`, or `None` for any other file.
pub fn name_under<'a>(root: &Path, file: &'a str) -> Option<&'a str> {
    let name = Path::new(file).strip_prefix(root).ok()?.to_str()?;
    (name.starts_with("ev") || name.starts_with("libev/")).then_some(name)
}

impl Header {
    pub fn read(root: &Path, name: &str) -> Outcome<Self> {
        let mut header = Self::default();
        let (source, listing) = (including(name), scratch("prototypes"));
        compile(root, &source, &["-fsyntax-only", "-aux-info", &listing.to_string_lossy()])?;
        header.functions = read(&listing)?.lines().filter_map(|line| function(root, line)).collect();
        header.scan(root, &compile(root, &source, &["-E", "-dD"])?);
        Ok(header)
    }

    fn scan(&mut self, root: &Path, preprocessed: &str) {
        let (mut is_own, mut code) = (false, String::new());
        for line in preprocessed.lines() {
            if let Some(marker) = line.strip_prefix("# ") {
                is_own = marker.split('"').nth(1).and_then(|file| name_under(root, file)).is_some();
            } else if let Some(definition) = line.strip_prefix("#define ") {
                self.visible_macros.insert(signature(definition));
                if is_own {
                    self.macros.insert(signature(definition));
                }
            } else if let Some(name) = line.strip_prefix("#undef ") {
                let other = |signature: &String| signature.split('/').next() != Some(name.trim());
                self.macros.retain(other);
                self.visible_macros.retain(other);
            } else if is_own && !line.starts_with('#') {
                code += line;
                code.push(' ');
            }
        }
        let typedefs =
            code.split(';').filter_map(|statement| Some(&statement[statement.find("typedef ")?..]));
        self.typedefs = typedefs.filter(|text| !text.contains('{')).map(|text| format!("{text};")).collect();
    }
}

fn signature(definition: &str) -> String {
    let head = definition.split(' ').next().unwrap_or(definition);
    match head.split_once('(') {
        Some((name, ")")) => format!("{name}/0"),
        Some((name, parameters)) => format!("{name}/{}", parameters.split(',').count()),
        None => head.to_owned(),
    }
}

/// Reads a line such as `/* /usr/include/ev.h:12:NC */ extern int ev_run (struct ev_loop *, int);`.
fn function(root: &Path, line: &str) -> Option<(String, Function)> {
    let (place, rest) = line.strip_prefix("/* ")?.split_once(" */ ")?;
    let home = name_under(root, place.split(':').next()?)?.to_owned();
    // gcc prints a `va_list` parameter by a name that it does not accept back.
    let prototype = format!("{};", rest.split(';').next()?.replace("__va_list_tag *", "va_list"));
    // The name stands before the first parenthesis that opens parameters, not a declarator.
    let (end, _) = prototype.match_indices(" (").find(|(at, _)| !prototype[at + 2..].starts_with('*'))?;
    let name = prototype[..end].rsplit([' ', '*']).next()?.to_owned();
    Some((name, Function { is_inline: prototype.starts_with("static"), prototype, home }))
}
