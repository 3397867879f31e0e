//! The options of a resolver.

use core::cell::Cell;
use core::net::SocketAddr;

use super::{Parts, Resolver, cache};
use crate::dns::RECEIVE_LIMIT;
use crate::dns::wire::DATAGRAM_LIMIT;
use crate::dns::wire::resolv_conf::{integer, seconds, split_option};
use crate::engine::time::Span;
use crate::mem::cell::lend;
use crate::sys::interfaces;
use crate::util::wire::address::parse_socket_address;

pub const DEFAULT_NDOTS: i32 = 1;
/// The longest wait between two probes.
const PROBE_DELAY_LIMIT: Span = Span::from_secs(3600);

pub struct Settings {
    /// The program has asked for libevent 2.2's ways where they differ from 2.1's.
    pub as_2_2: Cell<bool>,
    pub ndots: Cell<i32>,
    pub timeout: Cell<Span>,
    pub attempts: Cell<u8>,
    pub max_timeouts: Cell<u8>,
    pub max_in_flight: Cell<usize>,
    pub randomize_case: Cell<bool>,
    pub first_probe_delay: Cell<Span>,
    pub longest_probe_delay: Cell<Span>,
    pub probe_backoff: Cell<u8>,
    pub allowed_skew: Cell<Span>,
    /// Address lookups ask a silent server again over TCP.
    pub tcp_after_silence: Cell<bool>,
    pub tcp_only: Cell<bool>,
    pub ignore_truncation: Cell<bool>,
    pub tcp_idle_time: Cell<Span>,
    /// The datagram size to offer, if EDNS is used.
    pub edns_size: Cell<Option<u16>>,
    /// With none, there is no cache until the program writes to it.
    pub cache_size: Cell<Option<usize>>,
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
            as_2_2: Cell::new(false),
            longest_probe_delay: Cell::new(PROBE_DELAY_LIMIT),
            probe_backoff: Cell::new(3),
            tcp_after_silence: Cell::new(false),
            tcp_only: Cell::new(false),
            ignore_truncation: Cell::new(false),
            tcp_idle_time: Cell::new(Span::from_secs(10)),
            edns_size: Cell::new(None),
            cache_size: Cell::new(None),
            prefer_ipv4: Cell::new(false),
            bind_to: Cell::new(None),
            receive_buffer: Cell::new(0),
            send_buffer: Cell::new(0),
        }
    }
}

impl Resolver {
    /// For a new resolver.
    pub fn choose_ways(&self, as_2_2: bool, no_cache: bool) {
        self.settings.as_2_2.set(as_2_2);
        self.settings.cache_size.set(no_cache.then_some(0).or(as_2_2.then_some(cache::DEFAULT_SIZE)));
    }

    /// A program that sets `use-vc` as 2.2 has it means that. One that only finds it in a file may depend on UDP.
    pub fn set_program_option(&self, name: &[u8], value: Option<&[u8]>) -> bool {
        let _guard = self.lock.acquire();
        let is = |known: &str| split_option(name).0.eq_ignore_ascii_case(known.as_bytes());
        match value {
            None | Some([]) if is("use-vc") => self.settings.tcp_only.set(true),
            None if !is("ignore-tc") => return false,
            _ => return self.set_option(name, value.unwrap_or_default(), Parts::ALL),
        }
        true
    }

    /// Fails if there is no memory to receive so much.
    fn offer_datagrams_of(&self, size: i32) -> bool {
        let size = size.clamp(0, u16::MAX.into()) as usize;
        let has_room = size <= RECEIVE_LIMIT
            || lend(&self.large_datagram, |room| room.resize(size.max(room.len()), 0)).is_ok();
        has_room
            .then(|| self.settings.edns_size.set((size > DATAGRAM_LIMIT).then_some(size as u16)))
            .is_some()
    }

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
        let switch = value.is_empty().then_some(true);
        if is("ndots") {
            self.clear_cache();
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
            set(&settings.first_probe_delay, span(), misc)
        } else if is("max-probe-timeout") {
            set(&settings.longest_probe_delay, span().map(|delay| delay.min(PROBE_DELAY_LIMIT)), misc)
        } else if is("probe-backoff-factor") {
            set(&settings.probe_backoff, count().map(|factor| factor.min(10)), misc)
        } else if is("getaddrinfo-allow-skew") {
            set(&settings.allowed_skew, span(), misc)
        } else if is("use-vc") && settings.as_2_2.get() {
            set(&settings.tcp_only, switch, misc)
        } else if is("use-vc") {
            set(&settings.tcp_after_silence, Some(true), misc)
        } else if is("ignore-tc") {
            set(&settings.ignore_truncation, switch, misc)
        } else if is("tcp-idle-timeout") {
            set(&settings.tcp_idle_time, span(), misc)
        } else if is("edns-udp-size") {
            integer(value).is_some_and(|size| !misc || self.offer_datagrams_of(size))
        } else if is("cache-size") {
            self.clear_cache();
            set(
                &settings.cache_size,
                integer(value).map(|size| Some((size.max(0) as usize).min(cache::SIZE_LIMIT))),
                misc,
            )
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
