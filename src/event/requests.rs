//! Asking a loop to break, to exit or to poll again.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::{Loop, State};
use crate::flags;

flags! {
    /// What the loop is asked to do after the running callback. Signal handlers set these too.
    pub(super) struct Requests: u8 {
        const BREAK = 1;
        const POLL_AGAIN = 2;
        /// Queue the callback that ends the loop.
        const EXIT = 4;
    }
}

impl<'t> Loop<'t> {
    #[inline(always)]
    pub(super) fn requests(&self) -> Requests {
        Requests(self.requests.load(SeqCst))
    }

    #[cold]
    pub(super) fn request(&self, request: Requests) {
        self.requests.fetch_or(request.0, SeqCst);
    }

    #[inline(always)]
    pub(super) fn take_request(&self, request: Requests) -> bool {
        self.requests().intersects(request)
            && Requests(self.requests.fetch_and(!request.0, SeqCst)).intersects(request)
    }

    /// Ends the loop after the running callback. Works in a signal handler.
    pub fn break_loop(&self) {
        self.request(Requests::BREAK);
        self.wake();
    }

    /// Has the loop poll again after the running callback.
    pub fn continue_loop(&self) {
        self.request(Requests::POLL_AGAIN);
        self.wake();
    }

    /// Works in a signal handler.
    pub(super) fn request_exit(&self) {
        self.request(Requests::EXIT);
        self.wake();
    }

    pub fn got_break(&self) -> bool {
        self.requests().intersects(Requests::BREAK)
    }

    pub fn got_exit(&self) -> bool {
        self.exited.load(Relaxed)
    }

    #[cold]
    pub(super) fn must_leave_queue(&'t self) -> bool {
        self.queue_requested_exit();
        self.requests().intersects(Requests::BREAK | Requests::POLL_AGAIN)
    }

    /// The exit takes its turn like any callback of the middle priority.
    #[inline]
    pub(super) fn queue_requested_exit(&'t self) {
        if self.take_request(Requests::EXIT) && !self.exit.is(State::QUEUED) {
            self.exit.priority.set(self.default_priority());
            if self.default_priority() < self.running_priority.get() {
                self.request(Requests::POLL_AGAIN);
            }
            self.enqueue(self.exit_task());
        }
    }
}
