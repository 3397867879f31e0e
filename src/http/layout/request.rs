//! `struct evhttp_request`, whose fields programs read and write.

use core::cell::Cell;
use core::ffi::{c_int, c_uint, c_void};
use core::ops::Deref;
use core::{mem, ptr};

use super::{HeaderList, OnRequest, Text};
use crate::buffer::Buffer;
use crate::engine::call::{Callback, Signature, enter};
use crate::flags;
use crate::http::{Connection, Request, Server, Uri};
use crate::mem::cell::cloned;
use crate::mem::{AnyWeak, Box, Shared};

flags! {
    pub struct Flags: c_int {
        /// A server received it.
        const INCOMING = 0x01;
        /// Its target names a host that the server does not serve.
        const PROXY = 0x02;
        /// The program frees it.
        const OWNED = 0x04;
    }
}

/// `enum evhttp_request_error`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum RequestError {
    Timeout,
    Eof,
    InvalidHeader,
    Buffer,
    Cancelled,
    TooLong,
}

type OnProgress = fn(Option<Shared<Request>>);
type OnHead = fn(Shared<Request>) -> c_int;
type Function = <OnProgress as Signature>::Function;
type HeaderFunction = <OnHead as Signature>::Function;
type ErrorFunction = unsafe extern "C" fn(RequestError, *mut c_void);

/// A count of a buffer, in a field that the program may replace. Rust never does.
#[repr(transparent)]
pub struct Held(Cell<*mut Buffer>);

impl Held {
    pub fn new(value: Shared<Buffer>) -> Self {
        Self(Cell::new(value.into_raw()))
    }

    pub fn as_ptr(&self) -> *mut Buffer {
        self.0.get()
    }

    /// The value, unless the program took it and left null.
    #[inline]
    pub fn get(&self) -> Option<&Buffer> {
        // SAFETY: the field is null, or carries a count.
        unsafe { self.0.get().as_ref() }
    }
}

impl Deref for Held {
    type Target = Buffer;
    #[inline]
    fn deref(&self) -> &Buffer {
        // SAFETY: the field carries a count for as long as the request is in use.
        unsafe { &*self.0.get() }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if !self.0.get().is_null() {
            // SAFETY: the field carries a count, unless the program took it and left null.
            drop(unsafe { Shared::from_raw(self.0.get()) });
        }
    }
}

/// The start of a request.
#[repr(C)]
pub struct RequestFields {
    /// libevent's queue of a connection's requests.
    unused_link: Cell<[usize; 2]>,
    pub connection: Cell<Option<Shared<Connection>>>,
    pub flags: Cell<Flags>,
    input_headers_pointer: Cell<*const HeaderList>,
    output_headers_pointer: Cell<*const HeaderList>,
    pub remote_host: Text,
    pub remote_port: Cell<u16>,
    pub host_cache: Text,
    pub kind: Cell<c_uint>,
    pub method_bit: Cell<c_uint>,
    pub headers_size: Cell<usize>,
    pub body_size: Cell<usize>,
    pub target: Text,
    pub uri: Cell<Option<Box<Uri>>>,
    pub major: Cell<u8>,
    pub minor: Cell<u8>,
    pub code: Cell<c_int>,
    pub reason: Text,
    pub input: Held,
    pub left_to_read: Cell<i64>,
    /// The bit fields `chunked` and `userdone`.
    pub bits: Cell<c_uint>,
    pub output: Held,
    on_done: Cell<Option<Function>>,
    argument: Cell<*mut c_void>,
    on_chunk: Cell<Option<Function>>,
    on_head: Cell<Option<HeaderFunction>>,
    on_error: Cell<Option<ErrorFunction>>,
    on_sent: Cell<Option<Function>>,
    on_sent_argument: Cell<*mut c_void>,

    // The program sees nothing from here on.
    pub input_headers: HeaderList,
    pub output_headers: HeaderList,
    /// Keeps the block of a handler's `argument`.
    link: Cell<AnyWeak>,
}

