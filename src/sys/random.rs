//! Random bytes from the kernel. Nothing is kept in the process, so `fork` needs no care.

use super::{Errno, Result, check_size, fd, process};

/// Reads /dev/urandom where `getrandom` is missing or filtered out.
pub fn try_fill(bytes: &mut [u8]) -> Result<()> {
    // SAFETY: `rest` is writable for its length.
    let call =
        |rest: &mut [u8]| check_size(unsafe { libc::getrandom(rest.as_mut_ptr().cast(), rest.len(), 0) });
    fill_from(bytes, call).or_else(|_| {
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
