//! `struct evhttp_uri`.

use core::ffi::{c_char, c_int, c_uint};
use core::ptr;

use super::bytes;
use crate::http::wire::uri::Part;
use crate::http::{Uri as evhttp_uri, UriFlags};
use crate::mem::{Box, CString, Const, Live};
use crate::sys::convert::{or_null, status};

/// # Safety
/// `uri` is a live URI.
unsafe fn get(uri: *const evhttp_uri, part: Part) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { &*uri }.get(part).map_or(ptr::null(), CString::as_ptr)
}

/// # Safety
/// `uri` is a live URI. `text` is null or a C string, which may be the part that it replaces.
unsafe fn set(uri: *mut evhttp_uri, part: Part, text: *const c_char) -> c_int {
    // SAFETY: the caller's promise. The text is copied before the URI changes.
    unsafe {
        let copy = bytes(text).map(|text| (*uri).checked(part, text)).transpose();
        status(copy.map(|copy| (*uri).set(part, copy)))
    }
}

/// Makes a URI with no parts, or returns null.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_uri_new() -> *mut evhttp_uri {
    or_null(Box::new(evhttp_uri::default()).map(Box::into_raw))
}

/// Splits a URI or a relative reference of RFC 3986 into its parts, without decoding them. Returns null if
/// it is malformed or its port is above 65535.
///
/// # Safety
/// `text` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_parse(text: *const c_char) -> *mut evhttp_uri {
    // SAFETY: the caller's promise.
    unsafe { evhttp_uri_parse_with_flags(text, 0) }
}

/// As `evhttp_uri_parse`, with `EVHTTP_URI_*` flags.
///
/// # Safety
/// `text` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_parse_with_flags(text: *const c_char, flags: c_uint) -> *mut evhttp_uri {
    // SAFETY: the caller's promise.
    let text = unsafe { bytes(text) };
    text.map_or(ptr::null_mut(), |text| or_null(evhttp_uri::parse(text, UriFlags(flags)).map(Box::into_raw)))
}

/// Frees a URI that the program made or parsed.
///
/// # Safety
/// `uri` is a live URI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_free(uri: *mut evhttp_uri) {
    if !uri.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(uri) });
    }
}

/// Replaces the `EVHTTP_URI_*` flags that later changes obey.
///
/// # Safety
/// `uri` is a live URI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_set_flags(uri: *mut evhttp_uri, flags: c_uint) {
    // SAFETY: the caller's promise.
    unsafe { (*uri).flags = UriFlags(flags) }
}

/// Returns the scheme, or null for a relative reference.
///
/// # Safety
/// `uri` is a live URI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_get_scheme(uri: *const evhttp_uri) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { get(uri, Part::Scheme) }
}

/// Returns what stands before the `@` of the authority, or null.
///
/// # Safety
/// `uri` is a live URI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_get_userinfo(uri: *const evhttp_uri) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { get(uri, Part::Userinfo) }
}

/// Returns the host, or null if there is none. An IP literal has its brackets, unless a flag took them off.
///
/// # Safety
/// `uri` is a live URI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_get_host(uri: *const evhttp_uri) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { get(uri, Part::Host) }
}

/// Returns the path. That of a parsed URI may be empty, but is not null.
///
/// # Safety
/// `uri` is a live URI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_get_path(uri: *const evhttp_uri) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { get(uri, Part::Path) }
}

/// Returns the query without its `?`, or null.
///
/// # Safety
/// `uri` is a live URI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_get_query(uri: *const evhttp_uri) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { get(uri, Part::Query) }
}

/// Returns the fragment without its `#`, or null.
///
/// # Safety
/// `uri` is a live URI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_get_fragment(uri: *const evhttp_uri) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { get(uri, Part::Fragment) }
}

/// Returns the path of the Unix socket that stands in place of a host, or null.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_uri_get_unixsocket(uri: Live<Const<evhttp_uri>>) -> *const c_char {
    uri.socket().map_or(ptr::null(), CString::as_ptr)
}

/// Returns the port, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn evhttp_uri_get_port(uri: Live<Const<evhttp_uri>>) -> c_int {
    uri.port()
}

/// Replaces the scheme, or removes it with null. Returns 0, or -1 if it is malformed.
///
/// # Safety
/// `uri` is a live URI. `scheme` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_set_scheme(uri: *mut evhttp_uri, scheme: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { set(uri, Part::Scheme, scheme) }
}

/// Replaces the userinfo, or removes it with null. Returns 0, or -1 if it is malformed.
///
/// # Safety
/// `uri` is a live URI. `userinfo` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_set_userinfo(uri: *mut evhttp_uri, userinfo: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { set(uri, Part::Userinfo, userinfo) }
}

/// Replaces the host, or removes it with null. Returns 0, or -1 if it is malformed.
///
/// # Safety
/// `uri` is a live URI. `host` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_set_host(uri: *mut evhttp_uri, host: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { set(uri, Part::Host, host) }
}

/// Replaces the path, or removes it with null. Returns 0, or -1 if it is malformed.
///
/// # Safety
/// `uri` is a live URI. `path` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_set_path(uri: *mut evhttp_uri, path: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { set(uri, Part::Path, path) }
}

/// Replaces the query, or removes it with null. Returns 0, or -1 if it is malformed.
///
/// # Safety
/// `uri` is a live URI. `query` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_set_query(uri: *mut evhttp_uri, query: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { set(uri, Part::Query, query) }
}

/// Replaces the fragment, or removes it with null. Returns 0, or -1 if it is malformed.
///
/// # Safety
/// `uri` is a live URI. `fragment` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_set_fragment(uri: *mut evhttp_uri, fragment: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { set(uri, Part::Fragment, fragment) }
}

/// Replaces the Unix socket's path, or removes it with null. Returns 0, or -1 if it is empty or holds a colon.
///
/// # Safety
/// `uri` is a live URI. `path` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_set_unixsocket(uri: *mut evhttp_uri, path: *const c_char) -> c_int {
    // SAFETY: the caller's promise. The text is copied before the URI changes.
    unsafe { bytes(path).map(CString::new).transpose().map_or(-1, |copy| status((*uri).set_socket(copy))) }
}

/// Replaces the port, or removes it with -1. Returns 0, or -1 if it is out of range.
///
/// # Safety
/// `uri` is a live URI.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_set_port(uri: *mut evhttp_uri, port: c_int) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { (*uri).set_port(port) })
}

/// Writes the parts as one string to `buf`, and returns `buf`. Returns null if they do not fit in `limit`
/// bytes, or a path after a host does not start with `/`.
///
/// # Safety
/// `parts` is null or a live URI. `buf` is null or writable for `limit` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_uri_join(
    parts: *const evhttp_uri,
    buf: *mut c_char,
    limit: usize,
) -> *mut c_char {
    // SAFETY: the caller's promise.
    match unsafe { parts.as_ref() }.map(evhttp_uri::join) {
        Some(Ok(text)) if !buf.is_null() && text.len() < limit => {
            // SAFETY: the caller's promise.
            unsafe {
                buf.copy_from_nonoverlapping(text.as_ptr().cast(), text.len());
                buf.add(text.len()).write(0);
            }
            buf
        }
        _ => ptr::null_mut(),
    }
}
