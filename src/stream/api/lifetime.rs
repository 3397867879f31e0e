//! Making, sharing, locking and freeing bufferevents.

use core::ffi::{c_int, c_void};

use super::{base_or_current, bufferevent, bufferevent_filter_cb, event_base, handed_out, stream};
use crate::mem::Counted;
use crate::stream::layout::Filters;
use crate::stream::{Bev, Options, filter, pair, socket};
use crate::sys::Fd;
use crate::sys::convert::{status, store};

/// Makes a bufferevent over `fd`, which should be non-blocking and may be -1 for now. `options` are
/// `BEV_OPT_*` flags. Writing starts enabled, and reading disabled.
///
/// Returns NULL on failure.
///
/// # Safety
/// `base` is a live base, or null for the current one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_socket_new(
    base: *mut event_base,
    fd: c_int,
    options: c_int,
) -> *mut bufferevent {
    // SAFETY: the caller's promise.
    let base = unsafe { base_or_current(base) };
    handed_out(socket::new(base.as_ref(), Fd(fd), Options::from_c(options)).ok())
}

/// Makes two bufferevents, each of which reads what the other writes. Their callbacks are always deferred.
///
/// Returns 0, or -1 with `pair` unchanged.
///
/// # Safety
/// `base` is a live base, or null for the current one. `pair` has room for two pointers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_pair_new(
    base: *mut event_base,
    options: c_int,
    pair: *mut *mut bufferevent,
) -> c_int {
    // SAFETY: the caller's promise.
    let made = pair::new(unsafe { base_or_current(base) }.as_ref(), Options::from_c(options));
    // SAFETY: the caller's promise.
    status(made.map(|both| unsafe { store(pair.cast(), both.map(|bev| bev.as_ptr())) }))
}

/// Returns the other bufferevent of a pair, or NULL if it is gone or `bev` is not part of one.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_pair_get_partner(bev: Counted<bufferevent>) -> *mut bufferevent {
    handed_out(bev.share().partner())
}

/// Makes a bufferevent that reads and writes through `underlying`, whose callbacks it takes over. A NULL
/// filter passes data unchanged. With `BEV_OPT_CLOSE_ON_FREE` it owns `underlying`. `free_context`, if
/// given, is called with `ctx` after the bufferevent is freed.
///
/// Returns NULL on failure, without calling `free_context`.
///
/// # Safety
/// `underlying` is null or a live bufferevent. The functions may be called with `ctx`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_filter_new(
    underlying: *mut bufferevent,
    input_filter: bufferevent_filter_cb,
    output_filter: bufferevent_filter_cb,
    options: c_int,
    free_context: Option<unsafe extern "C" fn(*mut c_void)>,
    ctx: *mut c_void,
) -> *mut bufferevent {
    if underlying.is_null() {
        return underlying;
    }
    // SAFETY: the caller's promise.
    let (under, filters) =
        unsafe { (stream(underlying), Filters::new([input_filter, output_filter], free_context, ctx)) };
    handed_out(filter::new(&under, filters, Options::from_c(options)).ok())
}

/// Clears the callbacks and gives up one reference. With the last one, unsent output is dropped, and what
/// `BEV_OPT_CLOSE_ON_FREE` covers is closed when the loop next runs or the base is freed.
///
/// If a filter or layered TLS is freed in its write callback, with its output empty, the loop goes on to send
/// what the bufferevents under it still hold.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_free(bev: Counted<bufferevent>) {
    bev.share().free();
}

/// Takes one more reference.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_incref(bev: Counted<bufferevent>) {
    bev.share().incref();
}

/// Gives up one reference. Returns 1 if that freed the bufferevent, else 0.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_decref(bev: Counted<bufferevent>) -> c_int {
    bev.share().decref().into()
}

/// Takes the recursive lock of a thread-safe bufferevent, which also covers its buffers, and a reference.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_lock(bev: Counted<bufferevent>) {
    let bev = bev.share();
    core::mem::forget(bev.guard());
    bev.incref();
    // The lock must outlast its hold even if the stream was closed already.
    bev.into_raw();
}

/// Undoes one `bufferevent_lock`.
///
/// # Safety
/// This thread locked `bev` with `bufferevent_lock`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_unlock(bev: *mut bufferevent) {
    // SAFETY: the caller's promise.
    let bev = unsafe { Bev::from_raw(bev) };
    bev.decref();
    // SAFETY: the caller's promise.
    unsafe { bev.lock().release() }
}
