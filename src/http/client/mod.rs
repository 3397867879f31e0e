//! A client's connection: a queue of requests, sent one at a time.

mod connect;
mod exchange;

use core::cell::Cell;
use core::ffi::{CStr, c_int};

use libc::timeval;

use super::connection::{Phase, Role};
use super::layout::MethodNamer;
use super::wire::Version;
use super::wire::head::Kind;
use super::wire::text::find_break;
use super::{Connection, Method, Options, Request, RequestError};
use crate::dns::Resolver;
use crate::engine::time::Span;
use crate::event::Base;
use crate::mem::cell::cloned;
use crate::mem::shared_list::SharedList;
use crate::mem::{Box, CString, NoMemory, Shared, Vec};
use crate::stream;
use crate::stream::{Bev, Side};
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd};

/// A request goes out in steps, so that a server that refuses it early is heard before all of it is sent.
const UPLOAD_STEP: usize = 64 << 10;

/// What only a client's connection has.
pub struct Client {
    /// The requests behind the current one.
    pub(super) waiting: SharedList<Request>,
    pub(super) options: Cell<Options>,
    resolver: Option<Shared<Resolver>>,
    pub family: Cell<c_int>,
    /// Without the memory to keep it, connecting fails: another address might be one that must not be used.
    local_host: Cell<Option<Result<CString, NoMemory>>>,
    pub local_port: Cell<u16>,
    /// Whether the connection's address is all that it has, with no name to look up.
    has_fixed_address: Cell<bool>,
    connect_timeout: Cell<Option<timeval>>,
    pub method_namer: Cell<Option<MethodNamer>>,
    /// Negative for no limit.
    pub max_retries: Cell<c_int>,
    pub first_retry_delay: Cell<Span>,
    retries: Cell<u32>,
    /// Whether the connection frees itself when it has neither a socket nor a request.
    pub disowned: Cell<bool>,
    /// Whether the current request's body waits for `100 Continue`.
    holds_body: Cell<bool>,
    /// Whether the response has no length and does not announce a close, so that a pause ends it too.
    ends_when_quiet: Cell<bool>,
    /// Whether a reset came in the middle of the stream's work, and has to be repeated from the loop.
    has_leftovers: Cell<bool>,
}

impl Client {
    pub const DEFAULT_RETRY_DELAY: Span = Span::from_millis(2000);

    /// The name of one of the program's own methods, and whether it has a body.
    fn own_method(&self, bit: u32) -> Option<(Vec<u8>, bool)> {
        self.method_namer.get().filter(|_| bit > Method::ALL_BITS)?.name_of(bit)
    }

    pub fn set_local_host(&self, host: Option<&CStr>) {
        self.local_host.set(host.map(|host| CString::new(host.to_bytes())));
    }
}

impl Connection {
    /// A connection to `port` of `host`, which opens with its first request. It takes over `stream` unless
    /// this fails. Without a `resolver`, looking up a name blocks.
    pub fn outgoing(
        base: Option<&Shared<Base>>,
        resolver: Option<Shared<Resolver>>,
        stream: Option<Bev>,
        host: &CStr,
        port: u16,
    ) -> Result<Shared<Self>, NoMemory> {
        let host = CString::new(host.to_bytes())?;
        let role = Role::Outgoing(Box::new(Client {
            waiting: SharedList::new(),
            options: Cell::default(),
            resolver,
            family: Cell::new(libc::AF_UNSPEC),
            local_host: Cell::new(None),
            local_port: Cell::new(0),
            has_fixed_address: Cell::new(false),
            connect_timeout: Cell::new(None),
            method_namer: Cell::new(None),
            max_retries: Cell::new(0),
            first_retry_delay: Cell::new(Client::DEFAULT_RETRY_DELAY),
            retries: Cell::new(0),
            disowned: Cell::new(false),
            holds_body: Cell::new(false),
            ends_when_quiet: Cell::new(false),
            has_leftovers: Cell::new(false),
        })?);
        if let Some(stream) = stream {
            return Self::new(&stream, role, host, port);
        }
        let stream = stream::socket::new(base, Fd::NONE, stream::Options::STABLE_FD).map_err(|_| NoMemory)?;
        let paced = stream.set_max_single(Side::Write, UPLOAD_STEP).map_err(|_| NoMemory);
        paced.and_then(|()| Self::new(&stream, role, host, port)).inspect_err(|_| stream.free())
    }

