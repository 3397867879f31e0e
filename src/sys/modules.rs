//! The executable and the shared objects that are loaded, and their dynamic symbols.

use core::ffi::{CStr, c_int, c_void};
use core::{mem, slice};

pub struct Module<'a> {
    /// As the loader found it: maybe relative, and empty for the executable.
    pub path: &'a CStr,
    /// What the loader added to the addresses in the file.
    pub bias: usize,
}

/// Passes the module that holds `address` to `visit`, under the loader's lock.
pub fn containing(address: usize, mut visit: impl FnMut(Module<'_>)) {
    type Search<'a> = (usize, &'a mut dyn FnMut(Module<'_>));

    unsafe extern "C" fn step(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes one module, and passes on the pointer that it was given below.
        let (info, (address, visit)) = unsafe { (&*info, &mut *search.cast::<Search<'_>>()) };
        // SAFETY: a module has a name and that many program headers.
        let (path, headers) = unsafe {
            (CStr::from_ptr(info.dlpi_name), slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()))
        };
        let bias = info.dlpi_addr as usize;
        for header in headers.iter().filter(|header| header.p_type == libc::PT_LOAD) {
            let start = bias.wrapping_add(header.p_vaddr as usize);
            if (start..start.saturating_add(header.p_memsz as usize)).contains(address) {
                visit(Module { path, bias });
                return 1;
            }
        }
        0
    }

    let mut search: Search<'_> = (address, &mut visit);
    // SAFETY: `step` reads its last argument as a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(step), (&raw mut search).cast()) };
}

/// Passes the name of the exported function at `address`, if there is one, to `read`.
pub fn with_symbol<R>(address: usize, read: impl FnOnce(&CStr) -> R) -> Option<R> {
    // SAFETY: the struct holds only pointers.
    let mut info: libc::Dl_info = unsafe { mem::zeroed() };
    // SAFETY: `info` is writable, and the address is only compared.
    let found = unsafe { libc::dladdr(address as *const c_void, &mut info) } != 0;
    // SAFETY: the name is a C string in the module's own table.
    (found && !info.dli_sname.is_null()).then(|| read(unsafe { CStr::from_ptr(info.dli_sname) }))
}

/// Passes the absolute form of `path`, with no links in it, to `read`.
pub fn with_real_path<R>(path: &CStr, read: impl FnOnce(&CStr) -> R) -> Option<R> {
    let mut real = [0; libc::PATH_MAX as usize];
    // SAFETY: `real` has the room that realpath needs.
    let found = unsafe { libc::realpath(path.as_ptr(), real.as_mut_ptr()) };
    // SAFETY: on success `real` holds a C string.
    (!found.is_null()).then(|| read(unsafe { CStr::from_ptr(found) }))
}
