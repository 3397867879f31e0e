//! Two streams joined to each other: the output of one moves straight into the input of the other.

use core::cell::Cell;

use super::transport::Transport;
use super::{Bev, Flush, Options, Side, Stream, Trigger, Ways, What};
use crate::buffer::End;
use crate::event::Base;
use crate::mem::cell::cloned;
use crate::mem::{Shared, Weak};
use crate::sys::{Errno, Result};

#[derive(Default)]
pub(super) struct Pair {
    partner: Cell<Weak<Stream>>,
}

/// Callbacks are always deferred, or two partners that answer each other would recurse without end.
pub fn new(base: Option<&Shared<Base>>, options: Options) -> Result<[Bev; 2]> {
    let options = options | Options::DEFER_CALLBACKS;
    let first = Bev::create(base, options, Pair::default().into(), None)?;
    let second =
        Bev::create(base, options, Pair::default().into(), Some(&first)).inspect_err(|_| first.free())?;
    for (bev, partner) in [(&first, &second), (&second, &first)] {
        bev.set_partner(partner.downgrade());
        bev.input().freeze(End::Back);
        bev.output().freeze(End::Front);
    }
    Ok([first, second])
}

impl Bev {
    /// The other stream of a pair, until either is closed.
    pub fn partner(&self) -> Option<Bev> {
        let pair = self.kind.pair()?;
        let _guard = self.guard();
        cloned(&pair.partner).upgrade()
    }

    fn set_partner(&self, partner: Weak<Stream>) {
        if let Some(pair) = self.kind.pair() {
            pair.partner.set(partner);
        }
    }
}

/// Moves what the high watermark allows, if both ends are willing.
fn offer(from: &Bev, to: &Bev) {
    if from.is_enabled(Side::Write) && to.is_flowing(Side::Read) && !from.output().is_empty() {
        transfer(from, to, to.input_room().unwrap_or(usize::MAX));
    }
}

fn transfer(from: &Bev, to: &Bev, limit: usize) {
    if limit == 0 {
        return;
    }
    from.output().unfreeze(End::Front);
    to.input().unfreeze(End::Back);
    let moved = from.output().move_to(to.input(), limit);
    from.output().freeze(End::Front);
    to.input().freeze(End::Back);
    match moved {
        Ok(0) => {}
        Ok(_) => {
            to.report_shortage(Side::Read, to.restart_timer(Side::Read));
            if from.watch(Side::Write).is_added() {
                from.watch(Side::Write).delete();
                from.report_shortage(Side::Write, time_output(from));
            }
        }
        Err(_) => return from.report_shortage(Side::Write, Err(Errno::NOMEM)),
    }
    to.notify(Side::Read, Trigger::NONE);
    from.notify(Side::Write, Trigger::NONE);
}

/// The write timeout begins when writing is enabled or the timeout set, and runs only while output waits.
fn time_output(bev: &Bev) -> Result<()> {
    if bev.output().is_empty() { Ok(()) } else { bev.restart_timer(Side::Write) }
}

impl Transport for Pair {
    fn start(&self, bev: &Bev, side: Side) -> Result<()> {
        let timed = if side == Side::Read { bev.restart_timer(side) } else { time_output(bev) };
        match (bev.partner(), side) {
            (Some(partner), Side::Read) => offer(&partner, bev),
            (Some(partner), Side::Write) => offer(bev, &partner),
            (None, _) => {}
        }
        timed
    }

    fn output_grew(&self, bev: &Bev) {
        if let Some(partner) = bev.partner() {
            offer(bev, &partner);
        }
    }

    fn flush(&self, bev: &Bev, ways: Ways, mode: Flush) -> Result<bool> {
        let partner = bev.partner().ok_or(Errno(libc::EPIPE))?;
        if mode == Flush::NORMAL {
            return Ok(false);
        }
        // A flush goes past a high watermark only if that is reached already, or the end must follow the data.
        let limit = |to: &Bev| to.input_room().filter(|&room| room > 0 && mode != Flush::FINISHED);
        let mut ended = What::EOF;
        if ways.intersects(Ways::READ) {
            transfer(&partner, bev, limit(bev).unwrap_or(usize::MAX));
            ended |= What::WRITING;
        }
        if ways.intersects(Ways::WRITE) {
            transfer(bev, &partner, limit(&partner).unwrap_or(usize::MAX));
            ended |= What::READING;
        }
        if mode == Flush::FINISHED {
            partner.notify_event(ended, Trigger::NONE);
        }
        Ok(false)
    }

    fn close(&self, _: &Bev) {
        if let Some(partner) = self.partner.take().upgrade() {
            partner.set_partner(Weak::new());
        }
    }
}
