//! A URI that is parsed and joined parses to the same parts, and percent-coding can be undone.
#![no_main]

use eventide::http::wire::uri::coding::{self, Plus};
use eventide::http::wire::uri::{Reference, Strictness};
use eventide::mem::Vec;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    for strictness in [Strictness::Conformant, Strictness::Lenient] {
        if let Some(reference) = Reference::parse(text, strictness) {
            assert!(reference.can_join());
            assert_eq!(Reference::parse(&reference.join().unwrap(), strictness), Some(reference));
        }
    }
    Reference::parse_authority(text);

    for plus in [Plus::Itself, Plus::Space] {
        let mut encoded = Vec::new();
        coding::encode(text, plus, &mut encoded).unwrap();
        assert!(encoded.iter().all(u8::is_ascii_graphic));
        assert!(coding::decoded(&encoded, plus).eq(text.iter().copied()));
        assert!(coding::decoded(text, plus).count() <= text.len());
    }
    coding::decode_whole(text, &mut Vec::new()).unwrap();
    assert!(
        coding::arguments(text)
            .all(|(name, value)| !name.contains(&b'=') && !value.unwrap_or_default().contains(&b'&'))
    );
});
