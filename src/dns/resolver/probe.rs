//! Asking a server that is down whether it has recovered.

use super::nameserver::{EndProbe, Nameserver};
use super::query::{Options, Purpose, Query};
use super::search::Search;
use crate::dns::wire::{Name, Type};
use crate::mem::Shared;

/// The reference's choice, which test servers know.
const PROBE_NAME: &[u8] = b"google.com";

impl Shared<Nameserver> {
    pub(super) fn send_probe(&self) {
        let resolver = &self.resolver;
        let _guard = resolver.lock.acquire();
        // Another thread may have changed things while this call waited for the lock.
        if self.fd().is_none() || !self.is_down() {
            return;
        }
        self.stop_probing();
        let search = Name::from_text(PROBE_NAME).ok().map(Search::exact);
        match search
            .and_then(|search| {
                Query::new(resolver, Type::A, search, Options::NONE, Purpose::Probe(self.clone())).ok()
            })
            .filter(|_| resolver.ids.make_room())
        {
            // An allocation hook has removed the server.
            _ if self.fd().is_none() => {}
            Some(probe) => {
                self.end_probe.set(Some(EndProbe::new(&probe, |probe| probe.forget())));
                probe.ask(self.clone());
            }
            None => self.probe_failed(),
        }
    }
}
