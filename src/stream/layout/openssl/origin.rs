//! Finds the copy of OpenSSL that made an `SSL`. A process can hold several, and only that one can be called.

use core::ffi::{CStr, c_void};
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use super::table::{self, RawSsl, Table};
use crate::mem::global::Global;
use crate::sys::log::Text;
use crate::warn;

/// The table in use, which never changes once set. In a static link, static.c sets it.
#[unsafe(export_name = "eventide_openssl_table")]
static CURRENT: AtomicPtr<Table> = AtomicPtr::new(ptr::null_mut());

/// Written once, under `PUBLISHING`, before `CURRENT` points to it.
static mut FOUND: MaybeUninit<Table> = MaybeUninit::uninit();
static PUBLISHING: Global<()> = Global::new(());

/// The file that `FOUND` came from: its start, and the highest address that is known to lie in it.
static SERVED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// A loaded file.
struct File {
    start: usize,
    name: &'static CStr,
}

impl File {
    /// # Safety
    /// The file that holds `address` stays loaded while the result is used.
    unsafe fn holding(address: usize) -> Option<Self> {
        let mut info = MaybeUninit::uninit();
        // SAFETY: the address is only compared. On success `info` is filled, and has the loader's C string.
        unsafe {
            let info = (libc::dladdr(address as *const c_void, info.as_mut_ptr()) != 0)
                .then(|| info.assume_init())?;
            let name = if info.dli_fname.is_null() { c"" } else { CStr::from_ptr(info.dli_fname) };
            Some(Self { start: info.dli_fbase as usize, name })
        }
    }

    /// Loads nothing. The program's own file has no name that `dlopen` knows, but its exports are in sight.
    fn functions(&self) -> Option<Table> {
        // SAFETY: the names are C strings. The handle is never closed, so the functions stay mapped.
        unsafe {
            let handle = libc::dlopen(self.name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            let table = table::look_up(|name| {
                let address =
                    libc::dlsym(if handle.is_null() { libc::RTLD_DEFAULT } else { handle }, name.as_ptr());
                // The others are libcrypto's.
                let is_foreign = name.to_bytes().starts_with(b"SSL_")
                    && Self::holding(address as usize).is_none_or(|file| file.start != self.start);
                if is_foreign { ptr::null_mut() } else { address }
            });
            libc::dlerror();
            table.filter(Table::is_known)
        }
    }
}

/// The table that some `SSL` has been given.
pub fn current() -> Option<&'static Table> {
    // SAFETY: a table that was published is static, and is never written again.
    unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
}

/// The functions for `ssl`, or a warning that says why there are none.
///
/// # Safety
/// `ssl` is live.
pub unsafe fn of(ssl: NonNull<RawSsl>) -> Option<&'static Table> {
    // An `SSL` points to its methods, which are constants of its library. That pointer is one of its first three
    // words in every release of OpenSSL, and in LibreSSL and BoringSSL. The other two are numbers or lead to the heap.
    // SAFETY: the caller's promise; each of those libraries zeroes a far longer struct.
    let words = unsafe { ssl.cast::<[usize; 3]>().read_unaligned() };
    if let Some(table) = current() {
        let [start, end] = SERVED.each_ref().map(|address| address.load(Ordering::Relaxed));
        let fits = match start {
            // A static link has one OpenSSL.
            0 => table.is_known(),
            _ => words.iter().any(|word| (start..=end).contains(word)),
        };
        if fits {
            return Some(table);
        }
    }
    let (mut maker, mut is_second) = (c"an unknown library", false);
    for word in words {
        // SAFETY: the library of a live `SSL` is loaded.
        let Some(file) = (unsafe { File::holding(word) }) else { continue };
        maker = file.name;
        match file.functions() {
            Some(table) if serve(&file, word, &table) => return current(),
            table => is_second |= table.is_some(),
        }
    }
    let reason = if is_second {
        "eventide serves one copy of OpenSSL in a process, and has begun with another"
    } else {
        "eventide needs OpenSSL 1.1.1, 3 or 4, and a static one only with its own static library"
    };
    warn!("no TLS with the SSL from {}: {reason}", Text(maker.to_bytes()));
    None
}

/// Notes that `address` lies in `file`. Returns false if another file is served.
fn serve(file: &File, address: usize, table: &Table) -> bool {
    let [start, end] = &SERVED;
    PUBLISHING.with(|()| {
        if current().is_none() {
            let slot = (&raw mut FOUND).cast::<Table>();
            // SAFETY: nothing points to the slot yet, and the mutex keeps other writers out.
            unsafe { slot.write(*table) };
            start.store(file.start, Ordering::Relaxed);
            CURRENT.store(slot, Ordering::Release);
        }
        let is_served = start.load(Ordering::Relaxed) == file.start;
        if is_served {
            end.fetch_max(address, Ordering::Relaxed);
        }
        is_served
    })
}
