//! Timers that have expired, and wait for their callbacks.
//!
//! The caller's structs have no room for a note, so the notes are kept here by address. A timer that finds
//! its place taken counts as late only up to its expiry.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use super::layout::Writers;
use super::timeline::Timeline;
use super::{hash, now, recording};

struct Note {
    subject: AtomicUsize,
    /// The start of the iteration. A timer that was stopped leaves its note behind, and this outdates it.
    woke: AtomicU64,
    late: AtomicU64,
}

static NOTES: [Note; 1024] =
    [const { Note { subject: AtomicUsize::new(0), woke: AtomicU64::new(0), late: AtomicU64::new(0) } }; _];

fn note(subject: usize) -> &'static Note {
    &NOTES[hash(subject as u64) % NOTES.len()]
}

/// `late` counts up to the start of the iteration.
pub fn expired(Timeline { record, .. }: Timeline, subject: usize, late: u64) {
    record.expired_timers.add(1, Writers::One);
    let (note, woke) = (note(subject), record.woke.get());
    if note.subject.load(Relaxed) != 0 && note.woke.load(Relaxed) == woke {
        return record.lateness.note(late, recording().head, Writers::One);
    }
    note.subject.store(subject, Relaxed);
    note.woke.store(woke, Relaxed);
    note.late.store(late, Relaxed);
}

#[inline]
pub fn runs(subject: usize) {
    let note = note(subject);
    if subject != 0
        && note.subject.load(Relaxed) == subject
        && let Some(Timeline { record, .. }) = Timeline::current()
    {
        note.subject.store(0, Relaxed);
        let woke = note.woke.load(Relaxed);
        let waited = if woke == record.woke.get() { now().saturating_sub(woke) } else { 0 };
        record.lateness.note(note.late.load(Relaxed).saturating_add(waited), recording().head, Writers::One);
    }
}
