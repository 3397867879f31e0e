//! One question and its reply over TCP (RFC 7766), after a truncated datagram.

use core::cell::Cell;
use core::net::SocketAddr;

use super::{Error, Query};
use crate::event::{Watch, What};
use crate::mem::cell::lend;
use crate::mem::{Shared, Vec};
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd, OwnedFd, socket};

/// How many connections a resolver may have, so that a peer cannot use up the program's descriptors.
const STREAM_LIMIT: usize = 128;

pub struct Stream {
    query: Shared<Query>,
    /// Empty once closed.
    socket: Cell<Option<OwnedFd>>,
    watch: Watch,
    /// What is left to send, and then what has arrived. Both start with a length of two bytes.
    unsent: Cell<Vec<u8>>,
    received: Cell<Vec<u8>>,
}

/// When TCP fails, what remains is that the reply was truncated.
fn failure(error: Errno) -> Error {
    if error == Errno::NOMEM { Error::NoMemory } else { Error::Truncated }
}

impl Stream {
    /// The outcome goes to the query's `take_stream_result`. The query must close the stream.
    pub fn open(query: &Shared<Query>, server: SocketAddr, message: &[u8]) -> Result<Shared<Self>, Error> {
        let resolver = &query.resolver;
        if resolver.streams.get() >= STREAM_LIMIT {
            return Err(Error::Truncated);
        }
        let mut unsent = Vec::from_slice(&(message.len() as u16).to_be_bytes())?;
        unsent.extend_from_slice(message)?;
        let socket = connect(resolver.local_address_for(server), &server.into()).map_err(failure)?;
        let fd = socket.fd();
        let stream = Shared::new(Self {
            query: query.clone(),
            socket: Cell::new(Some(socket)),
            watch: Watch::new(),
            unsent: Cell::new(unsent),
            received: Cell::default(),
        })?;
        stream.wait_for(fd, What::WRITE)?;
        resolver.streams.set(resolver.streams.get() + 1);
        Ok(stream)
    }

    pub fn close(&self) {
        self.watch.delete();
        if self.socket.take().is_some() {
            let streams = &self.query.resolver.streams;
            streams.set(streams.get() - 1);
        }
    }
}

fn connect(local: Option<SocketAddr>, server: &SocketAddress) -> Result<OwnedFd, Errno> {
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

impl Shared<Stream> {
    fn wait_for(&self, fd: Fd, what: What) -> Result<(), Error> {
        let base = self.query.resolver.base.get();
        Watch::bind(
            self,
            |stream| &stream.watch,
            base,
            fd,
            what | What::PERSIST,
            |stream, _| stream.advance(),
        );
        self.watch.add(None).map_err(failure)
    }

    fn advance(&self) {
        let resolver = &self.query.resolver;
        let _guard = resolver.lock.acquire();
        let Some(fd) = lend(&self.socket, |socket| socket.as_ref().map(OwnedFd::fd)) else { return };
        let is_sent = lend(&self.unsent, |unsent| unsent.is_empty());
        let step = if is_sent { self.receive(fd) } else { self.send(fd) };
        lend(&self.received, |received| {
            if let Some(result) = step.map(|()| whole_message(received)).transpose() {
                self.query.take_stream_result(result);
            }
        });
        resolver.send_waiting();
    }

    /// A connection that failed says so here.
    fn send(&self, fd: Fd) -> Result<(), Error> {
        let is_sent = lend(&self.unsent, |unsent| {
            let count = transferred(fd.send(unsent))?.unwrap_or(0);
            drop(unsent.drain(..count));
            Ok::<_, Error>(unsent.is_empty())
        })?;
        if is_sent { self.wait_for(fd, What::READ) } else { Ok(()) }
    }

    /// Memory grows with what has arrived, not with the length that the peer announced.
    fn receive(&self, fd: Fd) -> Result<(), Error> {
        let mut chunk = [0; 1024];
        match transferred(fd.read(&mut chunk))? {
            None => Ok(()),
            Some(0) => Err(Error::Truncated),
            Some(count) => Ok(lend(&self.received, |received| received.extend_from_slice(&chunk[..count]))?),
        }
    }
}

/// The count of a transfer, or nothing if it should be tried again.
fn transferred(result: Result<usize, Errno>) -> Result<Option<usize>, Error> {
    result.map(Some).or_else(|error| if error.is_retriable() { Ok(None) } else { Err(failure(error)) })
}

fn whole_message(received: &[u8]) -> Option<&[u8]> {
    let (len, rest) = received.split_first_chunk()?;
    rest.get(..usize::from(u16::from_be_bytes(*len)))
}
