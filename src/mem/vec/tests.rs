//! What the vector does by itself, against the standard one.

use core::fmt::Write;

use super::*;
use crate::mem::testing::for_each_seed;

#[test]
fn acts_as_a_vector_and_a_size_that_overflows_changes_nothing() {
    for_each_seed(|rng| {
        let (mut vec, mut model) = (Vec::new(), std::vec::Vec::new());
        for _ in 0..300 {
            let (byte, count) = (rng.u8(..), rng.usize(..50));
            match rng.u8(..7) {
                0 => vec = Vec::from_slice(&model).unwrap(),
                1 => {
                    vec = Vec::with_capacity(count).unwrap();
                    assert_eq!(vec.capacity(), count);
                    model.clear();
                }
                2 => {
                    vec.resize(count, byte).unwrap();
                    model.resize(count, byte);
                }
                3 => {
                    let index = rng.usize(..=model.len());
                    vec.insert(index, byte).unwrap();
                    model.insert(index, byte);
                }
                4 => {
                    write!(vec, "{count}").unwrap();
                    model.extend(std::format!("{count}").bytes());
                }
                5 => {
                    assert_eq!(vec.resize(usize::MAX - count, byte), Err(NoMemory));
                    assert_eq!(Vec::<u64>::with_capacity(usize::MAX / 8 - count), Err(NoMemory));
                }
                _ => {
                    let bytes: std::vec::Vec<_> = (0..count).map(|_| rng.u8(..)).collect();
                    vec.extend_from_slice(&bytes).unwrap();
                    model.extend(bytes);
                }
            }
            assert_eq!(*vec, *model);
        }
    });
}
