//! Adding to buffers.

use core::ffi::{c_int, c_void};

use libc::{iovec, ssize_t};

use super::{array, buffer, bytes, count_or_failure};
use crate::buffer::Buffer as evbuffer;
use crate::buffer::layout::Reference;
use crate::mem::Live;
use crate::sys::convert::status;

/// Hears that no buffer refers to the `datalen` bytes at `data` any longer.
pub type evbuffer_ref_cleanup_cb =
    Option<unsafe extern "C" fn(data: *const c_void, datalen: usize, extra: *mut c_void)>;

/// The bytes of each vector, unless one cannot be real.
///
/// # Safety
/// `vec` has `count` elements, each of which describes readable memory.
unsafe fn parts<'a>(vec: *const iovec, count: c_int) -> Option<impl Iterator<Item = &'a [u8]> + Clone> {
    // SAFETY: the caller's promise.
    let parts = unsafe { array(vec, count).iter().map(|part| bytes(part.iov_base, part.iov_len)) };
    parts.clone().all(|part| part.is_some()).then(|| parts.flatten())
}

/// Appends a copy of the `datlen` bytes at `data`.
///
/// Returns 0, or -1 with nothing changed.
///
/// # Safety
/// `buf` is a live buffer. `data` is readable for `datlen` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_add(buf: *mut evbuffer, data: *const c_void, datlen: usize) -> c_int {
    // SAFETY: the caller's promise.
    let (buf, data) = unsafe { (buffer(buf), bytes(data, datlen)) };
    data.map_or(-1, |data| status(buf.add(data)))
}

/// Puts a copy of the `size` bytes at `data` in front.
///
/// Returns 0, or -1 with nothing changed.
///
/// # Safety
/// `buf` is a live buffer. `data` is readable for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_prepend(buf: *mut evbuffer, data: *const c_void, size: usize) -> c_int {
    // SAFETY: the caller's promise.
    let (buf, data) = unsafe { (buffer(buf), bytes(data, size)) };
    data.map_or(-1, |data| status(buf.prepend(data)))
}

/// Appends copies of the `n_vec` extents in `vec`.
///
/// Returns their total length, or 0 with nothing added.
///
/// # Safety
/// `buf` is a live buffer. Each of the extents is readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_add_iovec(buf: *mut evbuffer, vec: *mut iovec, n_vec: c_int) -> usize {
    // SAFETY: the caller's promise.
    let (buf, parts) = unsafe { (buffer(buf), parts(vec, n_vec)) };
    parts.and_then(|parts| buf.add_in_turn(parts).ok()).unwrap_or(0)
}

/// Appends the `datlen` bytes at `data` without copying them. `cleanupfn`, unless null, is called with
/// `cleanupfn_arg` once they are no longer needed.
///
/// Returns 0, or -1 with nothing changed and no cleanup to come.
///
/// # Safety
/// `buf` is a live buffer. The bytes stay readable and unchanged until the cleanup.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_add_reference(
    buf: *mut evbuffer,
    data: *const c_void,
    datlen: usize,
    cleanupfn: evbuffer_ref_cleanup_cb,
    cleanupfn_arg: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { evbuffer_add_reference_with_offset(buf, data, 0, datlen, cleanupfn, cleanupfn_arg) }
}

/// Like `evbuffer_add_reference` for the `datlen` bytes that begin `offset` bytes into `data`. `cleanupfn` gets
/// `data` and `offset + datlen`.
///
/// # Safety
/// `buf` is a live buffer. All `offset + datlen` bytes stay readable and unchanged until the cleanup.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_add_reference_with_offset(
    buf: *mut evbuffer,
    data: *const c_void,
    offset: usize,
    datlen: usize,
    cleanupfn: evbuffer_ref_cleanup_cb,
    cleanupfn_arg: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    let Some(all) = offset.checked_add(datlen).and_then(|len| unsafe { bytes(data, len) }) else { return -1 };
    // SAFETY: the caller's promise.
    status(unsafe {
        buffer(buf)
            .add_reference(offset, datlen, || Reference::new(data, all.len(), cleanupfn, cleanupfn_arg))
    })
}

/// Moves all of `inbuf` to the end of `outbuf`, without allocating. Only extents that are mostly empty may be
/// copied.
///
/// Returns 0, or -1 with nothing changed.
///
/// # Safety
/// Both are live buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_add_buffer(outbuf: *mut evbuffer, inbuf: *mut evbuffer) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { buffer(outbuf).add_buffer(buffer(inbuf)) })
}

/// Moves all of `src` to the front of `dst`, without copying.
///
/// Returns 0, or -1 with nothing changed.
///
/// # Safety
/// Both are live buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_prepend_buffer(dst: *mut evbuffer, src: *mut evbuffer) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { buffer(dst).prepend_buffer(buffer(src)) })
}

/// Appends the present bytes of `inbuf` to `outbuf`, without copying or removing them. `inbuf` may then be
/// changed or freed. It must not itself hold bytes that were added this way.
///
/// Returns 0, or -1 with nothing changed.
///
/// # Safety
/// Both are live buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_add_buffer_reference(outbuf: *mut evbuffer, inbuf: *mut evbuffer) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { buffer(outbuf).add_buffer_reference(buffer(inbuf)) })
}

/// Allocates now, so that appending the next `datlen` bytes will not.
///
/// Returns 0, or -1 with nothing changed.
#[unsafe(no_mangle)]
pub extern "C" fn evbuffer_expand(buf: Live<evbuffer>, datlen: usize) -> c_int {
    status(buf.expand(datlen))
}

/// Finds room for at least `size` bytes at the end of `buf`, and describes it in at most `n_vec` elements
/// of `vec`. Write into the room, and call `evbuffer_commit_space` before changing the buffer in any other
/// way.
///
/// Returns the number of elements used, or -1.
///
/// # Safety
/// `buf` is a live buffer. `vec` has `n_vec` elements.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_reserve_space(
    buf: *mut evbuffer,
    size: ssize_t,
    vec: *mut iovec,
    n_vec: c_int,
) -> c_int {
    let (Ok(size), Ok(most)) = (usize::try_from(size), usize::try_from(n_vec)) else { return -1 };
    let mut next = vec;
    // SAFETY: the caller's promise; no more than `most` extents are found.
    count_or_failure(unsafe {
        buffer(buf).reserve(size, most, |start, iov_len| {
            next.write(iovec { iov_base: start.cast(), iov_len });
            next = next.add(1);
        })
    })
}

/// Appends what was written into reserved room. `vec` holds the first `n_vecs` extents from
/// `evbuffer_reserve_space`, each with `iov_len` lowered to the bytes written.
///
/// Returns 0, or -1 with nothing changed if they are not that room.
///
/// # Safety
/// `buf` is a live buffer. `vec` has `n_vecs` elements, whose bytes were written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evbuffer_commit_space(buf: *mut evbuffer, vec: *mut iovec, n_vecs: c_int) -> c_int {
    // SAFETY: the caller's promise.
    let (buf, written) = unsafe { (buffer(buf), parts(vec, n_vecs)) };
    written.map_or(-1, |written| status(buf.commit(written)))
}
