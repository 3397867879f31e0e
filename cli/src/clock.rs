//! Times are nanoseconds on the monotonic clock, as in the library.

use std::mem;
use std::time::{Duration, SystemTime};

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1000 * MILLISECOND;

pub fn now() -> u64 {
    // SAFETY: the struct holds only numbers, and is writable.
    let now = unsafe {
        let mut now: libc::timespec = mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now);
        now
    };
    now.tv_sec as u64 * SECOND + now.tv_nsec as u64
}

pub fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / SECOND as f64
}

/// The time of day so long `ago`, as RFC 3339 has it, in UTC.
pub fn time_of_day(ago: u64) -> String {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let then = since_1970.saturating_sub(Duration::from_nanos(ago));
    // SAFETY: the struct holds only numbers and a pointer, and is writable.
    let libc::tm { tm_year, tm_mon, tm_mday, tm_hour, tm_min, tm_sec, .. } = unsafe {
        let mut fields = mem::zeroed();
        libc::gmtime_r(&(then.as_secs() as _), &mut fields);
        fields
    };
    let (year, month, thousandths) = (tm_year + 1900, tm_mon + 1, then.subsec_millis());
    format!("{year}-{month:02}-{tm_mday:02}T{tm_hour:02}:{tm_min:02}:{tm_sec:02}.{thousandths:03}Z")
}

/// Waits that average `mean`, and cannot fall into step with a program's timers.
pub fn uneven(mean: u64) -> u64 {
    mean / 2 + (now().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % mean.max(1)
}
