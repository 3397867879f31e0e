//! The counted pointer against `Rc`.

use std::rc::{self, Rc};
use std::vec::Vec;

use super::*;
use crate::mem::testing::{for_each_seed, live_blocks, refusing};

/// Each value holds a count of `witness`, which shows when it is dropped.
fn act_as_rc<const PADDING: usize>(rng: &mut fastrand::Rng) {
    type Value<const PADDING: usize> = (Rc<()>, [u8; PADDING]);
    let witness = Rc::new(());
    let mut strong: Vec<(Shared<Value<PADDING>>, Rc<u8>)> = Vec::new();
    let mut weak: Vec<(Weak<Value<PADDING>>, rc::Weak<u8>)> = Vec::new();
    let mut models = Vec::new();
    for _ in 0..400 {
        let (owner, watcher) = (rng.choice(0..strong.len()), rng.choice(0..weak.len()));
        match (rng.u8(..10), owner, watcher) {
            (0, Some(owner), _) => strong.push(strong[owner].clone()),
            (1, Some(owner), _) => weak.push((strong[owner].0.downgrade(), Rc::downgrade(&strong[owner].1))),
            (2..=4, Some(owner), _) => drop(strong.swap_remove(owner)),
            (5, Some(owner), _) => {
                let (ours, model) = strong[owner].clone();
                // SAFETY: the pointer carries the count of `ours`.
                let back = unsafe { Shared::from_raw(ours.into_raw()) };
                assert!(back == strong[owner].0);
                strong[owner] = (back, model);
            }
            (6, _, Some(watcher)) => {
                let (ours, model) = (weak[watcher].0.upgrade(), weak[watcher].1.upgrade());
                assert_eq!(ours.is_some(), model.is_some());
                strong.extend(ours.zip(model));
            }
            (7, _, Some(watcher)) if rng.bool() => weak.push(weak[watcher].clone()),
            (7 | 8, _, Some(watcher)) => drop(weak.swap_remove(watcher)),
            _ => {
                let (byte, is_refusing) = (rng.u8(..), rng.u8(..5) == 0);
                let made = refusing(is_refusing, || Shared::new((witness.clone(), [byte; PADDING])));
                assert_eq!(made.is_err(), is_refusing);
                let model = Rc::new(byte);
                models.push(Rc::downgrade(&model));
                strong.extend(made.map(|ours| (ours, model)));
            }
        }
        let is_watched = |model: &rc::Weak<u8>| weak.iter().any(|(_, other)| other.ptr_eq(model));
        models.retain(|model| model.strong_count() > 0 || is_watched(model));
        assert_eq!(live_blocks() as usize, models.len());
        assert_eq!(Rc::strong_count(&witness) - 1, models.iter().filter_map(rc::Weak::upgrade).count());
        for (ours, model) in &strong {
            assert_eq!((**ours).1, [**model; PADDING]);
        }
    }
}

#[test]
fn drops_the_value_with_its_last_owner_and_the_block_with_its_last_handle() {
    for_each_seed(act_as_rc::<1>);
    for_each_seed(act_as_rc::<100>);
}

#[test]
fn a_value_that_is_being_dropped_cannot_be_reached() {
    struct Own(core::cell::Cell<Weak<Own>>, Rc<core::cell::Cell<Option<bool>>>);
    impl Drop for Own {
        fn drop(&mut self) {
            self.1.set(Some(self.0.take().upgrade().is_some()));
        }
    }
    for_each_seed(|_| {
        let was_reached = Rc::default();
        let own = Shared::new(Own(Default::default(), Rc::clone(&was_reached))).unwrap();
        (*own).0.set(own.downgrade());
        drop(own);
        assert_eq!(was_reached.get(), Some(false));
    });
}

#[test]
fn a_count_that_leaks_have_filled_never_wraps() {
    let count = AtomicU32::new(u32::MAX);
    increment(&count);
    assert!((STUCK..u32::MAX).contains(&count.load(Relaxed)));
}
