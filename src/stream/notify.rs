//! Calling the read, write and event callbacks, at once or from the loop.

use core::cell::Cell;
use core::ffi::c_int;

use super::{Bev, Options, Side, Ways, What};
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

flags! {
    /// Some of the three callbacks.
    pub struct Calls: u8 {
        const READ = 1;
        const WRITE = 2;
        const EVENT = 4;
    }
}

impl Calls {
    pub const ALL: Self = Self::READ.with(Self::WRITE).with(Self::EVENT);

    fn of(side: Side) -> Self {
        [Self::READ, Self::WRITE][side]
    }
}

/// Callbacks in Rust. They stand in the same public fields as a program's.
pub trait Handler: Sized + 'static {
    fn on_read(_this: &Shared<Self>, _bev: &Bev) {}
    fn on_write(_this: &Shared<Self>, _bev: &Bev) {}
    fn on_event(_this: &Shared<Self>, _bev: &Bev, _what: What) {}
}

/// The callbacks that wait for their turn.
#[derive(Default)]
pub(super) struct Due {
    data: Cell<Calls>,
    /// The write callback is running.
    telling_of_write: Cell<bool>,
    events: Cell<What>,
    errno: Cell<i16>,
}

impl Bev {
    /// Sets the callbacks in `calls`, and clears the others. The stream does not keep `owner` alive.
    pub fn set_handler<T: Handler>(&self, owner: &Shared<T>, calls: Calls) {
        let _guard = self.guard();
        let on_event = |owner: &Shared<T>, bev: &Bev, what| T::on_event(owner, bev, What(what));
        if !self.is_closed() {
            self.fields.set_handler(
                owner,
                calls.any(Calls::READ).then_some(T::on_read),
                calls.any(Calls::WRITE).then_some(T::on_write),
                calls.any(Calls::EVENT).then_some(on_event),
            );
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
        let allowed = how.any(Trigger::IGNORE_WATERMARKS) || self.is_past_low_watermark(side);
        if !allowed || self.fields.data_callback(side as usize).is_none() {
        } else if side == Side::Write
            && self.is_layered()
            && self.output().is_empty()
            && self.could_strand_output()
        {
            self.relay_next_write();
        } else if self.defers(how) {
            self.due.data.set(self.due.data.get() | Calls::of(side));
            self.schedule();
        } else {
            self.call_data(side, None);
        }
    }

    pub(super) fn is_told_of_write(&self) -> bool {
        self.due.telling_of_write.get()
    }

    pub(super) fn notify_event(&self, what: What, how: Trigger) {
        let Some(call) = self.fields.event_callback() else { return };
        if self.defers(how) {
            self.due.events.set(self.due.events.get() | what);
            self.due.errno.set(Errno::last().0 as i16);
            self.schedule();
        } else {
            call(self, what.0);
        }
    }

    #[inline]
    fn defers(&self, how: Trigger) -> bool {
        how.any(Trigger::DEFER) || self.options().any(Options::DEFER_CALLBACKS)
    }

    /// A connection is announced before its data, and its end after.
    pub(super) fn run_due_callbacks(&self, guard: &Guard<'_>) {
        let unlock = self.options().any(Options::UNLOCK_CALLBACKS).then_some(guard);
        if self.due.events.get().any(What::CONNECTED) {
            self.due.events.set(self.due.events.get() - What::CONNECTED);
            self.call_event(What::CONNECTED, None, unlock);
        }
        for side in Side::BOTH {
            if self.due.data.replace(self.due.data.get() - Calls::of(side)).any(Calls::of(side)) {
                self.call_data(side, unlock);
            }
        }
        let events = self.due.events.take();
        if !events.is_empty() {
            self.call_event(events, Some(Errno(self.due.errno.take().into())), unlock);
        }
    }

    fn call_event(&self, what: What, errno: Option<Errno>, unlock: Option<&Guard<'_>>) {
        if let Some(call) = self.fields.event_callback() {
            call_out(unlock, || {
                if let Some(errno) = errno {
                    errno.set();
                }
                call(self, what.0);
            });
        }
    }

    #[inline]
    fn call_data(&self, side: Side, unlock: Option<&Guard<'_>>) {
        let Some(call) = self.fields.data_callback(side as usize) else { return };
        if side == Side::Write {
            let nested = self.due.telling_of_write.replace(true);
            call_out(unlock, || call(self));
            return self.due.telling_of_write.set(nested);
        }
        let before = self.input().len();
        call_out(unlock, || call(self));
        if self.input_room() == Some(0) && self.is_enabled(Side::Read) {
            self.remind(self.input().len() < before);
        }
    }
}

#[inline(always)]
fn call_out(unlock: Option<&Guard<'_>>, call: impl FnOnce()) {
    match unlock {
        Some(guard) => guard.unlocked(call),
        None => call(),
    }
}
