//! One token bucket for many streams.
//!
//! A member that finds the bucket empty pauses and joins a queue, and is served in turn. So no member
//! starves, and idle members cost a tick nothing. A member's lock is always taken before the group's.

use core::cell::Cell;

use super::{Bucket, Rate};
use crate::engine::lock::Lock;
use crate::engine::time::Span;
use crate::event::{Base, Timeout, Watch, What};
use crate::mem::shared_list::{Link, Member, SharedList};
use crate::mem::{Shared, Weak};
use crate::stream::flow::Pause;
use crate::stream::{Bev, Side, Stream};
use crate::sys::{Errno, Fd, Result};

const DEFAULT_MIN_SHARE: isize = 64;

pub struct Group {
    lock: Lock,
    base: Shared<Base>,
    ticker: Watch,
    /// Serves more of the queue once the members just resumed have had their turn.
    next_round: Watch,
    bucket: Bucket,
    queues: [SharedList<QueuePlace>; 2],
    members: Cell<isize>,
    min_share: Cell<isize>,
    totals: [Cell<u64>; 2],
    freed: Cell<bool>,
}

/// A member's place in one queue.
struct QueuePlace {
    link: Link<QueuePlace>,
    stream: Weak<Stream>,
}

impl Member for QueuePlace {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Group {
    pub fn new(base: &Shared<Base>, rate: Rate) -> Result<Shared<Self>> {
        let group = Shared::new(Self {
            lock: Lock::new()?,
            base: base.clone(),
            ticker: Watch::new(),
            next_round: Watch::new(),
            bucket: Bucket::new(rate, base.now()),
            queues: Default::default(),
            members: Cell::new(0),
            min_share: Cell::new(DEFAULT_MIN_SHARE),
            totals: Default::default(),
            freed: Cell::new(false),
        })?;
        Watch::bind(&group, |it| &it.ticker, Some(base), Fd::NONE, What::PERSIST, Self::on_timer);
        Watch::bind(&group, |it| &it.next_round, Some(base), Fd::NONE, What::NONE, Self::on_timer);
        group.ticker.add(Some(Timeout::from(rate.tick())))?;
        Ok(group)
    }

    /// Any members that are left go on without a limit.
    pub fn free(&self) {
        let guard = self.lock.acquire();
        self.freed.set(true);
        self.ticker.delete();
        self.next_round.delete();
        drop(guard);
        self.serve_queues();
    }

    pub fn set_rate(&self, rate: Rate) -> Result<()> {
        let _guard = self.lock.acquire();
        if rate.tick() != self.bucket.rate().tick() {
            self.ticker.add(Some(Timeout::from(rate.tick())))?;
        }
        self.bucket.set_rate(rate);
        Ok(())
    }

    pub fn set_min_share(&self, share: usize) -> Result<()> {
        let _guard = self.lock.acquire();
        self.min_share.set(share.try_into().map_err(|_| Errno::INVAL)?);
        Ok(())
    }

    pub fn tokens(&self, side: Side) -> isize {
        let _guard = self.lock.acquire();
        self.bucket.tokens(side)
    }

    /// A negative `count` puts tokens in.
    pub fn take_tokens(&self, side: Side, count: isize) {
        let _guard = self.lock.acquire();
        self.bucket.take(side, count);
        if count < 0 {
            // From the loop, since the caller may hold the lock of a member.
            self.next_round.activate(What::TIMEOUT);
        }
    }

    /// The bytes that the members have read and written.
    pub fn totals(&self) -> [u64; 2] {
        let _guard = self.lock.acquire();
        self.totals.each_ref().map(Cell::get)
    }

    pub fn reset_totals(&self) {
        let _guard = self.lock.acquire();
        self.totals.iter().for_each(|total| total.set(0));
    }

    /// What one member may move at once.
    fn share(&self, side: Side) -> isize {
        let tokens = self.bucket.tokens(side);
        let least = self.min_share.get().min(self.bucket.rate().smallest_gain()).max(1);
        if tokens <= 0 { 0 } else { (tokens / self.members.get().max(1)).max(least) }
    }

    fn on_timer(this: &Shared<Self>, _: What) {
        let guard = this.lock.acquire();
        this.bucket.refill(this.base.now());
        drop(guard);
        this.serve_queues();
    }

    /// Resumes as many members as the tokens can serve.
    fn serve_queues(&self) {
        let mut guard = self.lock.acquire();
        for side in Side::BOTH {
            let (queue, share) = (&self.queues[side], self.share(side).cast_unsigned());
            let turns = match share {
                _ if self.freed.get() => queue.len(),
                0 => continue,
                _ => self.bucket.tokens(side).cast_unsigned().div_ceil(share).min(queue.len()),
            };
            for _ in 0..turns {
                if let Some(bev) = queue.pop_front().and_then(|seat| seat.stream.upgrade()) {
                    guard.unlocked(move || {
                        let _guard = bev.guard();
                        bev.resume_if_paused(side, Pause::GROUP);
                    });
                }
            }
            if !queue.is_empty() && !self.freed.get() {
                // Should this fail, the rest wait for the next tick.
                let _ = self.next_round.add(Some(Timeout::from(Span::ZERO)));
            }
        }
    }
}

/// A stream's hold on its group. It ends with [`Membership::leave`].
#[derive(Clone)]
pub(super) struct Membership {
    group: Shared<Group>,
    seats: [Shared<QueuePlace>; 2],
}

impl Membership {
    pub fn join(group: &Shared<Group>, bev: &Bev) -> Result<Self> {
        let seat = || Shared::new(QueuePlace { link: Link::default(), stream: bev.downgrade() });
        let seats = [seat()?, seat()?];
        let _guard = group.lock.acquire();
        group.members.set(group.members.get() + 1);
        Ok(Self { group: group.clone(), seats })
    }

    pub fn leave(self) {
        let _guard = self.group.lock.acquire();
        self.group.members.set(self.group.members.get() - 1);
        for side in Side::BOTH {
            self.group.queues[side].remove(&self.seats[side]);
        }
    }

    pub fn group(&self) -> &Shared<Group> {
        &self.group
    }

    /// `None` once the group is freed.
    pub fn share(&self, side: Side) -> Option<usize> {
        let _guard = self.group.lock.acquire();
        (!self.group.freed.get()).then(|| self.group.share(side).cast_unsigned())
    }

    /// Joins the queue if the bucket is empty, and says whether it did.
    pub fn wait_if_empty(&self, side: Side) -> bool {
        let _guard = self.group.lock.acquire();
        let empty = self.share(side) == Some(0);
        if empty {
            self.group.queues[side].remove(&self.seats[side]);
            self.group.queues[side].push_back(self.seats[side].clone());
        }
        empty
    }

    pub fn spend(&self, side: Side, count: usize) {
        let _guard = self.group.lock.acquire();
        self.group.bucket.take(side, count.cast_signed());
        self.group.totals[side].set(self.group.totals[side].get().wrapping_add(count as u64));
    }
}
