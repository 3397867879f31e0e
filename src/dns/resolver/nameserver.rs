//! A name server: its socket, its health, and whose turn it is.

use core::cell::Cell;
use core::net::SocketAddr;

use super::stream::Stream;
use super::{Error, Resolver};
use crate::dns::layout::log;
use crate::dns::wire::ResponseCode;
use crate::engine::call::Handler;
use crate::engine::time::Span;
use crate::event::{Deferred, Turn, Watch, What};
use crate::mem::Shared;
use crate::mem::cell::{cloned, lend, make_room};
use crate::sys::address::SocketAddress;
use crate::sys::log::{Severity, Text};
use crate::sys::options::BufferSide;
use crate::sys::{Errno, Fd, OwnedFd, interfaces, socket};
use crate::util::wire::address::parse_socket_address;

pub const PORT: u16 = 53;

pub type EndProbe = Handler<fn()>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddError {
    NoMemory,
    NoSocket,
    Unusable,
    Duplicate,
    BadAddress,
}

/// Why a server counts as down.
#[derive(Clone, Copy)]
pub enum Fault {
    Silent,
    Rejects(ResponseCode),
    Socket(Errno),
}

pub struct Nameserver {
    pub(super) resolver: Shared<Resolver>,
    pub address: SocketAddr,
    /// Stands for it in a query's set of servers asked. With more than 64 servers, some share a bit.
    pub bit: u64,
    /// Empty once the server has been removed.
    socket: Cell<Option<OwnedFd>>,
    pub(super) readable: Watch,
    pub(super) writable: Watch,
    fault: Cell<Option<Fault>>,
    /// Queries in a row that it left unanswered.
    timeouts: Cell<u32>,
    /// Replies to no query that the socket has had.
    pub(super) strays: Cell<u32>,
    probe_timer: Watch,
    probe_delay: Cell<Span>,
    /// Ends the probe that is under way.
    pub(super) end_probe: Cell<Option<EndProbe>>,
    /// The connection for queries that use TCP alone.
    stream: Cell<Option<Shared<Stream>>>,
    /// Changes of health are logged from the loop, where the hook may do anything.
    news: Deferred,
    reported_down: Cell<bool>,
}

impl Shared<Resolver> {
    pub fn add_server_by_text(&self, text: &[u8]) -> Result<(), AddError> {
        let Some(mut address) = parse_socket_address(text, interfaces::index) else {
            log(Severity::Warning, format_args!("Unable to parse nameserver address {}", Text(text)));
            return Err(AddError::BadAddress);
        };
        if address.port() == 0 {
            address.set_port(PORT);
        }
        self.add_server(address)
    }

    pub fn add_server(&self, address: SocketAddr) -> Result<(), AddError> {
        let guard = self.lock.acquire();
        if lend(&self.servers, |servers| servers.iter().any(|server| server.address == address)) {
            return Err(AddError::Duplicate);
        }
        let base = self.open_base().ok_or(AddError::Unusable)?;
        let socket = self.open_socket(address)?;
        let fd = socket.fd();
        let server = Shared::new(Nameserver {
            resolver: self.clone(),
            address,
            bit: 1 << (self.server_count() % 64),
            socket: Cell::new(Some(socket)),
            readable: Watch::new(),
            writable: Watch::new(),
            fault: Cell::new(None),
            timeouts: Cell::new(0),
            strays: Cell::new(0),
            probe_timer: Watch::new(),
            probe_delay: Cell::default(),
            end_probe: Cell::new(None),
            stream: Cell::new(None),
            news: Deferred::new(),
            reported_down: Cell::new(false),
        })
        .map_err(|_| AddError::NoMemory)?;
        let read = What::READ | What::PERSIST;
        Watch::bind(&server, |s| &s.readable, Some(base), fd, read, |server, _| server.receive());
        Watch::bind(&server, |s| &s.writable, Some(base), fd, What::WRITE, |server, _| server.flush());
        Watch::bind(
            &server,
            |s| &s.probe_timer,
            Some(base),
            Fd::NONE,
            What::NONE,
            |server, _| server.send_probe(),
        );
        if !self.keeps_loop {
            server.readable.set_background();
            server.probe_timer.set_background();
        }
        if let Err(error) = server.readable.add(None).and_then(|()| self.enlist(&server)) {
            server.close();
            return Err(if error == Errno::NOMEM { AddError::NoMemory } else { AddError::Unusable });
        }
        drop(guard);
        log(Severity::Debug, format_args!("Added nameserver {address}"));
        Ok(())
    }
}

impl Resolver {
    fn enlist(&self, server: &Shared<Nameserver>) -> Result<(), Errno> {
        make_room(&self.servers)?;
        self.open_base().ok_or(Errno::CANCELED)?;
        Ok(lend(&self.servers, |servers| servers.push(server.clone()))?)
    }

    pub(super) fn open_socket(&self, server: SocketAddr) -> Result<OwnedFd, AddError> {
        let family = SocketAddress::from(server).family();
        let kind = libc::SOCK_DGRAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
        let socket = socket::open(family, kind).map_err(|_| AddError::NoSocket)?;
        if let Some(local) = self.local_address_for(server) {
            socket.fd().bind(&local.into()).map_err(|_| AddError::Unusable)?;
        }
        let settings = &self.settings;
        for (side, size) in
            [(BufferSide::Receive, &settings.receive_buffer), (BufferSide::Send, &settings.send_buffer)]
        {
            if size.get() != 0 {
                socket.fd().set_buffer_size(side, size.get()).map_err(|_| AddError::Unusable)?;
            }
        }
        Ok(socket)
    }

    /// An outside address cannot be the source of packets to a server on loopback.
    pub(super) fn local_address_for(&self, server: SocketAddr) -> Option<SocketAddr> {
        self.settings.bind_to.get().filter(|_| !server.ip().is_loopback())
    }

