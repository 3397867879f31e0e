//! Random bytes from the kernel. Nothing is kept in the process, so `fork` needs no care.

use core::ffi::{c_uint, c_void};

use super::{Errno, Result, check_size, fd, process};

// glibc has had `getrandom` since 2.25, so the reference to it is weak, which stable Rust cannot say.
core::arch::global_asm!(
    ".weak getrandom",
    ".pushsection .data.rel.ro.eventide_getrandom, \"aw\"",
    ".balign 8",
    ".globl eventide_getrandom",
    ".hidden eventide_getrandom",
    "eventide_getrandom: .dc.a getrandom",
    ".popsection",
);

unsafe extern "C" {
    safe static eventide_getrandom: Option<unsafe extern "C" fn(*mut c_void, usize, c_uint) -> isize>;
}

fn getrandom(bytes: &mut [u8]) -> Result<usize> {
    let (start, len) = (bytes.as_mut_ptr().cast(), bytes.len());
    // SAFETY: `bytes` is writable for its length.
    check_size(unsafe {
        match eventide_getrandom {
            Some(getrandom) => getrandom(start, len, 0),
            None => libc::syscall(libc::SYS_getrandom, start, len, 0) as isize,
        }
    })
}

/// Reads /dev/urandom where `getrandom` is missing or filtered out.
pub fn try_fill(bytes: &mut [u8]) -> Result<()> {
    fill_from(bytes, getrandom).or_else(|_| {
        process::without_cancellation(|| {
            let device = fd::open(c"/dev/urandom")?;
            fill_from(bytes, |rest| device.fd().read(rest))
        })
    })
}

fn fill_from(mut bytes: &mut [u8], read: impl Fn(&mut [u8]) -> Result<usize>) -> Result<()> {
    while !bytes.is_empty() {
        match read(bytes) {
            Ok(0) => return Err(Errno(libc::EIO)),
            Ok(count) => bytes = &mut bytes[count..],
            Err(Errno::INTR) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Ends the process rather than hand out bytes that could be guessed, as glibc's `arc4random` does.
pub fn fill(bytes: &mut [u8]) {
    if try_fill(bytes).is_err() {
        process::print_error(c"err", c"neither getrandom nor /dev/urandom gives random bytes");
        process::abort()
    }
}
