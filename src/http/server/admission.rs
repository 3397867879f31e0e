//! Which connections and requests are served: the limit, the methods, and the program's look at each request
//! before its body.

use core::cell::Cell;

use libc::timeval;

use super::Server;
use crate::engine::call::Callback;
use crate::http::connection::Phase;
use crate::http::wire::framing::Framing;
use crate::http::wire::{Method, status};
use crate::http::{Connection, Request};
use crate::mem::Shared;

/// Past the limit, as many connections again wait for their 503, and at least this many. More are closed.
const LEAST_SURPLUS: usize = 128;
/// How long one of them may stall.
const SURPLUS_TIMEOUT: timeval = timeval { tv_sec: 5, tv_usec: 0 };

pub type OnNewRequest = Callback<fn(Shared<Request>) -> core::ffi::c_int>;
pub type OnHead = Callback<fn(Shared<Request>)>;

#[derive(Default)]
pub struct Admission {
    /// Whether any of the following was ever set. If not, a request passes with one test.
    is_used: Cell<bool>,
    /// Zero for none.
    limit: Cell<usize>,
    on_new_request: Cell<Option<OnNewRequest>>,
    on_head: Cell<Option<OnHead>>,
    /// How many of the server's connections came past the limit.
    surplus: Cell<usize>,
}

impl Admission {
    #[inline]
    pub(super) fn is_used(&self) -> bool {
        self.is_used.get()
    }

    pub fn set_limit(&self, limit: usize) {
        self.is_used.set(true);
        self.limit.set(limit);
    }

    pub fn set_on_new_request(&self, callback: Option<OnNewRequest>) {
        self.is_used.set(true);
        self.on_new_request.set(callback);
    }

    pub fn set_on_head(&self, callback: Option<OnHead>) {
        self.is_used.set(true);
        self.on_head.set(callback);
    }
}

impl Server {
    /// The connections that are served, which leaves out those that only wait for their 503.
    pub fn connection_count(&self) -> usize {
        self.connections.len().saturating_sub(self.admission.surplus.get())
    }

    #[inline]
    fn is_full(&self) -> bool {
        let limit = self.admission.limit.get();
        limit != 0 && self.connection_count() >= limit
    }

    /// Whether there is no room even to refuse a connection politely.
    #[inline]
    pub(super) fn is_swamped(&self) -> bool {
        self.is_full() && self.admission.surplus.get() >= self.admission.limit.get().max(LEAST_SURPLUS)
    }

    #[inline]
    pub(super) fn enlist(&self, connection: &Shared<Connection>) {
        let is_surplus = self.is_full();
        self.connections.push_back(connection.clone());
        if is_surplus {
            self.admission.surplus.set(self.admission.surplus.get() + 1);
            connection.is_surplus.set(true);
            connection.is_last.set(true);
            connection.set_timeout(Some(SURPLUS_TIMEOUT));
        }
    }

    #[inline]
    pub(in crate::http) fn unlist_connection(&self, connection: &Shared<Connection>) {
        self.connections.remove(connection);
        if connection.is_surplus.take() {
            self.admission.surplus.set(self.admission.surplus.get() - 1);
        }
        if self.connections.is_empty() {
            self.on_last_connection_gone();
        }
    }

    /// A binary for libevent 2.1 may leave junk above its 16 bits, but has no method there.
    #[inline]
    pub(super) fn allows(&self, request: &Request) -> bool {
        request.method_bit.get() & self.methods.get() != 0
    }
}

impl Shared<Connection> {
    /// Shows the program a request of which nothing has been parsed. Returns whether that goes on.
    #[inline(never)]
    pub(super) fn announce(&self, server: &Shared<Server>, request: &Shared<Request>) -> bool {
        if let Some(callback) = server.admission.on_new_request.get().filter(|_| !self.is_surplus.get()) {
            request.pass_to_callbacks(server);
            if callback.call(request) < 0 {
                self.free();
            }
        }
        self.is_reading(request)
    }

    /// Asks the program about a method that the library does not know. Returns whether the request goes on.
    #[cold]
    pub(super) fn identify_method(&self, server: &Server, request: &Shared<Request>) -> bool {
        let named = server.method_namer.get().zip(self.reader.unknown_method.take());
        let bit = named.and_then(|(namer, name)| namer.bit_of(&name));
        let Some(bit) = bit.filter(|bit| bit & Method::ALL_BITS == 0 && *bit != 0) else {
            if self.is_reading(request) {
                self.refuse(request, status::NOT_IMPLEMENTED);
            }
            return false;
        };
        request.method_bit.set(bit);
        self.is_reading(request)
    }

    /// Lets the program answer, route or pause a request whose head has arrived, and else goes on to its body.
    #[inline(never)]
    pub(super) fn screen(&self, server: &Server, request: &Shared<Request>, framing: Framing) {
        self.held_framing.set(Some(framing));
        if self.is_surplus.get() {
            return request.send_error(status::UNAVAILABLE, None);
        }
        if !request.report_head(request) {
            return self.free();
        }
        if let Some(callback) = server.admission.on_head.get().filter(|_| self.is_reading(request)) {
            if !server.allows(request) {
                return request.send_error(status::NOT_IMPLEMENTED, None);
            }
            callback.call(request);
        }
        if self.is_reading(request) {
            self.release_head(request);
        }
    }

    /// Goes on to the body, if the request has been held at its head.
    pub(super) fn release_head(&self, request: &Shared<Request>) {
        if let Some(framing) = self.held_framing.take() {
            self.admit_body(request, framing);
        }
    }

    fn is_reading(&self, request: &Shared<Request>) -> bool {
        self.phase.get() == Phase::Reading && self.is_current(request)
    }
}
