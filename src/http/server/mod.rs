//! `struct evhttp`: its sockets, its settings and its connections.

mod admission;
mod hangup;
mod incoming;
mod outbox;
mod pipeline;
mod ports;
mod reply;
mod reply_head;
mod routes;
mod spares;
mod stop;
mod upload;

use core::cell::Cell;
use core::ffi::CStr;

pub(super) use hangup::HangupWatch;
use libc::timeval;
pub use outbox::Outbox;
pub(super) use pipeline::Pipeline;
pub use ports::Port;
pub use routes::RouteError;

use super::layout::{MethodNamer, PageWriter, StreamMaker, Text};
use super::reader::Limits;
use super::wire::write::DateText;
use super::{Connection, Method};
use crate::event::Base;
use crate::mem::cell::lend;
use crate::mem::shared_list::SharedList;
use crate::mem::{CString, NoMemory, Shared, Vec};
use crate::stream::Side;

const DEFAULT_METHODS: u32 = Method::Get as u32
    | Method::Post as u32
    | Method::Head as u32
    | Method::Put as u32
    | Method::Delete as u32;

/// A server, or a virtual host of one. Of a virtual host, only the routes count.
pub struct Server {
    base: Option<Shared<Base>>,
    ports: Cell<Vec<Shared<Port>>>,
    pub(super) connections: SharedList<Connection>,
    routes: routes::Routes,
    /// A mask of [`Method`] values.
    pub methods: Cell<u32>,
    pub method_namer: Cell<Option<MethodNamer>>,
    pub admission: admission::Admission,
    pub page_writer: Cell<Option<PageWriter>>,
    stop: Cell<Option<Shared<stop::Stop>>>,
    /// What each new connection starts with. A zero timeout is the program's choice of none.
    timeouts: [Cell<Option<timeval>>; 2],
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
            ports: Cell::default(),
            connections: SharedList::new(),
            routes: routes::Routes::default(),
            methods: Cell::new(DEFAULT_METHODS),
            method_namer: Cell::new(None),
            admission: Default::default(),
            page_writer: Cell::new(None),
            stop: Cell::new(None),
            timeouts: Default::default(),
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

    pub fn set_timeout(&self, side: Side, timeout: Option<&timeval>) {
        self.timeouts[side].set(Some(timeout.copied().unwrap_or(timeval { tv_sec: 0, tv_usec: 0 })));
    }

    fn is_freed(&self) -> bool {
        lend(&self.this, |this| this.is_none())
    }
}

impl Shared<Server> {
    /// Closes its sockets and connections, and frees its virtual hosts.
    pub fn free(&self) {
        let Some(_this) = self.this.take() else { return };
        self.stop.set(None);
        self.close_ports();
        while let Some(connection) = self.connections.pop_front() {
            // A program that has heard of the close frees the request itself.
            if connection.client_gone.get() { connection.abandon() } else { connection.free() }
        }
        self.clear_routes();
    }
}
