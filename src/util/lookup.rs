//! Host and service lookups that need no loop: literals, and the system's blocking resolver.

use core::ffi::{CStr, c_int};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicI32, AtomicI64};

use libc::{AF_INET, AF_INET6, AF_UNSPEC, EAI_MEMORY, EAI_NONAME};

use super::layout::{AddressList, Hints, LookupError, SystemList};
use super::wire::address::{parse_ipv4, parse_scoped_ipv6, whole_number};
use crate::engine::time::{Instant, Span};
use crate::sys::interfaces;

/// Asks the system's resolver, and blocks until it answers.
pub fn resolve(
    host: Option<&CStr>,
    service: Option<&CStr>,
    hints: &Hints,
) -> Result<AddressList, LookupError> {
    SystemList::look_up(host, service, hints)?.copy().map_err(|_| EAI_MEMORY)
}

/// How far a lookup gets without a name server.
pub enum Literal {
    Found(AddressList),
    /// The host is a name. Its addresses go with this port.
    Name {
        port: u16,
    },
}

/// Answers if the host is absent or an address in text, without touching the network.
pub fn resolve_literal(
    host: Option<&CStr>,
    service: Option<&CStr>,
    hints: &Hints,
) -> Result<Literal, LookupError> {
    if hints.has(libc::AI_NUMERICHOST) {
        return resolve(host, service, hints).map(Literal::Found);
    }
    if host.is_none() && service.is_none() {
        return Err(EAI_NONAME);
    }
    if !matches!(hints.family, AF_UNSPEC | AF_INET | AF_INET6) {
        return Err(libc::EAI_FAMILY);
    }
    let port = service.map_or(Some(0), |service| service_port(service, hints)).ok_or(EAI_NONAME)?;
    let (v4, v6) = match host.map(CStr::to_bytes) {
        Some(host) => (parse_ipv4(host), parse_scoped_ipv6(host, interfaces::index)),
        None if hints.has(libc::AI_PASSIVE) => {
            (Some(Ipv4Addr::UNSPECIFIED), Some((Ipv6Addr::UNSPECIFIED, 0)))
        }
        None => (Some(Ipv4Addr::LOCALHOST), Some((Ipv6Addr::LOCALHOST, 0))),
    };
    let mapped = v4.filter(|_| host.is_some() && hints.maps_ipv4()).map(|ip| (ip.to_ipv6_mapped(), 0));
    let v4 = v4.filter(|_| hints.family != AF_INET6).map(|ip| SocketAddr::from((ip, port)));
    let v6 = v6
        .or(mapped)
        .filter(|_| hints.family != AF_INET)
        .map(|(ip, scope)| SocketAddrV6::new(ip, port, 0, scope).into());

    let mut list = AddressList::new();
    for address in v4.into_iter().chain(v6) {
        list.push(address, hints).map_err(|_| EAI_MEMORY)?;
    }
    Ok(if list.is_empty() { Literal::Name { port } } else { Literal::Found(list) })
}

fn service_port(service: &CStr, hints: &Hints) -> Option<u16> {
    let text = service.to_bytes();
    // libc would take a number that is too big modulo 65536.
    if hints.has(libc::AI_NUMERICSERV) || !text.iter().any(u8::is_ascii_alphabetic) {
        return whole_number(text);
    }
    // With no host this reads the services database alone, and unlike `getservbyname` it is thread-safe.
    let hints = Hints { flags: 0, family: AF_INET, ..*hints };
    SystemList::look_up(None, Some(service), &hints).ok()?.iter().next().map(|entry| entry.address.port())
}

/// Under `AI_ADDRCONFIG`, narrows "any family" to the only one in which this machine can reach others.
pub fn apply_addrconfig(hints: &mut Hints) {
    /// Listing the interfaces blocks, for longer the more there are, so the finding is kept this long.
    const LIFETIME: Span = Span::from_secs(30);
    static FAMILY: AtomicI32 = AtomicI32::new(AF_UNSPEC);
    static GOOD_UNTIL: AtomicI64 = AtomicI64::new(0);

    if !hints.has(libc::AI_ADDRCONFIG) || hints.family != AF_UNSPEC {
        return;
    }
    let now = Instant::now();
    if now.0 >= GOOD_UNTIL.load(Acquire) {
        FAMILY.store(configured_family(), Relaxed);
        GOOD_UNTIL.store((now + LIFETIME).0, Release);
    }
    hints.family = FAMILY.load(Relaxed);
}

fn configured_family() -> c_int {
    let (mut has_v4, mut has_v6) = (false, false);
    // If the interfaces cannot be listed, nothing is known, and both families stay.
    let _ = interfaces::for_each_address(|address| match address {
        IpAddr::V4(ip) => has_v4 |= !(ip.is_unspecified() || ip.is_loopback() || ip.is_link_local()),
        IpAddr::V6(ip) => {
            has_v6 |= !(ip.is_unspecified()
                || ip.is_loopback()
                || ip.is_unicast_link_local()
                || ip.is_unique_local())
        }
    });
    match (has_v4, has_v6) {
        (true, false) => AF_INET,
        (false, true) => AF_INET6,
        _ => AF_UNSPEC,
    }
}