    pub fn server_count(&self) -> usize {
        let _guard = self.lock.acquire();
        lend(&self.servers, |servers| servers.len())
    }

    pub fn server_address(&self, index: usize) -> Option<SocketAddr> {
        let _guard = self.lock.acquire();
        lend(&self.servers, |servers| servers.get(index).map(|server| server.address))
    }

    pub fn server_fd(&self, index: usize) -> Option<Fd> {
        let _guard = self.lock.acquire();
        lend(&self.servers, |servers| servers.get(index)?.fd())
    }

    /// The next server in turn. One that is up goes before one that is down.
    pub(super) fn next_server(&self) -> Option<Shared<Nameserver>> {
        self.pick_server(|server| server.is_down())
    }

    /// The next in turn among the servers of the lowest `rank`.
    pub(super) fn pick_server<R: Ord>(
        &self,
        rank: impl Fn(&Shared<Nameserver>) -> R,
    ) -> Option<Shared<Nameserver>> {
        lend(&self.servers, |servers| {
            let turn = self.turn.get().min(servers.len());
            let index = (turn..servers.len()).chain(0..turn).min_by_key(|&index| rank(&servers[index]))?;
            self.turn.set(index + 1);
            Some(servers[index].clone())
        })
    }

    pub(super) fn remove_servers(&self) {
        self.turn.set(0);
        self.servers.take().iter().for_each(|server| server.close());
    }
}

impl Nameserver {
    pub fn is_down(&self) -> bool {
        self.fault.get().is_some()
    }

    pub fn is_usable(&self) -> bool {
        !self.is_down() && self.fd().is_some()
    }

    pub(super) fn fd(&self) -> Option<Fd> {
        lend(&self.socket, |socket| socket.as_ref().map(OwnedFd::fd))
    }

    fn close(&self) {
        self.readable.delete();
        self.writable.delete();
        self.stop_probing();
        self.socket.take();
        self.replace_stream(None);
    }

    pub(super) fn stop_probing(&self) {
        self.probe_timer.delete();
        self.end_probe.take().inspect(|end| end.call());
    }

    pub fn shared_stream(&self) -> Result<Shared<Stream>, Errno> {
        if let Some(stream) = cloned(&self.stream).filter(|stream| stream.takes_more()) {
            return Ok(stream);
        }
        let stream = Stream::open(&self.resolver, self.address, true)?;
        self.replace_stream(Some(stream.clone()));
        // An allocation hook may have removed the server.
        if self.fd().is_none() {
            self.replace_stream(None);
        }
        Ok(stream)
    }

    fn replace_stream(&self, stream: Option<Shared<Stream>>) {
        self.stream.replace(stream).inspect(|old| old.retire());
    }

    /// After `AGAIN`, the queries that are marked unsent go out once there is room.
    pub fn send(&self, message: &[u8]) -> Result<(), Errno> {
        match self.fd().ok_or(Errno::BADF)?.send_to(message, &self.address.into()) {
            Err(error) if error.is_retriable() => self.writable.add(None).and(Err(Errno::AGAIN)),
            result => result.map(drop),
        }
    }
}

impl Shared<Nameserver> {
    pub fn note_timeout(&self) {
        self.timeouts.set(self.timeouts.get().saturating_add(1));
        if self.timeouts.get() > self.resolver.settings.max_timeouts.get().into() {
            self.mark_down(Fault::Silent);
        }
    }

    pub fn mark_up(&self) {
        self.timeouts.set(0);
        if self.fault.take().is_some() {
            self.stop_probing();
            self.report();
        }
    }

    pub fn mark_down(&self, fault: Fault) {
        if !self.is_down() && self.fd().is_some() {
            self.fault.set(Some(fault));
            self.probe_after(self.resolver.settings.first_probe_delay.get());
            self.report();
        }
    }

    pub fn probe_failed(&self) {
        self.probe_after(Span(
            self.probe_delay.get().0 * i64::from(self.resolver.settings.probe_backoff.get()),
        ));
    }

    fn probe_after(&self, delay: Span) {
        let delay = delay.min(self.resolver.settings.longest_probe_delay.get());
        self.probe_delay.set(delay);
        if self.probe_timer.add(Some(delay.into())).is_err() {
            // With no probe, only queries can show that it has recovered.
            self.mark_up();
        }
    }

    fn report(&self) {
        let Some(base) = self.resolver.open_base() else { return };
        Deferred::schedule(
            self,
            |server| &server.news,
            base,
            base.default_priority(),
            |server, turn| {
                if turn == Turn::Loop {
                    server.log_health();
                }
            },
        );
    }

    /// tor recognises these sentences.
    fn log_health(&self) {
        let guard = self.resolver.lock.acquire();
        if self.fd().is_none() || self.reported_down.replace(self.is_down()) == self.is_down() {
            return;
        }
        let all_down =
            lend(&self.resolver.servers, |servers| servers.iter().all(|server| server.reported_down.get()));
        let fault = self.fault.get();
        drop(guard);
        let say = |news: core::fmt::Arguments| {
            log(Severity::Message, format_args!("Nameserver {} {news}", self.address))
        };
        match fault {
            None => say(format_args!("is back up")),
            Some(Fault::Silent) => say(format_args!("has failed: request timed out.")),
            Some(Fault::Socket(error)) => say(format_args!("has failed: {error}")),
            Some(Fault::Rejects(ResponseCode(code))) => {
                let reason = Text(Error::describe(code.into()).to_bytes());
                say(format_args!("has failed: Bad response {code} ({reason})"));
            }
        }
        if all_down {
            log(Severity::Message, format_args!("All nameservers have failed"));
        }
    }
}
