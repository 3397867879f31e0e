//! The clients of a port that serves TCP (RFC 7766). Queries may overlap, and be answered in any order.

use core::cell::Cell;

use super::{Port, Request};
use crate::dns::framed::Framed;
use crate::engine::time::Span;
use crate::event::{Base, Watch, What};
use crate::mem::shared_list::{Link, Member, SharedList};
use crate::mem::{NoMemory, Shared};
use crate::probe::Work;
use crate::stream::Listener;
use crate::sys::address::SocketAddress;
use crate::sys::options::SocketOption;
use crate::sys::{Errno, Fd, OwnedFd, Result};

/// No more of a client's queries are read while the program holds this many, or while replies wait for room.
const REQUEST_LIMIT: usize = 128;

pub struct Clients {
    base: Shared<Base>,
    listener: Shared<Listener>,
    all: SharedList<Client>,
    pub limit: Cell<usize>,
    /// Zero is no limit.
    pub idle_time: Cell<Span>,
}

impl Clients {
    pub fn new(base: &Shared<Base>, listener: &Shared<Listener>) -> Self {
        let (limit, idle_time) = (Cell::new(128), Cell::new(Span::from_secs(10)));
        Self { base: base.clone(), listener: listener.clone(), all: SharedList::new(), limit, idle_time }
    }

    /// Each client stays until the program has ended its requests.
    pub fn close(&self) {
        self.listener.free();
        self.all.iter().for_each(|client| client.settle());
    }
}

pub struct Client {
    link: Link<Self>,
    port: Shared<Port>,
    address: SocketAddress,
    framed: Framed,
    readable: Watch,
    writable: Watch,
    idle_timer: Watch,
    /// How many of its requests the program holds.
    requests: Cell<usize>,
    has_ended: Cell<bool>,
}

impl Member for Client {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Shared<Port> {
    /// A connection that is one too many, or cannot be set up, is closed.
    pub(super) fn accept(&self, fd: Fd, address: &SocketAddress) {
        let (socket, _guard) = (OwnedFd::adopt(fd), self.lock.acquire());
        let Some(clients) = self.clients.as_ref().filter(|clients| clients.all.len() < clients.limit.get())
        else {
            return;
        };
        if fd.set_nonblocking().is_err() {
            return;
        }
        let _ = fd.enable(SocketOption::NoDelay);
        let Ok(client) = Shared::new(Client {
            link: Link::default(),
            port: self.clone(),
            address: *address,
            framed: Framed::new(socket),
            readable: Watch::new(),
            writable: Watch::new(),
            idle_timer: Watch::new(),
            requests: Cell::new(0),
            has_ended: Cell::new(false),
        }) else {
            return;
        };
        let (base, read, write) =
            (Some(&clients.base), What::READ | What::PERSIST, What::WRITE | What::PERSIST);
        Watch::bind(&client, |it| &it.readable, base, fd, read, |it, _| it.advance(Shared::serve));
        Watch::bind(&client, |it| &it.writable, base, fd, write, |it, _| it.advance(|it| it.framed.send()));
        Watch::bind(
            &client,
            |it| &it.idle_timer,
            base,
            Fd::NONE,
            What::NONE,
            |it, _| it.advance(Shared::expire),
        );
        clients.all.push_back(client.clone());
        client.advance(Shared::restart_timer);
    }
}

impl Shared<Client> {
    /// The reply for a client that has gone is dropped.
    pub(super) fn queue_reply(&self, reply: &[u8]) -> core::result::Result<(), NoMemory> {
        if self.framed.is_open() { self.framed.queue(reply) } else { Ok(()) }
    }

    pub(super) fn end_request(&self) {
        self.requests.update(|count| count - 1);
        self.advance(|it| it.framed.send().and_then(|()| it.restart_timer()));
    }

    fn advance(&self, step: fn(&Self) -> Result<()>) {
        let _guard = self.port.lock.acquire();
        if self.framed.is_open() && step(self).is_ok() { self.settle() } else { self.close() }
    }

    fn is_heard(&self) -> bool {
        !self.port.closed.get() && self.requests.get() < REQUEST_LIMIT && self.framed.unsent() == 0
    }

    fn serve(&self) -> Result<()> {
        let _work = Work::Dns.begin();
        if self.is_heard() && !self.framed.has_message() && !self.framed.receive()? {
            self.has_ended.set(true);
        }
        let parse = |message: &[u8]| Request::parse(&self.port, message, self.address, Some(self));
        while let Some(request) = self.is_heard().then(|| self.framed.take_message(parse)).flatten() {
            let request = request.ok_or(Errno(libc::EPROTO))?;
            self.restart_timer()?;
            self.requests.update(|count| count + 1);
            self.port.hand_over(request);
        }
        Ok(())
    }

    /// A client that waits for the program is not idle.
    fn expire(&self) -> Result<()> {
        let is_waiting = self.requests.get() > 0 && self.framed.unsent() == 0;
        if is_waiting || self.idle_timer.is_added() { Ok(()) } else { Err(Errno(libc::ETIMEDOUT)) }
    }

    fn restart_timer(&self) -> Result<()> {
        let time = self.port.clients.as_ref().map(|clients| clients.idle_time.get());
        let time = time.filter(|&time| time > Span::ZERO);
        self.idle_timer.delete();
        time.map_or(Ok(()), |time| self.idle_timer.add(Some(time.into())))
    }

    /// Closes the connection if it is done, and otherwise watches for what it needs next.
    fn settle(&self) {
        let (has_unsent, has_message) = (self.framed.unsent() > 0, self.framed.has_message());
        let is_done = self.port.closed.get() || self.has_ended.get() && !has_unsent && !has_message;
        let want = |watch: &Watch, is_wanted: bool| {
            if !is_wanted {
                watch.delete();
            }
            !is_wanted || watch.add(None).is_ok()
        };
        let goes_on = self.framed.is_open()
            && !(is_done && self.requests.get() == 0)
            && want(&self.writable, has_unsent)
            && want(&self.readable, self.is_heard() && !self.has_ended.get());
        if !goes_on {
            self.close();
        } else if has_message && self.is_heard() {
            self.readable.activate_later(What::READ);
        }
    }

    fn close(&self) {
        [&self.readable, &self.writable, &self.idle_timer].into_iter().for_each(Watch::delete);
        self.framed.close();
        self.port.clients.as_ref().inspect(|clients| _ = clients.all.remove(self));
    }
}
