//! A resolv.conf means the same with CRLF endings or with tabs.
#![no_main]

use eventide::dns::wire::resolv_conf::{self, Directive};

fn read(text: &[u8]) -> Vec<(&str, Vec<&[u8]>)> {
    let meaning = |directive| match directive {
        Directive::Nameserver(address) => ("nameserver", vec![address]),
        Directive::Search(domains) => ("search", domains.collect()),
        Directive::Options(words) => ("options", words.collect()),
    };
    resolv_conf::directives(text).map(meaning).collect()
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let directives = read(text);
    for word in directives.iter().flat_map(|(_, words)| words) {
        assert!(!word.is_empty() && !word.iter().any(u8::is_ascii_whitespace));
        let (_, value) = resolv_conf::split_option(word);
        resolv_conf::integer(value);
        assert!(resolv_conf::seconds(value).is_none_or(|time| time.as_millis() >= 1));
    }
    assert_eq!(read(&eventide_fuzz::retyped(text)), directives);
});
