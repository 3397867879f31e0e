//! The hosts table against a plain list, with files written in every layout.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use eventide::dns::wire::hosts::Hosts;
use fastrand::Rng;

#[test]
fn names_keep_their_addresses_in_order_however_the_files_are_laid_out() {
    let mut random = Rng::with_seed(1);
    for _ in 0..30 {
        let (mut hosts, mut model) = (Hosts::default(), Vec::new());
        for _ in 0..random.usize(..5) {
            let mut text = String::from(["", "\u{feff}"][random.usize(..2)]);
            for _ in 0..random.usize(..100) {
                let forms =
                    [IpAddr::from(Ipv4Addr::from(random.u32(..))), Ipv6Addr::from(random.u128(..)).into()];
                let address = forms[random.usize(..2)];
                text += ["", " \t", "\n", "1.2.3 host1\n", "#::1 host2\r\n"][random.usize(..5)];
                text += &address.to_string();
                for _ in 0..random.usize(..4) {
                    let number = random.u8(..);
                    text += &format!("{}{number}", [" host", "\tHOST", " \t Host"][random.usize(..3)]);
                    model.push((number, address));
                }
                text += ["\n", "\r\n", "\r", " \n", "# host3\n", " #\r\n"][random.usize(..6)];
            }
            hosts.load(if random.bool() { &text } else { text.trim_end() }.as_bytes(), |_| None).unwrap();
        }
        for number in 0..=u8::MAX {
            let expected = model.iter().filter(|entry| entry.0 == number).map(|entry| entry.1);
            assert!(
                hosts
                    .find(format!("hOsT{number}").as_bytes())
                    .unwrap()
                    .iter()
                    .map(|found| found.ip())
                    .eq(expected)
            );
        }
    }
}
