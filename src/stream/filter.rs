//! Streams that pass the data of an underlying stream through the program's filters.

use core::cell::Cell;

use super::flow::Pause;
use super::layout::Filters;
use super::transport::Transport;
use super::{Bev, Flush, Options, Side, Trigger, Ways, What};
use crate::buffer::Buffer;
use crate::mem::{Box, hooks};
use crate::sys::{Errno, Result};

/// `BEV_OK` and `BEV_ERROR`. Any other result asks for more data.
const OK: core::ffi::c_int = 0;
const ERROR: core::ffi::c_int = 2;

pub(super) struct Filter {
    under: Bev,
    filters: Filters,
    /// A round of filter calls is under way, and will see to whatever arrives meanwhile.
    busy: [Cell<bool>; 2],
    /// Input is left in the underlying stream, because ours is full.
    input_held: Cell<bool>,
    /// The output filter is running.
    writing: Cell<bool>,
    /// The output filter added the newest output itself, so refusing that loses nothing of the program's.
    wrote_last: Cell<bool>,
}

/// Takes over the callbacks of `under`. On failure the filters' context still belongs to the caller.
pub fn new(under: &Bev, filters: Filters, options: Options) -> Result<Bev> {
    let filter = Filter {
        under: under.clone(),
        filters,
        busy: Default::default(),
        input_held: Cell::new(false),
        writing: Cell::new(false),
        wrote_last: Cell::new(false),
    };
    let bev = Bev::create(under.base().as_ref(), options, Box::new(filter)?.into(), None)?;
    bev.take_underlying(under);
    Ok(bev)
}

impl Filter {
    /// Whether the output filter can be called until the stream says otherwise.
    pub(super) fn owns_its_context(&self) -> bool {
        self.filters.outlive_their_user()
    }

    /// The source and the destination of `side`, and the room that the destination has in this mode.
    fn route<'a>(&'a self, bev: &'a Bev, side: Side, mode: Flush) -> (&'a Buffer, &'a Buffer, Option<usize>) {
        let (from, to, room) = match side {
            Side::Read => (self.under.input(), bev.input(), bev.input_room()),
            Side::Write => (bev.output(), self.under.output(), self.under.output_room()),
        };
        (from, to, room.filter(|_| mode == Flush::NORMAL))
    }

    fn has_work(&self, bev: &Bev, side: Side, mode: Flush) -> bool {
        let (from, _, room) = self.route(bev, side, mode);
        bev.is_enabled(side) && !from.is_empty() && room != Some(0)
    }

    /// Calls the filter at least once. Returns whether any call succeeded, and whether the last did.
    fn run(&self, bev: &Bev, side: Side, mode: Flush) -> (bool, bool) {
        let mut produced = false;
        while !bev.is_closed() && self.call(bev, side, mode) {
            produced = true;
            if !self.has_work(bev, side, mode) {
                return (true, true);
            }
        }
        (produced, false)
    }

    fn call(&self, bev: &Bev, side: Side, mode: Flush) -> bool {
        let (from, to, room) = self.route(bev, side, mode);
        // A filter seldom checks its calls: it would lose bytes, or report progress for ever.
        if hooks::are_set() && (from.is_busy() || to.is_busy()) {
            self.under.notify(side, Trigger::DEFER | Trigger::IGNORE_WATERMARKS);
            return false;
        }
        let limit = room.and_then(|room| isize::try_from(room).ok()).unwrap_or(-1);
        // Some filters call it an error to be given nothing.
        let had_data = !from.is_empty() && (side == Side::Read || !self.wrote_last.get());
        let nested = self.writing.replace(side == Side::Write);
        let result = self.filters.call(side as usize, from, to, limit, mode.0);
        self.writing.set(nested);
        if let Some(result) = result {
            if result == ERROR && had_data {
                Errno(libc::EPROTO).set();
                bev.notify_event(side.what() | What::ERROR, Trigger::DEFER);
            }
            return result == OK;
        }
        let moved = from.move_to(to, room.unwrap_or(usize::MAX));
        if moved == Err(crate::buffer::Error::NoMemory) {
            bev.report_shortage(side, Err(Errno::NOMEM));
        }
        moved.is_ok()
    }

    fn pull(&self, bev: &Bev, mode: Flush) -> bool {
        if mode == Flush::NORMAL && (!bev.is_enabled(Side::Read) || bev.input_room() == Some(0)) {
            return false;
        }
        let nested = self.busy[Side::Read].replace(true);
        let (produced, _) = self.run(bev, Side::Read, mode);
        self.busy[Side::Read].set(nested);
        if produced {
            bev.report_shortage(Side::Read, bev.restart_timer(Side::Read));
        }
        produced
    }

    fn read(&self, bev: &Bev) {
        if self.pull(bev, Flush::NORMAL) {
            bev.notify(Side::Read, Trigger::NONE);
        }
        if bev.input_room() == Some(0) && !self.under.input().is_empty() {
            self.input_held.set(true);
        }
    }

    fn push(&self, bev: &Bev, mode: Flush) -> bool {
        if mode == Flush::NORMAL && !self.has_work(bev, Side::Write, mode) {
            return false;
        }
        let nested = self.busy[Side::Write].replace(true);
        let mut any = false;
        while let (true, wants_more) = self.run(bev, Side::Write, mode) {
            any = true;
            bev.notify(Side::Write, Trigger::NONE);
            if !wants_more || !self.has_work(bev, Side::Write, mode) {
                break;
            }
        }
        self.busy[Side::Write].set(nested);
        if any {
            bev.report_shortage(Side::Write, bev.restart_timer(Side::Write));
        }
        any
    }
}