impl RequestFields {
    /// Fields that are all zero but for the buffers. [`Self::publish`] completes them.
    #[inline]
    pub fn new(input: Shared<Buffer>, output: Shared<Buffer>) -> Self {
        Self::around(input.into_raw(), output.into_raw())
    }

    /// Zeroes all but the buffers, the client's address and the target.
    #[inline]
    fn renew(&mut self) {
        let fresh = Self {
            remote_host: mem::take(&mut self.remote_host),
            target: mem::take(&mut self.target),
            uri: mem::take(&mut self.uri),
            ..Self::around(self.input.0.replace(ptr::null_mut()), self.output.0.replace(ptr::null_mut()))
        };
        *self = fresh;
    }

    /// Takes a count of each buffer.
    #[inline(always)]
    fn around(input: *mut Buffer, output: *mut Buffer) -> Self {
        Self {
            unused_link: Cell::default(),
            connection: Cell::new(None),
            flags: Cell::default(),
            input_headers_pointer: Cell::new(ptr::null()),
            output_headers_pointer: Cell::new(ptr::null()),
            remote_host: Text::default(),
            remote_port: Cell::new(0),
            host_cache: Text::default(),
            kind: Cell::new(0),
            method_bit: Cell::new(0),
            headers_size: Cell::new(0),
            body_size: Cell::new(0),
            target: Text::default(),
            uri: Cell::new(None),
            major: Cell::new(0),
            minor: Cell::new(0),
            code: Cell::new(0),
            reason: Text::default(),
            input: Held(Cell::new(input)),
            left_to_read: Cell::new(0),
            bits: Cell::new(0),
            output: Held(Cell::new(output)),
            on_done: Cell::new(None),
            argument: Cell::new(ptr::null_mut()),
            on_chunk: Cell::new(None),
            on_head: Cell::new(None),
            on_error: Cell::new(None),
            on_sent: Cell::new(None),
            on_sent_argument: Cell::new(ptr::null_mut()),
            input_headers: HeaderList::new(),
            output_headers: HeaderList::new(),
            link: Cell::default(),
        }
    }

    /// Points the struct at its empty header lists, once it has its final address.
    #[inline]
    pub fn publish(&self) {
        self.input_headers.clear();
        self.output_headers.clear();
        self.input_headers_pointer.set(&raw const self.input_headers);
        self.output_headers_pointer.set(&raw const self.output_headers);
    }

    /// The connection for C, or null.
    pub fn connection_ptr(&self) -> *mut Connection {
        // SAFETY: an optional handle has the layout of a pointer that may be null.
        unsafe { self.connection.as_ptr().cast::<*mut Connection>().read() }
    }

    /// The parsed target for C, or null.
    pub fn uri_ptr(&self) -> *const Uri {
        // SAFETY: an optional box has the layout of a pointer that may be null.
        unsafe { self.uri.as_ptr().cast::<*const Uri>().read() }
    }

    /// Replaces the completion, and drops the callbacks that shared its argument.
    #[inline]
    pub fn set_completion(&self, handler: Option<OnRequest>) {
        let parts = handler
            .map(OnRequest::into_parts)
            .map(|(function, argument, link)| (Some(function), argument, link));
        let (function, argument, link) = parts.unwrap_or_default();
        self.on_done.set(function);
        self.argument.set(argument);
        self.on_chunk.set(None);
        self.on_head.set(None);
        self.on_error.set(None);
        self.link.set(link);
    }

    /// # Safety
    /// `function` and the callbacks set later may be called with `argument` while the request lives.
    pub unsafe fn set_on_done(&self, function: Option<Function>, argument: *mut c_void) {
        self.on_done.set(function);
        self.argument.set(argument);
    }

    /// # Safety
    /// `function` may be called with the completion's argument.
    pub unsafe fn set_on_chunk(&self, function: Option<Function>) {
        self.on_chunk.set(function);
    }

    /// # Safety
    /// `function` may be called with the completion's argument.
    pub unsafe fn set_on_head(&self, function: Option<HeaderFunction>) {
        self.on_head.set(function);
    }

