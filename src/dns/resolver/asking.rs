//! A query on the wire: sending, retrying, and acting on a reply.

use super::exchange::Progress;
use super::nameserver::{Fault, Nameserver};
use super::query::{Options, Purpose, Query};
use super::stream::Stream;
use super::{Error, Resolver};
use crate::dns::wire::{Reply, ResponseCode};
use crate::mem::Shared;
use crate::mem::cell::cloned;
use crate::sys::Errno;

impl Resolver {
    /// Gives the query `id` what came of `stream`. Returns whether it was waiting there.
    pub(super) fn take_from_stream(
        &self,
        stream: &Shared<Stream>,
        id: u16,
        result: Result<&[u8], Errno>,
    ) -> bool {
        let is_there =
            |query: &Shared<Query>| cloned(&query.exchange.seat).is_some_and(|seat| seat.stream == *stream);
        let query = self.ids.find(id).filter(is_there);
        query.map(|query| query.take_stream_result(result, stream.has_replied())).is_some()
    }
}

impl Shared<Query> {
    /// Starts the exchange for the current name. The id table has room.
    pub(super) fn ask(&self, server: Shared<Nameserver>) {
        let (exchange, resolver) = (&self.exchange, &self.resolver);
        exchange.id.set(Some(resolver.ids.assign(self)));
        if resolver.settings.randomize_case.get() {
            let mut name = exchange.name.get();
            name.scramble_case(|| resolver.ids.random());
            exchange.name.set(name);
        }
        exchange.asked.set(0);
        exchange.attempts.set(0);
        exchange.was_rejected.set(false);
        exchange.has_failed.set(false);
        exchange.edns_size.set(resolver.settings.edns_size.get());
        self.attempt(server);
    }

    /// Ends the exchange, so that no reply is taken any more.
    pub(super) fn withdraw(&self) {
        let exchange = &self.exchange;
        let Some(id) = exchange.id.take() else { return };
        let _server = exchange.server.take();
        self.resolver.ids.release(id);
        self.timer.delete();
        exchange.leave_stream();
    }

    /// [`Self::withdraw`], to ask afresh. Returns false if a hook, run by what that freed, has meanwhile
    /// ended the query, queued it or sent it.
    pub(super) fn recall(&self) -> bool {
        self.withdraw();
        self.is_sent() && self.exchange.id.get().is_none()
    }

    fn attempt(&self, server: Shared<Nameserver>) {
        let exchange = &self.exchange;
        exchange.attempts.set(exchange.attempts.get().saturating_add(1));
        exchange.asked.set(exchange.asked.get() | server.bit);
        exchange.server.set(Some(server.clone()));
        match self.start_timer() {
            true if exchange.is_tcp_only => self.join_shared_stream(&server),
            true => _ = self.transmit(&server),
            false => {}
        }
    }

    /// As with a datagram, a query that cannot be sent is left to its timer.
    fn join_shared_stream(&self, server: &Shared<Nameserver>) {
        match server.shared_stream().and_then(|stream| self.join(&stream)) {
            Ok(()) => {}
            Err(Errno::NOMEM) => self.finish(Err(Error::NoMemory)),
            Err(error) => server.mark_down(Fault::Socket(error)),
        }
    }

    fn join(&self, stream: &Shared<Stream>) -> Result<(), Errno> {
        let (exchange, id) = (&self.exchange, self.exchange.id.get());
        let seat = stream.join(id.unwrap_or(0), exchange.message().datagram())?;
        // An allocation hook may have ended the query or suspended it.
        let is_current = id.is_some() && exchange.id.get() == id;
        let left = if is_current { exchange.seat.replace(Some(seat)) } else { Some(seat) };
        left.inspect(|seat| seat.leave());
        Ok(())
    }

    fn start_timer(&self) -> bool {
        let timeout = self.resolver.settings.timeout.get();
        self.timer.add(Some(timeout.into())).map_err(|_| self.finish(Err(Error::NoMemory))).is_ok()
    }

    /// Returns false if the socket is full. A query that cannot be sent at all is left to its timer.
    pub(super) fn transmit(&self, server: &Shared<Nameserver>) -> bool {
        let result = server.send(self.exchange.message().datagram());
        let is_full = result == Err(Errno::AGAIN);
        self.exchange.is_unsent.set(is_full);
        if let (Err(error), false) = (result, is_full) {
            server.mark_down(Fault::Socket(error));
        }
        !is_full
    }

