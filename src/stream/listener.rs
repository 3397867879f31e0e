//! Accepting connections.

use core::cell::Cell;
use core::ffi::{c_int, c_uint};

use super::layout::listener::Callbacks;
use crate::engine::lock::{Guard, Lock};
use crate::engine::time::Span;
use crate::event::{Base, Timeout, Watch, What};
use crate::mem::Shared;
use crate::probe::Work;
use crate::sys::address::SocketAddress;
use crate::sys::options::SocketOption;
use crate::sys::{Errno, Fd, OwnedFd, Result, socket};
use crate::{flags, warn};

const DEFAULT_BACKLOG: c_int = 128;
/// How many connections are accepted before the loop polls again.
const ACCEPTS_PER_TURN: usize = 32;
/// The shortest and the longest wait after a failed `accept`.
const BACKOFF_MS: (u32, u32) = (8, 512);

flags! {
    pub struct ListenOptions: c_uint {
        const LEAVE_SOCKETS_BLOCKING = 1 << 0;
        const CLOSE_ON_FREE = 1 << 1;
        const CLOSE_ON_EXEC = 1 << 2;
        const REUSEABLE = 1 << 3;
        const THREADSAFE = 1 << 4;
        const DISABLED = 1 << 5;
        const DEFERRED_ACCEPT = 1 << 6;
        const REUSEABLE_PORT = 1 << 7;
        const BIND_IPV6ONLY = 1 << 8;
        const BIND_IPV4_AND_IPV6 = 1 << 9;
    }
}

impl ListenOptions {
    fn exec_flag(self) -> c_int {
        if self.intersects(Self::CLOSE_ON_EXEC) { libc::SOCK_CLOEXEC } else { 0 }
    }

    fn accept_flags(self) -> c_int {
        self.exec_flag() | if self.intersects(Self::LEAVE_SOCKETS_BLOCKING) { 0 } else { libc::SOCK_NONBLOCK }
    }
}

/// Accepts while it is enabled and has a callback. Callbacks run without its lock.
pub struct Listener {
    lock: Lock,
    base: Shared<Base>,
    /// Watches the socket, or is a timer during a backoff.
    watch: Watch,
    callbacks: Callbacks,
    fd: Fd,
    options: ListenOptions,
    enabled: Cell<bool>,
    /// The last wait; zero since the last success.
    backoff_ms: Cell<u32>,
    /// While a callback runs, closing the socket is left to its caller.
    accepting: Cell<bool>,
    freed: Cell<bool>,
}

impl Listener {
    /// A `backlog` of zero means that `fd` listens already, and a negative one takes the default.
    /// On failure `fd` stays open.
    pub fn new(base: &Shared<Base>, fd: Fd, options: ListenOptions, backlog: c_int) -> Result<Shared<Self>> {
        if backlog != 0 {
            fd.listen(if backlog < 0 { DEFAULT_BACKLOG } else { backlog })?;
        }
        let listener = Shared::new(Self {
            lock: if options.intersects(ListenOptions::THREADSAFE) { Lock::new()? } else { Lock::none() },
            base: base.clone(),
            watch: Watch::new(),
            callbacks: Callbacks::default(),
            fd,
            options,
            enabled: Cell::new(!options.intersects(ListenOptions::DISABLED)),
            backoff_ms: Cell::new(0),
            accepting: Cell::new(false),
            freed: Cell::new(false),
        })?;
        Watch::bind(&listener, |it| &it.watch, Some(base), fd, What::READ | What::PERSIST, Self::on_ready);
        Ok(listener)
    }

    /// Listens on a new socket.
    pub fn bind(
        base: &Shared<Base>,
        address: &SocketAddress,
        options: ListenOptions,
        backlog: c_int,
    ) -> Result<Shared<Self>> {
        if backlog == 0 {
            return Err(Errno::INVAL);
        }
        let socket =
            socket::open(address.family(), libc::SOCK_STREAM | libc::SOCK_NONBLOCK | options.exec_flag())?;
        for (flag, option) in [
            (ListenOptions::NONE, SocketOption::KeepAlive),
            (ListenOptions::REUSEABLE, SocketOption::ReuseAddress),
            (ListenOptions::REUSEABLE_PORT, SocketOption::ReusePort),
            (ListenOptions::DEFERRED_ACCEPT, SocketOption::DeferAccept),
            (ListenOptions::BIND_IPV6ONLY, SocketOption::Ipv6Only),
        ] {
            if options.contains(flag) {
                socket.fd().enable(option)?;
            }
        }
        if options.intersects(ListenOptions::BIND_IPV4_AND_IPV6) {
            socket.fd().switch(SocketOption::Ipv6Only, false)?;
        }
        socket.fd().bind(address)?;
        let listener = Self::new(base, socket.fd(), options, backlog)?;
        socket.release();
        Ok(listener)
    }

