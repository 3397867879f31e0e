//! Has the kernel copy a running thread's registers and stack at regular times; see perf_event_open(2).

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::FromRawFd;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use anyhow::{Error, Result, anyhow};
use gimli::Register;
use memmap2::{MmapOptions, MmapRaw};

use super::x86_64::{Registers, SAMPLED, SAMPLED_MASK, SP};
use super::{COPIED, Capture, Running};
use crate::process::Process;

/// The start of `struct perf_event_attr`.
#[repr(C)]
#[derive(Default)]
struct Attributes {
    kind: u32,
    size: u32,
    config: u64,
    period: u64,
    sample_type: u64,
    read_format: u64,
    flags: u64,
    unused: [u64; 4],
    user_registers: u64,
    user_stack: u32,
    clock: i32,
}

const TYPE_SOFTWARE: u32 = 1;
const TASK_CLOCK: u64 = 1;
const SAMPLE_USER_REGISTERS_AND_STACK: u64 = 1 << 12 | 1 << 13;
const EXCLUDE_KERNEL: u64 = 1 << 5;
const CLOSE_ON_EXEC: libc::c_ulong = 8;
const RECORD_SAMPLE: u64 = 9;
const MODE_KERNEL: u64 = 1;
/// In the first page, before the ring.
const HEAD: usize = 1024;
const TAIL: usize = 1032;

pub struct Sampler {
    event: File,
    map: MmapRaw,
    ring_size: usize,
    sees_kernel: bool,
    /// Addresses at which a copy has ended early.
    ends: HashSet<u64>,
}

fn open_event(tid: u32, period: u64, flags: u64) -> io::Result<File> {
    let attributes = Attributes {
        kind: TYPE_SOFTWARE,
        size: size_of::<Attributes>() as u32,
        config: TASK_CLOCK,
        period,
        sample_type: SAMPLE_USER_REGISTERS_AND_STACK,
        flags,
        user_registers: SAMPLED_MASK,
        user_stack: COPIED as u32,
        ..Attributes::default()
    };
    // SAFETY: the attributes are readable for their size. The numbers ask for any CPU, and for no group.
    match unsafe { libc::syscall(libc::SYS_perf_event_open, &attributes, tid, -1, -1, CLOSE_ON_EXEC) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new.
        fd => Ok(unsafe { File::from_raw_fd(fd as _) }),
    }
}

fn refusal(error: io::Error) -> Error {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let remedy = match (error.kind(), level.trim().parse::<i32>()) {
        (ErrorKind::PermissionDenied, Ok(3..)) => {
            ". Run this command with sudo, or set kernel.perf_event_paranoid to 2 or less"
        }
        (ErrorKind::PermissionDenied, _) => {
            ". Run this command with sudo. In a container, add CAP_PERFMON (--cap-add PERFMON), or look from the host"
        }
        (ErrorKind::Unsupported, _) => ". This kernel or sandbox has no perf_event_open",
        _ => "",
    };
    anyhow!("cannot sample a thread that runs: {error}{remedy}")
}

impl Sampler {
    /// Takes a sample for each `period` nanoseconds that the thread runs. Zero is the calling thread.
    pub fn open(tid: u32, period: u64) -> Result<Self> {
        let whole = open_event(tid, period, 0);
        let sees_kernel = whole.is_ok();
        let event = whole.or_else(|_| open_event(tid, period, EXCLUDE_KERNEL)).map_err(refusal)?;
        // SAFETY: no memory is involved.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        // The ring is locked in memory, of which a user may have little.
        let map = |size: usize| MmapOptions::new().len(page + size).map_raw(&event).map(|map| (map, size));
        let (map, ring_size) = map(1 << 20).or_else(|_| map(1 << 17)).map_err(refusal)?;
        Ok(Self { event, map, ring_size, sees_kernel, ends: HashSet::new() })
    }

    /// If not, the samples that fall into system calls are missing.
    pub fn sees_kernel(&self) -> bool {
        self.sees_kernel
    }

    /// For how many nanoseconds the thread has run since the sampler was opened.
    pub fn cpu_time(&self) -> u64 {
        let mut count = [0; 8];
        (&self.event).read_exact(&mut count).map_or(0, |()| u64::from_ne_bytes(count))
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(8) && offset < self.map.len());
        // SAFETY: the word is aligned and inside the mapping, which the kernel alone shares.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().add(offset).cast()) }
    }

    /// The oldest sample that has not been taken.
    ///
    /// The kernel's copy ends at the first page that is not in memory, such as one inside a large array that was
    /// never filled. Reading those pages brings them in, so only the first sample that meets one is lost.
    pub fn next(&mut self, process: &Process) -> Option<Capture> {
        loop {
            let capture = self.next_copy()?;
            let end = capture.registers.get(SP)?.wrapping_add(capture.stack.len() as u64);
            if capture.stack.len() == COPIED || self.ends.len() == 64 || !self.ends.insert(end) {
                return Some(capture);
            }
            process.memory().ok()?.bytes(end, COPIED);
        }
    }

    fn next_copy(&mut self) -> Option<Capture> {
        loop {
            let tail = self.word(TAIL).load(Relaxed);
            if tail == self.word(HEAD).load(Acquire) {
                return None;
            }
            let start = self.map.len() - self.ring_size;
            let mut words = (0..).map(|index: usize| {
                self.word(start + (tail as usize).wrapping_add(8 * index) % self.ring_size).load(Relaxed)
            });
            let header = words.next()?;
            let (kind, mode, size) = (header & 0xffff_ffff, header >> 32 & 7, header >> 48);
            let running = if mode == MODE_KERNEL { Running::InKernel } else { Running::InProgram };
            let last = self.word(start + (tail + size - 8) as usize % self.ring_size).load(Relaxed);
            let capture = (kind == RECORD_SAMPLE).then(|| sample(words, last, running)).flatten();
            self.word(TAIL).store(tail + size, Release);
            if capture.is_some() {
                return capture;
            }
        }
    }
}

/// The words are the registers' ABI, the registers, the room for the stack, and the stack. The record's last
/// says how much of that room was filled.
fn sample(mut words: impl Iterator<Item = u64>, filled: u64, running: Running) -> Option<Capture> {
    words.next().filter(|&abi| abi != 0)?;
    let mut registers = Registers::default();
    SAMPLED.iter().for_each(|&number| registers.set(Register(number), words.next()));
    let length = words.next()?.min(filled) as usize;
    let mut stack = Vec::with_capacity(length);
    words.take(length / 8).for_each(|word| stack.extend_from_slice(&word.to_ne_bytes()));
    Some(Capture { registers, stack, running })
}
