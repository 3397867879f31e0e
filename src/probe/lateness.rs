//! Timers that have expired, and wait for their callbacks.
//!
//! The caller's structs have no room for a note, so the notes are kept here by address. One that is
//! overwritten loses only the wait: the timer's lateness up to its expiry has been counted.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use super::layout::Loop;
use super::mix;

struct Note {
    subject: AtomicUsize,
    /// The loop's count of polls. A timer that was stopped leaves its note behind, and this outdates it.
    polls: AtomicU64,
    expired: AtomicU64,
    late: AtomicU64,
}

static NOTES: [Note; 1024] = [const {
    Note {
        subject: AtomicUsize::new(0),
        polls: AtomicU64::new(0),
        expired: AtomicU64::new(0),
        late: AtomicU64::new(0),
    }
}; 1024];

fn note(subject: usize) -> &'static Note {
    &NOTES[(mix(subject as u64) >> 32) as usize % NOTES.len()]
}

/// `late` counts up to the loop's last reading of the clock.
pub fn expired(event_loop: &Loop, subject: usize, late: u64) {
    event_loop.lateness.count.fetch_add(1, Relaxed);
    event_loop.lateness.extend(0, late);
    let note = note(subject);
    note.subject.store(subject, Relaxed);
    note.polls.store(event_loop.polls.load(Relaxed), Relaxed);
    note.expired.store(event_loop.last_seen.load(Relaxed), Relaxed);
    note.late.store(late, Relaxed);
}

pub fn is_noted(subject: usize) -> bool {
    subject != 0 && note(subject).subject.load(Relaxed) == subject
}

pub fn runs(event_loop: &Loop, subject: usize, now: u64) {
    let note = note(subject);
    note.subject.store(0, Relaxed);
    if note.polls.load(Relaxed) == event_loop.polls.load(Relaxed) {
        let (late, waited) = (note.late.load(Relaxed), now.saturating_sub(note.expired.load(Relaxed)));
        event_loop.lateness.extend(late, late.saturating_add(waited));
    }
}
