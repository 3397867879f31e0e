//! Limits on what a stream moves: in one call, by its own token bucket, and by its group's.

mod bucket;
mod group;

use core::cell::Cell;

use bucket::Bucket;
pub use bucket::Rate;
pub use group::Group;
use group::Membership;

use super::flow::Pause;
use super::{Bev, Side, Stream};
use crate::event::{self, Timeout, Watch};
use crate::mem::cell::cloned;
use crate::mem::{Shared, Weak};
use crate::sys::{Errno, Fd, Result};

/// What one read or write is said to move at most, until the program sets a limit.
pub(super) const DEFAULT_SINGLE: usize = 16384;

#[derive(Default)]
pub(super) struct Limits {
    /// Zero where the program has set none.
    single: [Cell<usize>; 2],
    throttle: Cell<Option<Shared<Throttle>>>,
    membership: Cell<Option<Membership>>,
}

/// A stream's own bucket. Its timer runs only while a direction is out of tokens.
struct Throttle {
    timer: Watch,
    stream: Weak<Stream>,
    bucket: Bucket,
    rate: Cell<Option<Shared<Rate>>>,
}

impl Bev {
    /// Zero, or more than `isize` holds, restores the default.
    pub fn set_max_single(&self, side: Side, size: usize) -> Result<()> {
        let _guard = self.guard();
        self.make_extra()?.limits.single[side].set(isize::try_from(size).map_or(0, |_| size));
        Ok(())
    }

    pub fn max_single(&self, side: Side) -> usize {
        let _guard = self.guard();
        self.chosen_single(side).unwrap_or(DEFAULT_SINGLE)
    }

    /// What the next read or write may move, as the program is told.
    pub fn max_next(&self, side: Side) -> usize {
        let _guard = self.guard();
        self.limit(side).unwrap_or(DEFAULT_SINGLE)
    }

    pub fn rate(&self) -> Option<Shared<Rate>> {
        let _guard = self.guard();
        cloned(&self.throttle()?.rate)
    }

    pub fn set_rate(&self, rate: Option<Shared<Rate>>) -> Result<()> {
        self.while_open(|| {
            let Some(rate) = rate else {
                if self.drop_throttle() {
                    Side::BOTH.into_iter().for_each(|side| self.resume(side, Pause::BUCKET));
                }
                return Ok(());
            };
            let throttle = self.throttle().map_or_else(|| self.make_throttle(*rate), Ok)?;
            if throttle.rate.replace(Some(rate.clone())) != Some(rate.clone()) {
                throttle.bucket.set_rate(*rate);
                self.apply_bucket(&throttle);
                // Programs count on the write callback that this brings.
                Side::BOTH.into_iter().for_each(|side| self.resume(side, Pause::NONE));
            }
            Ok(())
        })
    }

    /// The tokens in the stream's own bucket, if it has one.
    pub fn tokens(&self, side: Side) -> Option<isize> {
        let _guard = self.guard();
        let throttle = self.throttle()?;
        throttle.bucket.refill(self.base()?.now());
        Some(throttle.bucket.tokens(side))
    }

    /// Takes tokens from the stream's own bucket. A negative `count` puts them in.
    pub fn take_tokens(&self, side: Side, count: isize) -> Result<()> {
        let _guard = self.guard();
        let throttle = self.throttle().ok_or(Errno::INVAL)?;
        throttle.bucket.take(side, count);
        self.apply_bucket(&throttle);
        Ok(())
    }

    /// Leaves the stream's group, for `group` if there is one.
    pub fn set_group(&self, group: Option<&Shared<Group>>) -> Result<()> {
        self.while_open(|| {
            if self.membership().as_ref().map(Membership::group) == group {
                return Ok(());
            }
            let limits = &self.make_extra()?.limits;
            let joined = group.map(|group| Membership::join(group, self)).transpose()?;
            if let Some(old) = limits.membership.replace(joined) {
                old.leave();
                Side::BOTH.into_iter().for_each(|side| self.resume(side, Pause::GROUP));
            }
            Ok(())
        })
    }

    /// What a transport may move now: `usize::MAX` with no limit. With `None`, `side` has been paused.
    #[inline]
    pub(super) fn allowance(&self, side: Side) -> Option<usize> {
        if self.extra().is_none() { Some(usize::MAX) } else { self.limited_allowance(side) }
    }

