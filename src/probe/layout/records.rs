//! The memory that the `eventide` command reads. The library and the command both compile this file.
//!
//! An ELF note leads to the [`Block`], and that to each loop's [`Status`], which is always kept. Times go
//! into a [`Recording`], and only while a command asks for them.
//!
//! Every field is atomic and starts as zero. A process may die in the middle of an update or write nonsense,
//! so neither side trusts an index, a length or a time that it reads. Times are nanoseconds on the monotonic
//! clock. A record's number is its index plus one, so that zero is none. None of this is ever stored.

use core::ffi::CStr;
use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

/// Changes whenever the layout does. It is the type of the note, whose owner is "eventide". In every version
/// the note holds the distance from there to the block in 32 bits, and then the release as a C string.
pub const VERSION: u32 = 2;
/// Holds paths that lead to a [`SharedRecording`], parted by colons.
pub const VARIABLE: &CStr = c"EVENTIDE_PROFILE";
pub const MAGIC: u64 = u64::from_le_bytes(*b"evtide\0\0") | (VERSION as u64) << 48;

/// # Safety
/// The type is made of atomic integers alone, so any bytes are a value, and may change at any time.
pub unsafe trait Plain: Sized {}

pub const fn zeroed<T: Plain>() -> T {
    // SAFETY: any bytes are a `T`.
    unsafe { core::mem::zeroed() }
}

macro_rules! plain {
    ($($name:ty),*) => {$(
        // SAFETY: see its fields.
        unsafe impl Plain for $name {}
    )*};
}
plain!(Word, Block, Summary, Status, Head, Loop, Site, Path, Slot, SharedRecording);

#[repr(transparent)]
pub struct Word(pub AtomicU64);

impl Word {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        self.0.store(value, Relaxed);
    }

    /// Returns the value before.
    #[inline(always)]
    pub fn add(&self, amount: u64, writers: Writers) -> u64 {
        if writers == Writers::Many {
            return self.0.fetch_add(amount, Relaxed);
        }
        let before = self.get();
        self.set(before.wrapping_add(amount));
        before
    }
}

/// How many threads write a record. One alone needs no locked instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    One,
    Many,
}

/// One for each copy of the library in a process.
#[repr(C)]
pub struct Block {
    pub summary: Summary,
    /// The addresses of the [`Status`] of loops that have run, with zeroes between them.
    pub loops: [Word; Block::LOOPS],
    pub recording: OwnRecording,
}

impl Block {
    pub const LOOPS: usize = 4096;
}

#[repr(C, align(64))]
pub struct Summary {
    /// Zero while nothing is timed. Otherwise it tells this stretch of timing from the earlier ones.
    pub period: Word,
    /// The address of a [`SharedRecording`] that is used instead of the block's own, and our id in it.
    pub shared: Word,
    pub pid: Word,
    pub loops_made: Word,
    /// How much of the list of loops has been used, and how many loops found no room in it.
    pub list_length: Word,
    pub unlisted: Word,
}

/// What a loop is doing. It lives inside the loop.
#[repr(C)]
pub struct Status {
    /// One of the constants below.
    pub phase: Word,
    /// When the last poll returned.
    pub woke: Word,
    pub tid: Word,
    /// As they were before that poll.
    pub events: Word,
    pub timers: Word,
    /// How many times the program has run the loop.
    pub runs: Word,
    /// Its number in the block's list, which shows that this memory is still a loop.
    pub listed: Word,
    /// The number of its [`Loop`] in the recording.
    pub record: Word,
    /// Counts from one in each block.
    pub serial: Word,
    pub is_libev: Word,
    pub streams: Word,
    pub buffered_kib: Word,
}

impl Status {
    /// The program has not called the loop, or it has returned.
    pub const OUTSIDE: u64 = 0;
    pub const BUSY: u64 = 1;
    pub const WAITING: u64 = 2;
}

/// In the process's own memory, where only the pages in use take room.
pub type OwnRecording = Recording<512, 2048, 0, { 1 << 14 }>;
/// In memory that `eventide profile` holds for the processes that it starts, so that it outlasts them.
pub type SharedRecording = Recording<4096, 32768, 1024, { 1 << 19 }>;

#[repr(C)]
pub struct Recording<const LOOPS: usize, const SITES: usize, const MODULES: usize, const CALLS: usize> {
    head: Head,
    loops: [Loop; LOOPS],
    sites: [Site; SITES],
    modules: [Path; MODULES],
    stalls: [Slot; STALLS],
    calls: [Slot; CALLS],
}

const STALLS: usize = 1024;

/// A recording of either size.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub head: &'a Head,
    pub loops: &'a [Loop],
    pub sites: &'a [Site],
    pub modules: &'a [Path],
    pub stalls: &'a [Slot],
    pub calls: &'a [Slot],
}

/// Where the tables are, for a reader outside: the offset of each, and its number of records.
#[derive(Clone, Copy)]
pub struct Shape {
    pub loops: (usize, usize),
    pub sites: (usize, usize),
    pub modules: (usize, usize),
    pub stalls: (usize, usize),
    pub calls: (usize, usize),
}

