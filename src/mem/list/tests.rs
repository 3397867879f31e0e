//! Two lists that pass nodes between them, against queues.

use std::collections::VecDeque;
use std::vec::Vec;

use super::*;
use crate::mem::testing::for_each_seed;

#[derive(Clone, Copy)]
struct Handle<'a>(usize, &'a Links<Handle<'a>>);

impl PartialEq for Handle<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Node for Handle<'_> {
    fn links(&self) -> &Links<Self> {
        self.1
    }
}

fn check_invariants(list: List<Handle>, model: &VecDeque<usize>) {
    assert!(list.iter().map(|node| node.0).eq(model.iter().copied()));
    assert_eq!(list.is_empty(), model.is_empty());
    let mut before = model.back().copied();
    for node in list.iter() {
        assert_eq!(node.links().prev.get().map(|prev| prev.0), before.replace(node.0));
    }
}

#[test]
fn acts_as_a_queue_with_removal_anywhere() {
    for_each_seed(|rng| {
        let links: Vec<_> = (0..rng.usize(1..12)).map(|_| Links::new()).collect();
        let mut lists = [(List::EMPTY, VecDeque::new()), (List::EMPTY, VecDeque::new())];
        for _ in 0..400 {
            let id = rng.usize(..links.len());
            let node = Handle(id, &links[id]);
            if let Some((list, model)) = lists.iter_mut().find(|(_, model)| model.contains(&id)) {
                list.remove(node);
                model.retain(|&other| other != id);
            } else {
                let (list, model) = &mut lists[rng.usize(..2)];
                if rng.bool() {
                    list.push_back(node);
                    model.push_back(id);
                } else {
                    list.push_front(node);
                    model.push_front(id);
                }
            }
            lists.iter().for_each(|(list, model)| check_invariants(*list, model));
        }
    });
}

#[test]
fn a_walk_may_move_each_node_to_another_list() {
    for_each_seed(|rng| {
        let links: Vec<_> = (0..rng.usize(..12)).map(|_| Links::new()).collect();
        let (mut from, mut to) = (List::EMPTY, List::EMPTY);
        links.iter().enumerate().for_each(|(id, links)| from.push_back(Handle(id, links)));
        let (moved, kept): (VecDeque<_>, _) = (0..links.len()).partition(|_| rng.bool());
        for node in from.iter().filter(|node| moved.contains(&node.0)) {
            from.remove(node);
            to.push_back(node);
        }
        check_invariants(from, &kept);
        check_invariants(to, &moved);
    });
}