    /// A connection over a `stream` that is connected, or about to be.
    pub fn over(stream: Bev) -> Result<Shared<Self>, NoMemory> {
        let address = stream.peer_address().unwrap_or(SocketAddress::NONE);
        let (host, port) = super::socket::describe(&address)?;
        let connection = Self::outgoing(None, None, Some(stream), &host, port)?;
        connection.fix_address(address);
        connection.phase.set(Phase::Connecting);
        connection.stop_delaying();
        connection.on_connected();
        Ok(connection)
    }

    /// Has a client connect to `address`, and look up no name.
    pub fn fix_address(&self, address: SocketAddress) {
        self.address.set(address);
        self.client().inspect(|client| client.has_fixed_address.set(true));
    }

    pub fn client(&self) -> Option<&Client> {
        match &self.role {
            Role::Outgoing(client) => Some(client),
            Role::Incoming(_) => None,
        }
    }

    /// The request whose turn it is.
    fn promote(&self) -> Option<Shared<Request>> {
        let request = self.current.take().or_else(|| self.client()?.waiting.pop_front());
        self.current.set(request.clone());
        request
    }

    /// Takes the current request off the connection.
    fn detach_current(&self) -> Option<Shared<Request>> {
        let request = self.current.take()?;
        request.connection.set(None);
        Some(request)
    }
}

impl Shared<Connection> {
    /// Queues `request`. If this fails no callback is called, and the request is freed unless the program owns it.
    pub fn make_request(&self, request: &Shared<Request>, method: u32, target: &[u8]) -> Result<(), Errno> {
        let result = self.enqueue(request, method, target);
        if result.is_err() {
            request.release();
        }
        result
    }

    fn enqueue(&self, request: &Shared<Request>, method: u32, target: &[u8]) -> Result<(), Errno> {
        let client = self.client().ok_or(Errno::INVAL)?;
        let is_known = Method::from_bit(method).is_some() || client.own_method(method).is_some();
        if !is_known || find_break(target).is_some() || request.connection().is_some() {
            return Err(Errno::INVAL);
        }
        request.target.set(Some(CString::new(target)?));
        request.set_kind(Kind::Request);
        request.method_bit.set(method);
        if request.version() == (Version { major: 0, minor: 0 }) {
            request.set_version(Version::HTTP_1_1);
        }
        let socket = if self.phase.get() == Phase::Disconnected { client.local_socket()? } else { None };
        if self.phase.get() == Phase::Freed {
            return Err(Errno::INVAL);
        }

        request.connection.set(Some(self.clone()));
        client.waiting.push_back(request.clone());
        self.promote();
        match self.phase.get() {
            Phase::Disconnected => self.connect(client, socket),
            Phase::Idle => self.send_next(),
            _ => {}
        }
        Ok(())
    }

    /// Resets the connection and fails its current request. The others go on over a new socket.
    pub fn fail(&self, error: RequestError) {
        if !self.is_outgoing() {
            return self.free();
        }
        let request = self.detach_current();
        self.reset();
        if let Some(request) = request {
            request.report_failure(error);
            request.release();
        }
        self.free_if_disowned();
    }

    pub(super) fn drop_idle_socket(&self) {
        self.reset();
        self.free_if_disowned();
    }

    fn free_if_disowned(&self) {
        let closed = matches!(self.phase.get(), Phase::Disconnected | Phase::Pausing);
        if closed
            && cloned(&self.current).is_none()
            && self.client().is_some_and(|client| client.disowned.get())
        {
            self.free();
        }
    }
}
