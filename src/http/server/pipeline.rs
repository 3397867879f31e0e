//! Pipelined requests: going on to the next while the reply to the last waits, so that they leave in one write.
//!
//! The replies that wait are *owed*. They leave at the stream's next turn whatever the later handlers do, and
//! before anything that would lose them or let the program write past them.

use core::cell::Cell;

use crate::engine::time::{Instant, Span};
use crate::http::connection::Phase;
use crate::http::{Connection, Request};
use crate::mem::Shared;
use crate::mem::cell::{cloned, lend};
use crate::stream::{Options, Ways};

/// No request is begun with this many replies waiting,
const MOST_REPLIES: u8 = 32;
/// or this many bytes,
const MOST_BYTES: usize = 64 << 10;
/// or when the first has waited this long.
const LONGEST_WAIT: Span = Span::from_micros(250);
/// Handlers that held a reply back for this long do not get to do so again on the same connection.
const SLOW: Span = Span::from_millis(20);

#[derive(Default)]
pub(in crate::http) struct Pipeline {
    replies: Cell<u8>,
    /// The program has had the stream, or a handler was slow, so each reply is written before the next request.
    is_off: Cell<bool>,
    /// How much of the output was owed when the last request began.
    bytes: Cell<u32>,
    since: Cell<Instant>,
}

impl Pipeline {
    #[inline]
    pub fn owes_replies(&self) -> bool {
        self.replies.get() != 0
    }
}

impl Connection {
    /// Whether the connection goes on after `request`, and the program cannot tell when its reply was written.
    #[inline]
    fn goes_on_unseen(&self, request: &Request) -> bool {
        !request.has_sent_callback() && !request.is_owned() && !self.spent.get()
    }

    /// Whether the write of a finished reply will call nothing of the program's.
    #[inline]
    pub(in crate::http) fn reply_ends_quietly(&self) -> bool {
        self.phase.get() == Phase::Writing
            && !self.is_outgoing()
            && self.stream.input().is_empty()
            && cloned(&self.on_close).is_none()
            && lend(&self.current, |request| {
                request.as_ref().is_some_and(|request| !request.has_sent_callback())
            })
    }

    /// Writes the owed replies at once, as far as the socket has room.
    pub(in crate::http) fn send_owed_replies(&self) {
        if self.pipeline.owes_replies() && self.pipeline.bytes.get() != 0 {
            self.stream.write_at_once(self.pipeline.bytes.take() as usize);
        }
    }

    /// The program is given the stream, and may write to its descriptor from now on.
    pub(in crate::http) fn stop_joining_replies(&self) {
        self.pipeline.is_off.set(true);
        self.send_owed_replies();
    }
}

impl Shared<Connection> {
    /// After the handler of `request` has returned.
    #[inline]
    pub(in crate::http) fn may_read_on(&self, request: &Shared<Request>) -> bool {
        (self.pipeline.owes_replies() || !self.stream.input().is_empty()) && self.may_join_reply(request)
    }

    fn may_join_reply(&self, request: &Shared<Request>) -> bool {
        let (pipeline, now) = (&self.pipeline, Instant::now());
        if self.server().and_then(|server| server.base.as_ref()).is_none_or(|base| !base.may_skip_poll()) {
            self.send_owed_replies();
            return false;
        }
        if !pipeline.owes_replies() {
            pipeline.since.set(now);
        }
        pipeline.is_off.update(|is_off| is_off || now - pipeline.since.get() > SLOW);
        self.phase.get() == Phase::Writing
            && !pipeline.is_off.get()
            && self.stream.options().intersects(Options::STABLE_FD)
            && pipeline.replies.get() < MOST_REPLIES - 1
            && now - pipeline.since.get() < LONGEST_WAIT
            && self.stream.output().len() < MOST_BYTES
            && !self.stream.input().is_empty()
            && self.is_current(request)
            && self.goes_on_unseen(request)
            && !request.reply_closes()
    }

    /// Ends the exchange of `request`, whose reply is owed from now on.
    pub(in crate::http) fn read_on(&self, request: Shared<Request>) {
        self.pipeline.replies.update(|replies| replies + 1);
        self.pipeline.bytes.set(self.stream.output().len() as u32);
        self.phase.set(Phase::Reading);
        self.keep_alive();
        self.recycle(request);
    }

    /// The output is empty. Returns whether that was all that the write means.
    pub(in crate::http) fn on_owed_replies_written(&self) -> bool {
        self.pipeline.replies.set(0);
        match self.phase.get() {
            Phase::Reading => self.start_reading(),
            Phase::Handling => self.stream.disable(Ways::WRITE),
            _ => return false,
        }
        true
    }
}
