//! A name server's UDP socket: taking replies from it, and sending what found it full.

use core::net::SocketAddr;

use super::nameserver::{Fault, Nameserver};
use crate::dns::layout::log;
use crate::dns::wire::Reader;
use crate::dns::{DATAGRAMS_PER_TURN, RECEIVE_LIMIT};
use crate::mem::Shared;
use crate::mem::cell::lend;
use crate::probe::Work;
use crate::sys::log::Severity;

/// After this many replies to no query, someone may know the socket's port and be guessing ids.
const STRAY_LIMIT: u32 = 256;

impl Shared<Nameserver> {
    pub(super) fn receive(&self) {
        let _work = Work::Dns.begin();
        let resolver = &self.resolver;
        let guard = resolver.lock.acquire();
        let stranger = lend(&resolver.large_datagram, |large| {
            if large.is_empty() {
                self.take_replies(&mut [0; RECEIVE_LIMIT])
            } else {
                self.take_replies(large)
            }
        });
        resolver.send_waiting();
        drop(guard);
        if let Some(sender) = stranger {
            // tor recognises the first sentence.
            log(
                Severity::Warning,
                format_args!("Address mismatch on received DNS packet.  Apparent source was {sender}"),
            );
        }
    }

    /// Returns the last sender that was not this server.
    fn take_replies(&self, buffer: &mut [u8]) -> Option<SocketAddr> {
        let (resolver, mut stranger) = (&self.resolver, None);
        for _ in 0..DATAGRAMS_PER_TURN {
            let Some(Ok((message, sender))) = self.fd().map(|fd| fd.receive_from(buffer)) else { break };
            if !sender.to_ip().is_some_and(|sender| self.is_sender(sender)) {
                stranger = sender.to_ip();
            } else if let Some(query) =
                Reader::open(message).ok().and_then(|(header, _)| resolver.ids.find(header.id))
            {
                query.take_datagram(self, message);
            } else if self.strays.replace((self.strays.get() + 1) % STRAY_LIMIT) == STRAY_LIMIT - 1 {
                self.change_port();
            }
            // With nothing left to wait for, another call would only say that the socket is empty.
            if resolver.ids.is_empty() {
                break;
            }
        }
        stranger
    }

    /// Moves to a new socket, and sends again what was on its way. On failure the old socket stays.
    fn change_port(&self) {
        let Ok(socket) = self.resolver.open_socket(self.address) else { return };
        let Some(fd) = self.fd() else { return };
        self.readable.delete();
        self.writable.delete();
        let _ = fd.take_over(socket.fd());
        if let Err(error) = self.readable.add(None) {
            self.mark_down(Fault::Socket(error));
        }
        self.resolver.sent.iter().for_each(|query| query.mark_unsent_to(self));
        self.flush();
    }

    pub(super) fn flush(&self) {
        let _guard = self.resolver.lock.acquire();
        for query in self.resolver.sent.iter() {
            if query.is_unsent_to(self) && !query.transmit(self) {
                break;
            }
        }
    }

    /// The kernel sends to loopback what is addressed to no address, so the reply comes from there.
    /// Any port will do: some servers reply from another, and a forger would know the right one.
    fn is_sender(&self, sender: SocketAddr) -> bool {
        let (ours, theirs) = (self.address.ip(), sender.ip());
        theirs == ours || ours.is_unspecified() && theirs.is_loopback()
    }
}
