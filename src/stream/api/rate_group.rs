//! Rate-limit groups.

use core::ffi::c_int;
use core::ptr;

use super::{base_or_current, bufferevent, ev_ssize_t, event_base, stream};
use crate::mem::{Counted, Live, Shared};
use crate::stream::Side;
use crate::stream::rate::{Group as bufferevent_rate_limit_group, Rate as ev_token_bucket_cfg};
use crate::sys::convert::{or_null, status, store};

/// Makes a group whose members share one pair of buckets. `cfg` is copied. The group has a timer on `base`,
/// which keeps that loop running. Returns NULL on failure.
///
/// # Safety
/// `base` is a live base, or null for the current one. `cfg` is null or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_rate_limit_group_new(
    base: *mut event_base,
    cfg: *const ev_token_bucket_cfg,
) -> *mut bufferevent_rate_limit_group {
    // SAFETY: the caller's promise.
    let given = unsafe { base_or_current(base).zip(cfg.as_ref()) };
    given.map_or(ptr::null_mut(), |(base, rate)| {
        or_null(bufferevent_rate_limit_group::new(&base, *rate).map(Shared::into_raw))
    })
}

/// Frees `group`. It no longer limits any members that are left.
///
/// # Safety
/// `group` is a live group.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_rate_limit_group_free(group: *mut bufferevent_rate_limit_group) {
    // SAFETY: the caller's promise.
    unsafe { Shared::from_raw(group) }.free();
}

/// Gives `group` a copy of `cfg` as its new rate. Returns 0 or -1.
///
/// # Safety
/// Each pointer is null or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_rate_limit_group_set_cfg(
    group: *mut bufferevent_rate_limit_group,
    cfg: *const ev_token_bucket_cfg,
) -> c_int {
    // SAFETY: the caller's promise.
    let given = unsafe { group.as_ref().zip(cfg.as_ref()) };
    given.map_or(-1, |(group, rate)| status(group.set_rate(*rate)))
}

/// Sets the least that a member may move in its turn, 64 bytes at first, so that a crowded group sends no
/// tiny packets. It never exceeds the gain of one tick. Returns 0, or -1 above `EV_SSIZE_MAX`.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_rate_limit_group_set_min_share(
    group: Live<bufferevent_rate_limit_group>,
    share: usize,
) -> c_int {
    status(group.set_min_share(share))
}

/// Makes `bev` a member of `group`, and of no other; NULL is no group. Returns 0, or -1 with nothing
/// changed.
///
/// # Safety
/// `bev` is a live bufferevent. `group` is null or live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_add_to_rate_limit_group(
    bev: *mut bufferevent,
    group: *mut bufferevent_rate_limit_group,
) -> c_int {
    // SAFETY: the caller's promise.
    status(unsafe { stream(bev).set_group(Shared::try_retain_raw(group).as_ref()) })
}

/// Takes `bev` out of its group, if it has one. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_remove_from_rate_limit_group(bev: Counted<bufferevent>) -> c_int {
    status(bev.share().set_group(None))
}

/// Returns the bytes in the read bucket of `group`, which may be negative.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_rate_limit_group_get_read_limit(
    group: Live<bufferevent_rate_limit_group>,
) -> ev_ssize_t {
    group.tokens(Side::Read)
}

/// Takes `count` bytes from the read bucket of `group`; a negative count refills it. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_rate_limit_group_decrement_read(
    group: Live<bufferevent_rate_limit_group>,
    count: ev_ssize_t,
) -> c_int {
    group.take_tokens(Side::Read, count);
    0
}

/// Returns the bytes in the write bucket of `group`, which may be negative.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_rate_limit_group_get_write_limit(
    group: Live<bufferevent_rate_limit_group>,
) -> ev_ssize_t {
    group.tokens(Side::Write)
}

/// Takes `count` bytes from the write bucket of `group`; a negative count refills it. Returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_rate_limit_group_decrement_write(
    group: Live<bufferevent_rate_limit_group>,
    count: ev_ssize_t,
) -> c_int {
    group.take_tokens(Side::Write, count);
    0
}

/// Gives the bytes that the members have moved since `group` was made or reset.
///
/// # Safety
/// `group` is a live group. Each other pointer is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_rate_limit_group_get_totals(
    group: *mut bufferevent_rate_limit_group,
    read: *mut u64,
    written: *mut u64,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let totals = (*group).totals();
        store(read, totals[Side::Read]);
        store(written, totals[Side::Write]);
    }
}

/// Sets both totals of `group` to zero.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_rate_limit_group_reset_totals(group: Live<bufferevent_rate_limit_group>) {
    group.reset_totals();
}
