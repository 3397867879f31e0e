//! The DNS server: a UDP or TCP port that hands each query to the program, and sends its replies.

mod request;
mod tcp;

use core::cell::Cell;

pub use request::{Content, Refused, Request};

use self::tcp::Clients;
use super::layout::OnRequest;
use super::{DATAGRAMS_PER_TURN, RECEIVE_LIMIT};
use crate::engine::lock::Lock;
use crate::event::{Base, Watch, What};
use crate::mem::shared_list::{Link, Member, SharedList};
use crate::mem::{NoMemory, Shared, Vec};
use crate::probe::Work;
use crate::stream::Listener;
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd};

/// An `evdns_server_port`. Its lock also covers its requests, and is held while the callback runs, so
/// that no callback is running once another thread has closed the port.
pub struct Port {
    lock: Lock,
    /// Closed once the port is and the last request has ended. A TCP port has `clients` instead.
    socket: Cell<Fd>,
    clients: Option<Clients>,
    knows_edns: bool,
    callback: OnRequest,
    readable: Watch,
    writable: Watch,
    /// Replies that found the socket full. While there are any, no more queries are read.
    unsent: SharedList<Unsent>,
    requests: Cell<usize>,
    closed: Cell<bool>,
}

struct Unsent {
    link: Link<Self>,
    reply: Vec<u8>,
    client: SocketAddress,
}

impl Member for Unsent {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Port {
    fn new(
        socket: Fd,
        clients: Option<Clients>,
        knows_edns: bool,
        callback: OnRequest,
    ) -> Result<Shared<Self>, NoMemory> {
        Shared::new(Self {
            lock: Lock::new()?,
            socket: Cell::new(socket),
            clients,
            knows_edns,
            callback,
            readable: Watch::new(),
            writable: Watch::new(),
            unsent: SharedList::new(),
            requests: Cell::new(0),
            closed: Cell::new(false),
        })
    }

    /// Frees `listener` when it is closed, if this succeeds.
    pub fn listen(
        base: &Shared<Base>,
        listener: &Shared<Listener>,
        callback: OnRequest,
    ) -> Result<Shared<Self>, Errno> {
        let port = Self::new(Fd::NONE, Some(Clients::new(base, listener)), true, callback)?;
        listener.set_callbacks(|callbacks| {
            callbacks.set_handler(&port, |port, _, fd, peer| port.accept(fd, peer))
        })?;
        Ok(port)
    }

    /// Lets `change` set the limits of a TCP port.
    pub fn with_clients(&self, change: impl FnOnce(&Clients)) -> Option<()> {
        let _guard = self.lock.acquire();
        self.clients.as_ref().map(change)
    }

    /// Owns `socket` if it succeeds.
    pub fn open(
        base: &Shared<Base>,
        socket: Fd,
        knows_edns: bool,
        callback: OnRequest,
    ) -> Result<Shared<Self>, Errno> {
        let port = Self::new(socket, None, knows_edns, callback)?;
        let (read, write) = (What::READ | What::PERSIST, What::WRITE | What::PERSIST);
        Watch::bind(&port, |port| &port.readable, Some(base), socket, read, |port, _| port.receive());
        Watch::bind(&port, |port| &port.writable, Some(base), socket, write, |port, _| port.flush());
        port.readable.add(None)?;
        Ok(port)
    }

    /// Takes no more queries. Those that the program holds can still be answered.
    pub fn close(&self) {
        let _guard = self.lock.acquire();
        self.closed.set(true);
        self.readable.delete();
        self.clients.as_ref().inspect(|clients| clients.close());
        self.release_socket_if_done();
    }

    fn hand_over(&self, request: Shared<Request>) {
        self.requests.set(self.requests.get() + 1);
        // An allocation hook may have closed the port.
        if self.closed.get() {
            request.dismiss();
        } else if !request.has_unknown_version() {
            self.callback.call(request);
        } else if request.respond(0).is_err() {
            request.dismiss();
        }
    }

    fn end_request(&self) {
        self.requests.set(self.requests.get() - 1);
        self.release_socket_if_done();
    }

    fn release_socket_if_done(&self) {
        if self.closed.get() && self.requests.get() == 0 && self.clients.is_none() {
            self.send_unsent();
            self.writable.delete();
            let _ = self.socket.replace(Fd::NONE).close();
        }
    }

    /// Returns false if the socket is full. Any other failure is a lost datagram, which clients expect.
    fn try_send(&self, reply: &[u8], client: &SocketAddress) -> bool {
        !self.socket.get().send_to(reply, client).is_err_and(Errno::is_retriable)
    }

    fn send(&self, reply: &[u8], client: &SocketAddress) -> Result<(), NoMemory> {
        if self.unsent.is_empty() && self.try_send(reply, client) {
            return Ok(());
        }
        let unsent =
            Shared::new(Unsent { link: Link::default(), reply: Vec::from_slice(reply)?, client: *client })?;
        self.writable.add(None).map_err(|_| NoMemory)?;
        self.unsent.push_back(unsent);
        self.readable.delete();
        Ok(())
    }

    fn send_unsent(&self) {
        while self.unsent.first().is_some_and(|unsent| self.try_send(&unsent.reply, &unsent.client)) {
            self.unsent.pop_front();
        }
    }

    fn flush(&self) {
        let _guard = self.lock.acquire();
        self.send_unsent();
        if self.unsent.is_empty() && (self.closed.get() || self.readable.add(None).is_ok()) {
            self.writable.delete();
        }
    }
}

impl Shared<Port> {
    fn receive(&self) {
        let _work = Work::Dns.begin();
        let _guard = self.lock.acquire();
        let mut buffer = [0; RECEIVE_LIMIT];
        for _ in 0..DATAGRAMS_PER_TURN {
            if self.closed.get() || !self.unsent.is_empty() {
                return;
            }
            let Ok((message, client)) = self.socket.get().receive_from(&mut buffer) else { return };
            if let Some(request) = Request::parse(self, message, client, None) {
                self.hand_over(request);
            }
        }
    }
}
