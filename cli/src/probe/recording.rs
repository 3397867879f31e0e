//! Access to one recording, wherever it is, and the lease that keeps it running.

use std::io;
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::layout::{Head, Loop, Path, Plain, Shape, Site, Slot, Word};
use crate::process::Memory;
use crate::{clock, signals};

#[derive(Clone)]
pub struct Recording {
    pub memory: Arc<Memory>,
    pub address: u64,
    pub shape: Shape,
    /// An address and its bytes. If those change, the library is gone and the memory is someone else's.
    pub anchor: (u64, Vec<u8>),
}

impl Recording {
    pub fn check_anchor(&self) -> io::Result<()> {
        let mut found = vec![0; self.anchor.1.len()];
        self.memory.read_exactly(self.anchor.0, &mut found)?;
        if found == self.anchor.1 { Ok(()) } else { Err(io::Error::other("its note is gone")) }
    }

    fn at(&self, offset: usize) -> u64 {
        self.address.wrapping_add(offset as u64)
    }

    pub fn head(&self) -> io::Result<Head> {
        self.memory.record(self.address)
    }

    fn table<T: Plain>(&self, (offset, room): (usize, usize), used: &Word) -> io::Result<Vec<T>> {
        self.memory.records(self.at(offset), used.get().min(room as u64) as usize)
    }

    fn numbered<T: Plain>(&self, (offset, room): (usize, usize), number: u64) -> Option<T> {
        let index = number.checked_sub(1).filter(|&index| index < room as u64)? as usize;
        self.memory.record(self.at(offset + index * size_of::<T>())).ok()
    }

    pub fn loops(&self, head: &Head) -> io::Result<Vec<Loop>> {
        self.table(self.shape.loops, &head.loops)
    }

    pub fn sites(&self, head: &Head) -> io::Result<Vec<Site>> {
        self.table(self.shape.sites, &head.sites)
    }

    pub fn modules(&self, head: &Head) -> io::Result<Vec<Path>> {
        self.table(self.shape.modules, &head.modules)
    }

    pub fn event_loop(&self, number: u64) -> Option<Loop> {
        self.numbered(self.shape.loops, number)
    }

    pub fn site(&self, number: u64) -> Option<Site> {
        self.numbered(self.shape.sites, number)
    }

    pub fn calls(&self) -> io::Result<Ring> {
        Ring::new(self, self.shape.calls, offset_of!(Head, calls))
    }

    pub fn stalls(&self) -> io::Result<Ring> {
        Ring::new(self, self.shape.stalls, offset_of!(Head, stalls))
    }

    /// The longest durations of a shared recording are those of the whole profile, and stay.
    pub fn start_stretch(&self) -> io::Result<()> {
        self.check_anchor()?;
        match self.shape.modules.1 {
            0 => self
                .memory
                .write(self.at(offset_of!(Head, stretch)), self.head()?.stretch.get().wrapping_add(1)),
            _ => Ok(()),
        }
    }

    fn beat(&self, with_tracing: bool) -> io::Result<()> {
        self.check_anchor()?;
        if with_tracing {
            self.memory.write(self.at(offset_of!(Head, tracing_beat)), clock::now())?;
        }
        self.memory.write(self.at(offset_of!(Head, timing_beat)), clock::now())
    }
}

/// Has callbacks timed until shortly after it is dropped, or the command has died.
pub struct Lease {
    _ends_the_thread: mpsc::Sender<()>,
}

impl Lease {
    const BEAT: Duration = Duration::from_millis(200);

    pub fn take(recordings: Vec<Recording>, with_tracing: bool) -> io::Result<Self> {
        let beat = move || recordings.iter().try_for_each(|recording| recording.beat(with_tracing));
        beat()?;
        let (sender, receiver) = mpsc::channel();
        signals::spawn_deaf(move || {
            while receiver.recv_timeout(Self::BEAT) == Err(RecvTimeoutError::Timeout) && beat().is_ok() {}
        });
        Ok(Self { _ends_the_thread: sender })
    }
}

/// Follows a ring from the moment that it is made.
pub struct Ring {
    memory: Arc<Memory>,
    slots: u64,
    room: u64,
    counter: u64,
    next: u64,
    /// How many entries had been begun at the last look. One of those that is still not whole never will be.
    begun: u64,
    pub lost: u64,
}

impl Ring {
    fn new(recording: &Recording, (offset, room): (usize, usize), counter: usize) -> io::Result<Self> {
        let (memory, counter) = (recording.memory.clone(), recording.at(counter));
        let next = memory.record::<Word>(counter)?.get();
        Ok(Self {
            memory,
            slots: recording.at(offset),
            room: room as u64,
            counter,
            next,
            begun: next,
            lost: 0,
        })
    }

    /// Passes the new entries to `take`.
    pub fn drain(&mut self, mut take: impl FnMut([u64; 3])) -> io::Result<()> {
        let pushed = self.memory.record::<Word>(self.counter)?.get();
        let begun = std::mem::replace(&mut self.begun, pushed);
        let first = self.next.clamp(pushed.saturating_sub(self.room), pushed);
        self.lost = self.lost.saturating_add(first.saturating_sub(self.next));
        self.next = first;
        while self.next < pushed {
            let index = self.next % self.room;
            let count = (pushed - self.next).min(self.room - index) as usize;
            let address = self.slots.wrapping_add(index * size_of::<Slot>() as u64);
            for slot in self.memory.records::<Slot>(address, count)? {
                match slot.get(self.next) {
                    Some(words) => take(words),
                    None if self.next >= begun && pushed - self.next < self.room / 2 => return Ok(()),
                    None => self.lost = self.lost.saturating_add(1),
                }
                self.next += 1;
            }
        }
        Ok(())
    }
}
