//! Which file a function comes from.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::layout::{Loop, Path, Site, Tables, Writers, numbered, zeroed};
use super::recording;
use crate::sys::modules;

static PROGRAM: Path = zeroed();
static IS_LINKED_IN: AtomicBool = AtomicBool::new(false);

pub fn learn() {
    modules::with_real_path(c"/proc/self/exe", |path| PROGRAM.set(path.to_bytes().iter().copied()));
    modules::containing(learn as fn() as usize, |module| {
        let name = module.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        IS_LINKED_IN.store(!name.starts_with(b"libevent") && !name.starts_with(b"libev."), Relaxed);
    });
}

pub fn describe_program(record: &Loop) {
    record.program.set(file_name(&PROGRAM));
    record.is_linked_in.set(IS_LINKED_IN.load(Relaxed).into());
}

/// Writes into `site` where the function at `address` is.
pub fn describe(address: usize, site: &Site) {
    let Tables { head, modules, .. } = recording();
    let path = zeroed();
    site.offset.set(locate(address, &path) as u64);
    let known =
        (1..=head.modules.get()).zip(modules).find(|(_, module)| module.bytes().eq(Path::bytes(&path)));
    let number = known.map_or_else(|| head.modules.add(1, Writers::Many) + 1, |(number, _)| number);
    numbered(modules, number).inspect(|module| module.set(path.bytes()));
    site.module.set(number);
}

/// Writes the path of the file that holds `address`, and returns the address that it has there.
/// Code that is in no file keeps its address, and `path` stays empty.
pub fn locate(address: usize, path: &Path) -> usize {
    let mut offset = address;
    modules::containing(address, |module| {
        offset = address.wrapping_sub(module.bias);
        let set = |found: &core::ffi::CStr| path.set(found.to_bytes().iter().copied());
        match module.path.to_bytes() {
            [] => path.set(PROGRAM.bytes()),
            [b'/', ..] => set(module.path),
            _ => modules::with_real_path(module.path, set).unwrap_or_else(|| set(module.path)),
        }
    });
    offset
}

pub fn file_name(path: &Path) -> impl Iterator<Item = u8> {
    let slashes = path.bytes().enumerate().filter(|&(_, byte)| byte == b'/');
    path.bytes().skip(slashes.last().map_or(0, |(index, _)| index + 1))
}
