//! What the hooks of one call share: values under keys, and the call's connection.

use core::cell::Cell;

use crate::http::Connection;
use crate::mem::cell::{cloned, lend, push};
use crate::mem::{Shared, Vec, Weak};

struct Note {
    key: Vec<u8>,
    value: Vec<u8>,
}

#[derive(Default)]
pub struct Notes {
    notes: Cell<Vec<Note>>,
    connection: Cell<Weak<Connection>>,
    /// The program cannot hear that a note was lost, so the call fails instead.
    lost: Cell<bool>,
}

impl Notes {
    pub fn add(&self, key: &[u8], value: &[u8]) {
        let add = || push(&self.notes, Note { key: Vec::from_slice(key)?, value: Vec::from_slice(value)? });
        self.lost.set(add().is_err() || self.lost.get());
    }

    /// The first value under `key`, which stays where it is until the call ends.
    pub fn find(&self, key: &[u8]) -> Option<*mut [u8]> {
        lend(&self.notes, |notes| {
            notes.iter_mut().find(|note| *note.key == *key).map(|note| &raw mut *note.value)
        })
    }

    pub fn connection(&self) -> Option<Shared<Connection>> {
        cloned(&self.connection).upgrade()
    }

    pub(super) fn set_connection(&self, connection: &Shared<Connection>) {
        self.connection.set(connection.downgrade());
    }

    pub(super) fn are_whole(&self) -> bool {
        !self.lost.get()
    }
}
