//! Addresses that the standard library reads are read alike, and every address survives being shown.
#![no_main]

use std::net::{IpAddr, SocketAddr};

use eventide::util::wire::address::{Text, parse_socket_address};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let parse = |text: &[u8]| parse_socket_address(text, |name| (name == b"lo").then_some(1));
    let parsed = parse(text);
    if let Some(address) = parsed {
        assert_eq!(parse(Text(address.ip()).to_string().as_bytes()), Some((address.ip(), 0).into()));
    }
    let text = str::from_utf8(text).unwrap_or_default();
    if let Ok(ip) = text.parse::<IpAddr>() {
        assert_eq!(parsed, Some((ip, 0).into()));
    }
    if let Ok(address) = text.parse::<SocketAddr>() {
        assert_eq!(parsed, (address.port() != 0).then_some(address));
    }
});
