//! The owning list against a queue.

use std::collections::VecDeque;
use std::vec::Vec;

use super::*;
use crate::mem::testing::{for_each_seed, live_blocks, refusing};

struct Item {
    id: usize,
    link: Link<Item>,
}

impl Member for Item {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

fn item(id: usize) -> Shared<Item> {
    Shared::new(Item { id, link: Link::default() }).unwrap()
}

fn check_invariants(list: &SharedList<Item>, model: &VecDeque<usize>) {
    let id_of = |link: &Cell<Weak<Item>>| cloned(link).upgrade().map(|item| item.id);
    assert!(list.iter().map(|item| item.id).eq(model.iter().copied()));
    assert_eq!(list.len(), model.len());
    let mut before = None;
    for item in list.iter() {
        assert_eq!(id_of(&item.link.prev), before.replace(item.id));
    }
    assert_eq!(id_of(&list.last), before);
}

#[test]
fn acts_as_a_queue_with_removal_anywhere_and_never_allocates() {
    for_each_seed(|rng| {
        let items: Vec<_> = (0..rng.usize(1..12)).map(item).collect();
        let (list, mut model) = (SharedList::new(), VecDeque::new());
        for _ in 0..400 {
            let id = rng.usize(..items.len());
            refusing(true, || match rng.u8(..5) {
                0 => assert_eq!(list.pop_front().map(|item: Shared<Item>| item.id), model.pop_front()),
                1..=3 if !model.contains(&id) => {
                    list.push_back(items[id].clone());
                    model.push_back(id);
                }
                _ => {
                    assert_eq!(list.remove(&items[id]), model.contains(&id));
                    model.retain(|&other| other != id);
                }
            });
            check_invariants(&list, &model);
        }
    });
}

#[test]
fn a_walk_may_remove_each_member_which_is_then_freed() {
    for_each_seed(|rng| {
        let (list, count) = (SharedList::new(), rng.usize(..12));
        (0..count).for_each(|id| list.push_back(item(id)));
        let kept: VecDeque<_> = (0..count).filter(|_| rng.bool()).collect();
        for item in list.iter().filter(|item| !kept.contains(&item.id)) {
            assert!(list.remove(&item));
        }
        check_invariants(&list, &kept);
        assert_eq!(live_blocks() as usize, kept.len());
    });
}

#[test]
fn a_long_list_is_dropped_without_recursion() {
    let list = SharedList::new();
    (0..50_000).for_each(|id| list.push_back(item(id)));
    let last = cloned(&list.last);
    drop(list);
    assert!(last.upgrade().is_none());
}
