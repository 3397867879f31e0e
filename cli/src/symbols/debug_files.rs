//! Finds the debug information of a file, where gdb would.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use crate::process::files;

const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Where a separate file may be, and the build id that it must have.
#[derive(Default)]
pub struct Link {
    candidates: Vec<PathBuf>,
    build_id: Option<Vec<u8>>,
}

fn by_build_id(build_id: Option<&[u8]>) -> Option<PathBuf> {
    let (first, rest) = build_id?.split_first()?;
    let rest: String = rest.iter().take(64).map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{DEBUG_ROOT}/.build-id/{first:02x}/{rest}.debug").into())
}

impl Link {
    /// By build id, and then by the name in `.gnu_debuglink`.
    pub fn of(object: &object::File<'_>, path: &Path) -> Self {
        let build_id = object.build_id().ok().flatten();
        let mut candidates: Vec<_> = by_build_id(build_id).into_iter().collect();
        if let (Ok(Some((name, _))), Some(folder)) = (object.gnu_debuglink(), path.parent()) {
            let mirrored = Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").unwrap_or(folder));
            let folders = [folder, &folder.join(".debug"), &mirrored];
            candidates.extend(folders.map(|folder| folder.join(OsStr::from_bytes(name))));
        }
        candidates.retain(|file| file != path);
        Self { candidates, build_id: build_id.map(Vec::from) }
    }

    /// To the file in which `dwz` has gathered what several debug files share.
    pub fn to_supplement(object: &object::File<'_>) -> Option<Self> {
        let (name, build_id) = object.gnu_debugaltlink().ok()??;
        let candidates = [OsStr::from_bytes(name).into()].into_iter().chain(by_build_id(Some(build_id)));
        Some(Self { candidates: candidates.collect(), build_id: Some(build_id.into()) })
    }

    /// Looks under the process's `root`, and then under ours.
    pub fn read(&self, root: &Path) -> Option<Vec<u8>> {
        let relative = self.candidates.iter().filter_map(|path| path.strip_prefix("/").ok());
        let paths = relative.flat_map(|path| [root.join(path), Path::new("/").join(path)]);
        // A file left from another build would give wrong names.
        paths.filter_map(|path| files::read(&files::open(&path)?)).find(|bytes| {
            object::File::parse(&**bytes).is_ok_and(|debug| debug.build_id() == Ok(self.build_id.as_deref()))
        })
    }
}