    pub(super) fn is_unsent_to(&self, server: &Shared<Nameserver>) -> bool {
        self.exchange.is_unsent.get() && self.exchange.is_with(server)
    }

    pub(super) fn mark_unsent_to(&self, server: &Shared<Nameserver>) {
        if self.exchange.is_with(server) && !self.exchange.is_on_tcp() {
            self.exchange.is_unsent.set(true);
        }
    }

    /// An address lookup is as persistent as glibc's: it tries every server, and searches on past failures.
    fn is_for_addresses(&self) -> bool {
        matches!(self.purpose, Purpose::Addresses(_))
    }

    pub(super) fn time_out(&self) {
        let _guard = self.resolver.lock.acquire();
        // While this call waited for the lock, another thread may have withdrawn the query or sent it anew.
        let Some(server) = cloned(&self.exchange.server).filter(|_| !self.timer.is_added()) else { return };
        if self.exchange.has_fallen_back() {
            self.take_stream_result(Err(Errno(libc::ETIMEDOUT)), false);
        } else if self.is_for_addresses()
            && self.resolver.settings.tcp_after_silence.get()
            && !self.exchange.is_tcp_only
        {
            self.ask_over_tcp(&server);
        } else {
            // The connection may be dead, so the next attempt makes another.
            cloned(&self.exchange.seat).inspect(|seat| seat.stream.retire());
            server.note_timeout();
            if !self.retry(&server) {
                server.mark_down(Fault::Silent);
                self.run_out_of_attempts();
            }
        }
        self.resolver.send_waiting();
    }

    /// Asks again, another server if possible. Returns false if the attempts are used up.
    fn retry(&self, last: &Shared<Nameserver>) -> bool {
        if self.exchange.attempts.get() >= self.resolver.settings.attempts.get() {
            return self.ask_the_rest();
        }
        let server = match &self.purpose {
            Purpose::Probe(server) => Some(server.clone()),
            _ => self
                .resolver
                .pick_server(|server| (server.is_down(), self.exchange.has_asked(server), server == last)),
        };
        server.map(|server| self.attempt(server)).is_some()
    }

    /// Has an address lookup ask a server that it has not asked yet. Returns false if there is none.
    fn ask_the_rest(&self) -> bool {
        let is_wanted = self.is_for_addresses() && self.exchange.id.get().is_some();
        let rank = |server: &Shared<Nameserver>| (self.exchange.has_asked(server), server.is_down());
        let server = is_wanted.then(|| self.resolver.pick_server(rank)).flatten();
        server.is_some_and(|server| self.ask_also(server))
    }

    /// Asks `server` too, unless it has been asked or the query has fallen back on TCP.
    pub(super) fn ask_also(&self, server: Shared<Nameserver>) -> bool {
        let exchange = &self.exchange;
        let is_new =
            exchange.id.get().is_some() && !exchange.has_fallen_back() && !exchange.has_asked(&server);
        is_new.then(|| self.attempt(server)).is_some()
    }

    /// libevent reports a timeout here, even if every attempt met a server failure.
    fn run_out_of_attempts(&self) {
        if self.is_for_addresses() && self.exchange.has_failed.get() {
            self.exchange.note(Progress::Failure);
            self.try_next_name(Error::Timeout);
        } else {
            self.finish(Err(Error::Timeout));
        }
    }

    /// Takes a datagram that has this query's id, if it is the reply.
    pub(super) fn take_datagram(&self, server: &Shared<Nameserver>, message: &[u8]) {
        let question = self.exchange.question();
        if self.exchange.has_asked(server)
            && !self.exchange.is_on_tcp()
            && let Ok(reply) = Reply::check(message, &question)
        {
            self.take_reply(server, &reply);
        }
    }

    /// Takes what came over TCP. Nothing better will follow, so anything but the reply is a failure.
    fn take_stream_result(&self, result: Result<&[u8], Errno>, has_served: bool) {
        let exchange = &self.exchange;
        exchange.leave_stream();
        let Some(server) = cloned(&exchange.server) else { return };
        let question = exchange.question();
        let reply = result.and_then(|message| {
            Reply::check(message, &question).ok().filter(|reply| !reply.truncated).ok_or(Errno(libc::EPROTO))
        });
        match reply {
            Ok(reply) => self.take_reply(&server, &reply),
            Err(error) if !exchange.is_tcp_only || error == Errno::NOMEM => self.give_up_tcp(error),
            Err(_) if has_served && result.is_err() => self.join_shared_stream(&server),
            Err(error) => {
                server.mark_down(Fault::Socket(error));
                if !self.retry(&server) {
                    self.run_out_of_attempts();
                }
            }
        }
    }

