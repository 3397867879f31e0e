//! Descriptor flags and socket options.

use core::ffi::c_int;

use super::{Fd, Result, check};

/// The socket options that are switched on with a 1.
#[derive(Clone, Copy, Debug)]
pub enum SocketOption {
    ReuseAddress,
    ReusePort,
    KeepAlive,
    Ipv6Only,
    /// Small writes do not wait for earlier ones to be acknowledged. What waits already is sent.
    NoDelay,
    /// `accept` waits for the connection's first data, for about a second.
    DeferAccept,
}

#[derive(Clone, Copy, Debug)]
pub enum BufferSide {
    Receive,
    Send,
}

impl Fd {
    pub fn set_nonblocking(self) -> Result<()> {
        self.add_flag(libc::F_GETFL, libc::F_SETFL, libc::O_NONBLOCK)
    }

    pub fn set_close_on_exec(self) -> Result<()> {
        self.add_flag(libc::F_GETFD, libc::F_SETFD, libc::FD_CLOEXEC)
    }

    fn add_flag(self, get: c_int, set: c_int, flag: c_int) -> Result<()> {
        // SAFETY: both commands that read flags take no argument.
        let flags = check(unsafe { libc::fcntl(self.0, get) })?;
        if flags & flag == 0 {
            // SAFETY: both commands that write flags take an integer.
            check(unsafe { libc::fcntl(self.0, set, flags | flag) })?;
        }
        Ok(())
    }

    pub fn enable(self, option: SocketOption) -> Result<()> {
        self.switch(option, true)
    }

    pub fn switch(self, option: SocketOption, on: bool) -> Result<()> {
        let (level, name) = match option {
            SocketOption::ReuseAddress => (libc::SOL_SOCKET, libc::SO_REUSEADDR),
            SocketOption::ReusePort => (libc::SOL_SOCKET, libc::SO_REUSEPORT),
            SocketOption::KeepAlive => (libc::SOL_SOCKET, libc::SO_KEEPALIVE),
            SocketOption::Ipv6Only => (libc::IPPROTO_IPV6, libc::IPV6_V6ONLY),
            SocketOption::NoDelay => (libc::IPPROTO_TCP, libc::TCP_NODELAY),
            SocketOption::DeferAccept => (libc::IPPROTO_TCP, libc::TCP_DEFER_ACCEPT),
        };
        self.set_option(level, name, on.into())
    }

    /// Has TCP ask after `idle` silent seconds whether the peer is there, and give up after about as long again.
    pub fn set_keep_alive_time(self, idle: c_int) -> Result<()> {
        const PROBES: c_int = 3;
        self.set_option(libc::IPPROTO_TCP, libc::TCP_KEEPIDLE, idle)?;
        self.set_option(libc::IPPROTO_TCP, libc::TCP_KEEPINTVL, (idle / PROBES).max(1))?;
        self.set_option(libc::IPPROTO_TCP, libc::TCP_KEEPCNT, PROBES)
    }

    pub fn set_buffer_size(self, side: BufferSide, bytes: c_int) -> Result<()> {
        let name = match side {
            BufferSide::Receive => libc::SO_RCVBUF,
            BufferSide::Send => libc::SO_SNDBUF,
        };
        self.set_option(libc::SOL_SOCKET, name, bytes)
    }

    /// Takes the options that programs set on a TCP socket that is connecting, where `other` has them changed.
    pub fn copy_options_of(self, other: Fd) {
        use libc::*;
        const SO_BINDTOIFINDEX: c_int = 62;
        let levels: [(c_int, &[c_int]); 4] = [
            (SOL_SOCKET, &[SO_KEEPALIVE, SO_MARK, SO_PRIORITY, SO_BINDTOIFINDEX]),
            (IPPROTO_TCP, &[TCP_NODELAY, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT, TCP_USER_TIMEOUT]),
            (IPPROTO_IP, &[IP_TOS, IP_FREEBIND, IP_TRANSPARENT]),
            (IPPROTO_IPV6, &[IPV6_TCLASS]),
        ];
        for (level, name) in
            levels.into_iter().flat_map(|(level, names)| names.iter().map(move |&name| (level, name)))
        {
            if let Some(value) =
                other.int_option(level, name).filter(|&value| self.int_option(level, name) != Some(value))
            {
                let _ = self.set_option(level, name, value);
            }
        }
    }

    fn int_option(self, level: c_int, name: c_int) -> Option<c_int> {
        let mut value: c_int = 0;
        let mut size = size_of_val(&value) as libc::socklen_t;
        // SAFETY: `value` is writable for `size` bytes.
        check(unsafe { libc::getsockopt(self.0, level, name, (&raw mut value).cast(), &mut size) })
            .ok()
            .map(|_| value)
    }

    fn set_option(self, level: c_int, name: c_int, value: c_int) -> Result<()> {
        let size = size_of_val(&value) as libc::socklen_t;
        // SAFETY: `value` is readable for `size` bytes.
        check(unsafe { libc::setsockopt(self.0, level, name, (&raw const value).cast(), size) }).map(drop)
    }
}
