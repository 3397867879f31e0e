//! Searching bytes with vector instructions, libc's and the processor's.

#[cfg(target_arch = "x86_64")]
use core::{arch::x86_64, mem};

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

/// The offset of the first of `marks` that is 255, where each is 255 or 0.
#[inline(always)]
pub fn first_mark(marks: [u8; 16]) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: any 16 bytes are a vector, and every x86-64 processor has SSE2.
    let (bits, each) =
        (unsafe { x86_64::_mm_movemask_epi8(mem::transmute::<[u8; 16], x86_64::__m128i>(marks)) }, 1);
    #[cfg(not(target_arch = "x86_64"))]
    let (bits, each) = (u128::from_le_bytes(marks), 8);
    (bits != 0).then(|| bits.trailing_zeros() as usize / each)
}
