//! hosts(5), and the table that it fills.

use core::net::SocketAddr;

use super::words::lines;
use crate::mem::{NoMemory, Vec};
use crate::util::wire::address::parse_socket_address;

/// Ends a chain. No entry has this index.
const END: u32 = u32::MAX;

/// One name on one line.
struct Entry {
    /// Where the name ends in `Hosts::names`. It starts where the previous entry's ends.
    name_end: u32,
    next: u32,
    /// Its port is 0.
    address: SocketAddr,
}

/// Addresses by name, whatever its case.
///
/// A chained hash table with at least as many buckets as entries; each chain is in reverse file order.
#[derive(Default)]
pub struct Hosts {
    names: Vec<u8>,
    entries: Vec<Entry>,
    buckets: Vec<u32>,
}

impl Hosts {
    /// Adds all the entries of a file, or none. Like glibc, this passes over lines with no valid address.
    pub fn load(
        &mut self,
        text: &[u8],
        interface_index: impl Fn(&[u8]) -> Option<u32>,
    ) -> Result<(), NoMemory> {
        let (names, entries) = (self.names.len(), self.entries.len());
        self.append(text, interface_index).and_then(|()| self.index_from(entries)).inspect_err(|_| {
            self.names.truncate(names);
            self.entries.truncate(entries);
        })
    }

    /// The addresses of `name`, in the order they were loaded.
    pub fn find(&self, name: &[u8]) -> Result<Vec<SocketAddr>, NoMemory> {
        let mut found = Vec::new();
        let mut index = self.buckets.get(self.bucket(name)).map_or(END, |&first| first) as usize;
        while let Some(entry) = self.entries.get(index) {
            if self.name(index).eq_ignore_ascii_case(name) {
                found.push(entry.address)?;
            }
            index = entry.next as usize;
        }
        found.reverse();
        Ok(found)
    }

    fn append(
        &mut self,
        text: &[u8],
        interface_index: impl Fn(&[u8]) -> Option<u32>,
    ) -> Result<(), NoMemory> {
        for (mut words, _comment) in lines(text, b"#") {
            let address = words.next().and_then(|word| parse_socket_address(word, &interface_index));
            let Some(address) = address.filter(|address| address.port() == 0) else {
                continue;
            };
            for name in words {
                self.names.extend_from_slice(name)?;
                // No name is empty, so this bounds the number of entries too.
                let name_end = u32::try_from(self.names.len()).map_err(|_| NoMemory)?;
                self.entries.push(Entry { name_end, next: END, address })?;
            }
        }
        Ok(())
    }

    fn index_from(&mut self, mut first: usize) -> Result<(), NoMemory> {
        if self.entries.len() > self.buckets.len() {
            self.buckets.resize(self.entries.len().next_power_of_two(), END)?;
            self.buckets.fill(END);
            first = 0;
        }
        for index in first..self.entries.len() {
            let bucket = self.bucket(self.name(index));
            self.entries[index].next = core::mem::replace(&mut self.buckets[bucket], index as u32);
        }
        Ok(())
    }

    fn name(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.entries[previous].name_end);
        &self.names[start as usize..self.entries[index].name_end as usize]
    }

    fn bucket(&self, name: &[u8]) -> usize {
        hash_name(name) & self.buckets.len().wrapping_sub(1)
    }
}

/// FNV-1a of the name in lower case, with the better mixed upper half folded in.
pub fn hash_name(name: &[u8]) -> usize {
    let hash = name.iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0000_01b3)
    });
    (hash ^ hash >> 32) as usize
}
