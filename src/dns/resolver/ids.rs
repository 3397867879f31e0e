//! Unguessable transaction ids, and the table that finds a query by its id.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use super::Query;
use crate::mem::cell::lend;
use crate::mem::{NoMemory, Shared, Vec};
use crate::sys::{process, random};

const FIRST_SIZE: usize = 16;
const ID_COUNT: usize = 1 << 16;
/// Bytes taken from the kernel at a time: the most that `getrandom` never cuts short.
const BATCH: usize = 256;

type Slots = Vec<Option<(u16, Shared<Query>)>>;

/// A query's slot is its id modulo the table's size. Ids are drawn until the slot is free, which is quick
/// because the table is at most half full. Doubling it keeps distinct slots distinct.
pub struct Ids {
    slots: Cell<Slots>,
    len: Cell<usize>,
    batch: Cell<[u8; BATCH]>,
    unused: Cell<usize>,
    /// The value of `FORKS` when the batch was drawn.
    forks: Cell<u32>,
}

static FORKS: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_fork() {
    FORKS.fetch_add(1, Relaxed);
}

impl Ids {
    pub fn new() -> Result<Self, NoMemory> {
        // Two threads may both install the handler, which does no harm.
        static COUNTING: AtomicBool = AtomicBool::new(false);
        if !COUNTING.load(Relaxed) {
            process::after_fork_in_child(count_fork).map_err(|_| NoMemory)?;
            COUNTING.store(true, Relaxed);
        }
        Ok(Self {
            slots: Cell::new(empty_slots(FIRST_SIZE)?),
            len: Cell::new(0),
            batch: Cell::new([0; BATCH]),
            unused: Cell::new(0),
            forks: Cell::new(0),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.len.get() == 0
    }

    /// Whether one more query fits. If not, some are in flight, and room comes when they end.
    pub fn make_room(&self) -> bool {
        // Allocating and freeing run the program's hooks, which may start lookups, so look again after each.
        while let size = self.size()
            && self.len.get() >= size / 2
        {
            let Some(Ok(mut larger)) = (size < ID_COUNT).then(|| empty_slots(2 * size)) else { return false };
            if self.size() == size {
                let mut old = self.slots.take();
                for (id, query) in old.iter_mut().filter_map(Option::take) {
                    *slot(&mut larger, id) = Some((id, query));
                }
                self.slots.set(larger);
            }
        }
        true
    }

    fn size(&self) -> usize {
        lend(&self.slots, |slots| slots.len())
    }

    /// Files `query` under a new id. Room was made for it, or it has just given one up.
    pub fn assign(&self, query: &Shared<Query>) -> u16 {
        self.len.set(self.len.get() + 1);
        lend(&self.slots, |slots| {
            loop {
                let id = self.random();
                if let free @ None = slot(slots, id) {
                    *free = Some((id, query.clone()));
                    return id;
                }
            }
        })
    }

    pub fn release(&self, id: u16) {
        if let Some(_released) = lend(&self.slots, |slots| slot(slots, id).take()) {
            self.len.set(self.len.get() - 1);
        }
    }

    pub fn find(&self, id: u16) -> Option<Shared<Query>> {
        lend(&self.slots, |slots| slot(slots, id).clone()).filter(|entry| entry.0 == id).map(|entry| entry.1)
    }

    /// Sixteen bits from the kernel. A forked child never uses what its parent drew.
    pub fn random(&self) -> u16 {
        let forks = FORKS.load(Relaxed);
        if self.forks.replace(forks) != forks || self.unused.get() == 0 {
            let mut batch = [0; BATCH];
            random::fill(&mut batch);
            self.batch.set(batch);
            self.unused.set(BATCH);
        }
        let at = self.unused.get() - 2;
        self.unused.set(at);
        let batch = Cell::<[u8]>::as_slice_of_cells(&self.batch);
        u16::from_ne_bytes([batch[at].get(), batch[at + 1].get()])
    }
}

fn slot(slots: &mut Slots, id: u16) -> &mut Option<(u16, Shared<Query>)> {
    let mask = slots.len() - 1;
    &mut slots[usize::from(id) & mask]
}

fn empty_slots(size: usize) -> Result<Slots, NoMemory> {
    let mut slots = Vec::with_capacity(size)?;
    (0..size).try_for_each(|_| slots.push(None))?;
    Ok(slots)
}