impl Transport for Filter {
    fn start(&self, bev: &Bev, side: Side) -> Result<()> {
        let timed = bev.restart_timer(side);
        if side == Side::Read {
            self.under.resume(side, Pause::WRAPPER);
        }
        // Data that was left while `side` was disabled has nothing else to set it moving.
        let attended = self.busy[side].get() || side == Side::Read && self.input_held.get();
        if !attended && self.has_work(bev, side, Flush::NORMAL) {
            self.under.notify(side, Trigger::DEFER | Trigger::IGNORE_WATERMARKS);
        }
        timed
    }

    fn stop(&self, bev: &Bev, side: Side) {
        bev.watch(side).delete();
        if side == Side::Read {
            self.under.pause(side, Pause::WRAPPER);
        }
    }

    fn output_grew(&self, bev: &Bev) {
        self.wrote_last.set(self.writing.get());
        if !self.busy[Side::Write].get() {
            self.push(bev, Flush::NORMAL);
        }
    }

    fn input_changed(&self, bev: &Bev) {
        let can_go_on = !self.busy[Side::Read].get() && bev.input_room() != Some(0);
        if can_go_on && self.input_held.take() && !self.under.input().is_empty() {
            self.read(bev);
        }
    }

    fn on_underlying_ready(&self, bev: &Bev, side: Side) {
        match side {
            Side::Read => self.read(bev),
            Side::Write => _ = self.push(bev, Flush::NORMAL),
        }
    }

    fn flush(&self, bev: &Bev, ways: Ways, mode: Flush) -> Result<bool> {
        let pulled = ways.intersects(Ways::READ) && self.pull(bev, mode);
        let pushed = ways.intersects(Ways::WRITE) && self.push(bev, mode);
        let _ = self.under.flush(ways, mode);
        Ok(pulled || pushed)
    }

    fn underlying(&self) -> Option<&Bev> {
        Some(&self.under)
    }

    fn close(&self, bev: &Bev) {
        bev.release_underlying(&self.under);
    }

    fn finalize(&self, _: &Bev) {
        self.filters.free_context();
    }
}
