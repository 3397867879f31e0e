//! Reads and writes memory through a file: another process's, or what we share with it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::{io, slice};

use super::patience;
use crate::probe::layout::{Plain, zeroed};

pub struct Memory(pub File);

impl Memory {
    pub(super) fn of_process(folder: &str) -> io::Result<Self> {
        File::options().read(true).write(true).open(format!("{folder}/mem")).map(Self)
    }

    /// Fails with `UnexpectedEof` once the process has ended or started another program.
    pub fn read_exactly(&self, address: u64, into: &mut [u8]) -> io::Result<()> {
        patience::watch(|| self.0.read_exact_at(into, address))
    }

    /// As much of `length` bytes as is mapped.
    pub fn bytes(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let count = patience::watch(|| self.0.read_at(&mut bytes, address)).unwrap_or(0);
        bytes.truncate(count);
        bytes
    }

    pub fn records<T: Plain>(&self, address: u64, count: usize) -> io::Result<Vec<T>> {
        let mut records: Vec<T> = (0..count).map(|_| zeroed()).collect();
        // SAFETY: the vector has that many bytes, all of them set, and any bytes are a `T`.
        let bytes = unsafe { slice::from_raw_parts_mut(records.as_mut_ptr().cast(), count * size_of::<T>()) };
        self.read_exactly(address, bytes).map(|()| records)
    }

    pub fn record<T: Plain>(&self, address: u64) -> io::Result<T> {
        Ok(self.records(address, 1)?.remove(0))
    }

    pub fn write(&self, address: u64, word: u64) -> io::Result<()> {
        patience::watch(|| self.0.write_all_at(&word.to_ne_bytes(), address))
    }
}
