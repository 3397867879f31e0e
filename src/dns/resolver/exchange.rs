//! A query on the wire: sending, retrying, and acting on a reply.

use core::cell::Cell;

use super::nameserver::{Fault, Nameserver};
use super::query::Purpose;
use super::stream::Stream;
use super::{Error, Query};
use crate::dns::wire::{CLASS_INTERNET, Name, Question, Reply, ResponseCode, Type, Writer};
use crate::mem::cell::{cloned, lend};
use crate::mem::{Shared, Weak};
use crate::sys::Errno;

/// The state of asking for one name of a query's search.
pub struct Exchange {
    kind: Type,
    name: Cell<Name>,
    /// Set from `ask` to `withdraw`, as is `server`.
    id: Cell<Option<u16>>,
    /// The server that was asked last.
    server: Cell<Option<Shared<Nameserver>>>,
    /// The bits of all the servers that were asked: a late reply from any of them counts.
    asked: Cell<u64>,
    attempts: Cell<u8>,
    was_rejected: Cell<bool>,
    /// A server reported a failure for this name.
    has_failed: Cell<bool>,
    /// What the replies have said of the names so far.
    progress: Cell<Progress>,
    /// The server that last gave a verdict on a name.
    replier: Cell<Weak<Nameserver>>,
    /// The server's socket was full.
    is_unsent: Cell<bool>,
    stream: Cell<Option<Shared<Stream>>>,
}

/// Each outweighs those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    NoReply,
    NoSuchName,
    /// A name may exist, though it gave no records of this type.
    Open,
    /// A name was passed over because its servers failed.
    Failure,
}

impl Exchange {
    pub fn new(kind: Type, name: Name) -> Self {
        Self {
            kind,
            name: Cell::new(name),
            id: Cell::new(None),
            server: Cell::new(None),
            asked: Cell::new(0),
            attempts: Cell::new(0),
            was_rejected: Cell::new(false),
            has_failed: Cell::new(false),
            progress: Cell::new(Progress::NoReply),
            replier: Cell::default(),
            is_unsent: Cell::new(false),
            stream: Cell::new(None),
        }
    }

    pub fn kind(&self) -> Type {
        self.kind
    }

    pub fn progress(&self) -> Progress {
        self.progress.get()
    }

    pub fn replier(&self) -> Option<Shared<Nameserver>> {
        lend(&self.replier, |replier| replier.upgrade()).filter(|server| server.is_usable())
    }

    fn note(&self, progress: Progress) {
        self.progress.set(self.progress.get().max(progress));
    }

    fn has_asked(&self, server: &Nameserver) -> bool {
        self.asked.get() & server.bit != 0
    }

    fn is_on_tcp(&self) -> bool {
        cloned(&self.stream).is_some()
    }

    fn question(&self) -> Question {
        Question { name: self.name.get(), kind: self.kind, class: CLASS_INTERNET }
    }

    fn message(&self) -> Writer {
        Writer::query(self.id.get().unwrap_or(0), &self.question())
    }

    fn is_with(&self, server: &Shared<Nameserver>) -> bool {
        cloned(&self.server).as_ref() == Some(server)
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
        self.attempt(server);
    }

    /// Ends the exchange, so that no reply is taken any more.
    pub(super) fn withdraw(&self) {
        let exchange = &self.exchange;
        let Some(id) = exchange.id.take() else { return };
        let (_server, stream) = (exchange.server.take(), exchange.stream.take());
        self.resolver.ids.release(id);
        self.timer.delete();
        if let Some(stream) = stream {
            stream.close();
        }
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
        if self.start_timer() {
            self.transmit(&server);
        }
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
        if self.exchange.is_on_tcp() {
            self.take_stream_result(Err(Error::Truncated));
        } else if self.is_for_addresses() && self.resolver.settings.use_tcp.get() {
            self.ask_over_tcp(&server);
        } else {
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

    /// Asks `server` too, unless it has been asked or the query is not waiting for a datagram.
    pub(super) fn ask_also(&self, server: Shared<Nameserver>) -> bool {
        let exchange = &self.exchange;
        let is_new = exchange.id.get().is_some() && !exchange.is_on_tcp() && !exchange.has_asked(&server);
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
    pub(super) fn take_stream_result(&self, result: Result<&[u8], Error>) {
        let exchange = &self.exchange;
        let (Some(id), Some(server)) = (exchange.id.get(), cloned(&exchange.server)) else { return };
        if let Some(stream) = exchange.stream.take() {
            stream.close();
        }
        let question = exchange.question();
        let reply = result.and_then(|message| {
            let reply = Reply::check(message, &question).ok();
            reply
                .filter(|reply| message.starts_with(&id.to_be_bytes()) && !reply.truncated)
                .ok_or(Error::Truncated)
        });
        match reply {
            Ok(reply) => self.take_reply(&server, &reply),
            Err(error) => self.give_up_tcp(error),
        }
    }

    fn give_up_tcp(&self, error: Error) {
        if error == Error::NoMemory || !self.ask_the_rest() {
            self.try_next_name(error);
        }
    }

    fn take_reply(&self, server: &Shared<Nameserver>, reply: &Reply) {
        let error = Error::Reply(reply.code, reply.negative_ttl);
        let is_missing = reply.code == ResponseCode::NO_SUCH_NAME;
        match reply.code {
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
                if reply.truncated {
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
        match Stream::open(self, server.address, self.exchange.message().datagram()) {
            // An allocation hook has ended the query or suspended it.
            Ok(stream) if self.exchange.id.get().is_none() => stream.close(),
            Ok(stream) => {
                self.exchange.stream.set(Some(stream));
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
