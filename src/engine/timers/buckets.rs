//! Storage for the wheel: unsorted sets of timers, made of pages from one array.
//!
//! One array means that a 32-bit slot can name any place, and that no bucket ever allocates. Taking a timer
//! out only clears a bit of its page: filling the gap would touch another timer, and so miss the cache.

use core::cell::Cell;

use super::{Slot, Timer};
use crate::mem::{CellVec, NoMemory};

/// Places in a page.
pub const PAGE: usize = 24;
/// How far apart slots number the pages, so that finding a timer's page takes only a shift.
const STRIDE: usize = PAGE.next_power_of_two();
/// A page is refilled or given up once it has only this many timers left.
const SPARSE: usize = 5;
const NO_PAGE: u32 = u32::MAX;

/// A stack of pages. None is empty, and all but the top one hold more than [`SPARSE`] timers.
#[derive(Clone, Copy)]
struct Bucket {
    top: u32,
    pages: u32,
}

impl Bucket {
    const EMPTY: Self = Self { top: NO_PAGE, pages: 0 };
}

/// Where a page is in its stack.
#[derive(Clone, Copy)]
struct Page {
    bucket: u32,
    above: u32,
    /// The next page down in its bucket, or in the stack of free pages.
    below: u32,
}

impl Page {
    const FREE: Self = Self { bucket: 0, above: NO_PAGE, below: NO_PAGE };
}

/// A bit for each place of a page that holds a timer, and above those their number. Cancelling touches nothing
/// else, so these are kept small and apart, to stay in the cache.
#[derive(Clone, Copy, Default)]
struct Fill(u32);

impl Fill {
    const ONE: u32 = 1 << PAGE;

    #[inline(always)]
    fn len(self) -> usize {
        (self.0 / Self::ONE) as usize
    }

    /// The positions of its timers.
    #[inline(always)]
    fn positions(self) -> impl Iterator<Item = usize> {
        let mut left = self.0 % Self::ONE;
        core::iter::from_fn(move || {
            let position = (left != 0).then(|| left.trailing_zeros() as usize);
            left &= left.wrapping_sub(1);
            position
        })
    }
}

pub struct Buckets<T: Timer> {
    buckets: CellVec<Bucket>,
    fills: CellVec<Fill>,
    places: CellVec<Option<T>>,
    pages: CellVec<Page>,
    free: Cell<u32>,
}

impl<T: Timer> Buckets<T> {
    pub fn new() -> Self {
        let (buckets, fills, places, pages) = Default::default();
        Self { buckets, fills, places, pages, free: Cell::new(NO_PAGE) }
    }

    /// Makes room for `timers` timers in `buckets` buckets, unless their pages are under half full.
    pub fn make_room(&self, buckets: usize, timers: usize) -> Result<(), NoMemory> {
        let pages = timers / (PAGE / 2) + buckets.min(timers / 4);
        self.fills.reallocate(pages.max(self.fills.capacity()))?;
        self.places.reallocate((pages * PAGE).max(self.places.capacity()))?;
        // Last, because its capacity stands for all three.
        self.pages.reallocate(pages.max(self.pages.capacity()))?;
        self.buckets.grow_to(buckets, Bucket::EMPTY)
    }

    #[inline]
    pub fn exist(&self) -> bool {
        !self.buckets.is_empty()
    }

    /// The places in the bucket's pages: zero if it is empty, and never fewer than its timers.
    #[inline]
    pub fn size(&self, bucket: usize) -> usize {
        self.buckets.get(bucket).map_or(0, |bucket| bucket.pages as usize * PAGE)
    }

    /// Adds `timer` to the bucket's top page, if that has room.
    #[inline(always)]
    pub fn push(&self, bucket: usize, timer: T) -> bool {
        let Some(top) = self.buckets.get(bucket).map(|bucket| bucket.top as usize) else { return false };
        let Some(Fill(fill)) = self.fills.get(top).filter(|fill| fill.len() < PAGE) else { return false };
        let position = fill.trailing_ones() as usize;
        self.fills.set(top, Fill((fill | (fill + 1)) + Fill::ONE));
        self.places.set(top * PAGE + position, Some(timer));
        timer.set_slot(Slot::in_bucket(top * STRIDE + position));
        true
    }

    /// Gives the bucket a new top page, if one is to be had. The caller puts a timer on it.
    pub fn add_page(&self, bucket: usize) -> bool {
        bucket < self.buckets.len() && self.take_page().map(|page| self.stack(page, bucket)).is_some()
    }

    fn take_page(&self) -> Option<usize> {
        let free = self.free.get() as usize;
        if let Some(page) = self.pages.get(free) {
            self.free.set(page.below);
            return Some(free);
        }
        if self.pages.len() == self.pages.capacity() {
            return None;
        }
        (0..PAGE).for_each(|_| self.places.push_reserved(None));
        self.fills.push_reserved(Fill::default());
        self.pages.push_reserved(Page::FREE);
        Some(self.pages.len() - 1)
    }

    /// Puts a page that is in no stack on top of `bucket`.
    fn stack(&self, index: usize, bucket: usize) {
        let Bucket { top, pages } = self.buckets.at(bucket);
        self.pages.set(index, Page { bucket: bucket as u32, above: NO_PAGE, below: top });
        if top != NO_PAGE {
            self.pages.update(top as usize, |page| page.above = index as u32);
        }
        self.buckets.set(bucket, Bucket { top: index as u32, pages: pages + 1 });
    }

