//! Opens the files that another process names, which may be anything.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::{Module, Process, patience};

/// No larger file is read, and no section of one unpacked.
pub const LARGEST: u64 = 1 << 30;

/// Anything but a regular file is refused unopened, since opening a pipe blocks and a device may act on it.
pub fn open(path: &Path) -> Option<File> {
    patience::watch(|| {
        let place = File::options().read(true).custom_flags(libc::O_PATH).open(path).ok()?;
        place.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST)?;
        File::open(format!("/proc/self/fd/{}", place.as_raw_fd())).ok()
    })
}

/// A copy, because a mapped file that is shortened raises `SIGBUS`.
pub fn read(file: &File) -> Option<Vec<u8>> {
    patience::watch(|| {
        let mut bytes = vec![0; file.metadata().ok()?.len().min(LARGEST) as usize];
        std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, 0).ok().map(|()| bytes)
    })
}

pub(super) fn read_start(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes).map(|_| bytes)
}

/// Tells files apart, whatever their names.
pub fn identity(file: &File) -> Option<(u64, u64)> {
    file.metadata().ok().map(|found| (found.dev(), found.ino()))
}

/// The kernel writes a line break in a path as `\012`, and those four characters as they are.
fn spellings(path: PathBuf) -> impl Iterator<Item = PathBuf> {
    let other =
        path.to_str().filter(|text| text.contains("\\012")).map(|text| text.replace("\\012", "\n").into());
    [path].into_iter().chain(other)
}

impl Process {
    /// The very file that is mapped. Only root can open one that has been deleted.
    pub fn open_module(&self, module: &Module) -> Option<File> {
        let (start, end) = (module.first_mapping.start, module.first_mapping.end);
        let inside = self.root().join(module.path.strip_prefix("/").ok()?);
        let by_name =
            [inside, module.path.clone()].into_iter().flat_map(spellings).filter_map(|path| open(&path));
        open(&self.folder.join(format!("map_files/{start:x}-{end:x}"))).or_else(|| {
            by_name.into_iter().find(|file| identity(file).is_some_and(|(_, inode)| inode == module.inode))
        })
    }
}
