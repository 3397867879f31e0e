//! `getaddrinfo` without blocking: literals, then the hosts table and the cache, then an A and an AAAA query side by side.
//!
//! Each query goes through the search list by itself. The result is that of the first name with any
//! address, so that it never mixes two hosts.

use core::cell::Cell;
use core::ffi::CStr;
use core::net::{IpAddr, Ipv4Addr, SocketAddr};

use libc::{AF_INET, AF_INET6, AF_UNSPEC, EAI_FAIL, EAI_MEMORY, EAI_NONAME};

use super::cache::{Finding, expiry};
use super::exchange::Progress;
use super::nameserver::Nameserver;
use super::query::{Options, Purpose};
use super::{Error, Query, Resolver};
use crate::dns::layout::OnAddresses;
use crate::dns::wire::{Answer, ResponseCode, Type};
use crate::engine::time::Span;
use crate::event::{Deferred, Turn, Watch, What};
use crate::mem::cell::lend;
use crate::mem::{Shared, Vec, Weak};
use crate::stream;
use crate::sys::Fd;
use crate::util::layout::{AddressList, EAI_CANCEL, Hints, LookupError};
use crate::util::lookup::{Literal, apply_addrconfig, resolve_literal};

/// How long one query may lag behind the other before it also goes to the server that answered that one.
const PATIENCE: Span = Span::from_millis(250);
const IPV4: usize = 0;
const IPV6: usize = 1;

/// Who gets the list.
pub enum Receiver {
    Program(OnAddresses),
    Stream(stream::Lookup),
}

impl Receiver {
    pub fn give(self, result: Result<AddressList, LookupError>) {
        match self {
            Self::Program(callback) => callback.call(result),
            Self::Stream(stream) => stream.finish(result),
        }
    }
}

/// An `evdns_getaddrinfo_request`. Its queries keep it alive, and then the loop's queue does.
pub struct AddressLookup {
    resolver: Shared<Resolver>,
    /// Kept only for the cache.
    name: Cell<Option<Vec<u8>>>,
    hints: Hints,
    port: u16,
    /// Taken when the result is delivered.
    receiver: Cell<Option<Receiver>>,
    /// At `IPV4` and `IPV6`.
    families: [Family; 2],
    /// The family whose addresses count even if the other has some for an earlier name.
    preferred: Option<usize>,
    /// The error of the query that failed last. It counts only if neither found addresses.
    error: Cell<LookupError>,
    /// An error that counts whatever was found.
    verdict: Cell<Option<LookupError>>,
    /// Runs from the first outcome, and limits the wait for the second.
    skew_timer: Watch,
    stage: Cell<Stage>,
    /// The server that answered the query that ended first.
    replier: Cell<Weak<Nameserver>>,
    delivery: Deferred,
}

#[derive(Default)]
struct Family {
    /// While it is pending.
    query: Cell<Weak<Query>>,
    answer: Cell<Option<Answer>>,
    /// The step of the search that gave the answer.
    step: Cell<Option<usize>>,
    /// Up to this step, the names are known to have no address of the family.
    empty_until: Cell<usize>,
    /// How long that holds, if a server said so.
    negative_ttl: Cell<Option<u32>>,
}

impl Family {
    /// Notes how far its query came. The last name that it asked for may be `empty` too.
    fn note_end(&self, query: &Query, empty: bool) {
        if query.exchange.progress() != Progress::Failure {
            self.empty_until.set(query.search.step() - usize::from(!empty));
        }
    }
}

/// What the skew timer is running for.
#[derive(Clone, Copy)]
enum Stage {
    /// Then comes `skew`, if the lookup can do without the second query.
    Patience {
        skew: Option<Span>,
    },
    Skew(Span),
}

enum Start {
    Found(AddressList),
    Pending(Shared<AddressLookup>),
}

impl Shared<Resolver> {
    /// If no name server is needed, or none can be asked, `receiver` has the result before this returns.
    pub fn look_up_addresses(
        &self,
        host: Option<&CStr>,
        service: Option<&CStr>,
        mut hints: Hints,
        receiver: Receiver,
    ) -> Option<Shared<AddressLookup>> {
        apply_addrconfig(&mut hints);
        let literal = resolve_literal(host, service, &hints);
        let guard = self.lock.acquire();
        let start = literal.and_then(|literal| match literal {
            Literal::Found(list) => Ok(Start::Found(list)),
            Literal::Name { port } => self.look_up_name(host.unwrap_or_default().to_bytes(), port, hints),
        });
        let result = match start {
            Ok(Start::Pending(lookup)) => {
                lookup.receiver.set(Some(receiver));
                self.send_waiting();
                return Some(lookup);
            }
            Ok(Start::Found(list)) => Ok(list),
            Err(error) => Err(error),
        };
        drop(guard);
        receiver.give(result);
        None
    }

