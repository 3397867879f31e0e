//! Moving messages over a connection's stream, and passing what happens there to the server or the client.

use super::{Connection, Phase, Role};
use crate::buffer::{self, Buffer};
use crate::event::{self, Timeout, Watch};
use crate::http::reader::Step;
use crate::http::{Request, RequestError};
use crate::mem::Shared;
use crate::mem::cell::cloned;
use crate::probe::Work;
use crate::stream;
use crate::stream::{Bev, Side, Ways};
use crate::sys::{Errno, Fd};

impl Shared<Connection> {
    /// Makes the stream report here, also if the program has borrowed it.
    #[inline]
    pub(in crate::http) fn take_stream(&self) {
        self.stream.set_owner(self, Ways::BOTH);
    }

    /// Lets `fill` add to the output. The stream's write callback follows, from the loop, once that is empty.
    #[inline]
    pub(in crate::http) fn send(
        &self,
        fill: impl FnOnce(&Buffer) -> buffer::Result<()>,
    ) -> Result<(), Errno> {
        self.take_stream();
        self.stop_watching_for_hangup();
        self.composing.set(true);
        let filled = fill(self.stream.output()).map_err(|_| Errno::NOMEM);
        if self.client_gone.get() {
            self.composing.set(false);
            self.abandon_soon();
            return filled;
        }
        // A peer may read no more until it has written, so reading never stops for a write.
        let reads = !self.input_ended.get();
        if self.reply_ends_quietly() {
            self.stream.expect_quiet_write();
        }
        let result = filled.and_then(|()| self.stream.enable(Ways::WRITE | Ways::READ.when(reads)));
        self.composing.set(false);
        if result.is_ok() && self.stream.output().is_empty() {
            self.on_output_taken();
        }
        result
    }

    /// Turns from writing to reading, and takes the input that has arrived meanwhile.
    #[inline]
    pub(in crate::http) fn start_reading(&self) {
        self.phase.set(Phase::Reading);
        self.stream.disable(Ways::WRITE.when(!self.pipeline.owes_replies()));
        if !self.input_ended.get() && self.stream.enable(Ways::READ).is_err() {
            return self.on_stream_end(stream::What::ERROR);
        }
        if !self.stream.input().is_empty() && self.base().is_some_and(|base| base.got_break()) {
            self.set_timer(|this, _| this.take_waiting_input());
            return self.timer.activate(event::What::TIMEOUT);
        }
        self.take_waiting_input();
    }

    #[inline]
    pub(in crate::http) fn take_waiting_input(&self) {
        self.read();
        if self.input_ended.get() && self.phase.get() == Phase::Reading && !self.pipeline.owes_replies() {
            self.on_stream_end(stream::What::READING | stream::What::EOF);
        }
    }

    /// Ends a client's pause after `delay`.
    pub(in crate::http) fn wake_after(&self, delay: Option<Timeout>) {
        self.call_after(delay, |this, _| this.on_pause_over());
    }

    /// Calls `handler` after `delay`, or on the loop's next turn if there is no delay or no memory to wait.
    pub(in crate::http) fn call_after(
        &self,
        delay: Option<Timeout>,
        handler: impl Fn(&Self, event::What) + Copy + 'static,
    ) {
        self.set_timer(handler);
        if delay.is_none_or(|delay| self.timer.add(Some(delay)).is_err()) {
            self.timer.activate_later(event::What::TIMEOUT);
        }
    }

    /// Stops the timer, and gives it `handler`.
    pub(in crate::http) fn set_timer(&self, handler: impl Fn(&Self, event::What) + Copy + 'static) {
        Watch::bind(self, |this| &this.timer, self.base().as_ref(), Fd::NONE, event::What::NONE, handler);
    }