impl<const L: usize, const S: usize, const M: usize, const C: usize> Recording<L, S, M, C> {
    pub const SHAPE: Shape = Shape {
        loops: (offset_of!(Self, loops), L),
        sites: (offset_of!(Self, sites), S),
        modules: (offset_of!(Self, modules), M),
        stalls: (offset_of!(Self, stalls), STALLS),
        calls: (offset_of!(Self, calls), C),
    };

    #[inline(always)]
    pub fn tables(&self) -> Tables<'_> {
        let Self { head, loops, sites, modules, stalls, calls } = self;
        Tables { head, loops, sites, modules, stalls, calls }
    }
}

#[repr(C, align(64))]
pub struct Head {
    pub magic: Word,
    /// The leases. Callbacks are timed, and traced, for as long as these keep changing.
    pub timing_beat: Word,
    pub tracing_beat: Word,
    /// A change starts the search for the longest durations afresh. A command writes these three, and no more.
    pub stretch: Word,
    /// How many times a library has mapped the recording.
    pub attached: Word,
    /// How many records of each table were asked for, which may be more than it has.
    pub loops: Word,
    pub sites: Word,
    pub modules: Word,
    /// How many calls found no record.
    pub dropped_calls: Word,
    /// How many entries have gone into each ring.
    pub stalls: Word,
    pub calls: Word,
}

/// The upper bounds of a histogram's buckets: ten in each decade, from 100 ns to 100 s. One more takes the rest.
pub const BOUNDS: [u64; 91] = {
    let steps = [100, 125, 160, 200, 250, 320, 400, 500, 630, 800];
    let mut bounds = [0; 91];
    let mut index = 0;
    while index < bounds.len() {
        bounds[index] = steps[index % 10] * 10u64.pow(index as u32 / 10);
        index += 1;
    }
    bounds
};
pub const BUCKETS: usize = BOUNDS.len() + 1;

#[repr(C)]
pub struct Durations {
    pub total: Word,
    /// Under the low bits of the stretch that it was found in.
    longest: Word,
    /// These wrap round.
    pub buckets: [AtomicU32; BUCKETS],
}

impl Durations {
    const BITS: u32 = 48;

    /// In the last stretch that had any.
    pub fn longest(&self) -> u64 {
        self.longest.get() % (1 << Self::BITS)
    }

    #[inline]
    pub fn note(&self, duration: u64, head: &Head, writers: Writers) {
        static SEARCHED: [u64; BOUNDS.len()] = BOUNDS;
        let bucket = &self.buckets[SEARCHED.partition_point(|&bound| bound < duration)];
        match writers {
            Writers::One => bucket.store(bucket.load(Relaxed).wrapping_add(1), Relaxed),
            Writers::Many => _ = bucket.fetch_add(1, Relaxed),
        }
        self.total.add(duration, writers);
        let tagged = head.stretch.get() << Self::BITS | duration.min((1 << Self::BITS) - 1);
        let beats = |held: u64| tagged > held || (tagged ^ held) >> Self::BITS != 0;
        let _ = self.longest.0.fetch_update(Relaxed, Relaxed, |held| beats(held).then_some(tagged));
    }
}

/// The times of a loop. Only the thread that runs it writes them.
#[repr(C, align(64))]
pub struct Loop {
    /// Up to `since`.
    pub busy: Word,
    pub waited: Word,
    /// The number of the [`Site`] that the time from `since` on belongs to, or zero while the loop waits.
    pub site: Word,
    pub since: Word,
    /// The innermost callback of the program that is running, and its start.
    pub call: Word,
    pub call_since: Word,
    /// A packed [`Thread`].
    pub thread: Word,
    /// The period in which the fields above hold, or zero once the loop has been freed.
    pub period: Word,
    pub polls: Word,
    pub expired_timers: Word,
    /// This iteration's start, or zero, its number of callbacks, and the site and time of its longest part.
    pub woke: Word,
    pub iteration_calls: Word,
    pub worst_site: Word,
    pub worst: Word,
    /// Where the slow log counts this iteration from, and how much of it the log has told already.
    pub untold_since: Word,
    pub told: Word,
    pub is_libev: Word,
    /// From the return of one poll to the start of the next.
    pub iterations: Durations,
    /// From each timer's deadline to the start of its callback.
    pub lateness: Durations,
    /// In a shared recording: the executable's file name, and whether the library is part of it.
    pub program: Text<64>,
    pub is_linked_in: Word,
}

/// A function of the program, or a kind of [`Work`], as one loop runs it.
#[repr(C, align(64))]
pub struct Site {
    pub address: Word,
    /// The loop's number. With zero, any thread may write here.
    pub event_loop: Word,
    /// A call is counted when it starts, and timed when it returns.
    pub started: Word,
    /// The time in it, less that of the sites nested in it.
    pub own: Word,
    pub calls: Durations,
    /// In a shared recording: who made the record, the function's file, and the address that it has there.
    pub pid: Word,
    pub module: Word,
    pub offset: Word,
}

