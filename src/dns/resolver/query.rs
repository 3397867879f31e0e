//! A query's life, from the call that makes it to its callback.

use core::cell::Cell;
use core::ffi::{CStr, c_int};
use core::net::IpAddr;

use super::exchange::Exchange;
use super::nameserver::Nameserver;
use super::search::Search;
use super::{AddressLookup, Error, Resolver};
use crate::dns::layout::{OnRecords, Records};
use crate::dns::wire::{Answer, Name, ResponseCode, Type};
use crate::event::{Deferred, Turn, Watch, What};
use crate::flags;
use crate::mem::shared_list::{Link, Member};
use crate::mem::{NoMemory, Shared, Vec};
use crate::sys::Fd;

/// libevent 2.1 gives a callback no more, and programs size their arrays by it.
const ADDRESS_LIMIT: usize = 32;

flags! {
    /// The flags of a lookup that came with libevent 2.2.
    pub struct Options: c_int {
        const TCP_ONLY = 0x02;
        const IGNORE_TRUNCATION = 0x04;
        const REPORT_ALIAS = 0x80;
        const ALL = 0x86;
    }
}

/// What the program wants to know.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// The records of a name, which is completed from the search list.
    Searched(Type, &'a [u8]),
    Exact(Type, &'a [u8]),
    NameOf(IpAddr),
}

impl Subject<'_> {
    /// Whether libevent would send this name even if it is bad, so that programs wait for a callback.
    fn is_tolerated(self) -> bool {
        let (Self::Searched(_, text) | Self::Exact(_, text)) = self else { return true };
        (1..=255).contains(&text.len()) && text.split(|&byte| byte == b'.').all(|label| label.len() <= 63)
    }
}

