//! A box drops its value once, whatever happens to it.

use std::rc::Rc;
use std::vec::Vec;

use super::*;
use crate::mem::testing::{for_each_seed, live_blocks, refusing};

#[test]
fn owns_one_value_and_one_block() {
    for_each_seed(|rng| {
        let (witness, mut boxes) = (Rc::new(()), Vec::new());
        for number in 0..200 {
            let is_refusing = rng.u8(..4) == 0;
            let made = refusing(is_refusing, || Box::new((number, witness.clone())));
            assert_eq!(made.is_err(), is_refusing);
            boxes.extend(made.map(|made| (number, made)));
            if rng.bool() && !boxes.is_empty() {
                let (number, old) = boxes.swap_remove(rng.usize(..boxes.len()));
                // SAFETY: the pointer comes straight from `into_raw`.
                let old = unsafe { Box::from_raw(Box::into_raw(old)) };
                assert_eq!((*old).0, number);
            }
            assert_eq!((Rc::strong_count(&witness) - 1, live_blocks() as usize), (boxes.len(), boxes.len()));
        }
    });
}
