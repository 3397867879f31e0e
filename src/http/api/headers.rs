//! Lists of keys and values: headers, and the arguments of a query.

use core::ffi::{c_char, c_int, c_uint};
use core::ptr;

use super::bytes;
use crate::http::wire::uri::{Part, Reference, Strictness};
use crate::http::{self, HeaderList as evkeyvalq, QueryFlags};
use crate::sys::convert::status;

/// # Safety
/// `list` is writable, and stays where it is for `'a`.
unsafe fn set_up<'a>(list: *mut evkeyvalq) -> &'a evkeyvalq {
    // SAFETY: the caller's promise.
    unsafe {
        list.write(evkeyvalq::new());
        (*list).clear();
        &*list
    }
}

/// Returns the value of the first entry called `key`, ignoring case, or null.
///
/// # Safety
/// `headers` is an initialised list. `key` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_find_header(headers: *const evkeyvalq, key: *const c_char) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe { bytes(key).map_or(ptr::null(), |key| (*headers).find(key)) }
}

/// Removes the first entry called `key`, ignoring case. Returns 0, or -1 if there is none.
///
/// # Safety
/// `headers` is an initialised list. `key` is a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_remove_header(headers: *mut evkeyvalq, key: *const c_char) -> c_int {
    // The key may be the entry's own, so no reference to it lives while the entry is freed.
    // SAFETY: the caller's promise.
    let removed = unsafe { bytes(key).and_then(|key| (*headers).take(key)) };
    if removed.is_some() { 0 } else { -1 }
}

/// Appends a copy of `key` and `value`. Returns 0, or -1 if either holds a CR or an LF, or memory runs out.
///
/// # Safety
/// `headers` is an initialised list. `key` and `value` are C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_add_header(
    headers: *mut evkeyvalq,
    key: *const c_char,
    value: *const c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    let (list, key, value) = unsafe { (&*headers, bytes(key), bytes(value)) };
    key.zip(value).map_or(-1, |(key, value)| status(http::add_header(list, key, value)))
}

/// Frees every entry.
///
/// # Safety
/// `headers` is an initialised list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_clear_headers(headers: *mut evkeyvalq) {
    // SAFETY: the caller's promise.
    unsafe { &*headers }.clear();
}

/// Initialises `list`, and fills it with the arguments of a query such as `a=1&b=two+words`. Values are
/// decoded, and keys are not.
///
/// Returns 0, or -1 with the list empty if an argument lacks a key or a `=`.
///
/// # Safety
/// `query` is null or a C string. `list` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_parse_query_str(query: *const c_char, list: *mut evkeyvalq) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { evhttp_parse_query_str_flags(query, list, 0) }
}

/// As `evhttp_parse_query_str`, with `EVHTTP_URI_QUERY_*` flags.
///
/// # Safety
/// `query` is null or a C string. `list` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_parse_query_str_flags(
    query: *const c_char,
    list: *mut evkeyvalq,
    flags: c_uint,
) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { http::parse_query(set_up(list), bytes(query).unwrap_or_default(), QueryFlags(flags)) })
}

/// As `evhttp_parse_query_str`, for the query of a whole URI, which must follow RFC 3986.
///
/// # Safety
/// `uri` is a C string. `list` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evhttp_parse_query(uri: *const c_char, list: *mut evkeyvalq) -> c_int {
    // SAFETY: the caller's promise.
    let (text, list) = unsafe { (bytes(uri), set_up(list)) };
    let uri = text.and_then(|text| Reference::parse(text, Strictness::Conformant));
    uri.map_or(-1, |uri| {
        status(http::parse_query(list, uri.get(Part::Query).unwrap_or_default(), QueryFlags::NONE))
    })
}
