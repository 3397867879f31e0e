//! Storage for the wheel: unsorted sets of timers, made of pages from one array.
//!
//! One array means that a 32-bit slot can name any place, and that no bucket ever allocates. Taking a timer
//! out only clears a bit of its page: filling the gap would touch another timer, and so miss the cache.

use core::cell::Cell;

use super::{Slot, Timer};
use crate::mem::{CellVec, NoMemory};

/// Places in a page.
pub const PAGE: usize = 32;
/// A page is refilled or given up once it has only this many timers left.
const SPARSE: u16 = 8;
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

#[derive(Clone, Copy)]
struct Page {
    /// One bit for each place that holds a timer.
    taken: u32,
    len: u16,
    bucket: u16,
    above: u32,
    /// The next page down in its bucket, or in the stack of free pages.
    below: u32,
}

impl Page {
    const EMPTY: Self = Self { taken: 0, len: 0, bucket: 0, above: NO_PAGE, below: NO_PAGE };

    /// The positions of its timers.
    #[inline(always)]
    fn positions(self) -> impl Iterator<Item = usize> {
        let mut left = self.taken;
        core::iter::from_fn(move || {
            let position = (left != 0).then(|| left.trailing_zeros() as usize);
            left &= left.wrapping_sub(1);
            position
        })
    }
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

    /// Makes room for `timers` timers in `buckets` buckets, unless their pages are under half full.
    pub fn make_room(&self, buckets: usize, timers: usize) -> Result<(), NoMemory> {
        let pages = timers / (PAGE / 2) + buckets.min(timers / 4);
        self.pages.reallocate(pages.max(self.pages.capacity()))?;
        self.places.reallocate((pages * PAGE).max(self.places.capacity()))?;
        self.buckets.grow_to(buckets, Bucket::EMPTY)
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
        let Some(page) = self.pages.get(top).filter(|page| page.taken != u32::MAX) else { return false };
        let place = top * PAGE + page.taken.trailing_ones() as usize;
        self.pages.set(top, Page { taken: page.taken | (page.taken + 1), len: page.len + 1, ..page });
        self.places.set(place, Some(timer));
        timer.set_slot(Slot::in_bucket(place));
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
        if self.pages.len() == self.pages.capacity() || self.places.len() + PAGE > self.places.capacity() {
            return None;
        }
        (0..PAGE).for_each(|_| self.places.push_reserved(None));
        self.pages.push_reserved(Page::EMPTY);
        Some(self.pages.len() - 1)
    }

    /// Puts a page that is in no stack on top of `bucket`.
    fn stack(&self, index: usize, bucket: usize) {
        let Bucket { top, pages } = self.buckets.at(bucket);
        self.pages
            .update(index, |page| (page.bucket, page.above, page.below) = (bucket as u16, NO_PAGE, top));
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
            NO_PAGE => self.buckets.update(page.bucket.into(), |bucket| bucket.top = page.below),
            above => self.pages.update(above as usize, |above| above.below = page.below),
        }
        self.buckets.update(page.bucket.into(), |bucket| bucket.pages -= 1);
    }

    fn release(&self, index: usize) {
        self.unstack(self.pages.at(index));
        self.pages.set(index, Page { below: self.free.replace(index as u32), ..Page::EMPTY });
    }

    #[inline(always)]
    fn timers_of(&self, index: usize) -> impl Iterator<Item = T> {
        let positions = self.pages.get(index).unwrap_or(Page::EMPTY).positions();
        positions.filter_map(move |position| self.places.at(index * PAGE + position))
    }

    /// Takes out the timer at `place`, unless that leaves its page to be tidied.
    #[inline(always)]
    pub fn try_remove(&self, place: usize) -> bool {
        let page = self.pages.get(place / PAGE).filter(|page| page.len != 1 && page.len != SPARSE + 1);
        page.map(|_| self.vacate(place)).is_some()
    }

    #[inline(always)]
    fn vacate(&self, place: usize) {
        self.pages.update(place / PAGE, |page| {
            page.taken &= !(1 << (place % PAGE));
            page.len -= 1;
        });
    }

    /// Takes out the timer at `place`.
    pub fn remove(&self, place: usize) {
        self.vacate(place);
        let index = place / PAGE;
        let page = self.pages.at(index);
        if page.len == 0 {
            self.release(index);
        } else if page.len <= SPARSE && page.above != NO_PAGE {
            self.merge_with_top(index, page);
        }
    }

    /// Pours a sparse page into its bucket's top page, or becomes the top page if that is too full.
    fn merge_with_top(&self, index: usize, page: Page) {
        let bucket = usize::from(page.bucket);
        if usize::from(self.pages.at(self.buckets.at(bucket).top as usize).len + page.len) > PAGE {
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
            let page = self.pages.at(index);
            // The timers are scattered, so ask for each one a page before its turn.
            self.timers_of(page.below as usize).for_each(Timer::prefetch_position);
            if let Some(below) = self.pages.get(page.below as usize) {
                self.pages.prefetch(below.below as usize);
                (0..PAGE).step_by(8).for_each(|at| self.places.prefetch(below.below as usize * PAGE + at));
            }
            // A copy, because `each` may need the page again.
            let timers = self.places.window::<PAGE>(index * PAGE).unwrap_or([None; PAGE]);
            self.release(index);
            page.positions().filter_map(|position| timers[position]).for_each(&mut each);
            count += usize::from(page.len);
            if count >= most {
                break;
            }
        }
        count
    }

    /// Every timer, with its bucket.
    pub fn iter(&self) -> impl Iterator<Item = (usize, T)> {
        let pages = self.pages.iter().enumerate();
        pages.flat_map(|(index, page)| self.timers_of(index).map(move |timer| (page.bucket.into(), timer)))
    }

    /// Forgets every timer, and keeps the memory.
    pub fn clear(&self) {
        (0..self.buckets.len()).for_each(|bucket| self.buckets.set(bucket, Bucket::EMPTY));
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
        for (bucket, Bucket { top, pages }) in self.buckets.iter().enumerate() {
            let (mut above, mut index) = (NO_PAGE, top);
            for _ in 0..pages {
                let page = self.pages.at(index as usize);
                assert!(page.above == above && usize::from(page.bucket) == bucket);
                assert!(page.len > if index == top { 0 } else { SPARSE });
                assert_eq!(u32::from(page.len), page.taken.count_ones());
                for place in page.positions().map(|position| index as usize * PAGE + position) {
                    assert!(
                        self.places.at(place).is_some_and(|timer| timer.slot() == Slot::in_bucket(place))
                    );
                }
                (above, index) = (index, page.below);
            }
            assert_eq!(index, NO_PAGE);
        }
    }
}
