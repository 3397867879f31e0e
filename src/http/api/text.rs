//! Encoding, decoding and escaping. The caller frees each result.

use core::ffi::{c_char, c_int};
use core::{ptr, slice};

use super::bytes;
use crate::http::wire::text::escape_html;
use crate::http::wire::uri::coding;
use crate::http::wire::uri::coding::Plus;
use crate::mem::{CString, NoMemory, Vec};
use crate::sys::convert::{or_null, store};

/// What `convert` makes of `text`, as a string for the caller to free. Null if there is no text or no memory.
fn converted(
    text: Option<&[u8]>,
    convert: impl FnOnce(&[u8], &mut Vec<u8>) -> Result<(), NoMemory>,
) -> *mut c_char {
    let mut out = Vec::new();
    text.map_or(ptr::null_mut(), |text| {
        or_null(convert(text, &mut out).and_then(|()| CString::new(&out)).map(CString::into_raw))
    })
}

fn plus(is_space: c_int) -> Plus {
    if is_space == 0 { Plus::Itself } else { Plus::Space }
}

/// Percent-encodes every byte but letters, digits and `-._~`. With `space_to_plus`, a space becomes `+`.
///
/// Returns a string for the caller to free, or null.
///
/// # Safety
/// `text` is readable for `size` bytes, or a C string if `size` is negative.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uriencode(
    text: *const c_char,
    size: isize,
    space_to_plus: c_int,
) -> *mut c_char {
    // SAFETY: the caller's promise.
    let text = unsafe {
        match usize::try_from(size) {
            Ok(0) => Some(&[][..]),
            Ok(size) => Some(slice::from_raw_parts(text.cast(), size)),
            Err(_) => bytes(text),
        }
    };
    converted(text, |text, out| coding::encode(text, plus(space_to_plus), out))
}

/// The same as `evhttp_uriencode(text, -1, 0)`.
///
/// # Safety
/// `text` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_encode_uri(text: *const c_char) -> *mut c_char {
    // SAFETY: the caller's promise.
    unsafe { evhttp_uriencode(text, -1, 0) }
}

/// Decodes percent escapes, and with `decode_plus` turns `+` into a space. The result may hold NULs, so its
/// length goes to `size_out`.
///
/// Returns a string for the caller to free, or null.
///
/// # Safety
/// `text` is a C string. `size_out` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uridecode(
    text: *const c_char,
    decode_plus: c_int,
    size_out: *mut usize,
) -> *mut c_char {
    // SAFETY: the caller's promise.
    converted(unsafe { bytes(text) }, |text, out| {
        coding::decode(text, plus(decode_plus), out)?;
        // SAFETY: the caller's promise.
        unsafe { store(size_out, out.len()) };
        Ok(())
    })
}

/// As `evhttp_uridecode`, with `+` as a space only after the first `?`. New code parses the URI first.
///
/// # Safety
/// `text` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_decode_uri(text: *const c_char) -> *mut c_char {
    // SAFETY: the caller's promise.
    converted(unsafe { bytes(text) }, coding::decode_whole)
}

/// Replaces `<`, `>`, `&` and both quotes with entities. Returns a string for the caller to free, or null.
///
/// # Safety
/// `text` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_htmlescape(text: *const c_char) -> *mut c_char {
    // SAFETY: the caller's promise.
    converted(unsafe { bytes(text) }, escape_html)
}
