//! The resolver: an `evdns_base` and its queues.
//!
//! A [`Query`] waits in `waiting` until there is a server and room, is in `sent` and in the id table while
//! it is on the wire, and then sits in the loop's queue until its callback has run. One lock covers the
//! resolver and all that belongs to it. Results are delivered from the loop, with that lock released.

mod addresses;
mod asking;
mod cache;
mod datagrams;
mod error;
mod exchange;
mod files;
mod ids;
mod nameserver;
mod probe;
mod query;
mod search;
mod settings;
mod stream;

use core::cell::{Cell, OnceCell};

pub use addresses::{AddressLookup, Receiver};
pub use cache::{Finding, expiry};
pub use error::Error;
pub use files::{ConfigError, Parts, SYSTEM_FILE};
pub use nameserver::{AddError, PORT};
pub use query::{Options, Query, Subject};

use self::cache::Cache;
use self::ids::Ids;
use self::nameserver::Nameserver;
use self::search::Domains;
use self::settings::Settings;
use super::wire::hosts::Hosts;
use crate::engine::lock::Lock;
use crate::event::Base;
use crate::mem::shared_list::SharedList;
use crate::mem::{NoMemory, Shared, Vec};

pub struct Resolver {
    lock: Lock,
    /// Empty until first needed, if the program relies on the current base.
    base: OnceCell<Shared<Base>>,
    current_base: fn() -> Option<Shared<Base>>,
    /// Whether its sockets keep the loop running while no query is pending.
    keeps_loop: bool,
    closed: Cell<bool>,
    settings: Settings,
    domains: Cell<Domains>,
    hosts: Cell<Hosts>,
    cache: Cell<Cache>,
    /// Room to receive in, if EDNS offers more than the stack holds.
    large_datagram: Cell<Vec<u8>>,
    servers: Cell<Vec<Shared<Nameserver>>>,
    /// The index of the server whose turn is next.
    turn: Cell<usize>,
    waiting: SharedList<Query>,
    sent: SharedList<Query>,
    ids: Ids,
    /// Open TCP connections.
    streams: Cell<usize>,
}

/// What becomes of pending queries when their resolver is closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pending {
    Fail,
    Forget,
}

impl Resolver {
    pub fn new(
        base: Option<Shared<Base>>,
        current_base: fn() -> Option<Shared<Base>>,
        keeps_loop: bool,
    ) -> Result<Shared<Self>, NoMemory> {
        Shared::new(Self {
            lock: Lock::new()?,
            base: base.map_or_else(OnceCell::new, OnceCell::from),
            current_base,
            keeps_loop,
            closed: Cell::new(false),
            settings: Settings::default(),
            domains: Cell::default(),
            hosts: Cell::default(),
            cache: Cell::default(),
            large_datagram: Cell::default(),
            servers: Cell::default(),
            turn: Cell::new(0),
            waiting: SharedList::new(),
            sent: SharedList::new(),
            ids: Ids::new()?,
            streams: Cell::new(0),
        })
    }

    /// The loop on which new work would run, if there can be any.
    fn open_base(&self) -> Option<&Shared<Base>> {
        if self.base.get().is_none() {
            let _ = self.base.set((self.current_base)()?);
        }
        self.base.get().filter(|_| !self.closed.get())
    }

    pub fn close(&self, pending: Pending) {
        let _guard = self.lock.acquire();
        self.closed.set(true);
        self.remove_servers();
        while let Some(query) = self.waiting.first().or_else(|| self.sent.first()) {
            match pending {
                Pending::Fail => query.finish(Err(Error::Shutdown)),
                Pending::Forget => query.forget(),
            }
        }
    }

    /// Removes every server. What was sent goes back to the head of the queue, to be sent afresh.
    pub fn suspend(&self) {
        let _guard = self.lock.acquire();
        self.clear_cache();
        self.remove_servers();
        if self.sent.is_empty() {
            return;
        }
        let behind = self.waiting.len();
        while let Some(query) = self.sent.first() {
            if query.recall() {
                query.enqueue();
            }
        }
        for _ in 0..behind {
            if let Some(query) = self.waiting.pop_front() {
                self.waiting.push_back(query);
            }
        }
    }

    pub fn resume(&self) {
        let _guard = self.lock.acquire();
        self.send_waiting();
    }

    /// Fills the room that there is. It comes last in whatever may have made room, so that a run of
    /// failing queries does not recurse.
    fn send_waiting(&self) {
        while !self.waiting.is_empty() && self.sent.len() < self.settings.max_in_flight.get() {
            let (true, Some(query)) = (self.ids.make_room(), self.waiting.first()) else { return };
            let Some(server) = self.next_server() else { return };
            query.dequeue();
            query.ask(server);
        }
    }
}
