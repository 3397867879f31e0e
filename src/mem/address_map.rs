//! A hash table keyed by address.

#[cfg(test)]
mod tests;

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

    /// Inserts into the map that `with` lends to its argument. Memory is allocated and freed only between two
    /// loans, since the program's allocator may call back in and use the map.
    pub fn insert(with: impl Fn(&mut dyn FnMut(&mut Self)), key: usize, value: V) -> Result<(), NoMemory> {
        loop {
            let mut outcome = Ok(());
            with(&mut |map| outcome = map.insert_in_room(key, value));
            let Err(count) = outcome else { return Ok(()) };
            let mut slots = Vec::new();
            slots.resize(count, None)?;
            with(&mut |map| map.grow_into(&mut slots));
        }
    }

    /// Moves into the empty `slots` if they are more, and leaves its own there.
    fn grow_into(&mut self, slots: &mut Vec<Option<(usize, V)>>) {
        if slots.len() > self.slots.len() {
            core::mem::swap(&mut self.slots, slots);
            slots.iter().flatten().for_each(|&entry| self.place(entry));
        }
    }

    /// Never allocates. If there is no room, it returns the number of slots that it needs.
    fn insert_in_room(&mut self, key: usize, value: V) -> Result<(), usize> {
        if let Some(present) = self.get_mut(key) {
            *present = value;
            return Ok(());
        }
        if self.len * 2 >= self.slots.len() {
            return Err((self.slots.len() * 2).max(16));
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
        let home = ((key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        (home & mask..)
            .map(|index| index & mask)
            .find(|&index| self.slots[index].is_none_or(|(found, _)| found == key))
    }
}

impl<V: Copy> Default for AddressMap<V> {
    fn default() -> Self {
        Self::new()
    }
}
