//! `struct eventide_http_reply`: what another thread has made of a reply, on its way to the loop.

use core::cell::Cell;
use core::ffi::{c_int, c_ulong};

use crate::buffer::Buffer;
use crate::engine::call::Handler;
use crate::engine::lock::{Condition, Lock, thread_id};
use crate::event::{Base, Deferred, Scheduled, Turn};
use crate::http::connection::{Guest, Phase};
use crate::http::{Connection, Request};
use crate::mem::Shared;
use crate::mem::cell::cloned;
use crate::sys::Errno;

/// The thread waits while this much is in the outbox, and the loop while this much is in the connection.
const WINDOW: usize = 256 << 10;

/// Where the thread's part of the reply ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    Open,
    Whole,
    Aborted,
}

pub struct Outbox {
    /// Keeps what the thread may read, whatever becomes of the connection.
    request: Shared<Request>,
    loop_thread: c_ulong,
    turn: Deferred,
    lock: Lock,
    room: Condition,

    // Under the lock.
    /// Where to ask for a turn, until the reply is over for the loop.
    base: Cell<Option<Shared<Base>>>,
    status: Cell<Option<c_int>>,
    waiting: Buffer,
    ending: Cell<Ending>,

    // The loop's own.
    leaving: Buffer,
    has_started: Cell<bool>,
}

impl Outbox {
    /// For a request that awaits its reply, on a base with a lock.
    pub fn new(request: &Shared<Request>) -> Result<Shared<Self>, Errno> {
        let base = request.connection().and_then(|connection| connection.base());
        let outbox = Shared::new(Self {
            request: request.clone(),
            loop_thread: thread_id(),
            turn: Deferred::new(),
            lock: Some(Lock::new()?).filter(Lock::is_real).ok_or(Errno::INVAL)?,
            room: Condition::new()?,
            base: Cell::new(Some(base.filter(|base| base.has_lock()).ok_or(Errno::INVAL)?)),
            status: Cell::new(None),
            waiting: Buffer::new(),
            ending: Cell::new(Ending::Open),
            leaving: Buffer::new(),
            has_started: Cell::new(false),
        })?;
        let connection = request.connection_for_reply().filter(|it| !it.has_guest()).ok_or(Errno::INVAL)?;
        connection.guest.set(Some(Guest::Worker(outbox.clone())));
        Ok(outbox)
    }

    /// The loop is done with the reply, and a waiting thread goes on. Returns whether that is news.
    fn close(&self) -> bool {
        let _guard = self.lock.acquire();
        self.room.broadcast();
        self.waiting.clear();
        self.base.take().is_some()
    }

    pub(in crate::http) fn on_connection_end(&self) {
        if self.close() {
            self.request.free();
        }
    }
}

impl Shared<Outbox> {
    /// From any thread. A negative `status` aborts the reply. Fails if the bytes can no longer arrive.
    pub fn post(&self, status: c_int, bytes: Option<&Buffer>, more: bool) -> Result<(), Errno> {
        let mut guard = self.lock.acquire();
        // Closing empties the outbox.
        while more && self.waiting.len() >= WINDOW && thread_id() != self.loop_thread {
            self.room.wait(&mut guard);
        }
        let Some(base) = cloned(&self.base).filter(|_| self.ending.get() == Ending::Open) else {
            bytes.inspect(|bytes| bytes.clear());
            return Err(Errno(libc::EPIPE));
        };
        self.status.set(self.status.get().or(Some(status)));
        let added = bytes.map_or(Ok(()), |bytes| self.waiting.add_buffer(bytes)).map_err(|_| Errno::INVAL);
        self.ending.set(match more {
            _ if status < 0 || added.is_err() => Ending::Aborted,
            true => Ending::Open,
            false => Ending::Whole,
        });
        let take_turn = |this: &Self, turn| {
            if turn == Turn::Loop {
                this.forward()
            }
        };
        match Deferred::schedule(self, |it| &it.turn, &base, 0, take_turn) {
            Scheduled::BaseClosed => Err(Errno(libc::EPIPE)),
            Scheduled::Queued | Scheduled::AlreadyQueued => added,
        }
    }

    /// In the loop: passes on what waits, if the connection has room.
    fn forward(&self) {
        let request = &self.request;
        let Some(connection) = request.connection() else { return self.on_connection_end() };
        let guard = self.lock.acquire();
        let (Some(status), Some(_), ending) = (self.status.get(), cloned(&self.base), self.ending.get())
        else {
            return;
        };
        if ending == Ending::Open && self.has_started.get() && unsent(&connection) >= WINDOW {
            drop(guard);
            return self.await_room(&connection);
        }
        let moved = self.leaving.add_buffer(&self.waiting);
        self.room.broadcast();
        drop(guard);

        if ending == Ending::Aborted || moved.is_err() {
            return connection.free();
        }
        let is_first = !self.has_started.replace(true);
        if ending == Ending::Whole {
            connection.guest.set(None);
            self.close();
            if is_first {
                return request.send_reply(status, None, Some(&self.leaving));
            }
        } else if is_first {
            request.start_reply(status, None);
        }
        request.send_chunk(&self.leaving, None);
        self.leaving.clear();
        if ending == Ending::Whole {
            request.end_reply();
        }
    }

    fn await_room(&self, connection: &Connection) {
        if connection.phase.get() == Phase::Streaming {
            let on_drained = Handler::<fn(Shared<Connection>)>::new(self, |this, _| this.forward());
            connection.on_drained.set(Some(on_drained));
            if connection.stream.is_layered() {
                connection.stream.relay_next_write();
            }
        }
    }
}

fn unsent(connection: &Connection) -> usize {
    connection.stream.output().len() + connection.stream.unsent_below()
}
