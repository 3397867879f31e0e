//! Monotonic timers and dates.

use core::ffi::{c_char, c_int};

use libc::{timeval, tm};

use super::text::write_cut;
use crate::abi::{or_null, store};
use crate::engine::time::Instant;
use crate::mem::Box;
use crate::proto::date::Date;
use crate::raw::log::Line;
use crate::sys::clock;

/// A reader of the monotonic clock.
pub struct evutil_monotonic_timer;

/// Returns a new timer, or null if memory is short.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_monotonic_timer_new() -> *mut evutil_monotonic_timer {
    or_null(Box::new(evutil_monotonic_timer).map(Box::into_raw))
}

/// Frees a timer.
///
/// # Safety
/// `timer` is null, or came from `evutil_monotonic_timer_new` and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_monotonic_timer_free(timer: *mut evutil_monotonic_timer) {
    if !timer.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(timer) });
    }
}

/// Accepts `EV_MONOT_*` flags and returns 0. Whatever they are, a timer reads the precise `CLOCK_MONOTONIC`.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_configure_monotonic_time(timer: *mut evutil_monotonic_timer, flags: c_int) -> c_int {
    let _ = (timer, flags);
    0
}

/// Stores the time since some fixed moment in `tp`. Returns 0, or -1 if an argument is null.
///
/// # Safety
/// `tp` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_gettime_monotonic(
    timer: *mut evutil_monotonic_timer,
    tp: *mut timeval,
) -> c_int {
    if timer.is_null() || tp.is_null() {
        return -1;
    }
    // SAFETY: the caller's promise.
    unsafe { store(tp, Instant::now().to_timeval()) };
    0
}

/// Writes `time`, which is in UTC, as "Sun, 06 Nov 1994 08:49:37 GMT". Null means now. Cuts the text and
/// returns as `evutil_snprintf` does; 30 bytes are enough for years up to 9999.
///
/// # Safety
/// `date` is writable for `datelen` bytes. `time` is null or readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_date_rfc1123(date: *mut c_char, datelen: usize, time: *const tm) -> c_int {
    // SAFETY: the caller's promise.
    let fields = match unsafe { time.as_ref() } {
        None => Date::from_unix(clock::realtime().tv_sec),
        Some(time) => Date {
            year: 1900 + i64::from(time.tm_year),
            month: time.tm_mon,
            day: time.tm_mday,
            weekday: time.tm_wday,
            hour: time.tm_hour,
            minute: time.tm_min,
            second: time.tm_sec,
        },
    };
    let text = Line::<80>::new(format_args!("{fields}"));
    // SAFETY: the caller's promise.
    unsafe { write_cut(text.as_c_str(), date, datelen) as c_int }
}
