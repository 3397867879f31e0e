//! A call on a client: output hooks, the exchange, input hooks, and the program's callback.

use core::cell::Cell;

use super::layout::Failure;
use super::{Completion, Direction, HookId, Messages, Notes, Pool, Verdict, path_of, tag};
use crate::event::{Watch, What};
use crate::http::{Connection, Method, OnRequest, Request};
use crate::mem::cell::cloned;
use crate::mem::shared_list::{Link, Member};
use crate::mem::{Box, NoMemory, Shared, Vec};
use crate::sys::{Errno, Fd};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// The program has yet to make the call.
    New,
    Waiting,
    /// In the output hooks, or paused by one.
    Leaving,
    Sent,
    /// In the input hooks, or paused by one.
    Arriving,
    Ended,
}

/// `struct evrpc_request_wrapper`.
#[repr(C)]
pub struct Outgoing {
    /// First, as in a server's call, since the program passes either as a `void *`.
    notes: Box<Notes>,
    pool: Cell<Option<Shared<Pool>>>,
    path: Vec<u8>,
    messages: Messages,
    completion: Cell<Completion>,
    stage: Cell<Stage>,
    paused_by: Cell<HookId>,
    /// Set while the pool's loop is below on the stack, so that a run of failures cannot deepen it.
    starting: Cell<bool>,
    http: Cell<Option<Shared<Request>>>,
    timer: Watch,
    link: Link<Self>,
    this: Cell<Option<Shared<Self>>>,
}

impl Member for Outgoing {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Outgoing {
    pub fn new(
        pool: Option<Shared<Pool>>,
        name: &[u8],
        messages: Messages,
        completion: Completion,
    ) -> Result<Shared<Self>, NoMemory> {
        let call = Shared::new(Self {
            notes: Box::new(Notes::default())?,
            pool: Cell::new(pool),
            path: path_of(name)?,
            messages,
            completion: Cell::new(completion),
            stage: Cell::new(Stage::New),
            paused_by: Cell::default(),
            starting: Cell::new(false),
            http: Cell::new(None),
            timer: Watch::new(),
            link: Link::default(),
            this: Cell::new(None),
        })?;
        call.this.set(Some(call.clone()));
        Ok(call)
    }

    pub fn pool(&self) -> Option<Shared<Pool>> {
        cloned(&self.pool)
    }

    /// A call that has been made stays with its pool.
    pub fn set_pool(&self, pool: Option<Shared<Pool>>) {
        if self.stage.get() == Stage::New {
            self.pool.set(pool);
        }
    }

    pub fn set_completion(&self, completion: Completion) {
        self.completion.set(completion);
    }

    /// Whether a call that is in no hook waits for one to resume it before it is sent.
    pub(super) fn is_paused(&self) -> bool {
        self.stage.get() == Stage::Leaving
    }
}

impl Shared<Outgoing> {
    /// Queues the call. If it has no pool to go to, it is freed without a callback.
    pub fn make(&self) -> Result<(), Errno> {
        if self.stage.get() != Stage::New {
            return Err(Errno::INVAL);
        }
        let Some(pool) = self.pool().filter(|pool| !pool.hooks.are_closed()) else {
            self.abandon();
            return Err(Errno::INVAL);
        };
        self.stage.set(Stage::Waiting);
        pool.waiting.push_back(self.clone());
        pool.dispatch();
        Ok(())
    }

    /// Goes on with a paused call.
    pub fn resume(&self, verdict: Verdict) {
        self.proceed(if verdict == Verdict::Continue { self.run_hooks() } else { verdict });
    }

    fn run_hooks(&self) -> Verdict {
        let Some((pool, http)) = self.pool().zip(cloned(&self.http)) else { return Verdict::Terminate };
        let (direction, body) = match self.stage.get() {
            Stage::Leaving => (Direction::Output, &http.output),
            _ => (Direction::Input, &http.input),
        };
        pool.hooks.run(direction, self, &http, body, &self.paused_by)
    }

    fn proceed(&self, verdict: Verdict) {
        let passed = verdict == Verdict::Continue && self.notes.are_whole();
        match self.stage.get() {
            _ if verdict == Verdict::Pause => {}
            Stage::Leaving if passed => self.send().unwrap_or_else(|| self.finish(Err(Failure::Unstarted))),
            Stage::Leaving => self.finish(Err(Failure::Unstarted)),
            Stage::Arriving if passed => self.finish(self.read_reply()),
            Stage::Arriving => self.finish(Err(Failure::HookAborted)),
            Stage::New | Stage::Waiting | Stage::Sent | Stage::Ended => {}
        }
    }

    pub(super) fn start(&self, connection: &Shared<Connection>) {
        self.stage.set(Stage::Leaving);
        self.notes.set_connection(connection);
        self.starting.set(true);
        self.proceed(self.write_request().unwrap_or(Verdict::Terminate));
        self.starting.set(false);
    }

    /// Ends the call, and takes its request off the connection.
    pub(super) fn abandon(&self) {
        self.stage.set(Stage::Ended);
        self.timer.delete();
        if let Some(http) = self.http.take() {
            http.free();
        }
        self.this.set(None);
    }

    fn write_request(&self) -> Option<Verdict> {
        let http = Request::new(Some(OnRequest::new(self, Outgoing::respond))).ok()?;
        if self.stage.get() == Stage::Ended {
            http.free();
            return None;
        }
        self.http.set(Some(http.clone()));
        tag::written_whole(|| self.messages.write_request(&http.output)).then_some(())?;
        Some(self.run_hooks())
    }

    fn send(&self) -> Option<()> {
        let (connection, http) = (self.notes.connection()?, cloned(&self.http)?);
        self.stage.set(Stage::Sent);
        if let Some(limit) = self.pool()?.time_limit() {
            let expire = |this: &Self, _| this.fail_exchange();
            Watch::bind(self, |this| &this.timer, connection.base().as_ref(), Fd::NONE, What::NONE, expire);
            self.timer.add(Some(limit.into())).ok()?;
        }
        (self.stage.get() == Stage::Sent).then_some(())?;
        connection.make_request(&http, Method::Post as u32, &self.path).ok()
    }

    fn fail_exchange(&self) {
        self.finish(Err(Failure::Timeout));
    }

    /// An error page, or the silence of a refused connection, might pass for a reply with no required field.
    fn read_reply(&self) -> Result<(), Failure> {
        let http = cloned(&self.http).filter(|http| (200..300).contains(&http.status()));
        http.filter(|http| self.messages.read_reply(&http.input)).map(drop).ok_or(Failure::BadPayload)
    }

    fn finish(&self, result: Result<(), Failure>) {
        let Some(pool) = self.pool() else { return };
        if self.stage.get() != Stage::Arriving {
            // The request makes way first, and the program is not shown it. A close callback may run.
            self.http.take().inspect(Shared::<Request>::free);
        }
        self.timer.delete();
        if !pool.started.remove(self) {
            return;
        }
        if result.is_err_and(|failure| failure != Failure::Unstarted) {
            self.messages.clear_reply();
        }
        self.messages.report(self.completion.take(), result, cloned(&self.http).as_ref());
        self.abandon();
        if !self.starting.get() {
            pool.dispatch();
        }
    }
}

impl Outgoing {
    fn respond(this: &Shared<Self>, http: Option<&Shared<Request>>) {
        let Some(http) = http else { return this.fail_exchange() };
        // The request has to outlast this call if a hook pauses.
        http.own();
        this.stage.set(Stage::Arriving);
        this.timer.delete();
        this.proceed(this.run_hooks());
    }
}
