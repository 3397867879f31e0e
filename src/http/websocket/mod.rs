//! `struct evws_connection`: a WebSocket session, which lives as long as the connection that carries it.
//!
//! Its state is under the stream's lock, if that has one, so that other threads may send and close.

mod opening;

use core::cell::{Cell, RefCell};
use core::ffi::c_int;

use libc::timeval;

use super::Connection;
use super::layout::Bytes;
use super::wire::websocket::{CloseCode, Decoder, FrameHead, Opcode, Received};
use crate::engine::call::Callback;
use crate::engine::time::Span;
use crate::mem::{NoMemory, Shared, Vec};
use crate::probe::Work;
use crate::stream::{Bev, Owner, Side, Trigger, Ways, What};

const LONGEST_MESSAGE: usize = 10 << 20;
/// A peer that leaves this much unread is not read from, so that answering it cannot fill the memory.
const MOST_UNSENT: usize = 64 << 20;
/// After so many pongs that may all be unsent, only the latest ping is answered (RFC 6455, 5.5.3).
const MOST_UNSENT_PONGS: u16 = 1024;
/// How long a peer may take nothing of a session's last output, if the program set no write timeout.
const PATIENCE: timeval = timeval { tv_sec: 30, tv_usec: 0 };

/// Gets the kind of a message, its bytes and their number.
pub type OnMessage = Callback<fn(Shared<Session>, c_int, Bytes, usize)>;
pub type OnClose = Callback<fn(Shared<Session>)>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Open,
    /// The close frame waits in the output.
    Closing,
    /// Nothing more is sent or read.
    Over,
}

pub struct Session {
    connection: Shared<Connection>,
    state: Cell<State>,
    decoder: RefCell<Decoder>,
    on_message: Option<OnMessage>,
    on_close: Cell<Option<OnClose>>,
    /// The pongs since the output was last seen empty.
    pongs: Cell<u16>,
    unanswered_ping: Cell<Option<Vec<u8>>>,
    /// Whether reading waits for the output to leave.
    is_held: Cell<bool>,
}

impl Session {
    fn new(connection: Shared<Connection>, on_message: Option<OnMessage>) -> Result<Shared<Self>, NoMemory> {
        Shared::new(Self {
            connection,
            state: Cell::new(State::Open),
            decoder: RefCell::new(Decoder::new(LONGEST_MESSAGE)),
            on_message,
            on_close: Cell::new(None),
            pongs: Cell::new(0),
            unanswered_ping: Cell::new(None),
            is_held: Cell::new(false),
        })
    }

    pub fn stream(&self) -> &Bev {
        &self.connection.stream
    }

    pub fn set_on_close(&self, callback: Option<OnClose>) {
        self.on_close.set(callback);
    }

    /// Closes the socket at once, unless the session has ended by itself.
    pub fn free(&self) {
        if self.connection.has_guest() {
            self.connection.free();
        }
    }

    /// Sends a message, unless the session is closing.
    #[inline]
    pub fn send(&self, opcode: Opcode, payload: &[u8]) {
        let _guard = self.stream().guard();
        self.answer_held_ping();
        self.send_frame(opcode, payload);
    }

    /// A frame that finds no memory ends the session, so that the peer never sees a gap.
    #[inline]
    fn send_frame(&self, opcode: Opcode, payload: &[u8]) {
        if self.state.get() != State::Open {
            return;
        }
        if opcode == Opcode::Close {
            self.state.set(State::Closing);
        }
        let head = FrameHead::new(opcode, payload.len());
        if self.stream().output().add_all(&[head.as_bytes(), payload]).is_err() {
            self.cut();
        }
    }

    #[inline]
    fn answer_held_ping(&self) {
        if let Some(payload) = self.unanswered_ping.take() {
            self.send_frame(Opcode::Pong, &payload);
        }
    }

    #[cold]
    fn cut(&self) {
        if self.state.replace(State::Over) != State::Over {
            self.stream().trigger_event(What::ERROR, Trigger::DEFER);
        }
    }

    #[inline]
    fn unsent(&self) -> usize {
        let stream = self.stream();
        stream.output().len() + if stream.is_layered() { stream.unsent_below() } else { 0 }
    }
}

