//! Timeouts as programs give them, common timeouts included.
//!
//! Timers with equal delays are cheap and keep their order anyway, so a common timeout is only a `timeval`
//! that carries the reference's tag in its microseconds.

use core::cell::{Cell, OnceCell};
use core::ffi::c_long;

use libc::timeval;

use super::{Base, Loop};
use crate::engine::time::Span;
use crate::mem::{Box, NoMemory};
use crate::sys::clock::widen;
use crate::warn;

const TAG: c_long = 0x5000_0000;
const TAG_MASK: c_long = 0xf << 28;
const INDEX_SHIFT: u32 = 20;
const MICROSECONDS_MASK: c_long = (1 << INDEX_SHIFT) - 1;
const MAX_COMMON: usize = 256;

#[derive(Clone, Copy)]
pub struct Timeout(timeval);

impl From<&timeval> for Timeout {
    #[inline(always)]
    fn from(time: &timeval) -> Self {
        Self(*time)
    }
}

impl From<Span> for Timeout {
    fn from(span: Span) -> Self {
        Self(span.to_wait_timeval())
    }
}

impl Timeout {
    pub fn as_timeval(&self) -> &timeval {
        &self.0
    }

    /// How long it is, even if it is a common timeout.
    pub fn delay(self) -> Span {
        Span::from(timeval { tv_sec: self.0.tv_sec, tv_usec: self.0.tv_usec & MICROSECONDS_MASK })
    }

    pub(super) fn is_zero(self) -> bool {
        self.0.tv_sec == 0 && self.0.tv_usec == 0
    }

    /// The delay, if it is written the usual way: no sign, no tag, and under eight years.
    #[inline(always)]
    pub(super) fn plain(self) -> Option<Span> {
        (0..1 << 28)
            .contains(&(self.0.tv_sec | self.0.tv_usec))
            .then(|| Span(widen(self.0.tv_sec) * 1_000_000_000 + widen(self.0.tv_usec) * 1000))
    }
}

/// Programs keep the address of each, so they never move.
#[derive(Default)]
pub(super) struct CommonTimeouts {
    len: Cell<usize>,
    table: OnceCell<Box<[Cell<timeval>; MAX_COMMON]>>,
}

impl CommonTimeouts {
    fn all(&self) -> &[Cell<timeval>] {
        self.table.get().map_or(&[], |table| &table[..self.len.get()])
    }

    /// `time` without its tag, if it has a valid one.
    fn untagged(&self, time: timeval) -> timeval {
        let index = (time.tv_usec >> INDEX_SHIFT) as usize % MAX_COMMON;
        let tagged = time.tv_usec >= 0 && time.tv_usec & TAG_MASK == TAG && index < self.len.get();
        if tagged { timeval { tv_usec: time.tv_usec & MICROSECONDS_MASK, ..time } } else { time }
    }

    fn intern(&self, duration: timeval) -> Result<Option<&Cell<timeval>>, NoMemory> {
        if self.table.get().is_none() {
            let _ = self
                .table
                .set(Box::new([const { Cell::new(timeval { tv_sec: 0, tv_usec: 0 }) }; MAX_COMMON])?);
        }
        let span = Span::from(self.untagged(duration));
        if let Some(known) = self.all().iter().find(|known| Span::from(self.untagged(known.get())) == span) {
            return Ok(Some(known));
        }
        let index = self.len.get();
        Ok(self.table.get().and_then(|table| table.get(index)).inspect(|place| {
            let time = span.to_timeval();
            place.set(timeval { tv_usec: time.tv_usec | TAG | (index as c_long) << INDEX_SHIFT, ..time });
            self.len.set(index + 1);
        }))
    }
}

impl<'t> Loop<'t> {
    /// Zero only for a plain zero, which is the one timeout that a persistent event does not repeat.
    #[inline(always)]
    pub(super) fn delay(&self, timeout: Timeout) -> Span {
        timeout.plain().unwrap_or_else(|| self.unusual_delay(timeout))
    }

    #[inline(never)]
    fn unusual_delay(&self, timeout: Timeout) -> Span {
        Span::from(self.common_timeouts.untagged(timeout.0)).max(Span(1))
    }
}

impl Base {
    /// The tagged form of `duration`, which lasts as long as the base, or null.
    pub fn common_timeout(&self, duration: timeval) -> Result<*mut timeval, NoMemory> {
        let tagged =
            self.locked(|base| Ok::<_, NoMemory>(base.common_timeouts.intern(duration)?.map(Cell::as_ptr)))?;
        if tagged.is_none() {
            warn!("event_base_init_common_timeout: a base has at most {MAX_COMMON} common timeouts");
        }
        Ok(tagged.unwrap_or_default())
    }
}
