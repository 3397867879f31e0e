//! The limits of one bufferevent.

use core::ffi::c_int;
use core::ptr;

use libc::timeval;

use super::{bufferevent, ev_ssize_t, stream};
use crate::mem::{Const, Counted, Shared};
use crate::stream::Side;
use crate::stream::rate::Rate as ev_token_bucket_cfg;
use crate::sys::convert::{or_null, status};

/// Describes a rate limit: each tick adds `*_rate` bytes to a bucket that holds up to `*_burst`. A NULL
/// `tick` is one second; any other is cut to whole milliseconds.
///
/// Returns NULL unless 1 <= rate <= burst <= `EV_RATE_LIMIT_MAX` and the tick is a millisecond or more.
///
/// # Safety
/// `tick` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_token_bucket_cfg_new(
    read_rate: usize,
    read_burst: usize,
    write_rate: usize,
    write_burst: usize,
    tick: *const timeval,
) -> *mut ev_token_bucket_cfg {
    // SAFETY: the caller's promise.
    let tick = unsafe { tick.as_ref() }.copied();
    let rate = ev_token_bucket_cfg::new([read_rate, write_rate], [read_burst, write_burst], tick);
    rate.map_or(ptr::null_mut(), |rate| or_null(Shared::new(rate).map(Shared::into_raw)))
}

/// Frees `cfg`. Bufferevents that still use it keep their limit.
///
/// # Safety
/// `cfg` is null or came from `ev_token_bucket_cfg_new`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ev_token_bucket_cfg_free(cfg: *mut ev_token_bucket_cfg) {
    if !cfg.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Shared::from_raw(cfg) });
    }
}

/// Gives `bev` buckets of its own, or with NULL takes them away. Only socket and TLS bufferevents obey
/// them. Returns 0 or -1.
///
/// # Safety
/// `bev` is a live bufferevent. `cfg` is null or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_set_rate_limit(
    bev: *mut bufferevent,
    cfg: *mut ev_token_bucket_cfg,
) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { stream(bev).set_rate(Shared::try_retain_raw(cfg)) })
}

/// Returns what `bufferevent_set_rate_limit` set, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_token_bucket_cfg(
    bev: Counted<Const<bufferevent>>,
) -> *const ev_token_bucket_cfg {
    bev.share().rate().map_or(ptr::null(), |rate| rate.as_ptr())
}

/// Limits each read, and so what a read callback newly finds, to `size` bytes. 0 restores the default, which
/// reads 4096 at a time. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_set_max_single_read(bev: Counted<bufferevent>, size: usize) -> c_int {
    status(bev.share().set_max_single(Side::Read, size))
}

/// Returns the limit on each read, or 16384 if none is set. With none set and no rate limit, a read may be
/// larger.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_max_single_read(bev: Counted<bufferevent>) -> ev_ssize_t {
    bev.share().max_single(Side::Read).cast_signed()
}

/// Returns how much the limits on `bev` allow its next read to move, or 16384 if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_max_to_read(bev: Counted<bufferevent>) -> ev_ssize_t {
    bev.share().max_next(Side::Read).cast_signed()
}

/// Returns the bytes in the read bucket of `bev`, which may be negative, or `EV_SSIZE_MAX` if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_read_limit(bev: Counted<bufferevent>) -> ev_ssize_t {
    bev.share().tokens(Side::Read).unwrap_or(isize::MAX)
}

/// Takes `count` bytes from the read bucket of `bev`; a negative count refills it. Returns 0, or -1 if it
/// has none.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_decrement_read_limit(bev: Counted<bufferevent>, count: ev_ssize_t) -> c_int {
    status(bev.share().take_tokens(Side::Read, count))
}

/// Limits each write system call to `size` bytes; 0 restores the default. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_set_max_single_write(bev: Counted<bufferevent>, size: usize) -> c_int {
    status(bev.share().set_max_single(Side::Write, size))
}

/// Returns the limit on each write, or 16384 if none is set. With none set and no rate limit, a write may
/// be larger.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_max_single_write(bev: Counted<bufferevent>) -> ev_ssize_t {
    bev.share().max_single(Side::Write).cast_signed()
}

/// Returns how much the limits on `bev` allow its next write to move, or 16384 if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_max_to_write(bev: Counted<bufferevent>) -> ev_ssize_t {
    bev.share().max_next(Side::Write).cast_signed()
}

/// Returns the bytes in the write bucket of `bev`, which may be negative, or `EV_SSIZE_MAX` if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_write_limit(bev: Counted<bufferevent>) -> ev_ssize_t {
    bev.share().tokens(Side::Write).unwrap_or(isize::MAX)
}

/// Takes `count` bytes from the write bucket of `bev`; a negative count refills it. Returns 0, or -1 if it
/// has none.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_decrement_write_limit(bev: Counted<bufferevent>, count: ev_ssize_t) -> c_int {
    status(bev.share().take_tokens(Side::Write, count))
}
