//! `struct evrpc_pool`: a client's connections, and the calls that wait for one to be idle.

use core::cell::Cell;
use core::ffi::c_int;

use libc::timeval;

use super::{Hooks, Outgoing, Side};
use crate::engine::time::Span;
use crate::event::Base;
use crate::http::Connection;
use crate::mem::shared_list::SharedList;
use crate::mem::{NoMemory, Shared};

#[repr(C)]
pub struct Pool {
    pub(super) hooks: Hooks,
    base: Option<Shared<Base>>,
    /// A client's connection is in no other list.
    connections: SharedList<Connection>,
    pub(super) waiting: SharedList<Outgoing>,
    pub(super) started: SharedList<Outgoing>,
    /// Zero for no limit, and `None` to leave it to each connection.
    timeout: Cell<Option<timeval>>,
    this: Cell<Option<Shared<Self>>>,
}

impl Pool {
    /// Without a base, each connection keeps its own.
    pub fn new(base: Option<Shared<Base>>) -> Result<Shared<Self>, NoMemory> {
        let pool = Shared::new(Self {
            hooks: Hooks::new(Side::Pool),
            base,
            connections: SharedList::new(),
            waiting: SharedList::new(),
            started: SharedList::new(),
            timeout: Cell::new(None),
            this: Cell::new(None),
        })?;
        pool.this.set(Some(pool.clone()));
        Ok(pool)
    }

    /// Takes over a client's connection.
    pub fn add_connection(&self, connection: &Shared<Connection>) {
        if !connection.is_outgoing() || self.has(connection) {
            return;
        }
        if let Some(base) = self.base.as_ref().filter(|&base| connection.base().as_ref() != Some(base)) {
            connection.set_base(base);
        }
        if connection.timeout().is_none() && self.timeout.get().is_some() {
            connection.set_timeout(self.timeout.get());
        }
        self.connections.push_back(connection.clone());
        self.dispatch();
    }

    /// Gives a connection back to the program. A call on it goes on.
    pub fn remove_connection(&self, connection: &Shared<Connection>) {
        if self.has(connection) {
            self.connections.remove(connection);
        }
    }

    /// A negative number restores the default.
    pub fn set_timeout(&self, seconds: c_int) {
        self.timeout.set((seconds >= 0).then(|| timeval { tv_sec: seconds.into(), tv_usec: 0 }));
        self.connections.iter().for_each(|connection| connection.set_timeout(self.timeout.get()));
    }

    /// Frees its connections, and drops its calls without telling the program.
    pub fn free(&self) {
        self.hooks.close();
        while let Some(call) = self.waiting.pop_front().or_else(|| self.started.pop_front()) {
            call.abandon();
        }
        while let Some(connection) = self.connections.pop_front() {
            connection.free();
        }
        self.this.set(None);
    }

    /// How long a call may take once it is sent.
    pub(super) fn time_limit(&self) -> Option<Span> {
        self.timeout.get().filter(|timeout| timeout.tv_sec > 0).map(Span::from)
    }

    /// Starts waiting calls while a connection is idle. A paused call leaves its connection idle, so that
    /// its hook can make a call of its own; the calls that wait behind it keep their choice of connection.
    pub(super) fn dispatch(&self) {
        while !self.waiting.is_empty()
            && let Some(connection) = self.connections.iter().find(|connection| connection.is_idle())
            && let Some(call) = self.waiting.pop_front()
        {
            self.started.push_back(call.clone());
            call.start(&connection);
            if call.is_paused() {
                break;
            }
        }
    }

    fn has(&self, connection: &Shared<Connection>) -> bool {
        self.connections.iter().any(|other| other == *connection)
    }
}
