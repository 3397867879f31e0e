//! What one ELF file asks of the loader, and what it offers.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{
    Endianness, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget,
    elf,
};

#[cfg(target_arch = "x86_64")]
const NATIVE: (u16, u32) = (elf::EM_X86_64, elf::R_X86_64_COPY);
#[cfg(target_arch = "aarch64")]
const NATIVE: (u16, u32) = (elf::EM_AARCH64, elf::R_AARCH64_COPY);
#[cfg(target_arch = "x86")]
const NATIVE: (u16, u32) = (elf::EM_386, elf::R_386_COPY);
#[cfg(target_arch = "arm")]
const NATIVE: (u16, u32) = (elf::EM_ARM, elf::R_ARM_COPY);
#[cfg(target_pointer_width = "64")]
type NativeFile<'a> = object::read::elf::ElfFile64<'a, Endianness>;
#[cfg(target_pointer_width = "32")]
type NativeFile<'a> = object::read::elf::ElfFile32<'a, Endianness>;
const CLASS: u8 = if cfg!(target_pointer_width = "64") { elf::ELFCLASS64 } else { elf::ELFCLASS32 };
const MACHINE: u16 = NATIVE.0;
const COPY_RELOCATION: u32 = NATIVE.1;

/// Maps a regular file. Anything else is refused unopened, since opening a pipe would block.
pub fn map(path: &Path) -> Result<Mmap> {
    ensure!(fs::metadata(path)?.is_file(), "not a regular file");
    // SAFETY: programs and libraries are replaced, not rewritten in place; the loader counts on the same.
    Ok(unsafe { Mmap::map(&File::open(path)?) }?)
}

#[derive(Default)]
pub struct Module {
    pub path: PathBuf,
    pub interpreter: Option<OsString>,
    pub needed: Vec<OsString>,
    /// Searched before `LD_LIBRARY_PATH`, for this module and those it loads.
    pub rpath: Option<OsString>,
    /// Searched after `LD_LIBRARY_PATH`, for this module alone.
    pub runpath: Option<OsString>,
    pub imports: BTreeSet<String>,
    pub exports: BTreeSet<String>,
}

pub const FOREIGN: &str = "built for another architecture than eventide. Use a native build of it";

impl Module {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = map(path)?;
        ensure!(!bytes.starts_with(b"#!"), "a script, not an ELF program. Check the program that it starts");
        ensure!(bytes.starts_with(&elf::ELFMAG), "not an ELF program");
        ensure!(bytes.get(4).is_none_or(|&class| class == CLASS), FOREIGN);
        let file = NativeFile::parse(&*bytes).context("a damaged ELF file")?;
        ensure!(file.elf_header().e_machine(file.endian()) == MACHINE, FOREIGN);
        if !matches!(file.elf_header().e_type(file.endian()), elf::ET_EXEC | elf::ET_DYN) {
            bail!("an ELF file, but not a program or a shared library");
        }
        ensure!(
            !file.elf_section_table().is_empty(),
            "its section headers were removed, so it cannot be checked"
        );
        let mut module = Self { path: path.into(), ..Self::default() };
        module
            .read_requests(&file)
            .and_then(|()| module.read_symbols(&file))
            .context("a damaged ELF file")?;
        Ok(module)
    }

    fn read_requests(&mut self, file: &NativeFile<'_>) -> object::Result<()> {
        let (endian, data, sections) = (file.endian(), file.data(), file.elf_section_table());
        let text = |bytes| OsStr::from_bytes(bytes).to_owned();
        for segment in file.elf_program_headers() {
            if let Some(interpreter) = segment.interpreter(endian, data)? {
                self.interpreter = Some(text(interpreter));
            }
        }
        let Some((entries, link)) = sections.dynamic(endian, data)? else { return Ok(()) };
        let strings = sections.strings(endian, data, link)?;
        for entry in entries {
            match entry.tag32(endian) {
                Some(elf::DT_NULL) => break,
                Some(elf::DT_NEEDED) => self.needed.push(text(entry.string(endian, strings)?)),
                Some(elf::DT_RPATH) => self.rpath = Some(text(entry.string(endian, strings)?)),
                Some(elf::DT_RUNPATH) => self.runpath = Some(text(entry.string(endian, strings)?)),
                _ => {}
            }
        }
        if self.runpath.is_some() {
            self.rpath = None;
        }
        Ok(())
    }

    fn read_symbols(&mut self, file: &NativeFile<'_>) -> object::Result<()> {
        let Some(table) = file.dynamic_symbol_table() else { return Ok(()) };
        for symbol in table.symbols().filter(ObjectSymbol::is_global) {
            let name = String::from_utf8_lossy(symbol.name_bytes()?).into_owned();
            match (symbol.is_undefined(), symbol.is_weak()) {
                (false, _) => self.exports.insert(name),
                (true, false) => self.imports.insert(name),
                (true, true) => continue,
            };
        }
        // A variable that an executable copies from a library looks like its own.
        for (_, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if relocation.flags() == (RelocationFlags::Elf { r_type: COPY_RELOCATION })
                && let RelocationTarget::Symbol(index) = relocation.target()
            {
                let name = String::from_utf8_lossy(table.symbol_by_index(index)?.name_bytes()?).into_owned();
                self.exports.remove(&name);
                self.imports.insert(name);
            }
        }
        Ok(())
    }
}

/// Whether `text` is among the constants of the file with these `bytes`.
pub fn has_constant(bytes: &[u8], text: &[u8]) -> bool {
    let constants = || object::File::parse(bytes).ok()?.section_by_name(".rodata")?.data().ok();
    constants().is_some_and(|constants| memchr::memmem::find(constants, text).is_some())
}

/// The library that is linked into a file, and whether it is eventide's. Each gives itself away by the name of
/// a variable that it reads, which stripping leaves in place.
pub fn library_within(bytes: &[u8]) -> Option<(&'static str, bool)> {
    let has = |text: &str| has_constant(bytes, &[text.as_bytes(), b"\0"].concat());
    let marks = [("EVENT_SHOW_METHOD", "libevent"), ("LIBEV_FLAGS", "libev")];
    marks.into_iter().find(|(mark, _)| has(mark)).map(|(_, library)| (library, has("EVENTIDE_SLOW_MS")))
}
