//! `EVENTIDE_SLOW_MS`: a line for each callback, or iteration of many, that runs too long. `EVENTIDE_LOG`
//! says where the lines go.

use core::fmt::{self, Display};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};

use super::layout::{Path, Work, Writers, zeroed};
use super::timeline::Timeline;
use super::{origin, sites};
use crate::sys::date::Date;
use crate::sys::log::{Line, Text};
use crate::sys::log_file::{self, LogFile};
use crate::sys::{Errno, clock, env, modules, process};
use crate::warn;

const MILLISECOND: u64 = 1_000_000;
/// Past `BURST` lines in a `PERIOD`, only what is worse than all before it is logged.
const BURST: u64 = 10;
const PERIOD: u64 = 10_000 * MILLISECOND;

/// Zero is off.
static LIMIT: AtomicU64 = AtomicU64::new(0);
static FILE: LogFile = LogFile::unset();
static TO_SYSLOG: AtomicBool = AtomicBool::new(false);

static PERIOD_END: AtomicU64 = AtomicU64::new(0);
static SEEN_IN_PERIOD: AtomicU64 = AtomicU64::new(0);
static LEFT_OUT: AtomicU64 = AtomicU64::new(0);
/// In whole milliseconds, so that times which creep up give few lines.
static WORST_CALL: AtomicU64 = AtomicU64::new(0);
static WORST_ITERATION: AtomicU64 = AtomicU64::new(0);

/// Returns whether the log is on.
pub fn configure() -> bool {
    env::with(c"EVENTIDE_SLOW_MS", |value| {
        let value = value.to_bytes().trim_ascii();
        match str::from_utf8(value).ok().and_then(|digits| digits.parse::<u64>().ok()) {
            Some(limit) => LIMIT.store(limit.saturating_mul(MILLISECOND), Relaxed),
            None if value.is_empty() => {}
            None => warn!("eventide: EVENTIDE_SLOW_MS={} is not a whole number of milliseconds", Text(value)),
        }
    });
    if is_on() {
        env::with(c"EVENTIDE_LOG", |value| match value.to_bytes().trim_ascii() {
            b"" => {}
            b"syslog" => TO_SYSLOG.store(true, Relaxed),
            path => FILE.open(path).unwrap_or_else(|error| {
                warn!("eventide: cannot open EVENTIDE_LOG={}: {error}", Text(path));
            }),
        });
    }
    is_on()
}

#[inline]
pub fn is_on() -> bool {
    LIMIT.load(Relaxed) != 0
}

#[inline]
fn is_too_long(duration: u64) -> bool {
    is_on() && duration > LIMIT.load(Relaxed)
}

#[inline]
pub fn consider_call(address: u64, took: u64, now: u64, timeline: Option<Timeline>) {
    if is_too_long(took) {
        timeline.map(|timeline| timeline.record.told.add(took, Writers::One));
        let text = format_args!("callback {} ran for {}", Function(address), Milliseconds(took));
        report(&WORST_CALL, took, now, text);
    }
}

/// What the program does between two runs of a loop is its own affair.
pub fn start_over(timeline: Timeline, now: u64) {
    timeline.record.untold_since.set(now);
    timeline.record.told.set(0);
}

/// An iteration that was too long even without the calls that have a line of their own.
pub struct SlowIteration {
    took: u64,
    end: u64,
    calls: u64,
    /// The longest call's function and time.
    worst: Option<(u64, u64)>,
}

#[inline]
pub fn consider_iteration(timeline: Timeline, now: u64) -> Option<SlowIteration> {
    let record = timeline.record;
    let (took, told) = (now.saturating_sub(record.untold_since.get()), record.told.get());
    start_over(timeline, now);
    is_too_long(took.saturating_sub(told)).then(|| SlowIteration {
        took,
        end: now,
        calls: record.iteration_calls.get(),
        worst: sites::get(record.worst_site.get()).map(|(site, _)| (site.address.get(), record.worst.get())),
    })
}

impl SlowIteration {
    #[cold]
    pub fn log(&self) {
        report(&WORST_ITERATION, self.took, self.end, format_args!("{self}"));
    }
}

impl Display for SlowIteration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "one iteration of the loop took {} for {} callbacks",
            Milliseconds(self.took),
            self.calls
        )?;
        self.worst.iter().filter(|(address, _)| Work::at(*address).is_none()).try_for_each(
            |&(address, took)| write!(out, ", the longest {} in {}", Milliseconds(took), Function(address)),
        )
    }
}

#[cold]
fn report(worst: &AtomicU64, took: u64, now: u64, text: fmt::Arguments<'_>) {
    let period_end = PERIOD_END.load(Relaxed);
    if now >= period_end && PERIOD_END.compare_exchange(period_end, now + PERIOD, Relaxed, Relaxed).is_ok() {
        [&SEEN_IN_PERIOD, &WORST_CALL, &WORST_ITERATION].iter().for_each(|count| count.store(0, Relaxed));
        if let left_out @ 1.. = LEFT_OUT.swap(0, Relaxed) {
            write(format_args!("{left_out} more slow callbacks were not logged"), "");
        }
    }
    let seen = SEEN_IN_PERIOD.fetch_add(1, Relaxed) + 1;
    let is_worst = took / MILLISECOND > worst.fetch_max(took / MILLISECOND, Relaxed);
    if seen <= BURST || is_worst {
        write(text, if seen == BURST { "; only longer ones are logged for up to 10 s" } else { "" });
    } else {
        LEFT_OUT.fetch_add(1, Relaxed);
    }
}

/// A line that its file does not take goes where it would without one.
fn write(text: fmt::Arguments<'_>, ending: &str) {
    Errno::preserved(|| {
        let (thread, pid) = (process::kernel_thread_id(), process::id());
        let line =
            format_args!("eventide: {text}, at {TimeOfDay} in thread {thread} of process {pid}{ending}");
        if TO_SYSLOG.load(Relaxed) {
            log_file::syslog(line);
        } else if FILE.append(line).is_err() {
            warn!("{line}");
        }
    });
}

struct Milliseconds(u64);

impl Display for Milliseconds {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}.{} ms", self.0 / MILLISECOND, self.0 % MILLISECOND / (MILLISECOND / 10))
    }
}

/// Shows the present time as RFC 3339 has it, in UTC.
struct TimeOfDay;

impl Display for TimeOfDay {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let now = clock::realtime();
        let Date { year, month, day, hour, minute, second, .. } = Date::from_unix(now.tv_sec as _);
        let (month, thousandths) = (month + 1, now.tv_nsec / 1_000_000);
        write!(out, "{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{thousandths:03}Z")
    }
}

/// Shows as `name (module+0x1234)`, or as the part in brackets if the function is not exported.
struct Function(u64);

impl Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (address, path): (usize, Path) = (self.0 as usize, zeroed());
        let offset = origin::locate(address, &path);
        let place = |out: &mut fmt::Formatter<'_>| {
            origin::file_name(&path).try_for_each(|byte| Text(&[byte]).fmt(out))?;
            write!(out, "+{offset:#x}")
        };
        // A long C++ name is cut, so that the time still fits on the line.
        match modules::with_symbol(address, |name| {
            Line::<512>::new(format_args!("{}", Text(name.to_bytes())))
        }) {
            Some(name) => {
                write!(out, "{} (", Text(name.as_c_str().to_bytes()))?;
                place(out)?;
                out.write_str(")")
            }
            None => place(out),
        }
    }
}
