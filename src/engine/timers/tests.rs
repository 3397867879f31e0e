//! The queue against a plain sorted model.

use core::cell::Cell;
use std::collections::BTreeSet;
use std::vec::Vec;

use super::*;
use crate::engine::time::Span;

#[derive(Default)]
struct Node {
    id: usize,
    deadline: Cell<Instant>,
    slot: Cell<Slot>,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Timer for &Node {
    fn deadline(self) -> Instant {
        self.deadline.get()
    }
    fn set_deadline(self, deadline: Instant) {
        self.deadline.set(deadline);
    }
    fn slot(self) -> Slot {
        self.slot.get()
    }
    fn set_slot(self, slot: Slot) {
        self.slot.set(slot);
    }
    fn prefetch(self) {}
}

fn nodes(count: usize) -> Vec<Node> {
    (0..count).map(|id| Node { id, ..Node::default() }).collect()
}

struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 11) % limit
    }

    /// Up to 2^`bits` ns, with every order of magnitude as likely as the next.
    fn span(&mut self, bits: u64) -> Span {
        let magnitude = 12 + self.below(bits - 11);
        Span(self.below(1 << magnitude) as i64)
    }
}

struct Pair<'a> {
    queue: Timers<&'a Node>,
    model: BTreeSet<(Instant, usize)>,
}

impl<'a> Pair<'a> {
    fn arm(&mut self, node: &'a Node, deadline: Instant) {
        if self.model.remove(&(node.deadline(), node.id)) {
            self.queue.reschedule(node, deadline);
        } else {
            self.queue.reserve(1).unwrap();
            self.queue.insert(node, deadline);
        }
        self.model.insert((deadline, node.id));
    }

    fn earliest(&self) -> Instant {
        self.model.first().map_or(Instant::NEVER, |entry| entry.0)
    }

    fn fire(&mut self, now: Instant) {
        while let Some(node) = self.queue.pop_due(now) {
            assert!(node.deadline() <= now && node.deadline() == self.earliest());
            assert!(self.model.remove(&(node.deadline(), node.id)) && node.slot() == Slot::NONE);
        }
        assert!(self.earliest() > now);
    }
}

#[test]
fn random_calls_fire_in_the_order_of_a_sorted_model() {
    for seed in 0..24 {
        let mut random = Random(seed);
        let nodes = nodes([10, 100, 3000][seed as usize % 3]);
        let reach = [24, 30, 40, 52][seed as usize % 4];
        let mut now = Instant(random.below(1 << 50) as i64);
        let mut pair = Pair { queue: Timers::new(now), model: BTreeSet::new() };
        for step in 0..12_000 {
            let node = &nodes[random.below(nodes.len() as u64) as usize];
            match random.below(100) {
                0..65 => pair.arm(node, now + random.span(reach)),
                65 => pair.arm(node, Instant::NEVER),
                66 => pair.arm(node, now - random.span(reach)),
                67..85 if pair.model.remove(&(node.deadline(), node.id)) => pair.queue.remove(node),
                85..98 => {
                    let wake = pair.queue.next_wake(now);
                    assert!(wake <= pair.earliest().max(now));
                    now = now.max(wake.min(now + random.span(reach)));
                    pair.fire(now);
                    pair.queue.trim(|| 0);
                }
                98 if step % 8 == 0 => {
                    now = now + random.span(reach);
                    pair.fire(now);
                }
                99 if step % 16 == 0 => {
                    let jump = Span(random.span(reach).0 - random.span(reach).0);
                    now = now + jump;
                    pair.queue.reschedule_all(now, |node| node.deadline() + jump);
                    pair.model = pair.model.iter().map(|&(deadline, id)| (deadline + jump, id)).collect();
                }
                _ => {}
            }
            assert_eq!(pair.queue.len(), pair.model.len());
            if step % 500 == 0 {
                pair.queue.check_invariants();
            }
        }
        // Sleeping as the queue asks reaches every deadline exactly, in few wake-ups.
        for _ in 0..nodes.len() * 20 + 1000 {
            if pair.earliest() < now + Span::from_secs(1 << 24) {
                let wake = pair.queue.next_wake(now);
                assert!(wake <= pair.earliest().max(now));
                now = now.max(wake);
                pair.fire(now);
            }
        }
        assert!(pair.earliest() >= now + Span::from_secs(1 << 24));
    }
}

#[test]
fn dense_buckets_keep_their_order_while_timers_come_and_go() {
    for seed in 0..4 {
        let mut random = Random(seed);
        let nodes = nodes(4000);
        let mut now = Instant(random.below(1 << 50) as i64);
        let mut pair = Pair { queue: Timers::new(now), model: BTreeSet::new() };
        let mut batched = 0;
        for step in 0..60_000 {
            let node = &nodes[random.below(nodes.len() as u64) as usize];
            batched += usize::from(!node.slot().is_far() && node.slot().batch_index().is_some());
            // Spells of mostly cancelling leave sparse pages behind.
            if random.below(10) >= [9, 2][step / 10_000 % 2] {
                if pair.model.remove(&(node.deadline(), node.id)) {
                    pair.queue.remove(node);
                }
            } else {
                pair.arm(node, now + Span((random.below(1 << 13) << 10) as i64));
            }
            if step % 100 == 0 {
                assert!(pair.queue.next_wake(now) <= pair.earliest().max(now));
                now = now + Span(random.below(1 << 17) as i64);
                pair.fire(now);
            }
            if step % 1000 == 0 {
                pair.queue.check_invariants();
            }
        }
        assert!(batched > 100);
    }
}

#[test]
fn a_crowd_that_was_pushed_back_moves_in_slices_before_it_is_due() {
    for delay in [Span::from_millis(100), Span::from_secs(2), Span::from_secs(100)] {
        let nodes = nodes(50_000);
        let mut now = Instant(0);
        let queue = Timers::new(now);
        queue.reserve(nodes.len()).unwrap();
        nodes.iter().for_each(|node| queue.insert(node, now + delay));
        nodes.iter().for_each(|node| queue.reschedule(node, now + delay + delay + delay));
        let slots = || nodes.iter().map(|node| node.slot()).collect::<Vec<_>>();
        let moved = |before: &[Slot]| before.iter().zip(slots()).filter(|(old, new)| *old != new).count();
        while now < Instant(0) + delay {
            let before = slots();
            let wake = queue.next_wake(now);
            now = wake.max(now + Span::from_micros(100)).min(Instant(0) + delay);
            assert!(queue.pop_due(now).is_none());
            assert!(moved(&before) <= SLICE + CROWDED);
        }
    }
}

#[test]
fn room_shrinks_after_a_burst_and_keeps_the_rest() {
    let nodes = nodes(100_000);
    let queue = Timers::new(Instant(0));
    queue.reserve(nodes.len()).unwrap();
    nodes.iter().for_each(|node| queue.insert(node, Instant(node.id as i64 * 100_000)));
    nodes[100..].iter().for_each(|node| queue.remove(node));
    queue.trim(|| 0);
    queue.check_invariants();
    assert_eq!(queue.heap.capacity(), KEPT);
    assert!(core::iter::from_fn(|| queue.pop_due(Instant(1 << 40))).map(|node| node.id).eq(0..100));
}
