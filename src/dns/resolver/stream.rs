//! A TCP connection to a name server (RFC 7766): one query's own, or shared by all that use TCP alone.

use core::cell::Cell;
use core::net::SocketAddr;

use super::Resolver;
use crate::dns::framed::Framed;
use crate::event::{Watch, What};
use crate::mem::Shared;
use crate::mem::shared_list::{Link, Member, SharedList};
use crate::probe::Work;
use crate::sys::address::SocketAddress;
use crate::sys::options::SocketOption;
use crate::sys::{Errno, Fd, OwnedFd, Result, socket};

/// How many connections a resolver may have, so that a peer cannot use up the program's descriptors.
const STREAM_LIMIT: usize = 128;
/// A connection on which this much waits to be sent takes no more queries.
const BACKLOG_LIMIT: usize = 1 << 20;

/// None of its watches keeps the loop running: the timers of its queries do.
pub struct Stream {
    resolver: Shared<Resolver>,
    framed: Framed,
    readable: Watch,
    writable: Watch,
    idle_timer: Watch,
    seats: SharedList<Seat>,
    /// Whether it outlasts its queries, for others to use.
    is_shared: Cell<bool>,
    has_replied: Cell<bool>,
}

/// A query's place on a connection, which it must leave.
pub struct Seat {
    link: Link<Self>,
    pub stream: Shared<Stream>,
    id: u16,
}

impl Member for Seat {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Stream {
    pub fn open(resolver: &Shared<Resolver>, server: SocketAddr, is_shared: bool) -> Result<Shared<Self>> {
        if resolver.streams.get() >= STREAM_LIMIT {
            return Err(Errno(libc::EMFILE));
        }
        let socket = connect(resolver.local_address_for(server), &server.into())?;
        let fd = socket.fd();
        if is_shared {
            let _ = fd.enable(SocketOption::NoDelay);
        }
        let stream = Shared::new(Self {
            resolver: resolver.clone(),
            framed: Framed::new(socket),
            readable: Watch::new(),
            writable: Watch::new(),
            idle_timer: Watch::new(),
            seats: SharedList::new(),
            is_shared: Cell::new(is_shared),
            has_replied: Cell::new(false),
        })?;
        let (base, read, write) =
            (resolver.base.get(), What::READ | What::PERSIST, What::WRITE | What::PERSIST);
        Watch::bind(&stream, |it| &it.readable, base, fd, read, |it, _| it.advance(Shared::<Self>::receive));
        Watch::bind(&stream, |it| &it.writable, base, fd, write, |it, _| it.advance(Shared::send));
        Watch::bind(
            &stream,
            |it| &it.idle_timer,
            base,
            Fd::NONE,
            What::NONE,
            |it, _| it.advance(Shared::expire),
        );
        stream.watches().into_iter().for_each(Watch::set_background);
        stream.readable.add(None)?;
        resolver.streams.update(|count| count + 1);
        Ok(stream)
    }

    fn watches(&self) -> [&Watch; 3] {
        [&self.readable, &self.writable, &self.idle_timer]
    }

    pub fn takes_more(&self) -> bool {
        self.is_shared.get() && self.framed.is_open() && self.framed.unsent() < BACKLOG_LIMIT
    }

    /// A server may close such a connection at any time, and be none the worse.
    pub fn has_replied(&self) -> bool {
        self.has_replied.get()
    }

    /// Takes no more queries, and closes once the last has left.
    pub fn retire(&self) {
        self.is_shared.set(false);
        self.rest();
    }

    fn rest(&self) {
        let linger = || self.idle_timer.add(Some(self.resolver.settings.tcp_idle_time.get().into())).is_ok();
        if self.seats.is_empty() && !(self.takes_more() && linger()) {
            self.close();
        }
    }

    fn close(&self) {
        self.watches().into_iter().for_each(Watch::delete);
        if self.framed.close() {
            self.resolver.streams.update(|count| count - 1);
        }
    }
}

fn connect(local: Option<SocketAddr>, server: &SocketAddress) -> Result<OwnedFd> {
    let socket = socket::open_tcp(server.family())?;
    if let Some(mut local) = local {
        local.set_port(0);
        socket.fd().bind(&local.into())?;
    }
    match socket.fd().connect(server) {
        Ok(()) | Err(Errno(libc::EINPROGRESS) | Errno::INTR) => Ok(socket),
        Err(error) => Err(error),
    }
}

impl Shared<Seat> {
    pub fn leave(&self) {
        self.stream.seats.remove(self);
        self.stream.rest();
    }
}

impl Shared<Stream> {
    /// Sends the query `id`. The outcome goes to the resolver's `take_from_stream`.
    pub fn join(&self, id: u16, message: &[u8]) -> Result<Shared<Seat>> {
        let seat = (|| {
            let seat = Shared::new(Seat { link: Link::default(), stream: self.clone(), id })?;
            self.framed.queue(message)?;
            // An allocation hook may have closed it.
            if self.framed.is_open() { self.writable.add(None).map(|()| seat) } else { Err(Errno::BADF) }
        })()
        .inspect_err(|_| self.retire())?;
        self.seats.push_back(seat.clone());
        self.idle_timer.delete();
        Ok(seat)
    }

    fn advance(&self, step: fn(&Self) -> Result<()>) {
        let _work = Work::Dns.begin();
        let _guard = self.resolver.lock.acquire();
        if let Err(error) = step(self) {
            self.close();
            while let Some(seat) = self.seats.pop_front() {
                self.resolver.take_from_stream(self, seat.id, Err(error));
            }
        }
        self.resolver.send_waiting();
    }

    fn send(&self) -> Result<()> {
        self.framed.send()?;
        if self.framed.unsent() == 0 {
            self.writable.delete();
        }
        Ok(())
    }

    fn receive(&self) -> Result<()> {
        if !self.framed.receive()? {
            return Err(Errno(libc::ECONNRESET));
        }
        let take = |message: &[u8]| {
            let id = message.first_chunk().map(|&id| u16::from_be_bytes(id));
            id.is_some_and(|id| self.resolver.take_from_stream(self, id, Ok(message)))
        };
        while let Some(was_awaited) = self.framed.take_message(take) {
            // Unless it is for a query that has left, nothing better will follow.
            if !was_awaited && !self.is_shared.get() && self.seats.len() == 1 {
                return Err(Errno(libc::EPROTO));
            }
            self.has_replied.update(|before| before || was_awaited);
        }
        Ok(())
    }

    fn expire(&self) -> Result<()> {
        self.retire();
        Ok(())
    }
}
