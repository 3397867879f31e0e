//! The files of code that a process has mapped.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// All the mappings of one ELF file. It starts with the file's header.
#[derive(Clone)]
pub struct Module {
    pub range: Range<u64>,
    /// As the process sees it.
    pub path: PathBuf,
    /// The file has been removed or replaced since, as by an upgrade.
    pub is_deleted: bool,
    pub(super) inode: u64,
    pub(super) first_mapping: Range<u64>,
    has_code: bool,
}

impl Module {
    pub fn file_name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// The kernel's own library, which is in no file.
    pub fn is_vdso(&self) -> bool {
        self.path.as_os_str() == "[vdso]"
    }
}

/// From a line like `7f2c-7f2d r-xp 00001000 fe:00 1234   /lib/a b.so`. Gives the offset too.
fn mapping(line: &[u8]) -> Option<(Module, u64)> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut next = || str::from_utf8(fields.next()?).ok();
    let ((start, end), access, offset, _, inode) =
        (next()?.split_once('-')?, next()?, next()?, next()?, next()?);
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (range, path) = (hex(start)?..hex(end)?, fields.next()?.trim_ascii_start());
    let kept = path.strip_suffix(b" (deleted)");
    let module = Module {
        first_mapping: range.clone(),
        range,
        path: OsStr::from_bytes(kept.unwrap_or(path)).into(),
        is_deleted: kept.is_some(),
        inode: inode.parse().ok()?,
        has_code: access.contains('x'),
    };
    Some((module, hex(offset)?))
}

fn mappings(text: &[u8]) -> impl Iterator<Item = (Module, u64)> {
    text.split(|&byte| byte == b'\n').filter_map(mapping)
}

pub fn has_inode(text: &[u8], inode: u64) -> bool {
    mappings(text).any(|(mapping, _)| mapping.inode == inode)
}

pub fn parse(text: &[u8]) -> Vec<Module> {
    let mut modules: Vec<Module> = Vec::new();
    for (next, offset) in mappings(text).filter(|(next, _)| next.inode != 0 || next.is_vdso()) {
        match modules.last_mut() {
            Some(last) if last.inode == next.inode && (offset != 0 || last.range.end == next.range.start) => {
                last.range.end = next.range.end;
                last.has_code |= next.has_code;
            }
            _ if offset == 0 => modules.push(next),
            _ => {}
        }
    }
    modules.retain(|module| module.has_code);
    modules
}
