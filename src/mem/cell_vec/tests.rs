//! The vector against the standard one.

use std::rc::Rc;
use std::vec::Vec;

use fastrand::Rng;

use super::*;
use crate::mem::testing::{for_each_seed, for_each_seed_on_libc, meddling, refusing};

fn act_as_a_vector(rng: &mut Rng) {
    let (vec, mut model) = (CellVec::new(), Vec::new());
    for _ in 0..500 {
        let (item, index, count) = (rng.u64(..), rng.usize(..model.len().max(1)), rng.usize(..60));
        let is_refusing = rng.u8(..4) == 0;
        let outcome = refusing(is_refusing, || {
            match rng.u8(..14) {
                0 => assert_eq!(vec.pop(), model.pop()),
                1 if index < model.len() => assert_eq!(vec.swap_remove(index), model.swap_remove(index)),
                2 if index < model.len() => {
                    assert_eq!(vec.update(index, |old| core::mem::replace(old, item)), model[index]);
                    model[index] = item;
                }
                3 => {
                    vec.truncate(count);
                    model.truncate(count);
                }
                4 => {
                    vec.grow_to(count, item)?;
                    model.resize(model.len().max(count), item);
                }
                5 => {
                    vec.reserve(count)?;
                    (0..count).for_each(|_| refusing(true, || vec.push_reserved(item)));
                    model.resize(model.len() + count, item);
                }
                6 => {
                    vec.reallocate(count)?;
                    assert!(count < model.len() || vec.capacity() == count);
                }
                7 => {
                    vec.sort();
                    model.sort_unstable();
                }
                8 if count < 10 => {
                    vec.reset();
                    model.clear();
                    assert_eq!(vec.capacity(), 0);
                }
                _ => {
                    vec.push(item)?;
                    model.push(item);
                }
            }
            Ok::<_, NoMemory>(())
        });
        assert!(outcome.is_ok() || is_refusing);
        assert_eq!(vec.iter().collect::<Vec<_>>(), model);
        assert!(vec.len() == model.len() && vec.len() <= vec.capacity());
        assert_eq!(vec.window::<3>(index).as_ref().map(|items| &items[..]), model.get(index..index + 3));
    }
}

#[test]
fn acts_as_a_vector_and_a_failed_call_changes_nothing() {
    for_each_seed(act_as_a_vector);
}

#[test]
fn acts_as_a_vector_on_libcs_allocator() {
    for_each_seed_on_libc(act_as_a_vector);
}

#[test]
fn keeps_what_the_allocator_pushes_while_it_grows() {
    for_each_seed(|rng| {
        let vec = Rc::new(CellVec::new());
        let push_next = |vec: &CellVec<usize>| {
            vec.reserve(1).unwrap();
            vec.push_reserved(vec.len());
        };
        for _ in 0..100 {
            let (same, count) = (vec.clone(), rng.usize(..40));
            meddling(move || (0..count).for_each(|_| push_next(&same)), || push_next(&vec));
        }
        assert!(vec.len() > 100 && vec.iter().eq(0..vec.len()));
    });
}

#[test]
fn sizes_that_overflow_are_refused() {
    for_each_seed(|rng| {
        let vec = CellVec::new();
        vec.push(1_u64).unwrap();
        assert_eq!(vec.reserve(rng.usize(usize::MAX / 16..)), Err(NoMemory));
        assert_eq!(vec.window::<2>(usize::MAX), None);
        assert!(vec.iter().eq([1]));
    });
}