impl Shared<Session> {
    /// Sends a close frame behind all else. The session ends once that has left.
    pub fn close(&self, code: CloseCode) {
        let stream = self.stream();
        let _guard = stream.guard();
        if self.state.get() != State::Open {
            return;
        }
        let payload = code.0.to_be_bytes();
        self.send(Opcode::Close, if code.may_be_sent() { &payload } else { &[] });
        let patience = stream.timeout(Side::Write).map_or(PATIENCE, |timeout| *timeout.as_timeval());
        // A peer may read no more until it has written.
        if stream.set_timeouts(None, Some(patience)).and(stream.enable(Ways::BOTH)).is_err() {
            self.cut();
        }
        self.await_output();
    }

    /// The connection has let go of the session.
    pub(super) fn end(&self) {
        let guard = self.stream().guard();
        self.state.set(State::Over);
        drop(guard);
        if let Some(callback) = self.on_close.take() {
            callback.call(self);
        }
    }

    /// An open session has no write callback until it needs one.
    fn await_output(&self) {
        if self.state.get() != State::Over {
            self.stream().set_owner(self, Ways::BOTH);
            self.stream().trigger(Ways::WRITE, Trigger::DEFER);
        }
    }

    #[inline]
    fn read(&self) -> Result<(), CloseCode> {
        // The message callback may run the loop, or trigger the stream.
        let Ok(mut decoder) = self.decoder.try_borrow_mut() else { return Ok(()) };
        let input = self.stream().input();
        while self.state.get() == State::Open && !input.is_empty() {
            if self.unsent() > MOST_UNSENT {
                self.is_held.set(true);
                self.stream().disable(Ways::READ);
                self.await_output();
                break;
            }
            let used = input.with_front(|bytes| decoder.feed(bytes)).map_err(|_| NoMemory)??;
            input.drain(used).map_err(|_| NoMemory)?;
            decoder.finish_frame(|received| self.take(received))?;
        }
        Ok(())
    }

    #[inline]
    fn take(&self, received: Received<'_>) {
        match received {
            _ if self.state.get() != State::Open => {}
            Received::Message(kind, bytes) => {
                if let Some(callback) = self.on_message {
                    callback.call(self, kind as c_int, bytes, bytes.len());
                }
            }
            Received::Ping(payload) => self.answer_ping(payload),
            Received::Close(code) => self.close(code),
        }
    }

    fn answer_ping(&self, payload: &[u8]) {
        if self.unsent() == 0 {
            self.pongs.set(0);
        }
        if self.pongs.get() < MOST_UNSENT_PONGS {
            self.pongs.set(self.pongs.get() + 1);
            return self.send(Opcode::Pong, payload);
        }
        let Ok(copy) = Vec::from_slice(payload) else { return self.close(CloseCode::INTERNAL_ERROR) };
        if self.unanswered_ping.replace(Some(copy)).is_none() {
            self.await_output();
        }
    }

    fn on_output_gone(&self) {
        let stream = self.stream();
        if self.state.get() == State::Closing {
            self.state.set(State::Over);
            return self.connection.call_after(None, |connection, _| {
                connection.dismiss_guest();
                connection.linger();
            });
        }
        stream.set_owner(self, Ways::READ);
        self.pongs.set(0);
        self.answer_held_ping();
        if self.is_held.take() && self.state.get() == State::Open {
            stream.enable(Ways::READ).unwrap_or_else(|_| self.cut());
            stream.trigger(Ways::READ, Trigger::DEFER);
        }
    }
}

impl Owner for Session {
    fn on_read(this: &Shared<Self>, stream: &Bev) {
        let (_work, _guard) = (Work::Http.begin(), stream.guard());
        if let Err(code) = this.read() {
            this.close(code);
        }
        if this.state.get() != State::Open {
            stream.input().clear();
        }
    }

    fn on_write(this: &Shared<Self>, stream: &Bev) {
        let _guard = stream.guard();
        if this.state.get() == State::Over || !stream.output().is_empty() {
        } else if this.unsent() == 0 {
            this.on_output_gone();
        } else {
            stream.relay_next_write();
            if this.state.get() == State::Closing {
                // The write timeout knows nothing of the streams below.
                this.connection.call_after(Some(Span::from(PATIENCE).into()), |it, _| it.free());
            }
        }
    }

    /// The close callback follows from the loop, where no lock is held.
    fn on_event(this: &Shared<Self>, stream: &Bev, what: What) {
        let _guard = stream.guard();
        let still_reads = this.state.get() == State::Closing && what == What::READING | What::EOF;
        if what != What::CONNECTED && !still_reads {
            this.state.set(State::Over);
            stream.disable(Ways::BOTH);
            this.connection.call_after(None, |connection, _| connection.free());
        }
    }
}
