//! Strings against the bytes that they were made from.

use std::vec::Vec;

use super::*;
use crate::mem::testing::{for_each_seed, live_blocks, refusing};

#[test]
fn holds_its_bytes_up_to_a_nul_and_allocates_only_to_grow() {
    for_each_seed(|rng| {
        let mut held: Option<CString> = None;
        for _ in 0..200 {
            let bytes: Vec<_> = (0..rng.usize(..20)).map(|_| rng.u8(..40)).collect();
            let fits = held.as_ref().is_some_and(|old| old.count_bytes() >= bytes.len());
            let is_refusing = rng.u8(..4) == 0;
            held = refusing(is_refusing, || CString::reusing(held.take(), &bytes)).ok();
            let expected = bytes.split(|&byte| byte == 0).next().filter(|_| fits || !is_refusing);
            assert_eq!(held.as_ref().map(|text| text.to_bytes()), expected);
            assert_eq!(live_blocks(), isize::from(held.is_some()));
        }
    });
}
