//! Which file a function comes from.

use super::layout::Text;
use crate::sys::modules;

pub type Path = Text<992>;

pub static PROGRAM: Path = Text::empty();
/// The file name of this copy of the library. It stays empty in a static link.
pub static LIBRARY: Text<64> = Text::empty();

pub fn learn() {
    modules::with_real_path(c"/proc/self/exe", |path| PROGRAM.set(path.to_bytes().iter().copied()));
    modules::containing(learn as fn() as usize, |module| {
        let name = module.path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        if name.starts_with(b"libevent") || name.starts_with(b"libev.") {
            LIBRARY.set(name.iter().copied());
        }
    });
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
