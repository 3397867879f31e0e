//! A chunked body reads the same however it is split.
#![no_main]

use eventide::http::wire::head::Kind;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for kind in [Kind::Request, Kind::Response] {
        eventide_fuzz::check_splits(bytes, |input| input.chunks(kind));
    }
});
