//! `getaddrinfo` without blocking: literals, then the hosts table, then an A and an AAAA query side by side.

use core::cell::Cell;
use core::ffi::CStr;
use core::net::{IpAddr, SocketAddr};

use libc::{AF_INET, AF_INET6, EAI_FAIL, EAI_MEMORY, EAI_NONAME};

use super::query::Purpose;
use super::{Error, Query, Resolver};
use crate::bev;
use crate::event::lookup::{Literal, apply_addrconfig, resolve_literal};
use crate::event::{Deferred, Turn, Watch, What};
use crate::mem::{NoMemory, Shared, Weak};
use crate::proto::dns::{Answer, ResponseCode, Type};
use crate::raw::addrinfo::{AddressList, EAI_CANCEL, Hints, LookupError};
use crate::raw::cell::lend;
use crate::raw::dns::{Callback, ListFunction};
use crate::sys::Fd;

/// Who gets the list.
pub enum Receiver {
    Program(Callback<ListFunction>),
    Stream(bev::Lookup),
}

impl Receiver {
    pub fn give(self, result: Result<AddressList, LookupError>) {
        match self {
            Self::Program(callback) => callback.call(result),
            Self::Stream(stream) => {
                stream.finish(result.and_then(|list| Ok(list.iter().next().ok_or(EAI_NONAME)?.address)))
            }
        }
    }
}

/// An `evdns_getaddrinfo_request`. Its queries keep it alive, and then the loop's queue does.
pub struct AddressLookup {
    resolver: Shared<Resolver>,
    hints: Hints,
    port: u16,
    /// Taken when the result is delivered.
    receiver: Cell<Option<Receiver>>,
    /// IPv4, then IPv6: the order of the result.
    families: [Family; 2],
    /// The error of the query that failed last. It counts only if neither found addresses.
    error: Cell<LookupError>,
    /// An error that counts whatever was found.
    verdict: Cell<Option<LookupError>>,
    /// Runs from the first outcome, and limits the wait for the second.
    skew_timer: Watch,
    delivery: Deferred,
}

#[derive(Default)]
struct Family {
    /// While it is pending.
    query: Cell<Weak<Query>>,
    answer: Cell<Option<Answer>>,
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
        let wants = |is_ipv4| hints.family != if is_ipv4 { AF_INET6 } else { AF_INET };
        let known = lend(&self.hosts, |hosts| hosts.find(name)).map_err(|_| EAI_MEMORY)?;
        let known = known.iter().copied().filter(|address| wants(address.is_ipv4()));
        let list = list_of(known, port, &hints).map_err(|_| EAI_MEMORY)?;
        if !list.is_empty() {
            return Ok(Start::Found(list));
        }

        let lookup = Shared::new(AddressLookup {
            resolver: self.clone(),
            hints,
            port,
            receiver: Cell::new(None),
            families: Default::default(),
            error: Cell::new(EAI_FAIL),
            verdict: Cell::new(None),
            skew_timer: Watch::new(),
            delivery: Deferred::new(),
        })
        .map_err(|_| EAI_MEMORY)?;
        let query_for = |kind| {
            let search = self.search_for(name).map_err(|_| EAI_FAIL)?;
            Query::new(self, kind, search, Purpose::Addresses(lookup.clone())).map_err(lookup_error)
        };
        let queries = [
            wants(true).then(|| query_for(Type::A)).transpose()?,
            wants(false).then(|| query_for(Type::AAAA)).transpose()?,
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
        self.conclude();
        self.resolver.send_waiting();
    }

    pub(super) fn forget(&self) {
        self.skew_timer.delete();
        self.receiver.take();
    }

    pub(super) fn take_outcome(&self, kind: Type, outcome: Result<Answer, Error>) {
        let family = &self.families[usize::from(kind == Type::AAAA)];
        family.query.take();
        match outcome {
            Ok(answer) => family.answer.set(Some(answer)),
            Err(error @ (Error::Shutdown | Error::NoMemory)) => self.verdict.set(Some(lookup_error(error))),
            Err(error) => self.error.set(lookup_error(error)),
        }
        let is_pending = |family: &Family| lend(&family.query, |query| query.upgrade()).is_some();
        if self.verdict.get().is_some() || !self.families.iter().any(is_pending) {
            return self.conclude();
        }
        let base = self.resolver.base.get();
        Watch::bind(
            self,
            |lookup| &lookup.skew_timer,
            base,
            Fd::NONE,
            What::NONE,
            |lookup, _| {
                let _guard = lookup.resolver.lock.acquire();
                lookup.conclude();
                lookup.resolver.send_waiting();
            },
        );
        // Without this timer, the other query still ends by its own.
        let _ = self.skew_timer.add(Some(self.resolver.settings.allowed_skew.get().into()));
    }

    /// Stops what is pending, and has the loop deliver what there is.
    fn conclude(&self) {
        self.skew_timer.delete();
        for query in self.families.iter().filter_map(|family| family.query.take().upgrade()) {
            query.end();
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
        let answers = self.families.each_ref().map(|family| family.answer.take());
        drop(guard);
        let (Some(receiver), Turn::Loop) = (receiver, turn) else { return };
        receiver.give(match (verdict, answers) {
            (Some(error), _) => Err(error),
            (None, [None, None]) => Err(error),
            (None, answers) => self.merge(&answers).map_err(|_| EAI_MEMORY),
        });
    }

    fn merge(&self, answers: &[Option<Answer>; 2]) -> Result<AddressList, NoMemory> {
        let [v4, v6] =
            answers.each_ref().map(|answer| answer.as_ref().map_or(&[][..], |answer| &answer.data));
        let v4 = v4.as_chunks::<4>().0.iter().map(|&octets| IpAddr::from(octets));
        let v6 = v6.as_chunks::<16>().0.iter().map(|&octets| IpAddr::from(octets));
        let mut list = list_of(v4.chain(v6), self.port, &self.hints)?;
        if self.hints.has(libc::AI_CANONNAME)
            && let Some(answer) = answers.iter().flatten().find(|answer| !answer.canonical.is_empty())
        {
            list.set_canonical_name(&answer.canonical)?;
        }
        Ok(list)
    }
}

fn list_of(
    mut addresses: impl Iterator<Item = IpAddr>,
    port: u16,
    hints: &Hints,
) -> Result<AddressList, NoMemory> {
    let mut list = AddressList::new();
    addresses.try_for_each(|address| list.push(SocketAddr::new(address, port), hints))?;
    Ok(list)
}

fn lookup_error(error: Error) -> LookupError {
    match error {
        Error::Reply(ResponseCode::NO_SUCH_NAME, _) => EAI_NONAME,
        Error::NoMemory => EAI_MEMORY,
        _ => EAI_FAIL,
    }
}
