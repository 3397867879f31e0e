//! Every way of reading a tagged field takes exactly the field that its header announced, or fails.
#![no_main]

use eventide::buffer::Buffer;
use eventide::rpc::tag::{self, Header};
use eventide::rpc::wire::{Coded, Reader};

/// Each is given the tag that comes next, and says whether it succeeded.
const READERS: [fn(&Buffer, u32) -> bool; 7] = [
    |input, _| tag::skip(input).is_some(),
    |input, _| tag::read_into(input, &Buffer::new()).is_some(),
    |input, next| tag::read_string(input, next).is_some(),
    |input, next| tag::read_fixed(input, next, &mut [0; 4]).is_some(),
    |input, next| tag::read_integer(input, next, |reader| reader.u32()).is_some(),
    |input, next| tag::read_integer(input, next, |reader| reader.u64()).is_some(),
    |input, _| tag::read_time(input, 1).is_some(),
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some(number) = Reader::new(bytes).u64() {
        assert_eq!(Reader::new(&Coded::integer(number)).u64(), Some(number));
    }
    for read in READERS {
        let input = Buffer::new();
        input.add(bytes).unwrap();
        while let Some((next, _)) = tag::peek_tag(&input) {
            let (header, before) = (Header::peek(&input), input.len());
            if read(&input, next) {
                assert_eq!(before - input.len(), header.unwrap().field_len());
            }
            assert!(input.len() < before);
        }
    }
});
