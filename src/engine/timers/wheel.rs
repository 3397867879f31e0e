//! The far buckets: which one a deadline belongs in, and when each has to move down.
//!
//! Each level is a ring of 256 buckets that begins at `origin`. A bucket is as wide as 128 of the level
//! below, so all of it fits there almost a full width before its start. That is the time in which a crowded
//! bucket moves down, slice by slice.

use core::cell::Cell;

use super::Timer;
use super::buckets::Buckets;
use crate::engine::time::{Instant, Span};
use crate::mem::NoMemory;

const LEVELS: usize = 4;
const RING: usize = 256;
/// A bucket of the lowest level spans 2^20 ns, about 1 ms; the others 134 ms, 17 s and 37 minutes.
const SHIFTS: [u32; LEVELS] = [20, 27, 34, 41];
const STEP: u32 = SHIFTS[1] - SHIFTS[0];
/// How far from the origin each level takes deadlines, in buckets of the lowest.
const REACH: [i64; LEVELS] = [255, 255 << STEP, 255 << (2 * STEP), 255 << (3 * STEP)];
/// A bucket of the lowest level with more places than this moves to the heap ahead of its time...
pub const CROWDED: usize = 8192;
/// ...by this much for each timer, several times what moving one takes.
const LEAD_PER_TIMER: i64 = 256;
/// The same for moving down a level, which takes less. It sets the pace, so the loop sleeps between slices.
const UPPER_LEAD_PER_TIMER: i64 = 128;

/// A bucket to be emptied.
#[derive(Clone, Copy)]
pub struct BucketId {
    level: usize,
    /// No deadline in the bucket is earlier.
    pub start: Instant,
}

impl BucketId {
    #[inline]
    fn new(level: usize, number: i64) -> Self {
        Self { level, start: Instant(number << SHIFTS[level]) }
    }

    #[inline]
    fn position(self) -> usize {
        (self.start.0 >> SHIFTS[self.level]) as usize % RING
    }

    #[inline]
    fn bucket(self) -> usize {
        self.level * RING + self.position()
    }

    #[inline]
    pub fn is_lowest(self) -> bool {
        self.level == 0
    }

    /// Whether a timer of this bucket with `deadline` has no bucket left to go to.
    #[inline]
    pub fn is_last_stop_for(self, deadline: Instant) -> bool {
        self.is_lowest() && deadline.0 >> SHIFTS[0] <= self.start.0 >> SHIFTS[0]
    }
}

/// One bit for each bucket of a ring.
#[derive(Default)]
struct Marks([Cell<u64>; RING / 64]);

impl Marks {
    fn set(&self, position: usize, marked: bool) {
        let word = &self.0[position / 64];
        word.set(word.get() & !(1 << (position % 64)) | u64::from(marked) << (position % 64));
    }

    /// The first marked number from `first` on and below `end`, going round the ring.
    fn find(&self, mut first: i64, end: i64) -> Option<i64> {
        while first < end {
            let position = first as usize % RING;
            match self.0[position / 64].get() >> (position % 64) {
                0 => first += (64 - position % 64) as i64,
                bits => return Some(first + i64::from(bits.trailing_zeros())).filter(|&found| found < end),
            }
        }
        None
    }

    fn swap(&self, other: &Self) {
        self.0.iter().zip(&other.0).for_each(|(mine, theirs)| mine.swap(theirs));
    }
}

/// `origin <= horizon <=` the start of every occupied bucket. Marks may outlast a bucket's timers.
pub struct Wheel<T: Timer> {
    origin: Cell<Instant>,
    horizon: Cell<Instant>,
    /// No bucket has to begin moving ahead of its time before this.
    moves_begin: Cell<Instant>,
    buckets: Buckets<T>,
    occupied: [Marks; LEVELS],
    crowded: Marks,
}

impl<T: Timer> Wheel<T> {
    pub fn new(now: Instant) -> Self {
        Self {
            origin: Cell::new(now),
            horizon: Cell::new(Instant::NEVER),
            moves_begin: Cell::new(Instant::NEVER),
            buckets: Buckets::new(),
            occupied: Default::default(),
            crowded: Marks::default(),
        }
    }

    pub fn make_room(&self, timers: usize) -> Result<(), NoMemory> {
        self.buckets.make_room(LEVELS * RING, timers)
    }

    /// Whether room was ever made. If not, every timer is in the heap.
    #[inline]
    pub fn has_buckets(&self) -> bool {
        self.buckets.exist()
    }

    pub fn origin(&self) -> Instant {
        self.origin.get()
    }

    #[inline]
    pub fn horizon(&self) -> Instant {
        self.horizon.get()
    }

    #[inline]
    pub fn moves_begin(&self) -> Instant {
        self.moves_begin.get()
    }

    /// Turns the rings towards `now`, but never past an occupied bucket.
    #[inline]
    pub fn advance(&self, now: Instant) {
        self.origin.set(self.origin().max(now.min(self.horizon())));
    }

    /// The level and number of the bucket for `deadline`, unless it is nearly due or beyond the last level.
    #[inline(always)]
    fn bucket_for(&self, deadline: Instant) -> Option<(usize, i64)> {
        let tick = deadline.0 >> SHIFTS[0];
        let ahead = tick - (self.origin().0 >> SHIFTS[0]);
        let level = u32::from(ahead > REACH[0]) + u32::from(ahead > REACH[1]) + u32::from(ahead > REACH[2]);
        (1..=REACH[3]).contains(&ahead).then(|| (level as usize, tick >> (level * STEP)))
    }

