//! `struct evhttp`: its sockets, its settings and its connections.

mod hangup;
mod incoming;
mod pipeline;
mod reply;
mod reply_head;
mod routes;
mod spares;

use core::cell::Cell;
use core::ffi::{CStr, c_int};

pub(super) use hangup::HangupWatch;
use libc::timeval;
pub(super) use pipeline::Pipeline;
pub use routes::RouteError;

use super::layout::{StreamMaker, Text};
use super::reader::Limits;
use super::wire::write::DateText;
use super::{Connection, Method, socket};
use crate::event::Base;
use crate::mem::cell::{lend, push};
use crate::mem::shared_list::SharedList;
use crate::mem::{CString, NoMemory, Shared, Vec};
use crate::stream::{ListenOptions, Listener};
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd};

/// As in libevent. A program that wants more brings its own listener.
const BACKLOG: c_int = 128;

const DEFAULT_METHODS: u16 = Method::Get as u16
    | Method::Post as u16
    | Method::Head as u16
    | Method::Put as u16
    | Method::Delete as u16;

/// A server, or a virtual host of one. Of a virtual host, only the routes count.
pub struct Server {
    base: Option<Shared<Base>>,
    listeners: Cell<Vec<Shared<Listener>>>,
    pub(super) connections: SharedList<Connection>,
    routes: routes::Routes,
    /// A mask of [`Method`] values.
    pub methods: Cell<u16>,
    /// What each new connection starts with. A zero timeout is the program's choice of none.
    pub timeout: Cell<Option<timeval>>,
    pub lingers: Cell<bool>,
    pub stream_maker: Cell<Option<StreamMaker>>,
    limits: Cell<Limits>,
    content_type: Text,
    date: Cell<DateText>,
    pub(super) spares: spares::Spares,
    this: Cell<Option<Shared<Self>>>,
}

impl Server {
    /// Without a base, it can only be a virtual host or take over listeners.
    pub fn new(base: Option<Shared<Base>>) -> Result<Shared<Self>, NoMemory> {
        let server = Shared::new(Self {
            base,
            listeners: Cell::default(),
            connections: SharedList::new(),
            routes: routes::Routes::default(),
            methods: Cell::new(DEFAULT_METHODS),
            timeout: Cell::new(None),
            lingers: Cell::new(false),
            stream_maker: Cell::new(None),
            limits: Cell::new(Limits::DEFAULT),
            content_type: CString::new(b"text/html; charset=ISO-8859-1")?.into(),
            date: Cell::default(),
            spares: spares::Spares::default(),
            this: Cell::new(None),
        })?;
        server.this.set(Some(server.clone()));
        Ok(server)
    }

    pub fn change_limits(&self, change: impl FnOnce(Limits) -> Limits) {
        self.limits.set(change(self.limits.get()));
    }

    /// Sets the type of a reply that names none.
    pub fn set_content_type(&self, content_type: Option<&CStr>) -> Result<(), NoMemory> {
        self.content_type.set(content_type.map(|text| CString::new(text.to_bytes())).transpose()?);
        Ok(())
    }

    /// The listener at `index`, in the order they were added.
    pub fn listener(&self, index: usize) -> Option<Shared<Listener>> {
        lend(&self.listeners, |listeners| listeners.get(index).cloned())
    }

    /// Stops accepting from `listener`, and frees it.
    pub fn remove_listener(&self, listener: &Shared<Listener>) {
        self.unlist(listener);
        listener.free();
    }

    fn unlist(&self, listener: &Shared<Listener>) {
        lend(&self.listeners, |listeners| listeners.retain(|other| other != listener));
    }

    fn is_freed(&self) -> bool {
        lend(&self.this, |this| this.is_none())
    }
}

impl Shared<Server> {
    /// Listens on `port` of `host`.
    pub fn bind(&self, host: Option<&CStr>, port: u16) -> Result<Shared<Listener>, Errno> {
        let socket = socket::bound(host, port, true)?;
        socket.fd().listen(BACKLOG)?;
        let listener = self.accept_from(socket.fd())?;
        socket.release();
        Ok(listener)
    }

    /// Accepts from a socket that listens already, and takes it over unless this fails.
    pub fn accept_from(&self, fd: Fd) -> Result<Shared<Listener>, Errno> {
        let options = ListenOptions::CLOSE_ON_FREE | ListenOptions::CLOSE_ON_EXEC;
        let listener = Listener::new(self.base.as_ref().ok_or(Errno::INVAL)?, fd, options, 0)?;
        // A listener that is only dropped leaves its socket open.
        self.add_listener(&listener)?;
        Ok(listener)
    }

    /// Takes over `listener`, unless this fails.
    pub fn add_listener(&self, listener: &Shared<Listener>) -> Result<(), Errno> {
        push(&self.listeners, listener.clone())?;
        listener
            .set_callbacks(|callbacks| callbacks.set_handler(self, Server::on_accept))
            .inspect_err(|_| self.unlist(listener))
    }

    /// Closes its sockets and connections, and frees its virtual hosts.
    pub fn free(&self) {
        let Some(_this) = self.this.take() else { return };
        for listener in self.listeners.take().iter() {
            listener.free();
        }
        while let Some(connection) = self.connections.pop_front() {
            // A program that has heard of the close frees the request itself.
            if connection.client_gone.get() { connection.abandon() } else { connection.free() }
        }
        self.clear_routes();
    }
}

impl Server {
    fn on_accept(this: &Shared<Self>, fd: Fd, peer: &SocketAddress) {
        if let Err(error) = this.serve(fd, peer) {
            crate::warn!("evhttp: dropped a new connection: {error}");
        }
    }
}
