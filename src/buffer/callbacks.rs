//! The program's callbacks, which hear of a buffer's changes.

use core::cell::Cell;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::{Buffer, Change, Error, Extras, Flags, Result};
use crate::engine::call::Callback;
use crate::mem::CellVec;

/// The two forms of a change callback.
#[derive(Clone, Copy, PartialEq)]
pub enum Observer {
    Info(Callback<fn(*mut Buffer, *const Change)>),
    Lengths(Callback<fn(*mut Buffer, usize, usize)>),
}

impl Observer {
    fn call(self, buffer: &Buffer, change: Change) {
        let after = change.before.wrapping_add(change.added).wrapping_sub(change.removed);
        match self {
            Self::Info(callback) => callback.call(buffer, &change),
            Self::Lengths(callback) => callback.call(buffer, change.before, after),
        }
    }
}

/// Names a callback. Numbers rise, are never zero and are never used again, so a stale one is harmless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallbackId(pub usize);

static NEXT_ID: AtomicUsize = AtomicUsize::new(1);

#[derive(Clone, Copy)]
struct Entry {
    id: CallbackId,
    callback: Observer,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Enabled,
    Disabled,
    /// It keeps its place until half of the entries are like it, so that removals take linear time in all.
    Removed,
}

#[derive(Default)]
pub(super) struct Observers {
    /// In the order of their ids.
    entries: CellVec<Entry>,
    removed: Cell<usize>,
}

impl Observers {
    /// Calls each enabled callback, newest first. They may add and remove any, so the place in the
    /// list is kept as an id.
    pub fn call_all(&self, buffer: &Buffer, change: Change) {
        let (mut index, mut done) = (self.entries.len(), CallbackId(usize::MAX));
        while let Some(below) = index.min(self.entries.len()).checked_sub(1) {
            index = below;
            if let Some(entry) = self.entries.get(index).filter(|entry| entry.id < done) {
                done = entry.id;
                if entry.state == State::Enabled {
                    entry.callback.call(buffer, change);
                }
            }
        }
    }

    fn find(&self, id: CallbackId) -> Option<usize> {
        let (mut low, mut high) = (0, self.entries.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.entries.at(middle).id < id { low = middle + 1 } else { high = middle }
        }
        self.entries.get(low).filter(|entry| entry.id == id && entry.state != State::Removed).map(|_| low)
    }

    fn find_like(&self, callback: Observer) -> Option<usize> {
        let matches = |entry: Entry| entry.state != State::Removed && entry.callback == callback;
        (0..self.entries.len()).rfind(|&index| matches(self.entries.at(index)))
    }

    fn set_state(&self, index: usize, state: State) {
        self.entries.update(index, |entry| entry.state = state);
        self.removed.update(|removed| removed + usize::from(state == State::Removed));
        while self
            .entries
            .len()
            .checked_sub(1)
            .is_some_and(|last| self.entries.at(last).state == State::Removed)
        {
            self.entries.pop();
            self.removed.update(|removed| removed - 1);
        }
        if self.removed.get() * 2 > self.entries.len() {
            for (index, entry) in
                self.entries.iter().filter(|entry| entry.state != State::Removed).enumerate()
            {
                self.entries.set(index, entry);
            }
            self.entries.truncate(self.entries.len() - self.removed.take());
        }
    }
}

impl Buffer {
    pub(super) fn call_callbacks(&self, change: Change) {
        if let Some(extras) = self.extras.get()
            && !self.defer(extras, change)
        {
            extras.observers.call_all(self, change);
        }
    }

    pub fn add_callback(&self, callback: Observer) -> Result<CallbackId> {
        self.locked(|| {
            let extras = self.extras()?;
            extras.observers.entries.reserve(1)?;
            Ok(self.enlist(extras, callback))
        })
    }

    /// Makes `callback` the only one.
    pub fn replace_callbacks(&self, callback: Observer) -> Result<()> {
        self.locked(|| {
            let (extras, entries) = (self.extras()?, CellVec::new());
            entries.reserve(1)?;
            extras.observers.entries.swap(&entries);
            extras.observers.removed.set(0);
            self.enlist(extras, callback);
            Ok(())
        })
    }

    fn enlist(&self, extras: &Extras, callback: Observer) -> CallbackId {
        if !self.has(Flags::CALLBACKS) {
            extras.deferral.forget();
        }
        let id = CallbackId(NEXT_ID.fetch_add(1, Relaxed));
        extras.observers.entries.push_reserved(Entry { id, callback, state: State::Enabled });
        self.set(Flags::CALLBACKS, true);
        id
    }

    pub fn remove_callbacks(&self) {
        self.locked(|| {
            self.set(Flags::CALLBACKS, false);
            if let Some(extras) = self.extras.get() {
                extras.observers.removed.set(0);
                extras.observers.entries.reset();
            }
        });
    }

    pub fn remove_callback(&self, id: CallbackId) -> Result<()> {
        self.set_state(|observers| observers.find(id), State::Removed)
    }

    /// Removes the newest callback with this function and argument.
    pub fn remove_callback_like(&self, callback: Observer) -> Result<()> {
        self.set_state(|observers| observers.find_like(callback), State::Removed)
    }

    pub fn enable_callback(&self, id: CallbackId, on: bool) -> Result<()> {
        self.set_state(|observers| observers.find(id), if on { State::Enabled } else { State::Disabled })
    }

    fn set_state(&self, find: impl FnOnce(&Observers) -> Option<usize>, state: State) -> Result<()> {
        self.locked(|| {
            let extras = self.extras.get().ok_or(Error::Invalid)?;
            extras.observers.set_state(find(&extras.observers).ok_or(Error::Invalid)?, state);
            self.set(Flags::CALLBACKS, !extras.observers.entries.is_empty());
            Ok(())
        })
    }
}
