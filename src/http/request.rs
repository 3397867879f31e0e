//! One exchange: a request and its response, on either side.

use core::cell::Cell;
use core::ffi::{c_char, c_int, c_uint};
use core::ops::Deref;

use super::layout::{Flags, RequestFields as Fields};
use super::wire::head::Kind;
use super::wire::uri::Part;
use super::wire::{Version, host};
use super::{Connection, HeaderList, Method, OnRequest, RequestError};
use crate::buffer::Buffer;
use crate::mem::cell::{cloned, lend};
use crate::mem::shared_list::{Link, Member};
use crate::mem::{CString, NoMemory, Shared};

/// The bit fields of the C struct.
#[derive(Clone, Copy)]
pub(super) enum Bit {
    /// The body in transit is chunked.
    Chunked = 1,
    /// The program has given all of its reply.
    Finished = 2,
}

/// `struct evhttp_request`.
#[repr(C)]
pub struct Request {
    pub(super) fields: Fields,
    link: Link<Self>,
    this: Cell<Option<Shared<Self>>>,
}

impl Deref for Request {
    type Target = Fields;
    fn deref(&self) -> &Fields {
        &self.fields
    }
}

impl Member for Request {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Request {
    #[inline]
    pub fn new(completion: Option<OnRequest>) -> Result<Shared<Self>, NoMemory> {
        let fields = Fields::new(Buffer::shared()?, Buffer::shared()?);
        let request = Shared::new(Self { fields, link: Link::default(), this: Cell::new(None) })?;
        request.set_kind(Kind::Response);
        request.set_completion(completion);
        Ok(request.revive())
    }

    pub fn connection(&self) -> Option<Shared<Connection>> {
        cloned(&self.connection)
    }

    pub fn method(&self) -> Option<Method> {
        Method::from_bit(self.method_bit.get())
    }

    pub fn status(&self) -> c_int {
        self.code.get()
    }

    pub fn input(&self) -> &Buffer {
        &self.input
    }

    pub fn output(&self) -> &Buffer {
        &self.output
    }

    pub fn output_headers(&self) -> &HeaderList {
        &self.output_headers
    }

    /// Leaves it to the program to free the request.
    pub fn own(&self) {
        self.flags.set(self.flags.get() | Flags::OWNED);
    }

    pub fn is_owned(&self) -> bool {
        self.flags.get().intersects(Flags::OWNED)
    }

    /// The host that the target or else the `Host` field names, without a port, for C. Null if neither does.
    pub fn host(&self) -> Result<*const c_char, NoMemory> {
        if !self.host_cache.is_set() {
            let in_target = lend(&self.uri, |uri| uri.as_ref()?.bytes(Part::Host).map(CString::new));
            let mut found = in_target;
            self.input_headers.each_named(b"Host", |value| {
                found.get_or_insert_with(|| CString::new(host::without_port(value)));
            });
            self.host_cache.set(found.transpose()?);
        }
        Ok(self.host_cache.as_ptr())
    }

    pub(super) fn version(&self) -> Version {
        Version { major: self.major.get(), minor: self.minor.get() }
    }

    pub(super) fn set_version(&self, version: Version) {
        self.major.set(version.major);
        self.minor.set(version.minor);
    }

    pub(super) fn set_kind(&self, kind: Kind) {
        self.kind.set(c_uint::from(kind == Kind::Response));
    }

    pub(super) fn has(&self, bit: Bit) -> bool {
        self.bits.get() & bit as c_uint != 0
    }

    pub(super) fn set_bit(&self, bit: Bit, on: bool) {
        self.bits.set(self.bits.get() & !(bit as c_uint) | if on { bit as c_uint } else { 0 });
    }
}

impl Shared<Request> {
    /// Has a new or renewed request live until it is freed.
    #[inline]
    pub(super) fn revive(self) -> Self {
        self.publish();
        self.this.set(Some(self.clone()));
        self
    }

    /// Frees the request, and takes it off its connection without calling its callbacks.
    #[inline]
    pub fn free(&self) {
        self.set_completion(None);
        if let Some(connection) = self.connection.take() {
            connection.forget(self);
        }
        self.this.set(None);
    }

    /// Gives the request up. If it is in progress its connection is reset, and a client's error
    /// callback is told.
    pub fn cancel(&self) {
        match self.connection() {
            Some(connection) if connection.is_current(self) && connection.is_outgoing() => {
                connection.fail(RequestError::Cancelled);
            }
            Some(connection) if connection.is_current(self) => connection.free(),
            Some(connection) => {
                self.connection.set(None);
                connection.forget(self);
                self.release();
            }
            None => self.release(),
        }
    }

    /// Frees a request that the library is done with, unless the program owns it or has sent it again.
    pub fn release(&self) {
        if !self.is_owned() && self.connection_ptr().is_null() {
            self.free();
        }
    }
}
