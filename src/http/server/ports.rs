//! `struct evhttp_bound_socket`: the sockets that a server accepts from.

use core::cell::Cell;
use core::ffi::{CStr, c_int};

use super::Server;
use crate::http::layout::StreamMaker;
use crate::http::socket;
use crate::mem::Shared;
use crate::mem::cell::{lend, push};
use crate::stream::{ListenOptions, Listener};
use crate::sys::address::SocketAddress;
use crate::sys::{Errno, Fd};

/// As in libevent. A program that wants more brings its own listener.
const BACKLOG: c_int = 128;

pub struct Port {
    pub listener: Shared<Listener>,
    /// Asked before the server's.
    pub stream_maker: Cell<Option<StreamMaker>>,
}

impl Server {
    /// The port at `index`, in the order they were added.
    pub fn port(&self, index: usize) -> Option<Shared<Port>> {
        lend(&self.ports, |ports| ports.get(index).cloned())
    }

    /// Stops accepting from `port`, and frees its listener.
    pub fn remove_port(&self, port: &Shared<Port>) {
        self.unlist(port);
        port.listener.free();
    }

    pub(super) fn close_ports(&self) {
        self.ports.take().iter().for_each(|port| port.listener.free());
    }

    fn unlist(&self, port: &Shared<Port>) {
        lend(&self.ports, |ports| ports.retain(|other| other != port));
    }

    fn on_accept(this: &Shared<Self>, listener: &Shared<Listener>, fd: Fd, peer: &SocketAddress) {
        let maker =
            lend(&this.ports, |ports| ports.iter().find(|it| it.listener == *listener)?.stream_maker.get());
        if let Err(error) = this.serve(fd, peer, maker) {
            crate::warn!("evhttp: dropped a new connection: {error}");
        }
    }
}

impl Shared<Server> {
    /// Listens on `port` of `host`.
    pub fn bind(&self, host: Option<&CStr>, port: u16) -> Result<Shared<Port>, Errno> {
        let socket = socket::bound(host, port, true)?;
        socket.fd().listen(BACKLOG)?;
        let port = self.accept_from(socket.fd())?;
        socket.release();
        Ok(port)
    }

    /// Accepts from a socket that listens already, and takes it over unless this fails.
    pub fn accept_from(&self, fd: Fd) -> Result<Shared<Port>, Errno> {
        let options = ListenOptions::CLOSE_ON_FREE | ListenOptions::CLOSE_ON_EXEC;
        // A listener that is only dropped leaves its socket open.
        self.add_listener(&Listener::new(self.base.as_ref().ok_or(Errno::INVAL)?, fd, options, 0)?)
    }

    /// Takes over `listener`, unless this fails.
    pub fn add_listener(&self, listener: &Shared<Listener>) -> Result<Shared<Port>, Errno> {
        let port = Shared::new(Port { listener: listener.clone(), stream_maker: Cell::new(None) })?;
        push(&self.ports, port.clone())?;
        listener
            .set_callbacks(|callbacks| callbacks.set_handler(self, Server::on_accept))
            .inspect_err(|_| self.unlist(&port))?;
        Ok(port)
    }
}
