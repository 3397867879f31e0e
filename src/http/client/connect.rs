//! A client's socket: opening it, trying again, and dropping it.

use libc::timeval;

use super::Client;
use crate::engine::time::Span;
use crate::http::connection::{DEFAULT_TIMEOUT, Phase};
use crate::http::{Connection, Options, RequestError, socket};
use crate::mem::cell::lend;
use crate::mem::shared_list::SharedList;
use crate::mem::{CString, Shared};
use crate::stream::{Bev, Ways, What};
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd, OwnedFd};

const DEFAULT_CONNECT_TIMEOUT: timeval = timeval { tv_sec: 45, tv_usec: 0 };
const MAX_RETRY_DELAY: Span = Span::from_millis(3_600_000);

impl Client {
    pub(in crate::http) fn set_connect_timeout(&self, timeout: Option<timeval>) {
        self.connect_timeout.set(timeout.or(Some(DEFAULT_CONNECT_TIMEOUT)));
    }

    /// A socket bound to the local address, if the program chose one.
    pub(super) fn local_socket(&self) -> Result<Option<OwnedFd>, Errno> {
        let port = self.local_port.get();
        lend(&self.local_host, |host| match host {
            None if port == 0 => Ok(None),
            None => socket::bound(None, port, false).map(Some),
            Some(Ok(host)) => socket::bound(Some(host), port, false).map(Some),
            Some(Err(error)) => Err((*error).into()),
        })
    }

    /// The delay before the next attempt, if one is allowed. As in libevent, only a success restarts the count.
    fn next_retry(&self) -> Option<Span> {
        let made = self.retries.get();
        if u32::try_from(self.max_retries.get()).is_ok_and(|most| made >= most) {
            return None;
        }
        self.retries.set(made.saturating_add(1));
        let double = |delay: Span, _| (delay + delay).min(MAX_RETRY_DELAY);
        Some((0..made.min(64)).fold(self.first_retry_delay.get(), double))
    }
}

impl Connection {
    pub(in crate::http) fn apply_connect_timeout(&self, client: &Client) -> Result<(), Errno> {
        let timeout = client.connect_timeout.get().or(self.timeout.get()).or(Some(DEFAULT_CONNECT_TIMEOUT));
        self.stream.set_timeouts(timeout, timeout)
    }
}

impl Shared<Connection> {
    /// Starts to connect. A failure reaches the callbacks of the requests, perhaps before this returns.
    pub(super) fn connect(&self, client: &Client, socket: Option<OwnedFd>) {
        self.phase.set(Phase::Connecting);
        self.take_stream();
        if let Err(error) = self.dial(client, socket)
            && self.phase.get() == Phase::Connecting
        {
            error.set();
            self.on_connect_failed(What::ERROR);
        }
    }

    fn dial(&self, client: &Client, socket: Option<OwnedFd>) -> Result<(), Errno> {
        self.close_socket();
        if let Some(socket) = socket {
            let result = self.stream.set_fd(socket.fd());
            if self.stream.fd() == socket.fd() {
                socket.release();
            }
            result?;
        }
        self.apply_connect_timeout(client)?;
        self.stream.enable(Ways::WRITE)?;
        // The end of the last connection disabled the stream that met it, and a filter does not undo that.
        self.stream.layers_below().try_for_each(|stream| stream.enable(Ways::BOTH))?;

        let address = self.address.get();
        let reuses =
            client.options.get().intersects(Options::REUSE_ADDRESS) && address != SocketAddress::NONE;
        if reuses || client.has_fixed_address.get() {
            return self.stream.connect(Some(&address));
        }
        // A URI gives an IPv6 address in brackets.
        let host = match self.host.to_bytes() {
            [b'[', host @ .., b']'] | host => CString::new(host)?,
        };
        crate::dns::connect(
            &self.stream,
            client.resolver.as_ref(),
            client.family.get(),
            Some(&host),
            self.port,
        )
    }

