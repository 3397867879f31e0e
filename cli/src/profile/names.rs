//! Names a function from the symbols and the debug information of its file.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Object, ObjectSymbol, SymbolKind};

use crate::inspect::elf;
use crate::printable::Printable;

const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Both are safe to print.
#[derive(Clone, Debug)]
pub struct Name {
    /// The module and offset, if nothing better is known.
    pub function: String,
    /// The source line, or else the module; empty if `function` says it already.
    pub place: String,
}

#[derive(Default)]
pub struct Names {
    modules: HashMap<PathBuf, Module>,
}

impl Names {
    pub fn name(&mut self, path: &Path, offset: u64) -> Name {
        let module = self.modules.entry(path.into()).or_insert_with(|| Module::read(path));
        let file_name = Printable::new(path.file_name().unwrap_or_default());
        let Some(symbol) = module.symbols.get(&offset).cloned().or_else(|| module.function(offset)) else {
            return Name { function: format!("{file_name}+{offset:#x}"), place: String::new() };
        };
        let function = addr2line::demangle_auto(symbol.into(), None);
        Name {
            function: Printable::new(&*function).to_string(),
            place: module.line(offset).unwrap_or_else(|| file_name.to_string()),
        }
    }
}

#[derive(Default)]
struct Module {
    /// By exact address: in a stripped file, the nearest symbol is some other function's.
    symbols: HashMap<u64, String>,
    debug_info: Option<Loader>,
}

impl Module {
    fn read(path: &Path) -> Self {
        let mut module = Self::default();
        for file in [Some(path.to_owned()), separate_debug_file(path)].into_iter().flatten() {
            let Ok(bytes) = elf::map(&file) else { continue };
            let Ok(object) = object::File::parse(&*bytes) else { continue };
            for symbol in object.dynamic_symbols().chain(object.symbols()) {
                if let (SymbolKind::Text, Ok(name)) = (symbol.kind(), symbol.name()) {
                    module.symbols.entry(symbol.address()).or_insert_with(|| name.into());
                }
            }
            if object.has_debug_symbols() {
                module.debug_info = Loader::new(&file).ok();
            }
        }
        module
    }

    /// The innermost frames at an address are those that were inlined, so this takes the last.
    fn frame(&self, offset: u64) -> Option<(Option<String>, Option<String>)> {
        let mut frames = self.debug_info.as_ref()?.find_frames(offset).ok()?;
        let frame = std::iter::from_fn(|| frames.next().ok()?).last()?;
        let function = frame.function.and_then(|name| Some(name.raw_name().ok()?.into_owned()));
        let line = frame.location.and_then(|at| {
            Some(format!("{}:{}", Printable::new(Path::new(at.file?).file_name()?), at.line?))
        });
        Some((function, line))
    }

    fn function(&self, offset: u64) -> Option<String> {
        self.frame(offset)?.0
    }

    fn line(&self, offset: u64) -> Option<String> {
        self.frame(offset)?.1
    }
}

/// Looks where gdb does: by build id, and then by the name in `.gnu_debuglink`.
fn separate_debug_file(path: &Path) -> Option<PathBuf> {
    let bytes = elf::map(path).ok()?;
    let object = object::File::parse(&*bytes).ok()?;
    let build_id = object.build_id().ok()?;
    let mut candidates = Vec::new();
    if let Some([first, rest @ ..]) = build_id {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        candidates.push(format!("{DEBUG_ROOT}/.build-id/{first:02x}/{rest}.debug").into());
    }
    if let Ok(Some((name, _))) = object.gnu_debuglink() {
        let folder = path.parent()?;
        let mirrored = Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").unwrap_or(folder));
        candidates.extend(
            [folder, &folder.join(".debug"), &mirrored].map(|folder| folder.join(OsStr::from_bytes(name))),
        );
    }
    // A file left from another build would give wrong names.
    let matches =
        |bytes: &[u8]| object::File::parse(bytes).is_ok_and(|debug| debug.build_id() == Ok(build_id));
    candidates.into_iter().find(|file| file != path && elf::map(file).is_ok_and(|bytes| matches(&bytes)))
}
