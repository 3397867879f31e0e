//! The map against an ordered one.

use core::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::*;
use crate::mem::testing::for_each_seed;

fn check_invariants(map: &AddressMap<u32>, model: &BTreeMap<usize, u32>) {
    assert!(map.slots.is_empty() || map.slots.len().is_power_of_two());
    assert!(map.len * 2 <= map.slots.len());
    assert_eq!((map.len, map.slots.iter().flatten().count()), (model.len(), model.len()));
    for (&key, &value) in model {
        assert_eq!(map.slots[map.find(key).unwrap()], Some((key, value)));
    }
}

fn insert(map: &RefCell<AddressMap<u32>>, key: usize, value: u32) {
    AddressMap::insert(|work| work(&mut map.borrow_mut()), key, value).unwrap();
}

#[test]
fn acts_as_a_map() {
    for_each_seed(|rng| {
        let (map, mut model) = (RefCell::new(AddressMap::new()), BTreeMap::new());
        let keys: std::vec::Vec<_> = (0..rng.usize(4..120)).map(|_| rng.usize(..) & !7).collect();
        for value in 0..500 {
            let key = keys[rng.usize(..keys.len())];
            assert_eq!(map.borrow_mut().get_mut(key), model.get_mut(&key));
            if rng.u8(..3) == 0 {
                assert_eq!(map.borrow_mut().remove(key), model.remove(&key));
            } else {
                insert(&map, key, value);
                model.insert(key, value);
            }
            check_invariants(&map.borrow(), &model);
        }
    });
}

#[test]
fn keeps_what_is_inserted_between_two_loans() {
    for_each_seed(|rng| {
        let (map, model) = (RefCell::new(AddressMap::new()), RefCell::new(BTreeMap::new()));
        for key in 0..60 {
            let (loans, others) = (Cell::new(0), rng.usize(..70));
            let with = |work: &mut dyn FnMut(&mut AddressMap<u32>)| {
                if loans.replace(loans.get() + 1) == 1 {
                    for other in (0..others).map(|other| (key + 1) * 1000 + other) {
                        insert(&map, other, 2);
                        model.borrow_mut().insert(other, 2);
                    }
                }
                work(&mut map.borrow_mut());
            };
            AddressMap::insert(with, key, 1).unwrap();
            model.borrow_mut().insert(key, 1);
            check_invariants(&map.borrow(), &model.borrow());
        }
    });
}
