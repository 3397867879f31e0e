//! A chunked body reads the same however it is split.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| eventide_fuzz::check_splits(bytes, |input| input.chunks()));
