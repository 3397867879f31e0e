//! One executable or library: its symbols, its debug information, and its tables for unwinding.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use addr2line::Context;
use gimli::{Dwarf, EndianRcSlice, NativeEndian, SectionId};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use super::Name;
use super::debug_files::Link;
use super::demangle::demangle;
use crate::printable::Printable;
use crate::process::files;
use crate::stacks::FrameTable;

type Reader = EndianRcSlice<NativeEndian>;

struct Symbol {
    address: u64,
    size: u64,
    name: Vec<u8>,
    is_weak: bool,
}

/// What one file says of its functions.
#[derive(Default)]
struct Source {
    /// In order, and one for each address.
    symbols: Vec<Symbol>,
    debug_info: Option<Context<Reader>>,
}

/// A file that is missing or damaged gives one that knows only its name.
pub struct Binary {
    /// Safe to print.
    pub file_name: String,
    /// The address that the file gives its first byte.
    pub first_address: u64,
    pub frames: FrameTable,
    own: Source,
    link: Link,
    root: PathBuf,
    /// Read when a name is first needed.
    separate: OnceCell<Source>,
    names: RefCell<HashMap<u64, Vec<Name>>>,
}

fn section(object: &object::File<'_>, id: SectionId) -> Reader {
    let unpack = || {
        let packed = object.section_by_name(id.name())?.compressed_data().ok()?;
        Some(packed).filter(|packed| packed.uncompressed_size <= files::LARGEST)?.decompress().ok()
    };
    // Names and lines need no locations of variables, which are large.
    let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
    Reader::new(Rc::from(is_needed.then(unpack).flatten().unwrap_or_default()), NativeEndian)
}

impl Source {
    fn read(object: &object::File<'_>, root: &Path) -> Self {
        let functions = object.dynamic_symbols().chain(object.symbols());
        let mut symbols: Vec<_> = (functions.filter(|symbol| symbol.kind() == SymbolKind::Text))
            .filter(|symbol| symbol.is_definition())
            .filter_map(|symbol| {
                let name = symbol.name_bytes().ok().filter(|name| (1..4096).contains(&name.len()))?;
                Some(Symbol {
                    address: symbol.address(),
                    size: symbol.size(),
                    name: name.into(),
                    is_weak: symbol.is_weak(),
                })
            })
            .take(1 << 20)
            .collect();
        // Of several names for one function, the one that people call it by is usually the plainest.
        let underscores = |name: &[u8]| name.iter().take_while(|&&byte| byte == b'_').count();
        symbols.sort_by_key(|symbol| {
            (symbol.address, underscores(&symbol.name), symbol.is_weak, symbol.name.len())
        });
        symbols.dedup_by_key(|symbol| symbol.address);
        Self { symbols, debug_info: object.has_debug_symbols().then(|| debug_info(object, root)).flatten() }
    }

    /// In a stripped file the nearest symbol is some other function's, so its size counts.
    fn symbol(&self, offset: u64) -> Option<String> {
        let after = self.symbols.partition_point(|symbol| symbol.address <= offset);
        let symbol = self.symbols[..after].last()?;
        (offset - symbol.address < symbol.size.max(1)).then(|| demangle(&symbol.name))
    }

    /// The function and line of each frame at `offset`, from the innermost.
    fn frames(&self, offset: u64) -> Option<Vec<(Option<String>, Option<String>)>> {
        let mut frames = self.debug_info.as_ref()?.find_frames(offset).skip_all_loads().ok()?;
        let describe = |frame: addr2line::Frame<'_, Reader>| {
            let function = frame.function.and_then(|name| Some(demangle(name.raw_name().ok()?.as_bytes())));
            let line = frame.location.and_then(|at| {
                let file: String =
                    Path::new(at.file?).file_name()?.to_string_lossy().chars().take(100).collect();
                Some(format!("{}:{}", Printable::new(&file), at.line?))
            });
            (function, line)
        };
        let found: Vec<_> = std::iter::from_fn(|| frames.next().ok()?).take(64).map(describe).collect();
        Some(found).filter(|found| !found.is_empty())
    }
}

fn debug_info(object: &object::File<'_>, root: &Path) -> Option<Context<Reader>> {
    let mut dwarf = Dwarf::load(|id| Ok::<_, ()>(section(object, id))).ok()?;
    if let Some(bytes) = Link::to_supplement(object).and_then(|link| link.read(root)) {
        let supplement = object::File::parse(&*bytes).ok()?;
        dwarf.load_sup(|id| Ok::<_, ()>(section(&supplement, id))).ok()?;
    }
    Context::from_dwarf(dwarf).ok()
}

impl Binary {
    pub fn new(path: &Path, root: &Path, bytes: &[u8]) -> Self {
        let object = object::File::parse(bytes).ok();
        let first = object.as_ref().and_then(|object| object.segments().next());
        Self {
            file_name: Printable::new(path.file_name().unwrap_or_default()).to_string(),
            first_address: first.map_or(0, |first| first.address().wrapping_sub(first.file_range().0)),
            frames: object.as_ref().map(FrameTable::read).unwrap_or_default(),
            own: object.as_ref().map(|object| Source::read(object, root)).unwrap_or_default(),
            link: object.as_ref().map(|object| Link::of(object, path)).unwrap_or_default(),
            root: root.into(),
            separate: OnceCell::new(),
            names: RefCell::default(),
        }
    }

    fn sources(&self) -> [&Source; 2] {
        let read =
            || Some(Source::read(&object::File::parse(&*self.link.read(&self.root)?).ok()?, &self.root));
        [&self.own, self.separate.get_or_init(|| read().unwrap_or_default())]
    }

    pub fn place(&self, offset: u64) -> String {
        format!("{}+{offset:#x}", self.file_name)
    }

    /// The function that holds `offset` comes last, after those that were inlined into it. With no name it is
    /// known by its start, so that all of it has one name.
    pub fn names(&self, offset: u64) -> Vec<Name> {
        let find =
            || self.look_up(offset, self.frames.function_start(offset).unwrap_or(offset), self.place(offset));
        self.names.borrow_mut().entry(offset).or_insert_with(find).clone()
    }

    /// The function that starts at `offset`.
    pub fn function_at(&self, offset: u64) -> Name {
        self.look_up(offset, offset, self.file_name.clone()).pop().expect("there is always one")
    }

    fn look_up(&self, offset: u64, start: u64, place: String) -> Vec<Name> {
        let sources = self.sources();
        let mut frames =
            sources.iter().find_map(|source| source.frames(offset)).unwrap_or(vec![(None, None)]);
        if let Some(((function, _), symbol)) = frames
            .last_mut()
            .zip(sources.iter().find_map(|source| source.symbol(offset).or_else(|| source.symbol(start))))
        {
            *function = Some(symbol);
        }
        let name = |frame| match frame {
            (Some(function), line) => Name { function, place: Option::unwrap_or(line, place.clone()) },
            (None, line) => {
                let inside = (offset != start).then(|| format!("at {offset:#x}"));
                Name { function: self.place(start), place: Option::or(line, inside).unwrap_or_default() }
            }
        };
        frames.into_iter().map(name).collect()
    }
}