    #[inline(never)]
    fn limited_allowance(&self, side: Side) -> Option<usize> {
        loop {
            match self.limit(side) {
                None => return Some(usize::MAX),
                Some(0) => {}
                allowed => return allowed,
            }
            if let Some(throttle) = self.throttle() {
                self.apply_bucket(&throttle);
            }
            if self.membership().is_some_and(|membership| membership.wait_if_empty(side)) {
                self.pause(side, Pause::GROUP);
            }
            // Otherwise tokens arrived just now.
            if !self.is_flowing(side) {
                return None;
            }
        }
    }

    /// Accounts for `count` bytes that a transport has moved.
    #[inline]
    pub(super) fn spend(&self, side: Side, count: usize) {
        if self.extra().is_some() {
            self.spend_tokens(side, count);
        }
    }

    #[inline(never)]
    fn spend_tokens(&self, side: Side, count: usize) {
        if let Some(membership) = self.membership() {
            membership.spend(side, count);
        }
        // It fails only where there is no bucket.
        let _ = self.take_tokens(side, count.cast_signed());
    }

    pub(super) fn drop_rate_limits(&self) {
        self.drop_throttle();
        if let Some(membership) = self.extra().and_then(|extra| extra.limits.membership.take()) {
            membership.leave();
        }
    }

    fn limit(&self, side: Side) -> Option<usize> {
        let own = self.tokens(side).map(|tokens| tokens.max(0).cast_unsigned());
        let share = self.membership().and_then(|membership| membership.share(side));
        let share = share.map(|share| if own.is_some() { share } else { share.min(self.max_single(side)) });
        [self.chosen_single(side), own, share].into_iter().flatten().min()
    }

    #[inline]
    pub(super) fn chosen_single(&self, side: Side) -> Option<usize> {
        Some(self.extra()?.limits.single[side].get()).filter(|&size| size != 0)
    }

    fn throttle(&self) -> Option<Shared<Throttle>> {
        cloned(&self.extra()?.limits.throttle)
    }

    fn membership(&self) -> Option<Membership> {
        cloned(&self.extra()?.limits.membership)
    }

    fn make_throttle(&self, rate: Rate) -> Result<Shared<Throttle>> {
        let (limits, base) = (&self.make_extra()?.limits, self.base().ok_or(Errno::INVAL)?);
        let (stream, bucket) = (self.downgrade(), Bucket::new(rate, base.now()));
        let throttle = Shared::new(Throttle { timer: Watch::new(), stream, bucket, rate: Cell::new(None) })?;
        Watch::bind(&throttle, |it| &it.timer, Some(&base), Fd::NONE, event::What::NONE, Throttle::on_tick);
        limits.throttle.set(Some(throttle.clone()));
        Ok(throttle)
    }

    fn drop_throttle(&self) -> bool {
        let throttle = self.extra().and_then(|extra| extra.limits.throttle.take());
        throttle.map(|throttle| throttle.timer.delete()).is_some()
    }

    /// Pauses each direction that is out of tokens until the next tick, and resumes the others.
    fn apply_bucket(&self, throttle: &Throttle) {
        let Some(base) = self.base() else { return };
        let next_tick = throttle.bucket.refill(base.now());
        let empty = Side::BOTH.map(|side| throttle.bucket.tokens(side) <= 0);
        let mut timed = Ok(());
        if empty.contains(&true) {
            timed = throttle.timer.add(Some(Timeout::from(next_tick)));
        } else if self.pauses.iter().any(|pause| pause.get().intersects(Pause::BUCKET)) {
            throttle.timer.delete();
        }
        for side in Side::BOTH {
            if empty[side] {
                self.pause(side, Pause::BUCKET);
                self.report_shortage(side, timed);
            } else {
                self.resume_if_paused(side, Pause::BUCKET);
            }
        }
    }

    pub(super) fn resume_if_paused(&self, side: Side, reason: Pause) {
        if self.pauses[side].get().intersects(reason) {
            self.resume(side, reason);
        }
    }
}

impl Throttle {
    fn on_tick(this: &Shared<Self>, _: event::What) {
        let Some(bev) = this.stream.upgrade() else { return };
        let _guard = bev.guard();
        if let Some(throttle) = bev.throttle() {
            bev.apply_bucket(&throttle);
        }
    }
}
