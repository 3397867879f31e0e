//! Monotonic timers and dates.

use core::ffi::{c_char, c_int};

use libc::{timeval, tm};

use super::text::write_cut;
use crate::engine::time::{Instant, Span};
use crate::mem::Box;
use crate::sys::clock;
use crate::sys::convert::{or_null, store};
use crate::sys::date::Date;
use crate::sys::log::Line;

const FALLBACK: c_int = 2;

/// A reader of a clock that never goes back.
#[derive(Default)]
pub struct evutil_monotonic_timer {
    is_monotonic: bool,
    /// For the wall clock: its last reading, and how far it has been set back in all.
    last: Instant,
    setbacks: Span,
}

impl evutil_monotonic_timer {
    fn read_wall(&mut self) -> Instant {
        let now = Instant::wall() + self.setbacks;
        self.setbacks = self.setbacks + (self.last - now).max(Span::ZERO);
        self.last = self.last.max(now);
        self.last
    }
}

/// Returns a new timer, which is as with `EV_MONOT_FALLBACK` until it is configured, or null if memory is short.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_monotonic_timer_new() -> *mut evutil_monotonic_timer {
    or_null(Box::new(evutil_monotonic_timer::default()).map(Box::into_raw))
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

/// Has the timer read the precise `CLOCK_MONOTONIC`, or with `EV_MONOT_FALLBACK` the wall clock, less its
/// steps backwards. Returns 0.
///
/// # Safety
/// `timer` is null or a live timer that no other thread is using.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_configure_monotonic_time(
    timer: *mut evutil_monotonic_timer,
    flags: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    if let Some(timer) = unsafe { timer.as_mut() } {
        *timer = evutil_monotonic_timer { is_monotonic: flags & FALLBACK == 0, ..Default::default() };
    }
    0
}

/// Stores the time since some fixed moment in `tp`. Returns 0, or -1 if an argument is null.
///
/// # Safety
/// `timer` is null or a live timer; one on the wall clock serves one thread at a time. `tp` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_gettime_monotonic(
    timer: *mut evutil_monotonic_timer,
    tp: *mut timeval,
) -> c_int {
    if timer.is_null() || tp.is_null() {
        return -1;
    }
    // SAFETY: the caller's promise.
    unsafe {
        let now = if (*timer).is_monotonic { Instant::now() } else { (*timer).read_wall() };
        store(tp, now.to_timeval());
    }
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
        None => Date::from_unix(clock::widen(clock::realtime().tv_sec)),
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
