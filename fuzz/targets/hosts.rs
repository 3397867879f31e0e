//! A hosts file gives the same addresses with CRLF endings, with tabs, and for a name in any case.
#![no_main]

use eventide::dns::wire::hosts::Hosts;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let (mut plain, mut retyped) = (Hosts::default(), Hosts::default());
    plain.load(text, |_| None).unwrap();
    retyped.load(&eventide_fuzz::retyped(text), |_| None).unwrap();
    for name in text.split(u8::is_ascii_whitespace).take(50) {
        assert_eq!(*plain.find(name).unwrap(), *retyped.find(&name.to_ascii_uppercase()).unwrap());
    }
});
