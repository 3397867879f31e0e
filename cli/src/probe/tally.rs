//! Counts of durations, and their percentiles.

use std::sync::atomic::Ordering::Relaxed;

use super::layout::{BOUNDS, BUCKETS, Durations};

#[derive(Clone)]
pub struct Tally {
    pub total: u64,
    pub longest: u64,
    pub buckets: [u64; BUCKETS],
}

impl Default for Tally {
    fn default() -> Self {
        Self { total: 0, longest: 0, buckets: [0; BUCKETS] }
    }
}

fn middle(bucket: usize) -> u64 {
    let low = bucket.checked_sub(1).map_or(0, |below| BOUNDS[below]);
    BOUNDS.get(bucket).map_or(low, |high| low.midpoint(*high))
}

impl Tally {
    pub fn read(durations: &Durations) -> Self {
        let buckets = durations.buckets.each_ref().map(|bucket| bucket.load(Relaxed).into());
        Self { total: durations.total.get(), longest: durations.longest(), buckets }
    }

    /// What came after `earlier`. The longest is exact, unless another command has started a stretch meanwhile.
    pub fn since(&self, earlier: &Self) -> Self {
        let more =
            |index: usize| (self.buckets[index] as u32).wrapping_sub(earlier.buckets[index] as u32).into();
        let total = self.total.saturating_sub(earlier.total);
        let mut later = Self { total, longest: self.longest, buckets: std::array::from_fn(more) };
        let top = later.buckets.iter().rposition(|&count| count > 0);
        if later.count() <= 1 {
            later.longest = if top.is_some() { total } else { 0 };
        } else if top != Some(BOUNDS.partition_point(|&bound| bound < self.longest)) {
            later.longest = top.map_or(0, middle).max(total / later.count());
        }
        later
    }

    pub fn add(&mut self, more: &Self) {
        self.total = self.total.saturating_add(more.total);
        self.longest = self.longest.max(more.longest);
        self.buckets.iter_mut().zip(more.buckets).for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }

    pub fn count(&self) -> u64 {
        self.buckets.iter().fold(0, |sum, count| sum.saturating_add(*count))
    }

    /// The middle of the bucket that holds it, which is within 14%. `None` if there are no durations.
    pub fn percentile(&self, fraction: f64) -> Option<u64> {
        let (wanted, mut seen) = (((self.count() as f64 * fraction).ceil() as u64).max(1), 0u64);
        let index = self.buckets.iter().position(|&count| {
            seen = seen.saturating_add(count);
            seen >= wanted
        })?;
        Some(if wanted == self.count() { self.longest } else { middle(index).min(self.longest) })
    }

    /// The median, the 99th percentile and the longest.
    pub fn spread(&self) -> Option<[u64; 3]> {
        Some([self.percentile(0.5)?, self.percentile(0.99)?, self.longest])
    }
}
