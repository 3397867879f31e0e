//! The search list, and the names that it makes a lookup try.

use core::cell::Cell;

use super::Resolver;
use super::settings::DEFAULT_NDOTS;
use crate::dns::wire::{BadName, Name};
use crate::mem::cell::cloned;
use crate::mem::{NoMemory, Shared, Vec};

const ROOT: &[u8] = b".";

/// Domains in the order to try them, each ended by a NUL. A list is never changed, only replaced, so a
/// search can keep the one it began with.
#[derive(Clone, Default)]
pub struct Domains(Option<Shared<Vec<u8>>>);

impl Domains {
    /// The root stands for the bare name.
    pub fn new<'a>(domains: impl Iterator<Item = &'a [u8]>) -> Result<Self, NoMemory> {
        let mut text = Vec::new();
        for domain in domains {
            let start = domain.iter().position(|&byte| byte != b'.');
            text.extend_from_slice(start.map_or(ROOT, |start| &domain[start..]))?;
            text.push(0)?;
        }
        Ok(Self((!text.is_empty()).then(|| Shared::new(text)).transpose()?))
    }

    fn starting_at(&self, position: usize) -> impl Iterator<Item = &[u8]> {
        let text = self.0.as_ref().and_then(|text| text.get(position..)).unwrap_or_default();
        text.split(|&byte| byte == 0).filter(|domain| !domain.is_empty())
    }
}

/// When the name is tried with no domain.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WithoutDomain {
    First,
    Last,
    Done,
}

/// The names that a query has yet to try.
pub struct Search {
    name: Name,
    domains: Domains,
    position: Cell<usize>,
    bare: Cell<WithoutDomain>,
    /// How many names it has given, and may give.
    step: Cell<usize>,
    last_step: Cell<usize>,
}

impl Search {
    pub fn exact(name: Name) -> Self {
        Self {
            name,
            domains: Domains::default(),
            position: Cell::new(0),
            bare: Cell::new(WithoutDomain::First),
            step: Cell::new(0),
            last_step: Cell::new(usize::MAX),
        }
    }

    /// The place of the current name in the search, from 1.
    pub fn step(&self) -> usize {
        self.step.get()
    }

    pub fn end_at(&self, step: usize) {
        self.last_step.set(step);
    }

    /// The first call always gives a name. Domains that would make a bad one are passed over.
    pub fn next(&self) -> Option<Name> {
        let name = self.find_next().filter(|_| self.step() < self.last_step.get())?;
        self.step.set(self.step() + 1);
        Some(name)
    }

    fn find_next(&self) -> Option<Name> {
        if self.bare.get() != WithoutDomain::First {
            for domain in self.domains.starting_at(self.position.get()) {
                self.position.set(self.position.get() + domain.len() + 1);
                let mut name = self.name;
                let is_repeated =
                    domain == ROOT && self.bare.replace(WithoutDomain::Done) == WithoutDomain::Done;
                if !is_repeated && name.push_text(domain).is_ok() {
                    return Some(name);
                }
            }
        }
        (self.bare.replace(WithoutDomain::Done) != WithoutDomain::Done).then_some(self.name)
    }
}

impl Resolver {
    pub(super) fn search_for(&self, text: &[u8]) -> Result<Search, BadName> {
        let mut search = Search::exact(Name::from_text(text)?);
        let domains = cloned(&self.domains);
        if domains.0.is_none() || text.ends_with(b".") {
            return Ok(search);
        }
        if text.is_empty() {
            return Err(BadName);
        }
        let dots = text.iter().filter(|&&byte| byte == b'.').count() as i32;
        if dots < self.settings.ndots.get() {
            search.bare.set(WithoutDomain::Last);
        }
        search.domains = domains;
        Ok(search)
    }

    /// Puts `domains` at the head of the list.
    pub fn add_search_domains<'a>(&self, domains: impl Iterator<Item = &'a [u8]>) -> Result<(), NoMemory> {
        let _guard = self.lock.acquire();
        self.clear_cache();
        let old = cloned(&self.domains);
        self.domains.set(Domains::new(domains.map(|domain| -> &[u8] { domain }).chain(old.starting_at(0)))?);
        Ok(())
    }

    pub fn clear_search(&self) {
        let _guard = self.lock.acquire();
        self.clear_cache();
        self.domains.take();
        self.settings.ndots.set(DEFAULT_NDOTS);
    }

    pub fn set_ndots(&self, ndots: i32) {
        let _guard = self.lock.acquire();
        self.clear_cache();
        self.settings.ndots.set(ndots);
    }

    pub(super) fn has_search_domains(&self) -> bool {
        cloned(&self.domains).0.is_some()
    }
}
