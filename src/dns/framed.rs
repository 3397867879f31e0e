//! Messages over TCP, each behind a length of two bytes (RFC 1035, section 4.2.2).

use core::cell::Cell;

use crate::mem::cell::lend;
use crate::mem::{NoMemory, Vec};
use crate::sys::{Errno, Fd, OwnedFd, Result};

/// A non-blocking connection, with what is left to send and what has arrived.
pub struct Framed {
    /// Empty once closed.
    socket: Cell<Option<OwnedFd>>,
    unsent: Cell<Vec<u8>>,
    received: Cell<Vec<u8>>,
}

impl Framed {
    pub fn new(socket: OwnedFd) -> Self {
        Self { socket: Cell::new(Some(socket)), unsent: Cell::default(), received: Cell::default() }
    }

    fn fd(&self) -> Result<Fd> {
        lend(&self.socket, |socket| socket.as_ref().map(OwnedFd::fd)).ok_or(Errno::BADF)
    }

    pub fn is_open(&self) -> bool {
        self.fd().is_ok()
    }

    /// Returns whether it was open.
    pub fn close(&self) -> bool {
        self.socket.take().is_some()
    }

    pub fn unsent(&self) -> usize {
        lend(&self.unsent, |unsent| unsent.len())
    }

    /// Adds all of `message`, or nothing.
    pub fn queue(&self, message: &[u8]) -> core::result::Result<(), NoMemory> {
        let len = u16::try_from(message.len()).map_err(|_| NoMemory)?;
        lend(&self.unsent, |unsent| {
            unsent.reserve(2 + message.len())?;
            unsent.extend_from_slice(&len.to_be_bytes())?;
            unsent.extend_from_slice(message)
        })
    }

    /// Sends what there is room for. A connection that could not be made says so here.
    pub fn send(&self) -> Result<()> {
        lend(&self.unsent, |unsent| {
            if !unsent.is_empty() {
                let count = transferred(self.fd()?.send(unsent))?.unwrap_or(0);
                drop(unsent.drain(..count));
            }
            Ok(())
        })
    }

    /// Reads once, and returns false at the end. Memory grows with what has arrived, not with the length that the
    /// peer announced.
    pub fn receive(&self) -> Result<bool> {
        let mut chunk = [0; 2048];
        let Some(count) = transferred(self.fd()?.read(&mut chunk))? else { return Ok(true) };
        lend(&self.received, |received| received.extend_from_slice(&chunk[..count]))?;
        Ok(count > 0)
    }

    pub fn has_message(&self) -> bool {
        self.is_open() && lend(&self.received, |received| first_message(received).is_some())
    }

    /// Shows `take` the next message if it is whole, and then drops it.
    pub fn take_message<R>(&self, take: impl FnOnce(&[u8]) -> R) -> Option<R> {
        lend(&self.received, |received| {
            let message = first_message(received).filter(|_| self.is_open())?;
            let (len, result) = (message.len(), take(message));
            drop(received.drain(..2 + len));
            Some(result)
        })
    }
}

/// The count of a transfer, or nothing if it should be tried again.
fn transferred(result: Result<usize>) -> Result<Option<usize>> {
    result.map(Some).or_else(|error| if error.is_retriable() { Ok(None) } else { Err(error) })
}

fn first_message(received: &[u8]) -> Option<&[u8]> {
    let (len, rest) = received.split_first_chunk()?;
    rest.get(..usize::from(u16::from_be_bytes(*len)))
}
