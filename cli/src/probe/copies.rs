//! The copies of libevent and libev in a process, and whose each is.

use std::collections::HashMap;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;

use anyhow::Result;
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader};
use object::{Endianness, Object, ObjectSymbol, elf, pod};

use super::layout::{Summary, VERSION};
use crate::inspect;
use crate::printable::Printable;
use crate::process::{Module, Process, files};

/// What eventide's note says.
#[derive(Clone)]
pub struct Mark {
    /// Safe to print.
    pub release: String,
    pub version: u32,
    pub is_native: bool,
    pub block: u64,
    /// Where the note's contents are, and what they are.
    pub anchor: (u64, Vec<u8>),
}

#[derive(Clone)]
pub enum Maker {
    Eventide(Mark),
    /// A release from before the note.
    EarlyEventide,
    Other,
}

pub struct Copy {
    pub module: Module,
    /// "libevent" or "libev", if that is known.
    pub library: Option<&'static str>,
    pub is_linked_in: bool,
    pub maker: Maker,
    /// It is eventide, and known not to have been used for one.
    pub has_made_no_loop: bool,
}

impl Mark {
    pub fn is_readable(&self) -> bool {
        self.version == VERSION && self.is_native
    }
}

/// `read` takes an offset into the module and a length.
fn find_mark<Elf: FileHeader<Endian = Endianness>>(
    start: u64,
    read: &dyn Fn(u64, usize) -> Vec<u8>,
) -> Option<Mark> {
    let head = read(0, 4096);
    let header = Elf::parse(&*head).ok()?;
    let endian = header.endian().ok()?;
    let table = read(
        header.e_phoff(endian).into(),
        usize::from(header.e_phnum(endian).min(256)) * size_of::<Elf::ProgramHeader>(),
    );
    let segments: &[Elf::ProgramHeader] = pod::slice_from_all_bytes(&table).ok()?;
    let of_type = |wanted| segments.iter().filter(move |segment| segment.p_type(endian) == wanted);
    let first = of_type(elf::PT_LOAD).next()?;
    let base = first.p_vaddr(endian).into().wrapping_sub(first.p_offset(endian).into());
    of_type(elf::PT_NOTE).find_map(|segment| {
        // Linkers put notes where their place in the file and in memory agree.
        let offset = segment.p_vaddr(endian).into().wrapping_sub(base);
        let bytes = read(offset, segment.p_filesz(endian).into().min(1 << 16) as usize);
        let mut notes = NoteIterator::<Elf>::new(endian, segment.p_align(endian), &bytes).ok()?;
        let note = std::iter::from_fn(|| notes.next().ok()?).find(|note| note.name() == b"eventide")?;
        let (distance, release) = note.desc().split_first_chunk()?;
        let release = CStr::from_bytes_until_nul(release.get(..64).unwrap_or(release)).ok()?;
        let at = start
            .wrapping_add(offset)
            .wrapping_add((note.desc().as_ptr().addr() - bytes.as_ptr().addr()) as u64);
        Some(Mark {
            release: Printable::new(OsStr::from_bytes(release.to_bytes())).to_string(),
            version: note.n_type(endian),
            is_native: header.is_class_64() == cfg!(target_pointer_width = "64"),
            block: at.wrapping_add_signed(i32::from_ne_bytes(*distance).into()),
            anchor: (at, note.desc().into()),
        })
    })
}

/// From memory, since the file may be gone. The file serves a user who may not read the memory.
fn mark(process: &Process, module: &Module) -> Option<Mark> {
    let (start, memory) = (module.range.start, process.memory().ok());
    let file = if memory.is_none() { process.open_module(module) } else { None };
    let read = |offset: u64, length: usize| match (memory, &file) {
        (Some(memory), _) => memory.bytes(start.wrapping_add(offset), length),
        (None, file) => {
            let mut bytes = vec![0; length];
            let count = file.as_ref().and_then(|file| file.read_at(&mut bytes, offset).ok());
            bytes.truncate(count.unwrap_or(0));
            bytes
        }
    };
    find_mark::<elf::FileHeader64<_>>(start, &read)
        .or_else(|| find_mark::<elf::FileHeader32<_>>(start, &read))
}

/// The copies that carry the note. This reads no file.
pub fn marked(process: &Process) -> Result<Vec<(Module, Mark)>> {
    let modules = process.modules()?.into_iter();
    Ok(modules.filter_map(|module| mark(process, &module).map(|mark| (module, mark))).collect())
}

/// What a file with no note holds.
#[derive(Clone, Copy, Default)]
struct Contents {
    library: Option<&'static str>,
    is_eventide: bool,
    is_empty: bool,
}

/// Remembers files, since many processes share them.
#[derive(Default)]
pub struct Census(HashMap<(u64, u64), Contents>);

impl Census {
    pub fn take(&mut self, process: &Process) -> Result<Vec<Copy>> {
        let executable = process.executable();
        let mut copies = Vec::new();
        for module in process.modules()? {
            let named = inspect::library_named(module.file_name());
            let is_executable = executable.as_ref().is_some_and(|path| {
                path.as_os_str().as_bytes().starts_with(module.path.as_os_str().as_bytes())
            });
            let (library, maker) = match mark(process, &module) {
                Some(mark) => (named, Maker::Eventide(mark)),
                None if named.is_none() && !is_executable => continue,
                None => match self.contents(process, &module) {
                    Contents { is_empty: true, .. } => continue,
                    Contents { library: None, .. } if named.is_none() => continue,
                    Contents { library, is_eventide: true, .. } => (named.or(library), Maker::EarlyEventide),
                    Contents { library, .. } => (named.or(library), Maker::Other),
                },
            };
            let summary = match &maker {
                Maker::Eventide(mark) if mark.is_readable() => {
                    process.memory().ok().and_then(|memory| memory.record::<Summary>(mark.block).ok())
                }
                _ => None,
            };
            let has_made_no_loop = summary.is_some_and(|summary| summary.loops_made.get() == 0);
            copies.push(Copy { module, library, is_linked_in: named.is_none(), maker, has_made_no_loop });
        }
        Ok(copies)
    }

    fn contents(&mut self, process: &Process, module: &Module) -> Contents {
        let read = |file| {
            let bytes = files::read(file)?;
            let (library, is_eventide) = inspect::library_within(&bytes).unzip();
            // eventide's other sonames only lead to the main one.
            let is_empty = library.is_none()
                && !object::File::parse(&*bytes).ok()?.dynamic_symbols().any(|symbol| symbol.is_definition());
            Some(Contents { library, is_eventide: is_eventide == Some(true), is_empty })
        };
        let file = process.open_module(module);
        let found = file.as_ref().and_then(|file| Some((file, files::identity(file)?)));
        found.map_or_else(Contents::default, |(file, identity)| {
            *self.0.entry(identity).or_insert_with(|| read(file).unwrap_or_default())
        })
    }
}

/// The copies that serve the process. With eventide preloaded the system's library may be mapped too, unused.
pub fn in_use(copies: &[Copy]) -> Vec<&Copy> {
    let has_made_loops = |copy: &Copy| !matches!(copy.maker, Maker::Other) && !copy.has_made_no_loop;
    let is_unused = |copy: &Copy| {
        let mut rivals = copies.iter().filter(|other| other.library == copy.library);
        match copy.maker {
            Maker::Other => !copy.is_linked_in && rivals.any(has_made_loops),
            _ => !has_made_loops(copy) && rivals.any(|other| matches!(other.maker, Maker::Other)),
        }
    };
    copies.iter().filter(|copy| !is_unused(copy)).collect()
}