/// What a loop does besides running the program's callbacks. Each stands for an address that no function has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Work {
    Loop = 1,
    /// The program's own code, between two runs of the loop.
    Outside,
    Io,
    Tls,
    Http,
    Dns,
}

impl Work {
    pub const ALL: [Self; 6] = [Self::Loop, Self::Outside, Self::Io, Self::Tls, Self::Http, Self::Dns];

    #[inline]
    pub fn at(address: u64) -> Option<Self> {
        Self::ALL.get(usize::try_from(address).ok()?.wrapping_sub(1)).copied()
    }
}

/// Linux keeps both ids below 2²². They are those of the process's own namespace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Thread {
    /// Zero, except in a shared recording.
    pub pid: u32,
    pub tid: u32,
}

impl Thread {
    const BITS: u32 = 2 * Self::ID_BITS;
    const ID_BITS: u32 = 22;

    pub fn pack(self) -> u64 {
        u64::from(self.pid) << Self::ID_BITS | u64::from(self.tid)
    }

    pub fn unpack(word: u64) -> Self {
        let id = |bits: u64| bits as u32 & ((1 << Self::ID_BITS) - 1);
        Self { pid: id(word >> Self::ID_BITS), tid: id(word) }
    }
}

/// One finished call.
#[derive(Clone, Copy)]
pub struct Call {
    pub thread: Thread,
    pub site: u64,
    pub start: u64,
    pub duration: u64,
}

impl Call {
    pub fn pack(self) -> [u64; 3] {
        [self.site << Thread::BITS | self.thread.pack(), self.start, self.duration]
    }

    pub fn unpack([who, start, duration]: [u64; 3]) -> Self {
        Self { thread: Thread::unpack(who), site: who >> Thread::BITS, start, duration }
    }
}

/// A finished iteration of at least [`Stall::SHORTEST`].
#[derive(Clone, Copy)]
pub struct Stall {
    pub event_loop: u16,
    /// Of its longest part, and how many percent of it that took.
    pub worst_site: u16,
    pub worst_share: u8,
    pub calls: u32,
    pub start: u64,
    pub duration: u64,
}

impl Stall {
    pub const SHORTEST: u64 = 1_000_000;
    const MOST_CALLS: u32 = (1 << 24) - 1;

    pub fn pack(self) -> [u64; 3] {
        let worst = u64::from(self.worst_site) << 32 | u64::from(self.worst_share) << 24;
        let what = u64::from(self.event_loop) << 48 | worst | u64::from(self.calls.min(Self::MOST_CALLS));
        [what, self.start, self.duration]
    }

    pub fn unpack([what, start, duration]: [u64; 3]) -> Self {
        let (event_loop, worst_site) = ((what >> 48) as u16, (what >> 32) as u16);
        Self {
            event_loop,
            worst_site,
            worst_share: (what >> 24) as u8,
            calls: what as u32 & Self::MOST_CALLS,
            start,
            duration,
        }
    }
}

/// An entry of a ring. Its check sum shows a copy to be whole, in whatever order the bytes were copied.
#[repr(C)]
pub struct Slot {
    check: Word,
    words: [Word; 3],
}

impl Slot {
    /// The ring's length is a power of two.
    pub fn push(ring: &[Self], pushed: &Word, words: [u64; 3]) {
        let place = pushed.add(1, Writers::Many);
        let slot = &ring[place as usize & (ring.len() - 1)];
        slot.words.iter().zip(words).for_each(|(word, value)| word.set(value));
        slot.check.set(Self::check_sum(place, words));
    }

    /// The entry that was pushed at `place`, unless it is overwritten or half written.
    pub fn get(&self, place: u64) -> Option<[u64; 3]> {
        let words = self.words.each_ref().map(Word::get);
        (self.check.get() == Self::check_sum(place, words)).then_some(words)
    }

    fn check_sum(place: u64, words: [u64; 3]) -> u64 {
        words.iter().fold(!place, |sum, word| sum.rotate_left(21).wrapping_add(*word))
    }
}

pub type Path = Text<1024>;

/// Up to `N` bytes, none of them zero. It is written once.
#[repr(C)]
pub struct Text<const N: usize>([AtomicU8; N]);

impl<const N: usize> Text<N> {
    pub fn set(&self, bytes: impl IntoIterator<Item = u8>) {
        self.0.iter().zip(bytes).for_each(|(place, byte)| place.store(byte, Relaxed));
    }

    pub fn bytes(&self) -> impl Iterator<Item = u8> {
        self.0.iter().map(|byte| byte.load(Relaxed)).take_while(|&byte| byte != 0)
    }
}

/// The record with that number.
#[inline]
pub fn numbered<T>(table: &[T], number: u64) -> Option<&T> {
    table.get(usize::try_from(number).ok()?.wrapping_sub(1))
}
