//! What a program gives with a call: its two messages, and the function that hears how it ended.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::ptr;

use super::{Dispose, Marshal, Unmarshal};
use crate::engine::call::enter;
use crate::http::Request;
use crate::http::layout::Held;
use crate::mem::Shared;

/// The `EVRPC_STATUS_ERR_` codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// Also a connection that broke.
    Timeout = 1,
    BadPayload,
    Unstarted,
    HookAborted,
}

/// `struct evrpc_status`.
#[repr(C)]
pub struct Status {
    error: c_int,
    http_request: *mut Request,
}

type Done = unsafe extern "C" fn(*mut Status, *mut c_void, *mut c_void, *mut c_void);

pub struct Completion(Option<Done>, *mut c_void);

impl Completion {
    /// # Safety
    /// `function` may be called once with `argument` and the messages of the call that gets the result.
    pub unsafe fn new(function: Option<Done>, argument: *mut c_void) -> Self {
        Self(function, argument)
    }
}

impl Default for Completion {
    fn default() -> Self {
        Self(None, ptr::null_mut())
    }
}

pub struct Messages {
    request: *mut c_void,
    reply: *mut c_void,
    marshal: Cell<Marshal>,
    clear: Cell<Dispose>,
    unmarshal: Cell<Unmarshal>,
}

impl Messages {
    /// # Safety
    /// Until the call ends, `marshal` may be called with `request`, and the other two with `reply`.
    pub unsafe fn new(
        request: *mut c_void,
        reply: *mut c_void,
        marshal: Marshal,
        clear: Dispose,
        unmarshal: Unmarshal,
    ) -> Self {
        Self { request, reply, marshal: marshal.into(), clear: clear.into(), unmarshal: unmarshal.into() }
    }

    pub fn write_request(&self, body: &Held) {
        // SAFETY: the promise of `new`.
        self.marshal.get().inspect(|marshal| unsafe { marshal(body.as_ptr(), self.request) });
    }

    pub fn read_reply(&self, body: &Held) -> bool {
        // SAFETY: the promise of `new`.
        self.unmarshal.get().is_some_and(|unmarshal| unsafe { unmarshal(self.reply, body.as_ptr()) } != -1)
    }

    pub fn clear_reply(&self) {
        // SAFETY: the promise of `new`.
        self.clear.get().inspect(|clear| unsafe { clear(self.reply) });
    }

    /// Ends the call: the program may free its messages from here on.
    pub fn report(&self, to: Completion, result: Result<(), Failure>, http: Option<&Shared<Request>>) {
        let _ = (self.marshal.take(), self.clear.take(), self.unmarshal.take());
        let Completion(Some(function), argument) = to else { return };
        let mut status = Status {
            error: result.map_or_else(|failure| failure as c_int, |()| 0),
            http_request: http.map_or(ptr::null_mut(), Shared::as_ptr),
        };
        // SAFETY: the promise of `Completion::new`.
        enter(function as usize, || unsafe { function(&raw mut status, self.request, self.reply, argument) });
    }
}
