//! Searching bytes with libc's vectorised functions.

/// The offset of the first `byte`.
#[inline]
pub fn find_byte(bytes: &[u8], byte: u8) -> Option<usize> {
    // SAFETY: `bytes` is readable for its length.
    let found = unsafe { libc::memchr(bytes.as_ptr().cast(), byte.into(), bytes.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}

/// The offset of the first `needle`.
pub fn find(bytes: &[u8], needle: &[u8]) -> Option<usize> {
    // SAFETY: both are readable for their lengths.
    let found =
        unsafe { libc::memmem(bytes.as_ptr().cast(), bytes.len(), needle.as_ptr().cast(), needle.len()) };
    (!found.is_null()).then(|| found.addr() - bytes.as_ptr().addr())
}
