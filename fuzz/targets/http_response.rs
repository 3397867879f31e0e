//! An HTTP response reads the same however it is split, and none of its parts holds a line break.
#![no_main]

use eventide::http::wire::head::Kind;

libfuzzer_sys::fuzz_target!(
    |bytes: &[u8]| eventide_fuzz::check_splits(bytes, |input| input.message(Kind::Response))
);