    pub(in crate::http) fn on_connected(&self) {
        let Some(client) = self.client().filter(|_| self.phase.get() == Phase::Connecting) else { return };
        client.retries.set(0);
        self.remember_address();
        let timed = self.apply_timeouts(Some(DEFAULT_TIMEOUT));
        if self.phase.get() != Phase::Connecting {
            return;
        }
        self.phase.set(Phase::Idle);
        match timed {
            Ok(()) => self.send_next(),
            Err(_) => self.fail(RequestError::Buffer),
        }
    }

    /// A refusal or a timeout may pass, so it is retried. Anything else fails the current request.
    pub(super) fn on_connect_failed(&self, what: What) {
        let refused = Errno::last() == Errno(libc::ECONNREFUSED) && self.stream.dns_error() == 0;
        self.remember_address();
        if refused || what.intersects(What::TIMEOUT) { self.retry() } else { self.fail(RequestError::Eof) }
    }

    /// When no attempt is left, every request completes with status 0.
    fn retry(&self) {
        let Some(client) = self.client() else { return };
        self.reset();
        if let Some(delay) = client.next_retry() {
            return self.wake_after(Some(delay.into()));
        }
        let unsent = SharedList::new();
        while let Some(request) = self.promote().and_then(|_| self.detach_current()) {
            unsent.push_back(request);
        }
        while let Some(request) = unsent.pop_front() {
            request.report_done(&request);
            request.release();
        }
        self.free_if_disowned();
    }

    /// Drops the socket. The next one is opened from the loop: by then the stream has reported all that
    /// it had to say of this one, and a run of failures cannot deepen the stack.
    pub(in crate::http) fn reset(&self) {
        let (connected, is_orderly) = (self.is_connected(), self.is_between_messages());
        let is_open = !matches!(self.phase.get(), Phase::Freed | Phase::Closing);
        let Some(client) = self.client().filter(|_| is_open) else { return };
        self.phase.set(Phase::Closing);
        Errno::preserved(|| {
            self.stream.disable(Ways::BOTH);
            if connected {
                self.report_close();
            }
            if is_orderly && self.phase.get() == Phase::Closing {
                self.stream.end_tls_sessions();
            }
            if self.phase.get() == Phase::Closing {
                let closed = self.close_socket();
                // Before the first connection, what waits below is the program's own preamble.
                let cleared = !connected || self.clear_below();
                if !closed || !cleared || self.composing.get() {
                    client.has_leftovers.set(true);
                }
            }
            if self.phase.get() == Phase::Closing {
                self.phase.set(Phase::Pausing);
                self.promote();
                self.wake_after(None);
            }
        });
    }

    pub(in crate::http) fn on_pause_over(&self) {
        if self.phase.get() == Phase::Pausing
            && self.client().is_some_and(|client| client.has_leftovers.take())
        {
            self.close_socket();
            self.clear_below();
        }
        let Some(client) = self.client().filter(|_| self.phase.get() == Phase::Pausing) else { return };
        if self.promote().is_none() {
            self.phase.set(Phase::Disconnected);
            return self.free_if_disowned();
        }
        match client.local_socket() {
            Ok(socket) => self.connect(client, socket),
            Err(_) => self.retry(),
        }
    }

    fn remember_address(&self) {
        // A Unix socket's peer gives the path that it was bound with, which may be relative.
        if let Some(address) =
            self.stream.peer_address().filter(|_| self.address.get().family() != libc::AF_UNIX)
        {
            self.address.set(address);
        }
    }

    /// Returns false if a buffer was in mid-change.
    fn clear_below(&self) -> bool {
        let clear = |all, stream: Bev| all & stream.input().try_clear() & stream.output().try_clear();
        self.stream.layers_below().fold(true, clear)
    }

    /// Also stops a lookup, and makes a TLS stream ready for a new handshake. Returns false if OpenSSL is
    /// in the middle of using the socket.
    fn close_socket(&self) -> bool {
        let fd = self.shut_down();
        // With no descriptor there is nothing to register, so nothing else can fail.
        if self.stream.set_fd(Fd::NONE) == Err(Errno(libc::EBUSY)) {
            return false;
        }
        if let Some(fd) = fd {
            let _ = fd.close();
        }
        self.stream.input().clear();
        self.stream.output().clear();
        self.spent.set(false);
        self.input_ended.set(false);
        true
    }
}
