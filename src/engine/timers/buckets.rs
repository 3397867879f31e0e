//! Storage for the wheel: unsorted stacks of timers, made of pages from one array.
//!
//! One array means that a 32-bit slot can name any place, and that no bucket ever allocates.

use core::cell::Cell;

use super::{Slot, Timer};
use crate::mem::{CellVec, NoMemory};

/// Timers in a page.
pub const PAGE: usize = 32;
const NO_PAGE: u32 = u32::MAX;

/// All of a bucket's pages are full but the top one.
#[derive(Clone, Copy, Default)]
struct Bucket {
    /// The place of the last timer.
    top: u32,
    len: u32,
}

#[derive(Clone, Copy)]
struct Page {
    /// The next page down in its bucket, or in the stack of free pages.
    below: u32,
    bucket: u32,
}

pub struct Buckets<T: Timer> {
    buckets: CellVec<Bucket>,
    pages: CellVec<Page>,
    places: CellVec<Option<T>>,
    free: Cell<u32>,
}

impl<T: Timer> Buckets<T> {
    pub fn new() -> Self {
        Self {
            buckets: CellVec::new(),
            pages: CellVec::new(),
            places: CellVec::new(),
            free: Cell::new(NO_PAGE),
        }
    }

    /// Makes room for `timers` timers in `buckets` buckets, unless they are spread very thinly.
    pub fn make_room(&self, buckets: usize, timers: usize) -> Result<(), NoMemory> {
        let pages = timers / PAGE + buckets.min(timers / 4);
        self.pages.reallocate(pages.max(self.pages.capacity()))?;
        self.places.reallocate((pages * PAGE).max(self.places.capacity()))?;
        self.buckets.grow_to(buckets, Bucket::default())
    }

    #[inline]
    pub fn len(&self, bucket: usize) -> usize {
        self.buckets.get(bucket).map_or(0, |bucket| bucket.len as usize)
    }

    /// Adds `timer` to the bucket's top page, if that has room.
    #[inline(always)]
    pub fn push(&self, bucket: usize, timer: T) -> bool {
        match self.buckets.get(bucket) {
            Some(Bucket { top, len }) if !(len as usize).is_multiple_of(PAGE) => {
                self.buckets.set(bucket, Bucket { top: top + 1, len: len + 1 });
                self.place(top as usize + 1, timer);
                true
            }
            _ => false,
        }
    }

    /// Adds `timer` on a new page, if one is to be had.
    pub fn push_on_new_page(&self, bucket: usize, timer: T) -> bool {
        let Some(Bucket { top, len }) = self.buckets.get(bucket) else { return false };
        let Some(page) = self.take_page() else { return false };
        let below = if len == 0 { NO_PAGE } else { top / PAGE as u32 };
        self.pages.set(page, Page { below, bucket: bucket as u32 });
        self.buckets.set(bucket, Bucket { top: (page * PAGE) as u32, len: len + 1 });
        self.place(page * PAGE, timer);
        true
    }

    fn take_page(&self) -> Option<usize> {
        let free = self.free.get() as usize;
        if let Some(page) = self.pages.get(free) {
            self.free.set(page.below);
            return Some(free);
        }
        if self.pages.len() == self.pages.capacity() || self.places.len() + PAGE > self.places.capacity() {
            return None;
        }
        (0..PAGE).for_each(|_| self.places.push_reserved(None));
        self.pages.push_reserved(Page { below: NO_PAGE, bucket: 0 });
        Some(self.pages.len() - 1)
    }

    #[inline(always)]
    fn place(&self, place: usize, timer: T) {
        self.places.set(place, Some(timer));
        timer.set_slot(Slot::in_bucket(place));
    }

    /// Takes the last timer off a bucket that has one, and returns it with the place where it was.
    #[inline(always)]
    fn pop(&self, bucket: usize) -> (usize, Option<T>) {
        let Bucket { top, len } = self.buckets.at(bucket);
        let timer = self.places.update(top as usize, Option::take);
        let below = if (top as usize).is_multiple_of(PAGE) {
            self.release_page(top as usize / PAGE)
        } else {
            top - 1
        };
        self.buckets.set(bucket, Bucket { top: below, len: len - 1 });
        (top as usize, timer)
    }

    /// Returns the last place of the page below.
    #[inline]
    fn release_page(&self, page: usize) -> u32 {
        let next_free = self.free.replace(page as u32);
        let below = self.pages.update(page, |page| core::mem::replace(&mut page.below, next_free));
        below.wrapping_mul(PAGE as u32) | (PAGE as u32 - 1)
    }

    /// Takes out the timer at `place`; the bucket's last one fills the gap.
    #[inline(always)]
    pub fn remove(&self, place: usize) {
        if let (from, Some(last)) = self.pop(self.pages.at(place / PAGE).bucket as usize)
            && from != place
        {
            self.place(place, last);
        }
    }

    /// Passes up to `most` of a bucket's timers to `each`, which files them elsewhere. Returns how many.
    #[inline(always)]
    pub fn drain(&self, bucket: usize, most: usize, mut each: impl FnMut(T)) -> usize {
        let count = self.len(bucket).min(most);
        for _ in 0..count {
            // The timers are scattered, so ask for each one a page before its turn.
            let top = self.buckets.at(bucket).top as usize;
            let below = self.pages.at(top / PAGE).below as usize;
            if let Some(Some(ahead)) = self.places.get(below * PAGE + top % PAGE) {
                ahead.prefetch();
                self.places.prefetch(self.pages.at(below).below as usize * PAGE + top % PAGE);
            }
            if let (_, Some(timer)) = self.pop(bucket) {
                each(timer);
            }
        }
        count
    }

    /// Every timer, with its bucket.
    pub fn iter(&self) -> impl Iterator<Item = (usize, T)> {
        let places = self.places.iter().enumerate();
        places.filter_map(|(place, timer)| Some((self.pages.get(place / PAGE)?.bucket as usize, timer?)))
    }

    /// Forgets every timer, and keeps the memory.
    pub fn clear(&self) {
        (0..self.buckets.len()).for_each(|bucket| self.buckets.set(bucket, Bucket::default()));
        self.pages.truncate(0);
        self.places.truncate(0);
        self.free.set(NO_PAGE);
    }

    pub fn swap(&self, other: &Self) {
        self.buckets.swap(&other.buckets);
        self.pages.swap(&other.pages);
        self.places.swap(&other.places);
        self.free.swap(&other.free);
    }

    pub fn check_invariants(&self) {
        for (place, timer) in self.places.iter().enumerate() {
            assert!(timer.is_none_or(|timer| timer.slot() == Slot::in_bucket(place)));
        }
        assert_eq!(self.iter().count(), self.buckets.iter().map(|bucket| bucket.len as usize).sum());
    }
}
