//! `EVENTIDE_SLOW_MS`: a warning for each callback that runs too long.

use core::fmt::{self, Display};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::origin::{self, Path};
use crate::sys::log::{Line, Text};
use crate::sys::{Errno, env, modules};
use crate::warn;

const MILLISECOND: u64 = 1_000_000;
/// At most `BURST` lines are logged in each `PERIOD`.
const BURST: u64 = 10;
const PERIOD: u64 = 10_000 * MILLISECOND;

/// Zero is off.
static LIMIT: AtomicU64 = AtomicU64::new(0);
static PERIOD_END: AtomicU64 = AtomicU64::new(0);
static SEEN_IN_PERIOD: AtomicU64 = AtomicU64::new(0);

/// Returns whether the warnings are on.
pub fn configure() -> bool {
    env::with(c"EVENTIDE_SLOW_MS", |value| {
        let value = value.to_bytes().trim_ascii();
        match str::from_utf8(value).ok().and_then(|digits| digits.parse::<u64>().ok()) {
            Some(limit) => LIMIT.store(limit.saturating_mul(MILLISECOND), Relaxed),
            None if value.is_empty() => {}
            None => warn!("eventide: EVENTIDE_SLOW_MS={} is not a whole number of milliseconds", Text(value)),
        }
        LIMIT.load(Relaxed) != 0
    })
    .unwrap_or(false)
}

#[inline]
pub fn consider(address: usize, start: u64, end: u64) {
    let (limit, took) = (LIMIT.load(Relaxed), end.saturating_sub(start));
    if limit != 0 && took > limit {
        Errno::preserved(|| report(address, took, end));
    }
}

#[cold]
fn report(address: usize, took: u64, now: u64) {
    let period_end = PERIOD_END.load(Relaxed);
    if now >= period_end && PERIOD_END.compare_exchange(period_end, now + PERIOD, Relaxed, Relaxed).is_ok() {
        let unlogged = SEEN_IN_PERIOD.swap(0, Relaxed).saturating_sub(BURST);
        if unlogged > 0 {
            warn!("eventide: {unlogged} more slow callbacks were not logged");
        }
    }
    let seen = SEEN_IN_PERIOD.fetch_add(1, Relaxed) + 1;
    if seen <= BURST {
        let (whole, tenths) = (took / MILLISECOND, took % MILLISECOND / (MILLISECOND / 10));
        let last = if seen == BURST { "; no more are logged for up to 10 s" } else { "" };
        warn!("eventide: callback {} ran for {whole}.{tenths} ms{last}", Function(address));
    }
}

/// Shows as `name (module+0x1234)`, or as the part in brackets if the function is not exported.
struct Function(usize);

impl Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = Path::empty();
        let offset = origin::locate(self.0, &path);
        let place = |out: &mut fmt::Formatter<'_>| {
            origin::file_name(&path).try_for_each(|byte| Text(&[byte]).fmt(out))?;
            write!(out, "+{offset:#x}")
        };
        // A long C++ name is cut, so that the time still fits on the line.
        match modules::with_symbol(self.0, |name| Line::<512>::new(format_args!("{}", Text(name.to_bytes()))))
        {
            Some(name) => {
                write!(out, "{} (", Text(name.as_c_str().to_bytes()))?;
                place(out)?;
                out.write_str(")")
            }
            None => place(out),
        }
    }
}
