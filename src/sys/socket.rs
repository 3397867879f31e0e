//! Making, binding and connecting sockets.

use core::ffi::c_int;

use super::address::SocketAddress;
use super::{Errno, Fd, OwnedFd, Result, check, check_size};

/// `kind` is `SOCK_STREAM` or `SOCK_DGRAM`, with `SOCK_NONBLOCK` and `SOCK_CLOEXEC` as needed.
pub fn open(family: c_int, kind: c_int) -> Result<OwnedFd> {
    open_with(family, kind, 0)
}

/// A non-blocking TCP socket that names its protocol, as tor's sandbox requires.
pub fn open_tcp(family: c_int) -> Result<OwnedFd> {
    open_with(family, libc::SOCK_STREAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC, libc::IPPROTO_TCP)
}

fn open_with(family: c_int, kind: c_int, protocol: c_int) -> Result<OwnedFd> {
    let flags = kind & (libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC);
    // SAFETY: no memory is involved.
    let call = |wanted| unsafe { libc::socket(family, kind & !flags | wanted, protocol) };
    OwnedFd::with_flags(flags, call, || call(0))
}

impl Fd {
    /// Writes to a connected socket, and raises no `SIGPIPE`.
    pub fn send(self, bytes: &[u8]) -> Result<usize> {
        // SAFETY: `bytes` is readable for its length.
        check_size(unsafe { libc::send(self.0, bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL) })
    }

    pub fn bind(self, address: &SocketAddress) -> Result<()> {
        // SAFETY: the address is readable for its size.
        check(unsafe { libc::bind(self.0, address.as_ptr(), address.size()) }).map(drop)
    }

    pub fn connect(self, address: &SocketAddress) -> Result<()> {
        // SAFETY: the address is readable for its size.
        check(unsafe { libc::connect(self.0, address.as_ptr(), address.size()) }).map(drop)
    }

    pub fn listen(self, backlog: c_int) -> Result<()> {
        // SAFETY: no memory is involved.
        check(unsafe { libc::listen(self.0, backlog) }).map(drop)
    }

    /// `flags` are `SOCK_NONBLOCK` and `SOCK_CLOEXEC`, for the new socket.
    pub fn accept(self, flags: c_int) -> Result<(OwnedFd, SocketAddress)> {
        let (socket, peer) = SocketAddress::fill(|at, size| {
            let size = core::ptr::from_mut(size);
            // SAFETY: the address is writable for its size.
            unsafe {
                OwnedFd::with_flags(
                    flags,
                    |flags| libc::accept4(self.0, at, size, flags),
                    || libc::accept(self.0, at, size),
                )
            }
        });
        Ok((socket?, peer))
    }

    /// The peer reads the end of the stream once it has read what was sent.
    pub fn shut_down_sending(self) -> Result<()> {
        // SAFETY: no memory is involved.
        check(unsafe { libc::shutdown(self.0, libc::SHUT_WR) }).map(drop)
    }

    pub fn local_address(self) -> Result<SocketAddress> {
        // SAFETY: the address is writable for its size.
        let (result, local) = SocketAddress::fill(|at, size| unsafe { libc::getsockname(self.0, at, size) });
        check(result).map(|_| local)
    }

    pub fn peer_address(self) -> Result<SocketAddress> {
        // SAFETY: the address is writable for its size.
        let (result, peer) = SocketAddress::fill(|at, size| unsafe { libc::getpeername(self.0, at, size) });
        check(result).map(|_| peer)
    }

    /// Fails with the socket's pending error, and clears it. This is how a connection attempt ends.
    pub fn take_error(self) -> Result<()> {
        match self.socket_option(libc::SO_ERROR)? {
            0 => Ok(()),
            error => Err(Errno(error)),
        }
    }

    pub(super) fn socket_option(self, name: c_int) -> Result<c_int> {
        let mut value: c_int = 0;
        let mut size = size_of_val(&value) as libc::socklen_t;
        // SAFETY: `value` is writable for `size` bytes.
        check(unsafe {
            libc::getsockopt(self.0, libc::SOL_SOCKET, name, (&raw mut value).cast(), &mut size)
        })?;
        Ok(value)
    }
}
