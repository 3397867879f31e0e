//! The DNS server: a UDP port that hands each query to the program, and sends its replies.

mod request;

use core::cell::Cell;

pub use request::{Content, Refused, Request};

use super::layout::OnRequest;
use super::wire::{Datagram, Header, Reader};
use super::{DATAGRAMS_PER_TURN, RECEIVE_LIMIT};
use crate::engine::lock::Lock;
use crate::event::{Base, Watch, What};
use crate::mem::shared_list::{Link, Member, SharedList};
use crate::mem::{NoMemory, Shared};
use crate::probe::Work;
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd};

/// An `evdns_server_port`. Its lock also covers its requests, and is held while the callback runs, so
/// that no callback is running once another thread has closed the port.
pub struct Port {
    lock: Lock,
    /// Closed once the port is and the last request has ended.
    socket: Cell<Fd>,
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
    reply: Datagram,
    client: SocketAddress,
}

impl Member for Unsent {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Port {
    /// Owns `socket` if it succeeds.
    pub fn open(base: &Shared<Base>, socket: Fd, callback: OnRequest) -> Result<Shared<Self>, Errno> {
        let port = Lock::new().and_then(|lock| {
            Shared::new(Self {
                lock,
                socket: Cell::new(socket),
                callback,
                readable: Watch::new(),
                writable: Watch::new(),
                unsent: SharedList::new(),
                requests: Cell::new(0),
                closed: Cell::new(false),
            })
        });
        let port = port.map_err(|_| Errno::NOMEM)?;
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
        self.release_socket_if_done();
    }

    fn end_request(&self) {
        self.requests.set(self.requests.get() - 1);
        self.release_socket_if_done();
    }

    fn release_socket_if_done(&self) {
        if self.closed.get() && self.requests.get() == 0 {
            self.send_unsent();
            self.writable.delete();
            let _ = self.socket.replace(Fd::NONE).close();
        }
    }

    /// Returns false if the socket is full. Any other failure is a lost datagram, which clients expect.
    fn try_send(&self, reply: &Datagram, client: &SocketAddress) -> bool {
        !self.socket.get().send_to(reply, client).is_err_and(Errno::is_retriable)
    }

    fn send(&self, reply: &Datagram, client: &SocketAddress) -> Result<(), NoMemory> {
        if self.unsent.is_empty() && self.try_send(reply, client) {
            return Ok(());
        }
        let unsent = Shared::new(Unsent { link: Link::default(), reply: *reply, client: *client })?;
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
            let Ok((header, reader)) = Reader::open(message) else { continue };
            if header.has(Header::RESPONSE) {
                continue;
            }
            if let Some(request) = Request::parse(self, &header, reader, client) {
                self.requests.set(self.requests.get() + 1);
                self.callback.call(request);
            }
        }
    }
}
