//! Keeps a stream in its loop's count of streams and of buffered bytes, which the command shows.
//!
//! A buffer counts in whole KiB, so that short messages never touch the shared count.

use super::{Side, Stream};
use crate::buffer::Change;
use crate::mem::cell::cloned;

const KIB: usize = 1024;

impl Stream {
    /// Joins the count of its base with a `sign` of 1, and leaves it with -1.
    pub(super) fn count_in_loop(&self, sign: i64) {
        let kib: i64 = self.counted_kib.iter().map(|kib| i64::from(kib.get())).sum();
        cloned(&self.fields.base).inspect(|base| base.monitor().count_streams(sign, sign * kib));
    }

    #[inline]
    pub(super) fn count_change(&self, side: Side, change: Change) {
        self.count_length(side, change.before.wrapping_add(change.added).wrapping_sub(change.removed));
    }

    #[inline]
    pub(super) fn count_length(&self, side: Side, length: usize) {
        if length / KIB != self.counted_kib[side].get() as usize {
            self.recount(side);
        }
    }

    #[inline(never)]
    fn recount(&self, side: Side) {
        if self.is_closed() {
            return;
        }
        let kib = ([self.input(), self.output()][side].len() / KIB) as u32;
        let more = i64::from(kib) - i64::from(self.counted_kib[side].replace(kib));
        cloned(&self.fields.base).inspect(|base| base.monitor().count_streams(0, more));
        if side == Side::Read {
            self.follow_input();
        }
    }

    /// Changes to the input are heard only while they matter, since hearing them slows every call on it.
    pub(super) fn follow_input(&self) {
        self.input().notify_owner(self.has_high_watermark() || self.counted_kib[Side::Read].get() != 0);
    }

    #[inline]
    pub(super) fn has_high_watermark(&self) -> bool {
        self.fields.watermarks[Side::Read].high.get() != 0
    }
}
