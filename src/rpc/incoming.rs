//! A call on a server: input hooks, the handler, output hooks, and the reply.

use core::cell::Cell;
use core::ffi::c_int;

use super::layout::Served;
use super::{Direction, HookId, Notes, Registered, Service, Verdict, tag};
use crate::buffer::Buffer;
use crate::http::{Method, Request};
use crate::mem::shared_list::{Link, Member};
use crate::mem::{Box, NoMemory, Shared};

const OK: c_int = 200;
/// The protocol's only error.
const UNAVAILABLE: c_int = 503;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Arriving,
    /// With the program, until it answers.
    Handling,
    Leaving,
}

/// `struct evrpc_req_generic`.
#[repr(C)]
pub struct Incoming {
    pub fields: Served,
    service: Shared<Service>,
    stage: Cell<Stage>,
    paused_by: Cell<HookId>,
    link: Link<Self>,
    this: Cell<Option<Shared<Self>>>,
}

impl Member for Incoming {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Incoming {
    pub(super) fn begin(service: &Shared<Service>, registered: &Shared<Registered>, http: &Shared<Request>) {
        let is_call = http.method() == Some(Method::Post) && !http.input().is_empty();
        match is_call.then(|| Self::new(service, registered, http)) {
            Some(Ok(call)) => call.run_hooks(),
            _ => http.send_error(UNAVAILABLE, None),
        }
    }

    fn new(
        service: &Shared<Service>,
        registered: &Shared<Registered>,
        http: &Shared<Request>,
    ) -> Result<Shared<Self>, NoMemory> {
        let notes = Box::new(Notes::default())?;
        http.connection().inspect(|connection| notes.set_connection(connection));
        let call = Shared::new(Self {
            fields: Served::new(registered.clone(), notes, http.clone(), Buffer::shared()?),
            service: service.clone(),
            stage: Cell::new(Stage::Arriving),
            paused_by: Cell::default(),
            link: Link::default(),
            this: Cell::new(None),
        })?;
        call.this.set(Some(call.clone()));
        Ok(call)
    }
}

impl Shared<Incoming> {
    /// Sends the reply that the program has filled in.
    pub fn answer(&self) {
        if self.stage.get() != Stage::Handling {
            return;
        }
        self.stage.set(Stage::Leaving);
        let mut written = None;
        if tag::written_whole(|| written = self.fields.write_reply()) && written.is_some() {
            self.run_hooks();
        } else {
            self.refuse();
        }
    }

    /// Goes on with a paused call.
    pub fn resume(&self, verdict: Verdict) {
        self.service.paused.remove(self);
        if verdict == Verdict::Continue { self.run_hooks() } else { self.refuse() }
    }

    fn run_hooks(&self) {
        let http = &self.fields.http;
        let (direction, body) = match self.stage.get() {
            Stage::Arriving => (Direction::Input, &http.input),
            Stage::Handling | Stage::Leaving => (Direction::Output, &self.fields.body),
        };
        self.proceed(self.service.hooks.run(direction, self, http, body, &self.paused_by));
    }

    fn proceed(&self, verdict: Verdict) {
        let went_on = match verdict {
            Verdict::Pause => return self.service.paused.push_back(self.clone()),
            Verdict::Continue if self.fields.notes.are_whole() => match self.stage.get() {
                Stage::Arriving => self.handle(),
                Stage::Handling | Stage::Leaving => self.reply(),
            },
            Verdict::Continue | Verdict::Terminate => None,
        };
        went_on.unwrap_or_else(|| self.refuse());
    }

    fn handle(&self) -> Option<()> {
        self.fields.read_request(&self.fields.http.input)?;
        // A hook of any kind may have freed the server or the connection.
        self.fields.http.connection()?;
        self.stage.set(Stage::Handling);
        self.fields.handle(self)
    }

    fn reply(&self) -> Option<()> {
        let http = &self.fields.http;
        http.output_headers.append_if_missing(b"Content-Type", b"application/octet-stream").ok()?;
        http.send_reply(OK, None, Some(&self.fields.body));
        self.end();
        Some(())
    }

    fn refuse(&self) {
        self.fields.http.send_error(UNAVAILABLE, None);
        self.end();
    }

    fn end(&self) {
        self.fields.free_messages();
        self.this.set(None);
    }
}
