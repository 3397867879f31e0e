//! Addresses as text, against the standard library.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use eventide::sys::address::SocketAddress;
use eventide::util::wire::address::{Text, parse_ipv6, parse_socket_address};
use fastrand::Rng;

#[test]
fn ipv6_grammar_is_the_standard_librarys() {
    let pieces = [":", ":", ":", "::", "0", "1:", "aB:", "ffff:", "12345", "1.2.3.4", "g"];
    let mut random = Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..50_000 {
        let text: String = (0..random.usize(..11)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        // We also take leading zeros in a dotted quad, and a colon after the last group.
        if !text.contains("01.") && !text.contains(".40") && (!text.ends_with(':') || text.ends_with("::")) {
            assert_eq!(parse_ipv6(text.as_bytes()), text.parse().ok(), "{text}");
            accepted += usize::from(text.parse::<Ipv6Addr>().is_ok());
        }
    }
    assert!(accepted > 1000);
}

#[test]
fn addresses_survive_text_and_the_kernels_form() {
    let mut random = Rng::with_seed(2);
    for round in 0..10_000 {
        let groups = [(); 8].map(|()| if random.usize(..3) == 0 { random.u16(..) } else { 0 });
        let ip = if round % 2 == 0 { IpAddr::from(groups) } else { random.u32(..).to_be_bytes().into() };
        let address = SocketAddr::new(ip, 1 + random.u16(..65_535));
        assert_eq!(Text(ip).to_string().parse(), Ok(ip));
        assert_eq!(parse_socket_address(address.to_string().as_bytes(), |_| None), Some(address));
        assert_eq!(SocketAddress::from(address).to_ip(), Some(address));
    }
}