/// Who gets the outcome.
pub(super) enum Purpose {
    Program(OnRecords),
    Addresses(Shared<AddressLookup>),
    /// Finds out whether this server has recovered. A probe is in neither queue.
    Probe(Shared<Nameserver>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Queue {
    None,
    Waiting,
    Sent,
}

/// An `evdns_request`. C's pointer has no count of its own: it is good until the callback returns.
pub struct Query {
    pub(super) resolver: Shared<Resolver>,
    pub(super) purpose: Purpose,
    pub(super) options: Options,
    pub(super) search: Search,
    pub(super) exchange: Exchange,
    pub(super) timer: Watch,
    link: Link<Self>,
    queue: Cell<Queue>,
    is_over: Cell<bool>,
    outcome: Cell<Result<Answer, Error>>,
    delivery: Deferred,
}

impl Member for Query {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Shared<Resolver> {
    /// Starts a lookup. It is refused for a name that is too long or for lack of memory, and then never calls back.
    pub fn resolve(&self, subject: Subject, options: Options, callback: OnRecords) -> Option<Shared<Query>> {
        let _guard = self.lock.acquire();
        let (kind, search) = match subject {
            Subject::Searched(kind, name) => (kind, self.search_for(name)),
            Subject::Exact(kind, name) => (kind, Name::from_text(name).map(Search::exact)),
            Subject::NameOf(address) => (Type::PTR, Name::reverse(address).map(Search::exact)),
        };
        let is_sound = search.is_ok();
        let search = search.ok().or_else(|| subject.is_tolerated().then(|| Search::exact(Name::ROOT)))?;
        let query =
            Query::new(self, kind, search, options & Options::ALL, Purpose::Program(callback)).ok()?;
        if is_sound {
            query.enqueue();
            self.send_waiting();
        } else {
            query.finish(Err(Error::Reply(ResponseCode::FORMAT_ERROR, 0)));
        }
        Some(query)
    }
}

impl Query {
    pub(super) fn new(
        resolver: &Shared<Resolver>,
        kind: Type,
        search: Search,
        options: Options,
        purpose: Purpose,
    ) -> Result<Shared<Self>, Error> {
        let is_tcp_only = options.intersects(Options::TCP_ONLY) || resolver.settings.tcp_only.get();
        let query = Shared::new(Self {
            resolver: resolver.clone(),
            purpose,
            exchange: Exchange::new(kind, search.next().unwrap_or(Name::ROOT), is_tcp_only),
            options,
            search,
            timer: Watch::new(),
            link: Link::default(),
            queue: Cell::new(Queue::None),
            is_over: Cell::new(false),
            outcome: Cell::new(Err(Error::Cancelled)),
            delivery: Deferred::new(),
        })?;
        // Only now, since an allocation hook may have closed the resolver.
        let base = resolver.open_base().ok_or(Error::Shutdown)?;
        Watch::bind(
            &query,
            |query| &query.timer,
            Some(base),
            Fd::NONE,
            What::NONE,
            |query, _| query.time_out(),
        );
        if !resolver.keeps_loop && matches!(query.purpose, Purpose::Probe(_)) {
            query.timer.set_background();
        }
        Ok(query)
    }
}

impl Shared<Query> {
    /// Does nothing if the outcome is already on its way.
    pub fn cancel(&self) {
        let _guard = self.resolver.lock.acquire();
        self.finish(Err(Error::Cancelled));
        self.resolver.send_waiting();
    }

    pub(super) fn enqueue(&self) {
        self.move_to(Queue::Waiting);
    }

    pub(super) fn dequeue(&self) {
        self.move_to(Queue::Sent);
    }

    pub(super) fn is_sent(&self) -> bool {
        self.queue.get() == Queue::Sent
    }

    fn move_to(&self, queue: Queue) {
        let list = |queue| match queue {
            Queue::None => None,
            Queue::Waiting => Some(&self.resolver.waiting),
            Queue::Sent => Some(&self.resolver.sent),
        };
        if let Some(old) = list(self.queue.replace(queue)) {
            old.remove(self);
        }
        if let Some(new) = list(queue) {
            new.push_back(self.clone());
        }
    }

    /// Returns false if it had ended before.
    pub(super) fn end(&self) -> bool {
        self.move_to(Queue::None);
        self.withdraw();
        !self.is_over.replace(true)
    }

    /// Ends the query with no word to the program.
    pub(super) fn forget(&self) {
        if let (true, Purpose::Addresses(lookup)) = (self.end(), &self.purpose) {
            lookup.forget();
        }
    }

    pub(super) fn finish(&self, outcome: Result<Answer, Error>) {
        if !self.end() {
            return;
        }
        match (&self.purpose, self.resolver.base.get()) {
            (Purpose::Probe(server), _) => server.probe_failed(),
            (Purpose::Addresses(lookup), _) => lookup.take_outcome(self, outcome),
            (Purpose::Program(_), None) => {}
            (Purpose::Program(_), Some(base)) => {
                self.outcome.set(outcome);
                Deferred::schedule(
                    self,
                    |query| &query.delivery,
                    base,
                    base.default_priority(),
                    |query, turn| {
                        if let (Turn::Loop, Purpose::Program(callback)) = (turn, &query.purpose) {
                            query.deliver(*callback);
                        }
                    },
                );
            }
        }
    }

    fn deliver(&self, callback: OnRecords) {
        let guard = self.resolver.lock.acquire();
        let (mut outcome, kind) = (self.outcome.replace(Err(Error::Cancelled)), self.exchange.kind());
        let as_2_2 = self.resolver.settings.as_2_2.get() || !self.options.is_empty();
        drop(guard);
        let delivered =
            outcome.as_mut().map_err(|error| *error).and_then(|Answer { data, ttl, canonical }| {
                if let Some(len) = kind.address_len().filter(|_| !as_2_2) {
                    data.truncate(len * ADDRESS_LIMIT);
                }
                let reports_alias = self.options.intersects(Options::REPORT_ALIAS) && !canonical.is_empty();
                let alias = reports_alias.then(|| terminated(canonical)).transpose()?;
                callback.succeed(records(kind, data)?, *ttl);
                alias.inspect(|alias| callback.succeed(Records::Alias(alias), *ttl));
                Ok(())
            });
        if let Err(error) = delivered {
            callback.fail(error.code(), as_2_2.then_some(kind), error.ttl());
        }
    }
}

fn records(kind: Type, data: &mut Vec<u8>) -> Result<Records<'_>, NoMemory> {
    Ok(match kind {
        Type::A => Records::Ipv4(data),
        Type::AAAA => Records::Ipv6(data),
        _ => Records::Name(terminated(data)?),
    })
}

fn terminated(text: &mut Vec<u8>) -> Result<&CStr, NoMemory> {
    text.push(0)?;
    Ok(CStr::from_bytes_until_nul(text).unwrap_or_default())
}