    /// # Safety
    /// `function` may be called with the completion's argument.
    pub unsafe fn set_on_error(&self, function: Option<ErrorFunction>) {
        self.on_error.set(function);
    }

    /// # Safety
    /// `function` may be called with `argument` while the request lives.
    pub unsafe fn set_on_sent(&self, function: Option<Function>, argument: *mut c_void) {
        self.on_sent.set(function);
        self.on_sent_argument.set(argument);
    }

    /// # Safety
    /// The result is called before the program can change its mind about `function` or the argument.
    #[inline]
    unsafe fn with_argument(&self, function: &Cell<Option<Function>>) -> Option<Callback<OnProgress>> {
        // SAFETY: the promise of whoever set the fields.
        unsafe { Callback::new(function.get(), self.argument.get()) }
    }

    /// Calls the completion with `request`.
    pub fn report_done(&self, request: &Shared<Request>) {
        // SAFETY: it is called at once.
        unsafe { self.with_argument(&self.on_done) }.inspect(|callback| callback.call(Some(request)));
    }

    /// Calls the error callback and then, unless the request was cancelled, the completion with null.
    /// The first may free the request without stopping the second.
    pub fn report_failure(&self, error: RequestError) {
        let _link = cloned(&self.link);
        // SAFETY: the program knows that the completion follows, and the link keeps a handler's argument.
        let done = unsafe { self.with_argument(&self.on_done) };
        if let Some(function) = self.on_error.get() {
            // SAFETY: the promise of `set_on_error`.
            enter(function as usize, || unsafe { function(error, self.argument.get()) });
        }
        done.filter(|_| error != RequestError::Cancelled).inspect(|done| done.call(None));
    }

    /// Makes `server` the argument of the callbacks that the program may give a new request.
    pub(in crate::http) fn pass_to_callbacks(&self, server: &Shared<Server>) {
        self.set_completion(None);
        self.argument.set(server.as_ptr().cast());
    }

    #[inline]
    pub fn has_completion(&self) -> bool {
        self.on_done.get().is_some()
    }

    pub fn has_chunk_callback(&self) -> bool {
        self.on_chunk.get().is_some()
    }

    /// Calls the chunk callback, and tells whether there is one.
    pub fn report_chunk(&self, request: &Shared<Request>) -> bool {
        // SAFETY: it is called at once.
        unsafe { self.with_argument(&self.on_chunk) }.map(|callback| callback.call(Some(request))).is_some()
    }

    /// Calls the header callback, and tells whether the program wants the rest.
    pub fn report_head(&self, request: &Shared<Request>) -> bool {
        // SAFETY: the promise of `set_on_head`.
        let callback = unsafe { Callback::<OnHead>::new(self.on_head.get(), self.argument.get()) };
        callback.is_none_or(|callback| callback.call(request) >= 0)
    }

    pub fn has_sent_callback(&self) -> bool {
        self.on_sent.get().is_some()
    }

    /// Calls the callback for a reply that has been written, and tells whether there is one.
    #[inline]
    pub fn report_sent(&self, request: &Shared<Request>) -> bool {
        // SAFETY: the promise of `set_on_sent`.
        let callback =
            unsafe { Callback::<OnProgress>::new(self.on_sent.get(), self.on_sent_argument.get()) };
        callback.map(|callback| callback.call(Some(request))).is_some()
    }
}

impl Request {
    /// Makes a freed request as new but for its texts, unless something still refers to it, or the program
    /// left its mark on a buffer.
    #[inline]
    pub(in crate::http) fn renew(this: &mut Shared<Self>) -> bool {
        let plain = [&this.input, &this.output].iter().all(|held| held.get().is_some_and(Buffer::is_as_new));
        // SAFETY: a request holds a count of itself while the program may use it, and this one stays in place.
        let request = if plain { unsafe { Shared::get_mut(this) } } else { None };
        request.map(|request| request.fields.renew()).is_some()
    }
}
