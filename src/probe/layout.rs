//! The memory that `eventide profile` shares with the processes that it watches. The library and the
//! command both compile this file.
//!
//! Every field is atomic and starts as zero. Any process may die in the middle of an update or write
//! nonsense, so neither side trusts an index, a length or a time that it reads. Times are nanoseconds on
//! the monotonic clock. The layout lasts for one run and is never stored.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU64, fence};

/// Holds paths that lead to the memory, parted by colons.
pub const VARIABLE: &CStr = c"EVENTIDE_PROFILE";
/// Changes whenever the layout does.
pub const MAGIC: u64 = u64::from_le_bytes(*b"evtide01");

#[repr(C)]
pub struct Recording {
    pub magic: AtomicU64,
    /// Not zero if each call goes into `trace`.
    pub tracing: AtomicU64,
    /// How many times a library has mapped the recording.
    pub attached: AtomicU64,
    pub callbacks: Table<Callback, 8192>,
    pub loops: Table<Loop, 4096>,
    threads: [Activity; 16384],
    pub trace: Trace,
}

impl Recording {
    /// Two threads may get the same record, and then only blur each other's unfinished calls.
    pub fn activity(&self, thread: Thread) -> &Activity {
        &self.threads[thread.tid as usize % self.threads.len()]
    }

    pub fn activities(&self) -> &[Activity] {
        &self.threads
    }
}

/// A hash table that only grows. A record's number is its index plus one, so that zero is none.
#[repr(C)]
pub struct Table<T, const N: usize> {
    /// How many times there was no room for a key.
    pub refused: AtomicU64,
    keys: [AtomicU64; N],
    records: [T; N],
}

impl<T, const N: usize> Table<T, N> {
    const PROBES: usize = 64;

    /// The number and the record for `hash`. The one caller that adds it gets to `describe` it.
    pub fn claim(&self, hash: u64, describe: impl FnOnce(&T)) -> Option<(u64, &T)> {
        let key = hash | 1;
        for index in (0..Self::PROBES).map(|probe| ((hash >> 32) as usize + probe) % N) {
            let (slot, record) = (&self.keys[index], &self.records[index]);
            if slot.load(Relaxed) == 0 && slot.compare_exchange(0, key, Relaxed, Relaxed).is_ok() {
                describe(record);
                return Some((index as u64 + 1, record));
            }
            if slot.load(Relaxed) == key {
                return Some((index as u64 + 1, record));
            }
        }
        self.refused.fetch_add(1, Relaxed);
        None
    }

    pub fn get(&self, number: u64) -> Option<&T> {
        self.records.get(number.checked_sub(1)? as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        let all = (1..).zip(self.keys.iter().zip(&self.records));
        all.filter(|(_, (key, _))| key.load(Relaxed) != 0).map(|(number, (_, record))| (number, record))
    }
}

/// A count of durations, with their sum and the longest.
#[repr(C)]
pub struct Durations {
    pub count: AtomicU64,
    pub total: AtomicU64,
    pub longest: AtomicU64,
}

impl Durations {
    /// Lengthens a duration that has been counted from `before` to `after`.
    pub fn extend(&self, before: u64, after: u64) {
        self.total.fetch_add(after.saturating_sub(before), Relaxed);
        if after > self.longest.load(Relaxed) {
            self.longest.fetch_max(after, Relaxed);
        }
    }
}

/// A function of the program. A call is counted when it starts, and timed when it returns.
#[repr(C, align(64))]
pub struct Callback {
    pub calls: Durations,
    /// The address that the module's file gives the function.
    pub offset: AtomicU64,
    pub module: Text<992>,
}

#[repr(C, align(64))]
pub struct Loop {
    /// The first thread that polled.
    pub thread: AtomicU64,
    pub first_poll: AtomicU64,
    /// When a poll last began or ended, or a callback returned.
    pub last_seen: AtomicU64,
    pub polls: AtomicU64,
    /// The time spent in polls that were allowed to sleep.
    pub waited: AtomicU64,
    /// When such a poll began, while it lasts.
    pub waiting_since: AtomicU64,
    /// From each timer's deadline to the start of its callback.
    pub lateness: Durations,
    /// The file names of the library and the executable.
    pub library: Text<56>,
    pub program: Text<64>,
}

/// The call that a thread is in, which is how one that never returns is found.
#[repr(C, align(64))]
pub struct Activity {
    pub thread: AtomicU64,
    pub callback: AtomicU64,
    pub since: AtomicU64,
    /// The number of the loop that made the call.
    pub event_loop: AtomicU64,
}

/// Linux keeps both ids below 2²².
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
}

impl Thread {
    pub const BITS: u32 = 2 * Self::ID_BITS;
    const ID_BITS: u32 = 22;

    pub fn pack(self) -> u64 {
        u64::from(self.pid) << Self::ID_BITS | u64::from(self.tid)
    }

    /// Ignores all but the low [`Thread::BITS`].
    pub fn unpack(word: u64) -> Self {
        let id = |bits: u64| bits as u32 & ((1 << Self::ID_BITS) - 1);
        Self { pid: id(word >> Self::ID_BITS), tid: id(word) }
    }
}

/// One finished call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub thread: Thread,
    pub callback: u64,
    pub start: u64,
    pub duration: u64,
}

/// A ring of the latest calls.
#[repr(C, align(64))]
pub struct Trace {
    pub pushed: AtomicU64,
    slots: [TraceSlot; Trace::CAPACITY as usize],
}

#[repr(C)]
struct TraceSlot {
    /// The call's place in the whole sequence, plus one; zero while it is being written.
    stamp: AtomicU64,
    words: [AtomicU64; 3],
}

impl Trace {
    pub const CAPACITY: u64 = 1 << 19;

    pub fn push(&self, call: Call) {
        let place = self.pushed.fetch_add(1, Relaxed);
        let slot = &self.slots[(place % Self::CAPACITY) as usize];
        slot.stamp.store(0, Relaxed);
        fence(Release);
        let words = [call.callback << Thread::BITS | call.thread.pack(), call.start, call.duration];
        slot.words.iter().zip(words).for_each(|(word, value)| word.store(value, Relaxed));
        slot.stamp.store(place.wrapping_add(1), Release);
    }

    /// The call that was pushed at `place`, unless it is overwritten or half written.
    pub fn get(&self, place: u64) -> Option<Call> {
        let slot = &self.slots[(place % Self::CAPACITY) as usize];
        let stamp = slot.stamp.load(Acquire);
        let [who, start, duration] = slot.words.each_ref().map(|word| word.load(Relaxed));
        fence(Acquire);
        let is_whole = stamp == place.wrapping_add(1) && stamp == slot.stamp.load(Relaxed);
        is_whole.then(|| Call { thread: Thread::unpack(who), callback: who >> Thread::BITS, start, duration })
    }
}

/// Up to `N` bytes, none of them zero. It is written once.
#[repr(C)]
pub struct Text<const N: usize>([AtomicU8; N]);

impl<const N: usize> Text<N> {
    pub const fn empty() -> Self {
        Self([const { AtomicU8::new(0) }; N])
    }

    pub fn set(&self, bytes: impl IntoIterator<Item = u8>) {
        self.0.iter().zip(bytes).for_each(|(place, byte)| place.store(byte, Relaxed));
    }

    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        self.0.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0)
    }
}
