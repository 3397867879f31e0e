//! What both ends of a connection share: its stream, its current request and its lifetime.

mod guest;
mod layers;
mod timeouts;
mod traffic;

use core::cell::Cell;
use core::ffi::c_int;

pub(super) use guest::Guest;
use libc::{sockaddr, timeval};

use super::client::Client;
use super::layout::{OnConnection, OnDrained};
use super::reader::{Limits, Reader};
use super::request::Bit;
use super::server::{HangupWatch, Pipeline};
use super::wire::framing::Framing;
use super::wire::head::Kind;
use super::{Request, Server};
use crate::buffer::Buffer;
use crate::event::{Base, Watch};
use crate::mem::cell::{cloned, lend};
use crate::mem::shared_list::{Link, Member};
use crate::mem::{Box, CString, NoMemory, Shared};
use crate::stream::{Bev, Ways};
use crate::sys::address::SocketAddress;
use crate::sys::options::SocketOption;
use crate::sys::{Errno, Fd};
use crate::{flags, stream};

/// The timeout of a client that set none, and of any connection whose timeout is set to null.
pub(super) const DEFAULT_TIMEOUT: timeval = timeval { tv_sec: 50, tv_usec: 0 };

flags! {
    /// The flags of `evhttp_connection_set_flags`.
    pub struct Options: c_int {
        const REUSE_ADDRESS = 0x08;
        const READ_ON_WRITE_ERROR = 0x10;
        const LINGERING_CLOSE = 0x20;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// A client without a socket or a request.
    Disconnected,
    /// A client without a socket, until its timer fires.
    Pausing,
    Connecting,
    /// A connected client without a request.
    Idle,
    /// A client in its close callback.
    Closing,
    /// Waiting for a message, or in the middle of one.
    Reading,
    /// The program holds back the rest of a server's request.
    Paused,
    /// A server's request is with the program.
    Handling,
    /// A server has started a reply that the program has yet to end.
    Streaming,
    /// A part of a server's streamed reply was lost, and its timer will close the connection.
    Broken,
    /// A whole message waits in the output.
    Writing,
    /// A server's connection carries a WebSocket session.
    Upgraded,
    /// A server has sent its last byte, and waits for the peer to close.
    Lingering,
    Freed,
}

pub(super) enum Role {
    Incoming(Shared<Server>),
    Outgoing(Box<Client>),
}

/// `struct evhttp_connection`.
pub struct Connection {
    pub(super) stream: Bev,
    pub(super) role: Role,
    pub(super) phase: Cell<Phase>,
    pub(super) current: Cell<Option<Shared<Request>>>,
    pub(super) reader: Reader,
    /// Whether the connection ends with the current exchange.
    pub(super) spent: Cell<bool>,
    /// Whether a server's connection takes no request after this one, whatever that asks for.
    pub(super) is_last: Cell<bool>,
    /// Whether it came past the server's limit.
    pub(super) is_surplus: Cell<bool>,
    /// How the body ends, while the program looks at the head of a request.
    pub(super) held_framing: Cell<Option<Framing>>,
    pub(super) guest: Cell<Option<Guest>>,
    /// Whether the peer has closed its sending side.
    pub(super) input_ended: Cell<bool>,
    /// Set while the parts of a message go into the output, which a filter may empty in between.
    pub(super) composing: Cell<bool>,
    /// What the program added to its streamed reply meanwhile, and whether it ended the reply.
    pub(super) held_back: Cell<Option<Shared<Buffer>>>,
    pub(super) end_held_back: Cell<bool>,
    /// Whether more input came behind a server's request than may wait. All of it is dropped.
    pub(super) overrun: Cell<bool>,
    pub(super) hangup: Cell<Option<Shared<HangupWatch>>>,
    /// Whether the hangup watch has sent the first byte of the next reply.
    pub(super) sent_first_byte: Cell<bool>,
    /// Whether the program has heard that the client of its unanswered request has gone.
    pub(super) client_gone: Cell<bool>,
    pub(super) pipeline: Pipeline,
    pub(super) has_no_delay: Cell<bool>,
    /// How often `close_notify` has found no room.
    pub(super) parting_attempts: Cell<u16>,
    /// How much of a finished reply was still under the connection's filter at the last look.
    unsent_below: Cell<usize>,
    /// The same for any other message, at the last timeout of each side.
    unsent_at_timeout: [Cell<usize>; 2],
    pub(super) on_drained: Cell<Option<OnDrained>>,
    pub(super) on_close: Cell<Option<OnConnection>>,
    pub(super) timeout: Cell<Option<timeval>>,
    /// For reading and for writing, in place of `timeout`.
    pub(super) side_timeouts: [Cell<Option<timeval>>; 2],
    pub(super) timer: Watch,
    pub(super) host: CString,
    pub(super) port: u16,
    pub(super) address: Cell<SocketAddress>,
    link: Link<Self>,
    this: Cell<Option<Shared<Self>>>,
}

impl Member for Connection {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Connection {
    /// Takes over `stream`, unless it fails.
    pub(super) fn new(stream: &Bev, role: Role, host: CString, port: u16) -> Result<Shared<Self>, NoMemory> {
        let (kind, phase) = match role {
            Role::Incoming(_) => (Kind::Request, Phase::Reading),
            Role::Outgoing(_) => (Kind::Response, Phase::Disconnected),
        };
        let connection = Shared::new(Self {
            stream: stream.clone(),
            role,
            phase: Cell::new(phase),
            current: Cell::new(None),
            reader: Reader::new(kind),
            spent: Cell::new(false),
            is_last: Cell::new(false),
            is_surplus: Cell::new(false),
            held_framing: Cell::new(None),
            guest: Cell::new(None),
            input_ended: Cell::new(false),
            composing: Cell::new(false),
            held_back: Cell::new(None),
            end_held_back: Cell::new(false),
            overrun: Cell::new(false),
            hangup: Cell::new(None),
            sent_first_byte: Cell::new(false),
            client_gone: Cell::new(false),
            pipeline: Pipeline::default(),
            has_no_delay: Cell::new(false),
            parting_attempts: Cell::new(0),
            unsent_below: Cell::new(0),
            unsent_at_timeout: Default::default(),
            on_drained: Cell::new(None),
            on_close: Cell::new(None),
            timeout: Cell::new(None),
            side_timeouts: Default::default(),
            timer: Watch::new(),
            host,
            port,
            address: Cell::new(SocketAddress::NONE),
            link: Link::default(),
            this: Cell::new(None),
        })?;
        connection.this.set(Some(connection.clone()));
        connection.take_stream();
        Ok(connection)
    }

    pub fn stream(&self) -> &Bev {
        &self.stream
    }

    pub fn base(&self) -> Option<Shared<Base>> {
        self.stream.base()
    }

    /// Moves a connection that has not been used yet to `base`.
    pub fn set_base(&self, base: &Shared<Base>) {
        if self.stream.set_base(base).is_err() {
            crate::warn!("evhttp: this connection's bufferevent cannot move to another base");
        }
    }

    pub fn server(&self) -> Option<&Shared<Server>> {
        match &self.role {
            Role::Incoming(server) => Some(server),
            Role::Outgoing(_) => None,
        }
    }

    pub fn is_outgoing(&self) -> bool {
        self.server().is_none()
    }

    /// Whether no request is queued or in progress.
    pub fn is_idle(&self) -> bool {
        cloned(&self.current).is_none()
    }

    /// The name that a client was given, or the address that a server accepted, and the port.
    pub fn peer(&self) -> (&CString, u16) {
        (&self.host, self.port)
    }

    /// The peer's address for C, or null while it is unknown.
    pub fn address_ptr(&self) -> *const sockaddr {
        let known = self.address.get() != SocketAddress::NONE;
        if known { self.address.as_ptr().cast() } else { core::ptr::null() }
    }

    pub fn change_limits(&self, change: impl FnOnce(Limits) -> Limits) {
        self.reader.limits.set(change(self.reader.limits.get()));
    }

    pub fn set_options(&self, options: Options) -> Result<(), Errno> {
        if !(options - Options::REUSE_ADDRESS - Options::READ_ON_WRITE_ERROR - Options::LINGERING_CLOSE)
            .is_empty()
        {
            return Err(Errno::INVAL);
        }
        self.reader.lingers.set(options.intersects(Options::LINGERING_CLOSE));
        if let Some(client) = self.client() {
            client.options.set(options);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn is_current(&self, request: &Shared<Request>) -> bool {
        lend(&self.current, |current| current.as_ref() == Some(request))
    }

    /// Whether it waits for a message, or for more of one.
    pub(super) fn is_receiving(&self) -> bool {
        matches!(self.phase.get(), Phase::Reading | Phase::Paused)
    }

    pub(super) fn is_connected(&self) -> bool {
        use Phase::*;
        !matches!(self.phase.get(), Disconnected | Pausing | Connecting | Closing | Freed)
    }

    /// Whether no message of ours is half sent. Only then may TLS vouch that the peer has got everything.
    pub(super) fn is_between_messages(&self) -> bool {
        use Phase::*;
        matches!(self.phase.get(), Idle | Reading | Paused | Handling | Upgraded | Lingering)
            && !self.client_gone.get()
    }

    /// A program that keeps its `SSL` may free it in the close callback, or before the connection.
    pub(super) fn owns_tls_sessions(&self) -> bool {
        self.stream
            .layers()
            .all(|stream| !stream.speaks_tls() || stream.options().intersects(stream::Options::CLOSE_ON_FREE))
    }

    /// Keeps the end of a message from waiting for the peer to acknowledge the part before it.
    pub(super) fn stop_delaying(&self) {
        // Only TCP has the option, and only TCP delays.
        let _ = Errno::preserved(|| self.stream.fd().enable(SocketOption::NoDelay));
    }

    /// Tells the peer that nothing more will come, even if another process shares the socket.
    pub(super) fn shut_down(&self) -> Option<Fd> {
        let fd = Some(self.stream.fd()).filter(|&fd| fd != Fd::NONE)?;
        // A socket that never connected, or was reset, has nothing to shut down.
        let _ = fd.shut_down_sending();
        Some(fd)
    }
}

impl Shared<Connection> {
    pub fn set_on_close(&self, callback: Option<OnConnection>) {
        self.on_close.set(callback);
        self.stop_watching_for_hangup();
        self.watch_for_hangup();
    }

    /// Closes the connection, and frees those of its requests that the program does not own.
    pub fn free(&self) {
        let (connected, is_orderly) = (self.is_connected(), self.is_between_messages());
        if self.phase.replace(Phase::Freed) == Phase::Freed {
            return;
        }
        self.send_owed_replies();
        self.timer.delete();
        self.stop_watching_for_hangup();
        if let Some(server) = self.server() {
            server.unlist_connection(self);
        }
        self.dismiss_guest();
        if connected {
            self.report_close();
        }
        let waiting = core::iter::from_fn(|| self.client()?.waiting.pop_front());
        for request in self.current.take().into_iter().chain(waiting) {
            request.connection.set(None);
            request.release();
        }
        if is_orderly && self.owns_tls_sessions() {
            self.stream.end_tls_sessions();
        }
        let own_fd =
            self.shut_down().filter(|_| !self.stream.options().intersects(stream::Options::CLOSE_ON_FREE));
        self.stream.disable_briefly(Ways::BOTH);
        if self.stream.options().intersects(stream::Options::STABLE_FD) {
            // With no descriptor there is nothing to register, so nothing can fail.
            let _ = self.stream.set_fd(Fd::NONE);
        }
        self.stream.free();
        if let Some(fd) = own_fd {
            let _ = fd.close();
        }
        self.this.set(None);
    }

    /// Lets go of a request that is being freed.
    #[inline]
    pub(super) fn forget(&self, request: &Shared<Request>) {
        let was_current = self.is_current(request);
        if was_current {
            self.current.set(None);
        }
        match self.client() {
            Some(_) if was_current => self.reset(),
            Some(client) => drop(client.waiting.remove(request)),
            None if was_current && self.client_gone.get() => self.abandon_soon(),
            // The rest of the request must not be read as the next one.
            None if was_current && !request.has(Bit::Finished) && self.is_receiving() => self.break_off(),
            None => {}
        }
    }

    pub(super) fn report_close(&self) {
        if let Some(callback) = cloned(&self.on_close) {
            callback.call(self);
        }
    }
}