    fn look_up_name(&self, name: &[u8], port: u16, hints: Hints) -> Result<Start, LookupError> {
        let mut known = lend(&self.hosts, |hosts| hosts.find(name)).map_err(|_| EAI_MEMORY)?;
        if hints.family == AF_INET && !known.iter().any(SocketAddr::is_ipv4) {
            known.iter_mut().for_each(|address| address.set_ip(as_ipv4(address.ip())));
        }
        let list = AddressList::of(known.iter().copied(), &[], port, &hints).map_err(|_| EAI_MEMORY)?;
        if !list.is_empty() {
            return Ok(Start::Found(list));
        }
        let is_cached = self.cache_size() > 0;
        if is_cached && let Some(found) = self.read_cache(name, port, &hints) {
            return found.map(Start::Found);
        }

        let lookup = Shared::new(AddressLookup {
            resolver: self.clone(),
            name: Cell::new(is_cached.then(|| Vec::from_slice(name).ok()).flatten()),
            hints,
            port,
            receiver: Cell::new(None),
            families: Default::default(),
            preferred: self.settings.prefer_ipv4.get().then_some(IPV4).or(hints.maps_ipv4().then_some(IPV6)),
            error: Cell::new(EAI_FAIL),
            verdict: Cell::new(None),
            skew_timer: Watch::new(),
            stage: Cell::new(Stage::Patience { skew: None }),
            replier: Cell::default(),
            delivery: Deferred::new(),
        })
        .map_err(|_| EAI_MEMORY)?;
        let query_for = |kind| {
            let search = self.search_for(name).map_err(|_| EAI_FAIL)?;
            Query::new(self, kind, search, Options::NONE, Purpose::Addresses(lookup.clone()))
                .map_err(lookup_error)
        };
        let queries = [
            hints.wants(true).then(|| query_for(Type::A)).transpose()?,
            hints.wants(false).then(|| query_for(Type::AAAA)).transpose()?,
        ];
        for (family, query) in lookup.families.iter().zip(queries) {
            if let Some(query) = query {
                family.query.set(query.downgrade());
                query.enqueue();
            }
        }
        Ok(Start::Pending(lookup))
    }
}

impl Shared<AddressLookup> {
    /// The result becomes `EAI_CANCEL`, unless it has been delivered.
    pub fn cancel(&self) {
        let _guard = self.resolver.lock.acquire();
        self.verdict.set(Some(EAI_CANCEL));
        self.finish_with_found();
        self.resolver.send_waiting();
    }

    pub(super) fn forget(&self) {
        self.skew_timer.delete();
        self.receiver.take();
    }

    pub(super) fn take_outcome(&self, query: &Query, outcome: Result<Answer, Error>) {
        let index = if query.exchange.kind() == Type::AAAA { IPV6 } else { IPV4 };
        let family = &self.families[index];
        family.query.take();
        let is_telling = outcome.is_ok() || query.exchange.progress() == Progress::NoSuchName;
        let denial = match outcome {
            Err(Error::Reply(ResponseCode::NO_ERROR | ResponseCode::NO_SUCH_NAME, ttl)) => Some(ttl),
            _ => None,
        };
        family.note_end(query, denial.is_some());
        family.negative_ttl.set(denial.filter(|&ttl| ttl > 0));
        match outcome {
            Ok(answer) => {
                family.answer.set(Some(answer));
                family.step.set(Some(query.search.step()));
            }
            Err(error @ (Error::Shutdown | Error::NoMemory)) => self.verdict.set(Some(lookup_error(error))),
            Err(error) => self.error.set(lookup_error(error)),
        }
        let last_step = self.last_useful_step(1 - index);
        let other = self.pending().filter(|other| other.search.step() <= last_step);
        let (Some(other), None) = (other, self.verdict.get()) else { return self.finish_with_found() };
        other.search.end_at(last_step);
        self.replier.set(query.exchange.replier().map_or_else(Weak::new, |server| server.downgrade()));

        let skew = self.resolver.settings.allowed_skew.get();
        let patience = PATIENCE.min(Span(skew.0 / 2));
        self.stage.set(Stage::Patience { skew: is_telling.then_some(Span(skew.0 - patience.0)) });
        let base = self.resolver.base.get();
        Watch::bind(
            self,
            |lookup| &lookup.skew_timer,
            base,
            Fd::NONE,
            What::NONE,
            |lookup, _| lookup.on_lag(),
        );
        // Without this timer, the other query still ends by its own.
        let _ = self.skew_timer.add(Some(patience.into()));
    }

    fn pending(&self) -> Option<Shared<Query>> {
        self.families.iter().find_map(|family| lend(&family.query, |query| query.upgrade()))
    }

    /// How far the search of `family` can still add to the result.
    fn last_useful_step(&self, family: usize) -> usize {
        match self.families[1 - family].step.get().filter(|_| self.preferred != Some(family)) {
            None => usize::MAX,
            Some(_) if self.hints.maps_ipv4() && !self.hints.has(libc::AI_ALL) => 0,
            Some(step) => step,
        }
    }

