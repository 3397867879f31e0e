//! Random bytes from the kernel. Nothing is kept in the process, so `fork` needs no care.

use super::{Errno, Result, check_size, process};

/// Fails only where `getrandom` is missing or filtered out.
pub fn try_fill(mut bytes: &mut [u8]) -> Result<()> {
    while !bytes.is_empty() {
        // SAFETY: `bytes` is writable for its length.
        match check_size(unsafe { libc::getrandom(bytes.as_mut_ptr().cast(), bytes.len(), 0) }) {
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
        process::print_error(c"err", c"getrandom failed: the kernel gives no random bytes");
        process::abort()
    }
}
