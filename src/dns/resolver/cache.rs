//! The cache of address lookups. A name has a few places that it may take, so every call takes constant time.

use core::ffi::c_int;
use core::net::SocketAddr;

use super::Resolver;
use crate::dns::wire::hosts::hash_name;
use crate::engine::time::{Instant, Span};
use crate::mem::cell::lend;
use crate::mem::{Box, NoMemory, Vec};
use crate::util::layout::{AddressList, EAI_ADDRFAMILY, Hints, LookupError};

pub const DEFAULT_SIZE: usize = 4096;
pub const SIZE_LIMIT: usize = 1 << 20;
const PLACES: usize = 8;
const ADDRESS_LIMIT: usize = 128;
const LIFETIME_LIMIT: u32 = 24 * 60 * 60;

/// What a lookup found.
pub struct Finding {
    pub name: Vec<u8>,
    /// The one family of which it tells, or `AF_UNSPEC`.
    pub family: c_int,
    pub addresses: Vec<SocketAddr>,
    /// Empty if it is not known.
    pub canonical: Vec<u8>,
    pub expires: Instant,
}

pub fn expiry(ttl: u32) -> Instant {
    Instant::now() + Span::from_secs(ttl.min(LIFETIME_LIMIT).into())
}

impl Finding {
    /// Whether it tells all that a lookup in `family` would.
    fn covers(&self, name: &[u8], family: c_int) -> bool {
        [family, libc::AF_UNSPEC].contains(&self.family) && self.name.eq_ignore_ascii_case(name)
    }
}

/// Has no places until the first finding comes.
#[derive(Default)]
pub struct Cache(Vec<Option<Box<Finding>>>);

impl Cache {
    fn places(&mut self, name: &[u8]) -> &mut [Option<Box<Finding>>] {
        let count = PLACES.min(self.0.len());
        let first = hash_name(name) % (self.0.len() - count + 1);
        &mut self.0[first..first + count]
    }

    fn insert(&mut self, finding: Finding, size: usize) -> Result<(), NoMemory> {
        self.0.reserve(size.saturating_sub(self.0.len()))?;
        while self.0.len() < size {
            self.0.push(None)?;
        }
        let places = self.places(&finding.name);
        for place in places.iter_mut() {
            place.take_if(|old| {
                old.covers(&finding.name, finding.family) || finding.covers(&old.name, old.family)
            });
        }
        if (1..=ADDRESS_LIMIT).contains(&finding.addresses.len())
            && finding.expires > Instant::now()
            && let Some(place) = places.iter_mut().min_by_key(|place| place.as_ref().map(|old| old.expires))
        {
            *place = Some(Box::new(finding)?);
        }
        Ok(())
    }
}

impl Resolver {
    pub(super) fn cache_size(&self) -> usize {
        self.settings.cache_size.get().unwrap_or(0)
    }

    /// For the program, which asks for a cache by this unless it has said that it wants none.
    pub fn write_cache(&self, finding: Finding) {
        let _guard = self.lock.acquire();
        self.settings.cache_size.update(|size| size.or(Some(DEFAULT_SIZE)));
        self.remember(finding);
    }

    /// Replaces what was known of the name. With no memory it is only forgotten.
    pub(super) fn remember(&self, finding: Finding) {
        let _ = lend(&self.cache, |cache| cache.insert(finding, self.cache_size()));
    }

    /// Gives nothing if a server has to be asked.
    pub fn read_cache(
        &self,
        name: &[u8],
        port: u16,
        hints: &Hints,
    ) -> Option<Result<AddressList, LookupError>> {
        let _guard = self.lock.acquire();
        lend(&self.cache, |cache| {
            if cache.0.is_empty() {
                return None;
            }
            let family = if hints.maps_ipv4() { libc::AF_UNSPEC } else { hints.family };
            let found = cache.places(name).iter().flatten().find(|found| found.covers(name, family))?;
            if found.expires <= Instant::now() || hints.has(libc::AI_CANONNAME) && found.canonical.is_empty()
            {
                return None;
            }
            Some(match AddressList::of(found.addresses.iter().copied(), &found.canonical, port, hints) {
                Ok(list) if list.is_empty() => Err(EAI_ADDRFAMILY),
                list => list.map_err(|_| libc::EAI_MEMORY),
            })
        })
    }

    /// For when a name may have come to mean another host.
    pub fn clear_cache(&self) {
        let _guard = self.lock.acquire();
        self.cache.take();
    }
}
