//! The options of a resolver.

use core::cell::Cell;
use core::net::SocketAddr;

use super::{Parts, Resolver};
use crate::dns::wire::resolv_conf::{integer, seconds, split_option};
use crate::engine::time::Span;
use crate::sys::interfaces;
use crate::util::wire::address::parse_socket_address;

pub const DEFAULT_NDOTS: i32 = 1;
/// The longest wait between two probes.
pub const PROBE_DELAY_LIMIT: Span = Span::from_secs(3600);

pub struct Settings {
    pub ndots: Cell<i32>,
    pub timeout: Cell<Span>,
    pub attempts: Cell<u8>,
    pub max_timeouts: Cell<u8>,
    pub max_in_flight: Cell<usize>,
    pub randomize_case: Cell<bool>,
    pub first_probe_delay: Cell<Span>,
    pub allowed_skew: Cell<Span>,
    /// Address lookups ask a silent server again over TCP.
    pub use_tcp: Cell<bool>,
    /// A name with IPv4 addresses goes before an earlier one of the search that has only IPv6.
    pub prefer_ipv4: Cell<bool>,
    pub bind_to: Cell<Option<SocketAddr>>,
    /// Zero leaves the kernel's choice.
    pub receive_buffer: Cell<i32>,
    pub send_buffer: Cell<i32>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ndots: Cell::new(DEFAULT_NDOTS),
            timeout: Cell::new(Span::from_secs(5)),
            attempts: Cell::new(3),
            max_timeouts: Cell::new(3),
            max_in_flight: Cell::new(64),
            randomize_case: Cell::new(true),
            first_probe_delay: Cell::new(Span::from_secs(10)),
            allowed_skew: Cell::new(Span::from_secs(3)),
            use_tcp: Cell::new(false),
            prefer_ipv4: Cell::new(false),
            bind_to: Cell::new(None),
            receive_buffer: Cell::new(0),
            send_buffer: Cell::new(0),
        }
    }
}

impl Resolver {
    /// Sets an option if it belongs to `parts`, and returns false if the value has the wrong form.
    /// A name may end in a colon. Unknown ones are passed over, since resolv.conf has many more.
    pub fn set_option(&self, name: &[u8], value: &[u8], parts: Parts) -> bool {
        fn set<T>(cell: &Cell<T>, value: Option<T>, wanted: bool) -> bool {
            value.map(|value| wanted.then(|| cell.set(value))).is_some()
        }
        let _guard = self.lock.acquire();
        let (settings, misc) = (&self.settings, parts.intersects(Parts::MISC));
        let count = || integer(value).map(|count| count.clamp(1, 255) as u8);
        let span = || seconds(value).map(|time| Span::from_micros(time.as_micros() as i64));
        let is = |known: &str| split_option(name).0.eq_ignore_ascii_case(known.as_bytes());
        if is("ndots") {
            set(&settings.ndots, integer(value), parts.intersects(Parts::SEARCH))
        } else if is("timeout") {
            set(&settings.timeout, span(), misc)
        } else if is("attempts") {
            set(&settings.attempts, count(), misc)
        } else if is("max-timeouts") {
            set(&settings.max_timeouts, count(), misc)
        } else if is("max-inflight") {
            set(&settings.max_in_flight, integer(value).map(|limit| limit.max(1) as usize), misc)
        } else if is("randomize-case") {
            set(&settings.randomize_case, integer(value).map(|switch| switch != 0), misc)
        } else if is("initial-probe-timeout") {
            set(&settings.first_probe_delay, span().map(|delay| delay.min(PROBE_DELAY_LIMIT)), misc)
        } else if is("getaddrinfo-allow-skew") {
            set(&settings.allowed_skew, span(), misc)
        } else if is("use-vc") {
            set(&settings.use_tcp, Some(true), misc)
        } else if is("no-aaaa") {
            set(&settings.prefer_ipv4, Some(true), misc)
        } else if is("bind-to") {
            let address = parse_socket_address(value, interfaces::index);
            set(&settings.bind_to, address.map(Some), parts.intersects(Parts::NAMESERVERS))
        } else if is("so-rcvbuf") {
            set(&settings.receive_buffer, integer(value), misc)
        } else if is("so-sndbuf") {
            set(&settings.send_buffer, integer(value), misc)
        } else {
            true
        }
    }
}