    pub fn fd(&self) -> Fd {
        self.fd
    }

    pub fn base(&self) -> &Shared<Base> {
        &self.base
    }

    /// Lets `change` replace the callbacks, and then starts or stops accepting to match.
    pub fn set_callbacks(&self, change: impl FnOnce(&Callbacks)) -> Result<()> {
        let _guard = self.lock.acquire();
        change(&self.callbacks);
        self.update_watch()
    }

    pub fn enable(&self) -> Result<()> {
        let _guard = self.lock.acquire();
        self.enabled.set(true);
        self.update_watch()
    }

    /// Does not wait for a callback that another thread is running.
    pub fn disable(&self) {
        let _guard = self.lock.acquire();
        self.enabled.set(false);
        self.watch.delete();
    }

    pub fn free(&self) {
        let _guard = self.lock.acquire();
        self.watch.delete();
        if !self.freed.replace(true) && !self.accepting.get() {
            self.close();
        }
    }

    fn close(&self) {
        if self.options.intersects(ListenOptions::CLOSE_ON_FREE) {
            drop(OwnedFd::adopt(self.fd));
        }
    }

    fn is_willing(&self) -> bool {
        self.enabled.get() && !self.freed.get() && self.callbacks.accept_callback().is_some()
    }

    fn update_watch(&self) -> Result<()> {
        if !self.is_willing() {
            self.watch.delete();
            return Ok(());
        }
        if self.watch.fd() != self.fd {
            self.watch.retarget(self.fd, What::READ | What::PERSIST);
        }
        self.watch.add(None)
    }

    fn on_ready(this: &Shared<Self>, what: What) {
        let _work = Work::Io.begin();
        let mut guard = this.lock.acquire();
        if this.freed.get() {
            return;
        }
        this.accepting.set(true);
        let outcome = if what.intersects(What::READ) {
            Self::accept_some(this, &mut guard)
        } else {
            this.update_watch()
        };
        if let Err(errno) = outcome {
            match this.callbacks.error_callback().filter(|_| what.intersects(What::READ)) {
                Some(callback) => guard.unlocked(|| {
                    errno.set();
                    callback.call(this);
                }),
                None => this.back_off(errno),
            }
        }
        this.accepting.set(false);
        if this.freed.get() {
            this.close();
        }
    }

    fn accept_some(this: &Shared<Self>, guard: &mut Guard<'_>) -> Result<()> {
        let mut allowed = 0..ACCEPTS_PER_TURN;
        while let Some(call) = this.callbacks.accept_callback().filter(|_| this.is_willing()) {
            if allowed.next().is_none() {
                // Staying active keeps `EVLOOP_ONCE` from returning before the backlog is empty.
                this.watch.activate_later(What::READ);
                break;
            }
            match this.fd.accept(this.options.accept_flags()) {
                Ok((socket, peer)) => {
                    this.backoff_ms.set(0);
                    guard.unlocked(|| call(this, socket, peer));
                }
                Err(errno) if errno.is_retriable() || errno == Errno(libc::ECONNABORTED) => break,
                Err(errno) => return Err(errno),
            }
        }
        Ok(())
    }

    /// The connection that could not be accepted keeps the socket readable, so watching it would spin.
    fn back_off(&self, errno: Errno) {
        let last = self.backoff_ms.get();
        let delay = (last * 2).clamp(BACKOFF_MS.0, BACKOFF_MS.1);
        self.backoff_ms.set(delay);
        self.watch.retarget(Fd::NONE, What::NONE);
        if self.watch.add(Some(Timeout::from(Span::from_millis(delay.into())))).is_err() {
            // With no memory for a timer, trying again at once is all that is left.
            self.watch.activate_later(What::TIMEOUT);
        }
        if last == 0 {
            warn!("Cannot accept on descriptor {}, and will keep trying: {errno}", self.fd);
        }
    }
}