    fn on_lag(&self) {
        let _guard = self.resolver.lock.acquire();
        let Some(query) = self.pending() else { return };
        let wait = match self.stage.get() {
            Stage::Patience { skew } => {
                if let Some(server) = self.replier.take().upgrade().filter(|server| server.is_usable()) {
                    query.ask_also(server);
                }
                skew
            }
            Stage::Skew(skew) => {
                // A query that is getting replies may yet find that an earlier name is the host.
                let is_behind =
                    |family: &Family| family.step.get().is_some_and(|step| query.search.step() < step);
                if query.exchange.progress() == Progress::NoReply || !self.families.iter().any(is_behind) {
                    self.finish_with_found();
                }
                Some(skew)
            }
        };
        if let Some(wait) = wait.filter(|_| self.pending().is_some()) {
            self.stage.set(Stage::Skew(wait));
            let _ = self.skew_timer.add(Some(wait.into()));
        }
        self.resolver.send_waiting();
    }

    /// Stops what is pending, and has the loop deliver what there is.
    fn finish_with_found(&self) {
        self.skew_timer.delete();
        for family in &self.families {
            if let Some(query) = family.query.take().upgrade() {
                family.note_end(&query, false);
                query.end();
            }
        }
        if let Some(base) =
            self.resolver.base.get().filter(|_| lend(&self.receiver, |receiver| receiver.is_some()))
        {
            Deferred::schedule(
                self,
                |lookup| &lookup.delivery,
                base,
                base.default_priority(),
                |lookup, turn| lookup.deliver(turn),
            );
        }
    }

    fn deliver(&self, turn: Turn) {
        let guard = self.resolver.lock.acquire();
        let (receiver, verdict, error) = (self.receiver.take(), self.verdict.get(), self.error.get());
        let steps = self.families.each_ref().map(|family| family.step.get());
        let chosen = self.preferred.and_then(|family| steps[family]).or(steps.into_iter().flatten().min());
        let answers =
            [IPV4, IPV6].map(|index| self.families[index].answer.take().filter(|_| steps[index] == chosen));
        if let (Some(name), Some(step), None) = (self.name.take(), chosen, verdict) {
            self.finding(name, step, &answers)
                .into_iter()
                .for_each(|finding| self.resolver.remember(finding));
        }
        drop(guard);
        let (Some(receiver), Turn::Loop) = (receiver, turn) else { return };
        receiver.give(match (verdict, answers) {
            (Some(error), _) => Err(error),
            (None, [None, None]) => Err(error),
            (None, answers) => {
                AddressList::of(addresses_in(&answers), canonical_in(&answers), self.port, &self.hints)
                    .map_err(|_| EAI_MEMORY)
            }
        });
    }

    /// What the `answers` from one `step` of the search tell the cache. A family that failed is left open.
    fn finding(&self, name: Vec<u8>, step: usize, answers: &[Option<Answer>; 2]) -> Option<Finding> {
        let is_known =
            |index: usize| answers[index].is_some() || self.families[index].empty_until.get() >= step;
        let family = match (is_known(IPV4), is_known(IPV6)) {
            (true, true) => AF_UNSPEC,
            (true, false) => AF_INET,
            (false, _) => AF_INET6,
        };
        let mut addresses = Vec::new();
        addresses_in(answers).try_for_each(|address| addresses.push(address)).ok()?;
        let canonical = if self.hints.has(libc::AI_CANONNAME) { canonical_in(answers) } else { &[] };
        let denials = self.families.iter().filter_map(|family| family.negative_ttl.get());
        let expires = expiry(answers.iter().flatten().map(|answer| answer.ttl).chain(denials).min()?);
        Some(Finding { name, family, addresses, canonical: Vec::from_slice(canonical).ok()?, expires })
    }
}

fn addresses_in(answers: &[Option<Answer>; 2]) -> impl Iterator<Item = SocketAddr> + Clone {
    let [v4, v6] = answers.each_ref().map(|answer| answer.as_ref().map_or(&[][..], |answer| &answer.data));
    let v4 = v4.as_chunks::<4>().0.iter().map(|&octets| IpAddr::from(octets));
    let v6 = v6.as_chunks::<16>().0.iter().map(|&octets| IpAddr::from(octets));
    v4.chain(v6).map(|ip| SocketAddr::new(ip, 0))
}

fn canonical_in(answers: &[Option<Answer>; 2]) -> &[u8] {
    answers
        .iter()
        .flatten()
        .map(|answer| &answer.canonical[..])
        .find(|name| !name.is_empty())
        .unwrap_or_default()
}

/// As glibc does, this takes IPv6 loopback and mapped addresses in hosts for IPv4 ones.
fn as_ipv4(address: IpAddr) -> IpAddr {
    if address.is_loopback() { Ipv4Addr::LOCALHOST.into() } else { address.to_canonical() }
}

fn lookup_error(error: Error) -> LookupError {
    match error {
        Error::Reply(ResponseCode::NO_SUCH_NAME, _) => EAI_NONAME,
        Error::NoMemory => EAI_MEMORY,
        _ => EAI_FAIL,
    }
}
