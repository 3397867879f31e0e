//! event2/tag.h.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::slice;

use libc::timeval;

use crate::buffer::Buffer as evbuffer;
use crate::rpc::tag::{self, Header};
use crate::rpc::wire::Coded;
use crate::sys::convert::store;

/// Generated code does not check `evbuffer_new`, so a null buffer is a failure like any other.
///
/// # Safety
/// `buffer` is null or live.
unsafe fn write(buffer: *mut evbuffer, add: impl FnOnce(&evbuffer) -> Option<()>) {
    // SAFETY: the caller's promise.
    tag::note_loss(unsafe { buffer.as_ref() }.and_then(|buffer| buffer.held(add)));
}

/// Stores the value that `decode` gives in `out`, and returns the number that comes with it, or -1.
///
/// # Safety
/// `buffer` is null or live. `out` is null or writable.
unsafe fn read<T>(
    buffer: *mut evbuffer,
    out: *mut T,
    decode: impl FnOnce(&evbuffer) -> Option<(T, usize)>,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let Some((value, result)) = buffer.as_ref().and_then(|buffer| buffer.held(decode)) else { return -1 };
        store(out, value);
        result as c_int
    }
}

/// Does nothing. Old programs call it first.
#[unsafe(no_mangle)]
pub extern "C" fn evtag_init() {}

/// Appends a bare integer, with no tag or length, in 1 to 5 bytes.
///
/// # Safety
/// `buffer` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_encode_int(buffer: *mut evbuffer, number: u32) {
    // SAFETY: the caller's promise.
    unsafe { evtag_encode_int64(buffer, number.into()) }
}

/// Appends a bare integer, with no tag or length, in 1 to 9 bytes.
///
/// # Safety
/// `buffer` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_encode_int64(buffer: *mut evbuffer, number: u64) {
    // SAFETY: the caller's promise.
    unsafe { write(buffer, |out| out.add(&Coded::integer(number)).ok()) }
}

/// Appends a field with `len` bytes of `data`.
///
/// # Safety
/// `buffer` is live. `data` is readable for `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_marshal(buffer: *mut evbuffer, tag: u32, data: *const c_void, len: u32) {
    // SAFETY: the caller's promise.
    unsafe {
        let payload = if len == 0 { &[] } else { slice::from_raw_parts(data.cast(), len as usize) };
        write(buffer, |out| tag::write(out, tag, payload));
    }
}

/// Appends a field by moving all of `data` into it.
///
/// # Safety
/// Both buffers are live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_marshal_buffer(buffer: *mut evbuffer, tag: u32, data: *mut evbuffer) {
    // SAFETY: the caller's promise.
    unsafe { write(buffer, |out| data.as_ref()?.held(|data| tag::write_buffer(out, tag, data))) }
}

/// Appends a field that holds a 32-bit integer.
///
/// # Safety
/// `buffer` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_marshal_int(buffer: *mut evbuffer, tag: u32, integer: u32) {
    // SAFETY: the caller's promise.
    unsafe { evtag_marshal_int64(buffer, tag, integer.into()) }
}

/// Appends a field that holds a 64-bit integer.
///
/// # Safety
/// `buffer` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_marshal_int64(buffer: *mut evbuffer, tag: u32, integer: u64) {
    // SAFETY: the caller's promise.
    unsafe { write(buffer, |out| tag::write(out, tag, &Coded::integer(integer))) }
}

/// Appends a field that holds `string` without its terminator.
///
/// # Safety
/// `buffer` is live. `string` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_marshal_string(buffer: *mut evbuffer, tag: u32, string: *const c_char) {
    // SAFETY: the caller's promise.
    unsafe { write(buffer, |out| tag::write(out, tag, CStr::from_ptr(string).to_bytes())) }
}

/// Appends a field that holds the low 32 bits of each member of `tv`.
///
/// # Safety
/// `buffer` is live. `tv` is readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_marshal_timeval(buffer: *mut evbuffer, tag: u32, tv: *mut timeval) {
    // SAFETY: the caller's promise.
    unsafe {
        write(buffer, |out| tag::write(out, tag, &Coded::time((*tv).tv_sec as u32, (*tv).tv_usec as u32)))
    }
}

