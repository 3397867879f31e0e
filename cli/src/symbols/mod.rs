//! Gives names to addresses.

mod binary;
mod debug_files;
mod demangle;

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

pub use self::binary::Binary;
use crate::clock::{self, SECOND};
use crate::probe::Callee;
use crate::probe::layout::Work;
use crate::process::{Module, Process, files};

/// Both are safe to print.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// The module and offset, if nothing better is known.
    pub function: String,
    /// The source line, or else the module; empty if `function` says it already.
    pub place: String,
}

impl Name {
    pub fn plain(function: impl Into<String>) -> Self {
        Self { function: function.into(), place: String::new() }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.function)?;
        if self.place.is_empty() { Ok(()) } else { write!(out, " ({})", self.place) }
    }
}

pub fn work_title(work: Work) -> &'static str {
    match work {
        Work::Loop => "[eventide: the loop]",
        Work::Outside => "[the program, outside the loop]",
        Work::Io => "[eventide: I/O]",
        Work::Tls => "[eventide: TLS]",
        Work::Http => "[eventide: HTTP]",
        Work::Dns => "[eventide: DNS]",
    }
}

/// An address of code, in a form that outlasts its process.
#[derive(Clone)]
pub struct Spot {
    pub binary: Option<Rc<Binary>>,
    /// The address that the file gives it, or with no file, that which the process did.
    pub offset: u64,
}

impl Spot {
    /// The function that is here, after those that were inlined into it.
    pub fn names(&self) -> Vec<Name> {
        match &self.binary {
            Some(binary) => binary.names(self.offset),
            None => vec![Name::plain(format!("{:#x}", self.offset))],
        }
    }
}

/// The files that have been read, each once.
#[derive(Default)]
pub struct Binaries(HashMap<(u64, u64), Rc<Binary>>);

impl Binaries {
    fn get(&mut self, file: Option<std::fs::File>, path: &Path, root: &Path) -> Rc<Binary> {
        let read = |bytes: Option<Vec<u8>>| Rc::new(Binary::new(path, root, &bytes.unwrap_or_default()));
        match file.as_ref().and_then(|file| Some((file, files::identity(file)?))) {
            Some((file, identity)) => {
                self.0.entry(identity).or_insert_with(|| read(files::read(file))).clone()
            }
            None => read(None),
        }
    }
}

/// Names what runs in one process, or with none, only functions that come with their file.
#[derive(Default)]
pub struct Symbols {
    process: Option<Arc<Process>>,
    modules: Vec<(Module, Option<Rc<Binary>>)>,
    next_look: u64,
    binaries: Binaries,
    names: HashMap<Callee, Name>,
}

impl Symbols {
    pub fn of(process: &Arc<Process>) -> Self {
        Self { process: Some(process.clone()), ..Self::default() }
    }

    fn module_at(&self, address: u64) -> Option<usize> {
        let index = self.modules.partition_point(|(module, _)| module.range.end <= address);
        self.modules.get(index).filter(|(module, _)| module.range.contains(&address)).map(|_| index)
    }

    pub fn is_in_module(&self, address: u64) -> bool {
        self.module_at(address).is_some()
    }

    /// Looks for libraries that have been loaded since, but not too often: an address may be nonsense.
    fn refresh(&mut self, process: &Process) {
        if clock::now() < self.next_look {
            return;
        }
        self.next_look = clock::now() + SECOND / 4;
        let Some(modules) = process.modules().ok().filter(|modules| !modules.is_empty()) else { return };
        let known = |new: &Module| {
            let (old, binary) = &self.modules[self.module_at(new.range.start)?];
            binary.clone().filter(|_| old.range == new.range && old.path == new.path)
        };
        self.modules = modules.into_iter().map(|module| (module.clone(), known(&module))).collect();
    }

    pub fn spot(&mut self, address: u64) -> Spot {
        let nowhere = Spot { binary: None, offset: address };
        let Some(process) = self.process.clone() else { return nowhere };
        if self.module_at(address).is_none() {
            self.refresh(&process);
        }
        let Some(index) = self.module_at(address) else { return nowhere };
        let (module, binary) = &mut self.modules[index];
        let binary = binary.get_or_insert_with(|| match process.memory().ok().filter(|_| module.is_vdso()) {
            Some(memory) => {
                let length = (module.range.end - module.range.start).min(1 << 20) as usize;
                Rc::new(Binary::new(&module.path, &process.root(), &memory.bytes(module.range.start, length)))
            }
            None => self.binaries.get(process.open_module(module), &module.path, &process.root()),
        });
        let offset = (address - module.range.start).wrapping_add(binary.first_address);
        Spot { binary: Some(binary.clone()), offset }
    }

    pub fn name(&mut self, callee: &Callee) -> Name {
        if let Some(name) = self.names.get(callee) {
            return name.clone();
        }
        let spot = match callee {
            Callee::Work(work) => return Name::plain(work_title(*work)),
            Callee::Unknown => return Name::plain("[begun before the command looked]"),
            Callee::Address(address) => self.spot(*address),
            Callee::InFile(path, offset) => Spot {
                binary: Some(self.binaries.get(files::open(path), path, Path::new("/"))),
                offset: *offset,
            },
        };
        let name = match &spot.binary {
            Some(binary) => binary.function_at(spot.offset),
            None => Name::plain(format!("{:#x}", spot.offset)),
        };
        self.names.entry(callee.clone()).or_insert(name).clone()
    }
}
