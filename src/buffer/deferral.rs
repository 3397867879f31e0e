//! Telling a buffer's callbacks of its changes later, from a loop, as one sum.

use core::cell::Cell;

use super::layout::Held;
use super::{Buffer, Change, Extras, Result};
use crate::event::{Base, Deferred, Scheduled, Turn};
use crate::mem::Shared;
use crate::mem::cell::cloned;

#[derive(Default)]
pub(super) struct Deferral {
    base: Cell<Option<Shared<Base>>>,
    turn: Deferred,
    untold: Cell<Change>,
    due: Cell<bool>,
    /// While a turn is due only that turn touches this, so it can find the lock.
    buffer: Cell<Option<Held>>,
}

impl Deferral {
    /// A callback must not hear of what happened while there was none.
    pub fn forget(&self) {
        self.untold.take();
    }
}

impl Buffer {
    /// From now on the callbacks run from the loop of `base`.
    pub fn defer_callbacks(&self, base: Shared<Base>) -> Result<()> {
        self.locked(|| {
            self.extras()?.deferral.base.set(Some(base));
            Ok(())
        })
    }

    /// Adds `change` to what the loop will tell. Returns false if the callbacks are not deferred.
    pub(super) fn defer(&self, extras: &Shared<Extras>, change: Change) -> bool {
        let deferral = &extras.deferral;
        let Some(base) = cloned(&deferral.base) else { return false };
        deferral.untold.update(|untold| {
            let added = untold.added.wrapping_add(change.added);
            Change::ending_at(self.len.get(), added, untold.removed.wrapping_add(change.removed))
        });
        if !deferral.due.replace(true) {
            deferral.buffer.set(self.hold());
            let priority = base.default_priority();
            let scheduled = Deferred::schedule(extras, |it| &it.deferral.turn, &base, priority, take_turn);
            if scheduled == Scheduled::BaseClosed {
                deferral.due.set(false);
                deferral.buffer.take();
            }
        }
        true
    }
}

fn take_turn(extras: &Shared<Extras>, turn: Turn) {
    let Some(buffer) = extras.deferral.buffer.take() else { return };
    buffer.locked(|| {
        extras.deferral.due.set(false);
        let change = extras.deferral.untold.take();
        if turn == Turn::Loop && change != Change::default() {
            extras.observers.call_all(&buffer, change);
        }
    });
}
