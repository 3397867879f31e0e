//! `struct evrpc`, and the struct in which a handler gets its call. Programs read and write both.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::ptr::{self, NonNull};

use super::{Dispose, Marshal, Unmarshal};
use crate::buffer::Buffer;
use crate::engine::call::enter;
use crate::http::Request;
use crate::http::layout::{Held, Text};
use crate::mem::{Box, CString, NoMemory, Shared};
use crate::rpc::{Incoming, Notes, Service};

type Make = Option<unsafe extern "C" fn(*mut c_void) -> *mut c_void>;

/// `struct evrpc`.
#[repr(C)]
pub struct Definition {
    /// libevent's list of a base's procedures.
    pub unused_link: [usize; 2],
    pub name: Text,
    pub request_new: Make,
    pub request_new_argument: *mut c_void,
    pub request_free: Dispose,
    pub request_unmarshal: Unmarshal,
    pub reply_new: Make,
    pub reply_new_argument: *mut c_void,
    pub reply_free: Dispose,
    pub reply_complete: Option<unsafe extern "C" fn(*mut c_void) -> c_int>,
    pub reply_marshal: Marshal,
    pub handler: Option<unsafe extern "C" fn(*mut Incoming, *mut c_void)>,
    pub argument: *mut c_void,
    pub service: *mut c_void,
}

/// A definition in a block of its own. Fields are copied out one at a time, as the program may change them.
pub struct Registered {
    definition: NonNull<Definition>,
    owned: Cell<bool>,
}

impl Registered {
    /// # Safety
    /// The functions of `definition` may be called with its arguments and with the messages that they make.
    pub unsafe fn new(definition: Definition) -> Result<Self, NoMemory> {
        let definition = NonNull::new(Box::into_raw(Box::new(definition)?)).ok_or(NoMemory)?;
        Ok(Self { definition, owned: Cell::new(true) })
    }

    /// The program's own definition, which stays the program's until [`Self::adopt`].
    ///
    /// # Safety
    /// As for [`Self::new`]. The definition and its name are blocks of the allocator.
    pub unsafe fn lent(definition: NonNull<Definition>) -> Self {
        Self { definition, owned: Cell::new(false) }
    }

    pub fn adopt(&self, service: &Shared<Service>) {
        self.owned.set(true);
        // SAFETY: the block is live, and no reference to it is.
        unsafe { (*self.definition.as_ptr()).service = service.as_ptr().cast() };
    }

    pub fn name(&self) -> Result<CString, NoMemory> {
        let name = self.field(|definition| definition.name.as_ptr());
        // SAFETY: the name is null or a C string, which lasts as long as the definition.
        CString::new(if name.is_null() { b"" } else { unsafe { core::ffi::CStr::from_ptr(name) }.to_bytes() })
    }

    fn field<T: Copy>(&self, pick: fn(&Definition) -> T) -> T {
        // SAFETY: the block is live, and no `pick` of this file calls the program.
        pick(unsafe { self.definition.as_ref() })
    }
}

impl Drop for Registered {
    fn drop(&mut self) {
        if self.owned.get() {
            // SAFETY: the block is ours, as is the name in it.
            drop(unsafe { Box::from_raw(self.definition.as_ptr()) });
        }
    }
}

/// The start of a call on a server, as `EVRPC_HEADER` declares it.
#[repr(C)]
pub struct Served {
    pub notes: Box<Notes>,
    request: Cell<*mut c_void>,
    reply: Cell<*mut c_void>,
    definition: NonNull<Definition>,
    pub http: Shared<Request>,
    pub body: Held,

    // The program sees nothing from here on.
    registered: Shared<Registered>,
}

impl Served {
    pub fn new(
        registered: Shared<Registered>,
        notes: Box<Notes>,
        http: Shared<Request>,
        body: Shared<Buffer>,
    ) -> Self {
        let (request, reply, definition) = (Cell::default(), Cell::default(), registered.definition);
        Self { notes, request, reply, definition, http, body: Held::new(body), registered }
    }

    pub fn request_ptr(&self) -> *mut c_void {
        self.request.get()
    }

    pub fn reply_ptr(&self) -> *mut c_void {
        self.reply.get()
    }

    /// Makes the request from `input`, and an empty reply.
    pub fn read_request(&self, input: &Held) -> Option<()> {
        let (make, argument) = self.registered.field(|it| (it.request_new, it.request_new_argument));
        let unmarshal = self.registered.field(|it| it.request_unmarshal)?;
        // SAFETY: the promise of `Registered::new`.
        unsafe {
            self.request.set(NonNull::new(make?(argument))?.as_ptr());
            if unmarshal(self.request.get(), input.as_ptr()) == -1 {
                return None;
            }
            let (make, argument) = self.registered.field(|it| (it.reply_new, it.reply_new_argument));
            self.reply.set(NonNull::new(make?(argument))?.as_ptr());
        }
        Some(())
    }

    /// Hands `call` to the program, if there is a handler.
    pub fn handle(&self, call: &Shared<Incoming>) -> Option<()> {
        let (handler, argument) = self.registered.field(|it| (it.handler, it.argument));
        // SAFETY: the promise of `Registered::new`.
        handler.map(|handler| enter(handler as usize, || unsafe { handler(call.as_ptr(), argument) }))
    }

    /// Writes the reply to `body`, if it is complete.
    pub fn write_reply(&self) -> Option<()> {
        let (complete, marshal) = self.registered.field(|it| it.reply_complete.zip(it.reply_marshal))?;
        let reply = NonNull::new(self.reply.get())?.as_ptr();
        // SAFETY: the promise of `Registered::new`.
        unsafe { (complete(reply) != -1).then(|| marshal(self.body.as_ptr(), reply)) }
    }

    pub fn free_messages(&self) {
        let (request_free, reply_free) = self.registered.field(|it| (it.request_free, it.reply_free));
        for (message, free) in [(&self.request, request_free), (&self.reply, reply_free)] {
            if let Some((message, free)) = NonNull::new(message.replace(ptr::null_mut())).zip(free) {
                // SAFETY: the promise of `Registered::new`, and the message is not used again.
                unsafe { free(message.as_ptr()) };
            }
        }
    }
}
