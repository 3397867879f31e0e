//! Sending and receiving single datagrams.

use libc::MSG_DONTWAIT;

use super::address::SocketAddress;
use super::{Fd, Result, check_size};

impl Fd {
    /// Never waits, even on a blocking socket.
    pub fn send_to(self, bytes: &[u8], to: &SocketAddress) -> Result<usize> {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: both the bytes and the address are readable for their lengths.
        check_size(unsafe { libc::sendto(self.0, start, len, MSG_DONTWAIT, to.as_ptr(), to.size()) })
    }

    /// Never waits, even on a blocking socket. A datagram that is longer than `into` is cut.
    pub fn receive_from(self, into: &mut [u8]) -> Result<(&[u8], SocketAddress)> {
        let (start, len) = (into.as_mut_ptr().cast(), into.len());
        let (count, from) = SocketAddress::fill(|address, size| {
            // SAFETY: both the bytes and the address are writable for their lengths.
            check_size(unsafe { libc::recvfrom(self.0, start, len, MSG_DONTWAIT, address, size) })
        });
        Ok((&into[..count?], from))
    }
}