    /// Does what [`Wheel::insert`] does, if that is quick.
    #[inline(always)]
    pub fn try_insert(&self, timer: T, deadline: Instant) -> bool {
        self.bucket_for(deadline)
            .is_some_and(|(level, number)| self.buckets.push(level * RING + number as usize % RING, timer))
    }

    /// Files `timer`, unless it is nearly due or there is no room.
    #[inline(always)]
    pub fn insert(&self, timer: T, deadline: Instant) -> bool {
        self.try_insert(timer, deadline) || self.insert_in_full(timer, deadline)
    }

    #[inline(never)]
    fn insert_in_full(&self, timer: T, deadline: Instant) -> bool {
        // What is beyond the last bucket waits in it, like a timer that was pushed back.
        let deadline = deadline.min(self.origin() + Span(REACH[3] << SHIFTS[0]));
        let Some((level, number)) = self.bucket_for(deadline) else { return false };
        let id = BucketId::new(level, number);
        let push = || self.buckets.push(id.bucket(), timer);
        if !(push() || self.buckets.add_page(id.bucket()) && push()) {
            return false;
        }
        self.occupied[level].set(id.position(), true);
        self.horizon.set(self.horizon().min(id.start));
        if level > 0 || self.size(id) > CROWDED {
            if level == 0 {
                self.crowded.set(id.position(), true);
            }
            self.moves_begin.set(self.moves_begin().min(self.begin_of(id)));
        }
        true
    }

    /// Does what [`Wheel::remove`] does, if that is quick.
    #[inline(always)]
    pub fn try_remove(&self, place: usize) -> bool {
        self.buckets.try_remove(place)
    }

    #[inline]
    pub fn remove(&self, place: usize) {
        self.buckets.remove(place);
    }

    /// The most timers that the bucket can be holding.
    #[inline]
    pub fn size(&self, id: BucketId) -> usize {
        self.buckets.size(id.bucket())
    }

    #[inline(always)]
    pub fn drain(&self, id: BucketId, most: usize, each: impl FnMut(T)) -> usize {
        self.buckets.drain(id.bucket(), most, each)
    }

    /// When a bucket should begin to move ahead of its time.
    fn begin_of(&self, id: BucketId) -> Instant {
        let size = self.size(id) as i64;
        let lead = match id.level {
            0 => size * LEAD_PER_TIMER,
            level => (size * UPPER_LEAD_PER_TIMER).min((1 << SHIFTS[level]) - (1 << SHIFTS[level - 1])),
        };
        id.start - Span(lead)
    }

    /// The buckets of `level` that are marked and hold timers, earliest first. Clears the other marks it meets.
    fn marked<'a>(&'a self, level: usize, marks: &'a Marks) -> impl Iterator<Item = BucketId> {
        let mut next = self.origin().0 >> SHIFTS[level];
        let end = next + RING as i64;
        core::iter::from_fn(move || {
            loop {
                let number = marks.find(next, end)?;
                next = number + 1;
                let id = BucketId::new(level, number);
                if self.size(id) > 0 {
                    return Some(id);
                }
                marks.set(id.position(), false);
            }
        })
    }

    fn first_of_each_level(&self) -> impl Iterator<Item = BucketId> {
        (0..LEVELS).filter_map(|level| self.marked(level, &self.occupied[level]).next())
    }

    /// The occupied bucket that starts first. Brings the horizon up to date.
    pub fn earliest(&self) -> Option<BucketId> {
        let earliest = self.first_of_each_level().min_by_key(|id| id.start);
        self.horizon.set(earliest.map_or(Instant::NEVER, |id| id.start));
        earliest
    }

    /// A bucket that should move now, given the earliest deadline outside the wheel, or else the time to ask again.
    pub fn next_to_move(&self, now: Instant, next_due: Instant) -> Result<BucketId, Instant> {
        let earliest = self.earliest();
        self.advance(now);
        // Moving the bucket that the loop would sleep towards saves a wake-up.
        if let Some(id) = earliest.filter(|id| id.level == 0 && id.start <= next_due) {
            return Ok(id);
        }
        let upper = self.first_of_each_level().filter(|id| id.level > 0);
        let next = upper.chain(self.marked(0, &self.crowded)).min_by_key(|&id| self.begin_of(id));
        self.moves_begin.set(next.map_or(Instant::NEVER, |id| self.begin_of(id)));
        next.filter(|_| self.moves_begin() <= self.origin()).ok_or(self.moves_begin())
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.buckets.iter().map(|(_, timer)| timer)
    }

    /// Forgets every timer, and begins again at `now`.
    pub fn restart(&self, now: Instant) {
        self.buckets.clear();
        self.origin.set(now);
        self.horizon.set(Instant::NEVER);
    }

    pub fn swap(&self, other: &Self) {
        self.origin.swap(&other.origin);
        self.horizon.swap(&other.horizon);
        self.moves_begin.swap(&other.moves_begin);
        self.buckets.swap(&other.buckets);
        self.occupied.iter().zip(&other.occupied).for_each(|(mine, theirs)| mine.swap(theirs));
        self.crowded.swap(&other.crowded);
    }

    pub fn check_invariants(&self) {
        self.buckets.check_invariants();
        for (bucket, timer) in self.buckets.iter() {
            let level = bucket / RING;
            let first = self.origin().0 >> SHIFTS[level];
            let number = first + (bucket as i64 - first).rem_euclid(RING as i64);
            let start = BucketId::new(level, number).start;
            assert_eq!(self.occupied[level].find(number, number + 1), Some(number));
            assert!(self.origin() <= self.horizon() && self.horizon() <= start && start <= timer.deadline());
        }
    }
}