    /// When TCP fails, what remains is that the reply was truncated.
    fn give_up_tcp(&self, error: Errno) {
        if error == Errno::NOMEM {
            self.try_next_name(Error::NoMemory);
        } else if !self.ask_the_rest() {
            self.try_next_name(Error::Truncated);
        }
    }

    fn take_reply(&self, server: &Shared<Nameserver>, reply: &Reply) {
        let error = Error::Reply(reply.code, reply.negative_ttl);
        let is_missing = reply.code == ResponseCode::NO_SUCH_NAME;
        match reply.code {
            // This is how a server says that it knows no EDNS (RFC 6891, section 7).
            ResponseCode::FORMAT_ERROR if self.exchange.edns_size.take().is_some() => {
                self.attempt(server.clone())
            }
            // The fault may lie with the name's own servers, so this one's health stays as it is.
            ResponseCode::SERVER_FAILURE => {
                self.exchange.has_failed.set(true);
                self.exchange.note(Progress::Open);
                if self.exchange.is_with(server) && !self.retry(server) {
                    self.run_out_of_attempts();
                }
            }
            ResponseCode::NOT_IMPLEMENTED | ResponseCode::REFUSED => {
                server.mark_down(Fault::Rejects(reply.code));
                if self.exchange.is_with(server) && !self.ask_another(server) && !self.ask_the_rest() {
                    self.try_next_name(error);
                }
            }
            // Marking a server up also ends its probe.
            _ if matches!(self.purpose, Purpose::Probe(_)) => server.mark_up(),
            _ => {
                server.mark_up();
                self.exchange.note(if is_missing { Progress::NoSuchName } else { Progress::Open });
                self.exchange.replier.set(server.downgrade());
                let stays_on_udp = self.options.intersects(Options::IGNORE_TRUNCATION)
                    || self.resolver.settings.ignore_truncation.get();
                if reply.truncated && stays_on_udp {
                    self.try_next_name(Error::Truncated);
                } else if reply.truncated {
                    self.ask_over_tcp(server);
                } else if reply.code != ResponseCode::NO_ERROR {
                    self.try_next_name(error);
                } else {
                    match reply.answer().transpose() {
                        Some(answer) => self.finish(answer.map_err(Error::from)),
                        None => self.try_next_name(if reply.damaged { Error::Damaged } else { error }),
                    }
                }
            }
        }
    }

    /// A rejected question gets one more chance, with fresh attempts, if there is another server.
    fn ask_another(&self, rejecting: &Shared<Nameserver>) -> bool {
        if matches!(self.purpose, Purpose::Probe(_)) || self.exchange.was_rejected.replace(true) {
            return false;
        }
        self.exchange.attempts.set(0);
        let rank = |server: &Shared<Nameserver>| {
            (server.is_down(), self.exchange.has_asked(server), server == rejecting)
        };
        let other = self.resolver.pick_server(rank).filter(|other| other != rejecting);
        other.map(|other| self.attempt(other)).is_some()
    }

    fn ask_over_tcp(&self, server: &Shared<Nameserver>) {
        match Stream::open(&self.resolver, server.address, false).and_then(|stream| self.join(&stream)) {
            Ok(()) if !self.exchange.is_on_tcp() => {}
            Ok(()) => {
                self.exchange.server.set(Some(server.clone()));
                self.exchange.is_unsent.set(false);
                self.start_timer();
            }
            Err(error) => self.give_up_tcp(error),
        }
    }

    fn try_next_name(&self, error: Error) {
        if self.exchange.id.get().is_none() {
            return;
        }
        // A later name's addresses must not stand in for those that there was no memory for.
        let name = self.search.next().filter(|_| error != Error::NoMemory);
        // A search stays with the server that is answering it.
        let server = || self.exchange.replier().or_else(|| self.resolver.next_server());
        let Some((name, server)) = name.and_then(|name| Some((name, server()?))) else {
            let is_unsure =
                self.exchange.progress() == Progress::Failure && matches!(error, Error::Reply(..));
            return self.finish(Err(if is_unsure { Error::Timeout } else { error }));
        };
        self.exchange.name.set(name);
        if self.recall() {
            self.ask(server);
        }
    }
}