    /// Takes a page out of its bucket's stack.
    fn unstack(&self, page: Page) {
        if page.below != NO_PAGE {
            self.pages.update(page.below as usize, |below| below.above = page.above);
        }
        match page.above {
            NO_PAGE => self.buckets.update(page.bucket as usize, |bucket| bucket.top = page.below),
            above => self.pages.update(above as usize, |above| above.below = page.below),
        }
        self.buckets.update(page.bucket as usize, |bucket| bucket.pages -= 1);
    }

    fn release(&self, index: usize) {
        self.unstack(self.pages.at(index));
        self.fills.set(index, Fill::default());
        self.pages.set(index, Page { below: self.free.replace(index as u32), ..Page::FREE });
    }

    #[inline(always)]
    fn timers_of(&self, index: usize) -> impl Iterator<Item = T> {
        let positions = self.fills.get(index).unwrap_or_default().positions();
        positions.filter_map(move |position| self.places.at(index * PAGE + position))
    }

    /// Takes out the timer at `place`, unless that leaves its page to be tidied.
    #[inline(always)]
    pub fn try_remove(&self, place: usize) -> bool {
        let fill = self.fills.get(place / STRIDE).filter(|fill| fill.len() != 1 && fill.len() != SPARSE + 1);
        fill.map(|_| self.vacate(place)).is_some()
    }

    #[inline(always)]
    fn vacate(&self, place: usize) {
        self.fills.update(place / STRIDE, |fill| fill.0 -= Fill::ONE + (1 << (place % STRIDE)));
    }

    /// Takes out the timer at `place`.
    pub fn remove(&self, place: usize) {
        self.vacate(place);
        let index = place / STRIDE;
        match self.fills.at(index).len() {
            0 => self.release(index),
            ..=SPARSE if self.pages.at(index).above != NO_PAGE => self.merge_with_top(index),
            _ => {}
        }
    }

    /// Pours a sparse page into its bucket's top page, or becomes the top page if that is too full.
    fn merge_with_top(&self, index: usize) {
        let page = self.pages.at(index);
        let bucket = page.bucket as usize;
        if self.fills.at(self.buckets.at(bucket).top as usize).len() + self.fills.at(index).len() > PAGE {
            self.unstack(page);
            return self.stack(index, bucket);
        }
        self.timers_of(index).for_each(Timer::prefetch_position);
        self.timers_of(index).for_each(|timer| _ = self.push(bucket, timer));
        self.release(index);
    }

    /// Passes a bucket's timers to `each`, which files them elsewhere, and stops at the end of the page that
    /// reaches `most`. Returns how many.
    #[inline(always)]
    pub fn drain(&self, bucket: usize, most: usize, mut each: impl FnMut(T)) -> usize {
        let mut count = 0;
        for _ in 0..self.buckets.at(bucket).pages {
            let index = self.buckets.at(bucket).top as usize;
            let (fill, next) = (self.fills.at(index), self.pages.at(index).below as usize);
            // The timers are scattered, so ask for each one a page before its turn.
            self.timers_of(next).for_each(Timer::prefetch_position);
            if let Some(after) = self.pages.get(next).map(|page| page.below as usize) {
                self.pages.prefetch(after);
                self.fills.prefetch(after);
                (0..=PAGE)
                    .step_by(8)
                    .for_each(|at| self.places.prefetch(after.wrapping_mul(PAGE).wrapping_add(at)));
            }
            // A copy, because `each` may need the page again.
            let timers = self.places.window::<PAGE>(index * PAGE).unwrap_or([None; PAGE]);
            self.release(index);
            fill.positions().filter_map(|position| timers[position]).for_each(&mut each);
            count += fill.len();
            if count >= most {
                break;
            }
        }
        count
    }

    /// Every timer, with its bucket.
    pub fn iter(&self) -> impl Iterator<Item = (usize, T)> {
        let pages = self.pages.iter().enumerate();
        pages.flat_map(|(index, page)| self.timers_of(index).map(move |timer| (page.bucket as usize, timer)))
    }

    /// Forgets every timer, and keeps the memory.
    pub fn clear(&self) {
        (0..self.buckets.len()).for_each(|bucket| self.buckets.set(bucket, Bucket::EMPTY));
        self.fills.truncate(0);
        self.places.truncate(0);
        self.pages.truncate(0);
        self.free.set(NO_PAGE);
    }

    pub fn swap(&self, other: &Self) {
        self.buckets.swap(&other.buckets);
        self.fills.swap(&other.fills);
        self.places.swap(&other.places);
        self.pages.swap(&other.pages);
        self.free.swap(&other.free);
    }

    pub fn check_invariants(&self) {
        for (bucket, Bucket { top, pages }) in self.buckets.iter().enumerate() {
            let (mut above, mut index) = (NO_PAGE, top);
            for _ in 0..pages {
                let (page, fill) = (self.pages.at(index as usize), self.fills.at(index as usize));
                assert!(page.above == above && page.bucket as usize == bucket);
                assert!(fill.len() > if index == top { 0 } else { SPARSE });
                let places = fill.positions().map(|position| index as usize * STRIDE + position);
                assert!(self.timers_of(index as usize).map(T::slot).eq(places.map(Slot::in_bucket)));
                assert_eq!(fill.len(), fill.positions().count());
                (above, index) = (index, page.below);
            }
            assert_eq!(index, NO_PAGE);
        }
    }
}
