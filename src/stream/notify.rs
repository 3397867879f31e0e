//! Calling the read, write and event callbacks, at once or from the loop.

use core::cell::Cell;
use core::ffi::c_int;

use super::layout::{OnData, OnEvent};
use super::{Bev, Options, Side, Ways, What};
use crate::engine::call::Handler;
use crate::engine::lock::Guard;
use crate::flags;
use crate::mem::Shared;
use crate::sys::Errno;

flags! {
    pub struct Trigger: c_int {
        const DEFER = 4;
        const IGNORE_WATERMARKS = 1 << 16;
    }
}

/// Callbacks in Rust. They stand in the same public fields as a program's.
pub trait Owner: Sized + 'static {
    fn on_read(_this: &Shared<Self>, _bev: &Bev) {}
    fn on_write(_this: &Shared<Self>, _bev: &Bev) {}
    fn on_event(_this: &Shared<Self>, _bev: &Bev, _what: What) {}
}

/// The callbacks that wait for their turn.
#[derive(Default)]
pub(super) struct Due {
    data: [Cell<bool>; 2],
    /// The write callback is running.
    telling_of_write: Cell<bool>,
    events: Cell<What>,
    errno: Cell<i16>,
}

impl Bev {
    /// Sets the event callback and those of `ways`, and clears the other. The stream does not keep `owner` alive.
    pub fn set_owner<T: Owner>(&self, owner: &Shared<T>, ways: Ways) {
        let _guard = self.guard();
        if !self.is_closed() {
            let read = ways.intersects(Ways::READ).then(|| Handler::<OnData>::new(owner, T::on_read));
            let write = ways.intersects(Ways::WRITE).then(|| Handler::<OnData>::new(owner, T::on_write));
            let event =
                Handler::<OnEvent>::new(owner, |owner, bev, what| T::on_event(owner, bev, What(what)));
            self.fields.set_handlers([read, write], event);
        }
    }

    pub fn clear_callbacks(&self) {
        let _guard = self.guard();
        self.fields.clear_callbacks();
    }

    pub fn trigger(&self, ways: Ways, how: Trigger) {
        let _guard = self.guard();
        ways.sides().for_each(|side| self.notify(side, how));
    }

    pub fn trigger_event(&self, what: What, how: Trigger) {
        let _guard = self.guard();
        self.notify_event(what, how);
    }

    /// Calls the callback of `side` if its low watermark allows.
    #[inline]
    pub(super) fn notify(&self, side: Side, how: Trigger) {
        let allowed = how.intersects(Trigger::IGNORE_WATERMARKS) || self.is_past_low_watermark(side);
        if !allowed || !self.fields.has_data_callback(side as usize) {
        } else if side == Side::Write
            && self.is_layered()
            && self.output().is_empty()
            && self.could_strand_output()
        {
            self.relay_next_write();
        } else if self.defers(how) {
            self.due.data[side].set(true);
            self.schedule();
        } else {
            self.call_data(side, None);
        }
        if side == Side::Read {
            self.count_length(side, self.input().len());
        }
    }

    pub(super) fn is_told_of_write(&self) -> bool {
        self.due.telling_of_write.get()
    }

    pub(super) fn notify_event(&self, what: What, how: Trigger) {
        if !self.fields.has_event_callback() {
        } else if self.defers(how) {
            self.due.events.set(self.due.events.get() | what);
            self.due.errno.set(Errno::last().0 as i16);
            self.schedule();
        } else {
            self.call_event_callback(what.0, Errno::last(), None);
        }
    }

    #[inline]
    fn defers(&self, how: Trigger) -> bool {
        how.intersects(Trigger::DEFER) || self.options().intersects(Options::DEFER_CALLBACKS)
    }

    /// A connection is announced before its data, and its end after.
    pub(super) fn run_due_callbacks(&self, guard: &mut Guard<'_>) {
        let mut unlock = self.options().intersects(Options::UNLOCK_CALLBACKS).then_some(guard);
        if self.due.events.get().intersects(What::CONNECTED) {
            self.due.events.set(self.due.events.get() - What::CONNECTED);
            self.call_event_callback(What::CONNECTED.0, Errno::last(), unlock.as_deref_mut());
        }
        for side in Side::BOTH {
            if self.due.data[side].take() && self.fields.has_data_callback(side as usize) {
                self.call_data(side, unlock.as_deref_mut());
            }
        }
        let events = self.due.events.take();
        if !events.is_empty() {
            self.call_event_callback(events.0, Errno(self.due.errno.take().into()), unlock);
        }
    }

    #[inline]
    fn call_data(&self, side: Side, unlock: Option<&mut Guard<'_>>) {
        if side == Side::Write {
            let nested = self.due.telling_of_write.replace(true);
            self.call_data_callback(side as usize, unlock);
            return self.due.telling_of_write.set(nested);
        }
        let before = self.input().len();
        self.call_data_callback(side as usize, unlock);
        if self.input_room() == Some(0) && self.is_enabled(Side::Read) {
            self.remind(self.input().len() < before);
        }
    }
}
