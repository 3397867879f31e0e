//! A hash table keyed by address.

use super::{NoMemory, Vec};

/// Open addressing with linear probing, at most half full. Keys come from the program, never from a peer.
pub struct AddressMap<V> {
    slots: Vec<Option<(usize, V)>>,
    len: usize,
}

impl<V: Copy> AddressMap<V> {
    pub const fn new() -> Self {
        Self { slots: Vec::new(), len: 0 }
    }

    pub fn get_mut(&mut self, key: usize) -> Option<&mut V> {
        let index = self.find(key)?;
        self.slots[index].as_mut().map(|(_, value)| value)
    }

    pub fn insert(&mut self, key: usize, value: V) -> Result<(), NoMemory> {
        if let Some(present) = self.get_mut(key) {
            *present = value;
            return Ok(());
        }
        if self.len * 2 >= self.slots.len() {
            let mut slots = Vec::new();
            slots.resize((self.slots.len() * 2).max(16), None)?;
            core::mem::replace(&mut self.slots, slots)
                .into_iter()
                .flatten()
                .for_each(|entry| self.place(entry));
        }
        self.place((key, value));
        self.len += 1;
        Ok(())
    }

    pub fn remove(&mut self, key: usize) -> Option<V> {
        let mut index = self.find(key)?;
        let (_, value) = self.slots[index].take()?;
        self.len -= 1;
        // The entries after the gap may have probed past it.
        loop {
            index = (index + 1) % self.slots.len();
            match self.slots[index].take() {
                Some(entry) => self.place(entry),
                None => return Some(value),
            }
        }
    }

    fn place(&mut self, entry: (usize, V)) {
        if let Some(index) = self.find(entry.0) {
            self.slots[index] = Some(entry);
        }
    }

    /// The slot that holds `key`, or else the empty one where it belongs.
    fn find(&self, key: usize) -> Option<usize> {
        let mask = self.slots.len().checked_sub(1)?;
        let home = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        (home..)
            .map(|index| index & mask)
            .find(|&index| self.slots[index].is_none_or(|(found, _)| found == key))
    }
}

impl<V: Copy> Default for AddressMap<V> {
    fn default() -> Self {
        Self::new()
    }
}