/// Stores the next field's tag, and removes nothing. Returns the number of bytes that the tag takes, or -1.
///
/// # Safety
/// `buffer` is live. `ptag` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_peek(buffer: *mut evbuffer, ptag: *mut u32) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { read(buffer, ptag, tag::peek_tag) }
}

/// Stores the size of the next field with its header, and removes nothing. The payload need not have
/// arrived. Returns 0 or -1.
///
/// # Safety
/// `buffer` is live. `plength` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_peek_length(buffer: *mut evbuffer, plength: *mut u32) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { read(buffer, plength, |input| Some((Header::peek(input)?.total().try_into().ok()?, 0))) }
}

/// Stores the size that the next field claims for its payload, and removes nothing. The payload need not
/// have arrived. Returns 0 or -1.
///
/// # Safety
/// `buffer` is live. `plength` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_payload_length(buffer: *mut evbuffer, plength: *mut u32) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { read(buffer, plength, |input| Some((Header::peek(input)?.payload_len, 0))) }
}

/// Removes the next field's header and stores its tag. Returns the size of the payload, all of which
/// is in the buffer, or -1.
///
/// # Safety
/// `buffer` is live. `ptag` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_unmarshal_header(buffer: *mut evbuffer, ptag: *mut u32) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        read(buffer, ptag, |input| {
            Header::take(input).map(|header| (header.tag, header.payload_len as usize))
        })
    }
}

/// Removes the next field unread. Returns 0 or -1.
///
/// # Safety
/// `buffer` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_consume(buffer: *mut evbuffer) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { read(buffer, &mut (), |input| Some((tag::skip(input)?, 0))) }
}

/// Removes the next field, stores its tag and appends its payload to `dst`. Returns the payload's size,
/// or -1.
///
/// # Safety
/// Both buffers are live. `ptag` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_unmarshal(src: *mut evbuffer, ptag: *mut u32, dst: *mut evbuffer) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        read(src, ptag, |input| {
            let header = tag::read_into(input, dst.as_ref()?)?;
            Some((header.tag, header.payload_len as usize))
        })
    }
}

/// Removes a field that has `need_tag` and holds a 32-bit integer. Returns the number of bytes that the
/// integer took, or -1.
///
/// # Safety
/// `buffer` is live. `pinteger` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_unmarshal_int(
    buffer: *mut evbuffer,
    need_tag: u32,
    pinteger: *mut u32,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { read(buffer, pinteger, |input| tag::read_integer(input, need_tag, |reader| reader.u32())) }
}

/// As `evtag_unmarshal_int`, for a 64-bit integer.
///
/// # Safety
/// `buffer` is live. `pinteger` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_unmarshal_int64(
    buffer: *mut evbuffer,
    need_tag: u32,
    pinteger: *mut u64,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { read(buffer, pinteger, |input| tag::read_integer(input, need_tag, |reader| reader.u64())) }
}

/// Removes a field that has `need_tag` and exactly `len` bytes, and copies them to `data`. Returns 0 or -1.
///
/// # Safety
/// `src` is live. `data` is writable for `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_unmarshal_fixed(
    src: *mut evbuffer,
    need_tag: u32,
    data: *mut c_void,
    len: usize,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let out = if len == 0 { &mut [] } else { slice::from_raw_parts_mut(data.cast(), len) };
        read(src, &mut (), |input| Some((tag::read_fixed(input, need_tag, out)?, 0)))
    }
}

/// Removes a field that has `need_tag`, and stores its payload as a new C string, which the caller frees.
/// Returns 0 or -1.
///
/// # Safety
/// `buffer` is live. `pstring` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_unmarshal_string(
    buffer: *mut evbuffer,
    need_tag: u32,
    pstring: *mut *mut c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { read(buffer, pstring, |input| Some((tag::read_string(input, need_tag)?.into_raw(), 0))) }
}

/// Removes a field that has `need_tag` and holds a time. Returns 0 or -1.
///
/// # Safety
/// `buffer` is live. `ptv` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evtag_unmarshal_timeval(
    buffer: *mut evbuffer,
    need_tag: u32,
    ptv: *mut timeval,
) -> c_int {
    let time = |(seconds, micros): (u32, u32)| (timeval { tv_sec: seconds as _, tv_usec: micros as _ }, 0);
    // SAFETY: the caller's promise.
    unsafe { read(buffer, ptv, |input| tag::read_time(input, need_tag).map(time)) }
}