    fn read(&self) {
        let spares = self.server().map(|server| &server.spares.input);
        while self.phase.get() == Phase::Reading {
            let Some(request) = cloned(&self.current).or_else(|| self.begin_request()) else { return };
            loop {
                let step = self.reader.step(self.stream.input(), &request, spares);
                if self.phase.get() != Phase::Reading || !self.is_current(&request) {
                    break;
                }
                if matches!(step, Ok(Step::End) | Err(_)) {
                    self.stream.read_in_bulk(false);
                }
                match (step, &self.role) {
                    (Ok(Step::Again), _) => continue,
                    (Ok(Step::Starved), _) => return self.on_starved(&request),
                    (Ok(Step::Data), _) => self.deliver(&request),
                    (Ok(Step::Head), Role::Incoming(server)) => self.on_request_head(server, &request),
                    (Ok(Step::End), Role::Incoming(server)) => {
                        self.on_request(server, &request);
                        if self.may_read_on(&request) {
                            self.read_on(request);
                            break;
                        }
                    }
                    (Err(error), Role::Incoming(_)) => self.on_bad_request(&request, error),
                    (Ok(Step::Head), Role::Outgoing(_)) => self.on_response_head(&request),
                    (Ok(Step::End), Role::Outgoing(_)) => self.on_response(),
                    (Err(error), Role::Outgoing(_)) => self.on_bad_response(error),
                }
                if self.phase.get() != Phase::Reading || !self.is_current(&request) {
                    break;
                }
            }
        }
    }

    /// Hands the body so far to the chunk callback, if there is one.
    fn deliver(&self, request: &Shared<Request>) {
        if request.report_chunk(request) && !self.reader.is_piecemeal.get() {
            request.input().clear();
        }
    }

    fn on_starved(&self, request: &Request) {
        self.stream.read_in_bulk(self.reader.wants_bulk(request));
        if self.is_outgoing() { self.on_response_starved() } else { self.limit_silence() }
    }

    /// The direction to start again, if `what` is a timeout that the peer has not earned.
    fn timed_out_too_soon(&self, what: stream::What) -> Option<Ways> {
        let side = Side::BOTH.into_iter().find(|side| what == side.what() | stream::What::TIMEOUT)?;
        let writing = !self.stream.output().is_empty() || self.unsent_below.get() != 0;
        let too_soon = match self.phase.get() {
            // A peer that is still being written to owes nothing: the write timeout judges it.
            Phase::Reading if self.pipeline.owes_replies() && side == Side::Read => true,
            Phase::Writing | Phase::Streaming if writing && side == Side::Read => true,
            Phase::Writing | Phase::Streaming | Phase::Reading => self.moves_below(side),
            _ => false,
        };
        too_soon.then_some(side.way())
    }

    fn on_stream_end(&self, what: stream::What) {
        match self.role {
            Role::Incoming(_) => self.on_incoming_end(what),
            Role::Outgoing(_) => self.on_outgoing_end(what),
        }
    }
}

impl stream::Owner for Connection {
    fn on_read(this: &Shared<Self>, stream: &Bev) {
        let _work = Work::Http.begin();
        match this.phase.get() {
            Phase::Reading => this.read(),
            Phase::Idle if !stream.input().is_empty() => this.drop_idle_socket(),
            _ if !this.overrun.get() && stream.input().len() as u64 <= this.reader.limits.get().backlog() => {
            }
            Phase::Writing if this.is_outgoing() => this.fail(RequestError::TooLong),
            _ => {
                this.overrun.set(!this.is_outgoing());
                stream.input().clear();
            }
        }
    }

    fn on_write(this: &Shared<Self>, stream: &Bev) {
        let _work = Work::Http.begin();
        if this.pipeline.owes_replies() && stream.output().is_empty() && this.on_owed_replies_written() {
            return;
        }
        match (this.phase.get(), &this.role) {
            _ if this.composing.get() => {}
            (Phase::Streaming, _) => {
                if let Some(callback) = this.on_drained.take() {
                    callback.call(this);
                }
            }
            _ if !stream.output().is_empty() => {}
            (Phase::Writing, Role::Incoming(_)) if stream.is_layered() => this.on_reply_passed_down(),
            (Phase::Writing, Role::Incoming(_)) => this.on_reply_written(),
            (Phase::Writing, Role::Outgoing(_)) => this.await_response(),
            (Phase::Reading, Role::Outgoing(_)) => this.follow_request_below(),
            _ => {}
        }
    }

    fn on_event(this: &Shared<Self>, stream: &Bev, what: stream::What) {
        let _work = Work::Http.begin();
        if what.intersects(stream::What::CONNECTED) {
            this.stop_delaying();
            this.on_connected();
        } else if let Some(ways) = this.timed_out_too_soon(what) {
            if stream.enable(ways).is_err() {
                this.on_stream_end(stream::What::ERROR);
            }
        } else {
            // TLS over another stream names no direction for a dirty shutdown.
            this.on_stream_end(what | stream::What::READING.when(what == stream::What::EOF));
        }
    }
}
