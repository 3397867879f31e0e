//! `struct evrpc_base`: the procedures that an HTTP server offers.

use core::cell::Cell;

use super::{Hooks, Incoming, Registered, Side, Verdict, path_of};
use crate::http::{OnRequest, Request, RouteError, Server};
use crate::mem::shared_list::{Link, Member, SharedList};
use crate::mem::{CString, NoMemory, Shared, Vec, Weak};
use crate::sys::Errno;

#[repr(C)]
pub struct Service {
    pub(super) hooks: Hooks,
    server: Weak<Server>,
    procedures: SharedList<Procedure>,
    pub(super) paused: SharedList<Incoming>,
    this: Cell<Option<Shared<Self>>>,
}

struct Procedure {
    service: Shared<Service>,
    registered: Shared<Registered>,
    name: CString,
    path: Vec<u8>,
    link: Link<Self>,
}

impl Member for Procedure {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Procedure {
    fn respond(this: &Shared<Self>, request: Option<&Shared<Request>>) {
        if let Some(request) = request {
            Incoming::begin(&this.service, &this.registered, request);
        }
    }
}

impl Service {
    pub fn new(server: &Shared<Server>) -> Result<Shared<Self>, NoMemory> {
        let service = Shared::new(Self {
            hooks: Hooks::new(Side::Service),
            server: server.downgrade(),
            procedures: SharedList::new(),
            paused: SharedList::new(),
            this: Cell::new(None),
        })?;
        service.this.set(Some(service.clone()));
        Ok(service)
    }

    /// Stops offering a procedure. Its calls in progress go on.
    pub fn unregister(&self, name: &[u8]) -> bool {
        let found = self.procedures.iter().find(|procedure| procedure.name.to_bytes() == name);
        found.inspect(|procedure| self.withdraw(procedure)).is_some()
    }

    fn withdraw(&self, procedure: &Shared<Procedure>) {
        self.procedures.remove(procedure);
        if let Some(server) = self.server.upgrade() {
            server.remove_route(&procedure.path);
        }
    }
}

impl Shared<Service> {
    pub fn register(&self, registered: Registered) -> Result<(), Errno> {
        let server = self.server.upgrade().filter(|_| !self.hooks.are_closed()).ok_or(Errno::INVAL)?;
        let name = registered.name()?;
        let procedure = Shared::new(Procedure {
            service: self.clone(),
            registered: Shared::new(registered)?,
            path: path_of(name.to_bytes())?,
            name,
            link: Link::default(),
        })?;
        // As in libevent, a name that is taken keeps its first handler.
        if server.add_route(&procedure.path, OnRequest::new(&procedure, Procedure::respond))
            == Err(RouteError::NoMemory)
        {
            return Err(Errno::NOMEM);
        }
        procedure.registered.adopt(self);
        self.procedures.push_back(procedure);
        Ok(())
    }

    /// Withdraws every procedure, and refuses the calls that are paused.
    pub fn free(&self) {
        self.hooks.close();
        while let Some(procedure) = self.procedures.first() {
            self.withdraw(&procedure);
        }
        while let Some(call) = self.paused.first() {
            call.resume(Verdict::Terminate);
        }
        self.this.set(None);
    }
}
