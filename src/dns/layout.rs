//! The program's DNS callbacks, and the parts of a server request that it reads and writes.

use core::cell::{Cell, UnsafeCell};
use core::ffi::{CStr, c_char, c_int, c_void};
use core::{fmt, ptr};

use libc::addrinfo;

use super::server::Request;
use super::wire::Type;
use crate::engine::call::enter;
use crate::mem::{NoMemory, Shared, Vec};
use crate::sys::hook::Hook;
use crate::sys::log;
use crate::sys::log::{Line, Severity};
use crate::util::layout::{AddressList, LookupError};

type RecordsFn = unsafe extern "C" fn(c_int, c_char, c_int, c_int, *mut c_void, *mut c_void);
type AddressesFn = unsafe extern "C" fn(c_int, *mut addrinfo, *mut c_void);
type RequestFn = unsafe extern "C" fn(*mut Request, *mut c_void);

pub static LOG_HOOK: Hook<unsafe extern "C" fn(c_int, *const c_char)> = Hook::unset();

/// Logs through the DNS log hook, which hears of every severity, or else the usual way.
#[cold]
pub fn log(severity: Severity, text: fmt::Arguments<'_>) {
    let Some(hook) = LOG_HOOK.get() else { return log::log(severity, text) };
    let line = Line::<512>::new(text);
    // SAFETY: the program installed the hook for this call.
    unsafe { hook(c_int::from(severity == Severity::Warning), line.as_c_str().as_ptr()) }
}

/// The program's function that hears an outcome and takes over what it is given. A null one is never called.
#[derive(Clone, Copy)]
pub struct Recipient<F>(Option<F>, *mut c_void);

pub type OnRecords = Recipient<RecordsFn>;
pub type OnAddresses = Recipient<AddressesFn>;
pub type OnRequest = Recipient<RequestFn>;

impl<F> Recipient<F> {
    /// # Safety
    /// `function` may be called with `argument` for as long as the library keeps the result.
    pub unsafe fn new(function: Option<F>, argument: *mut c_void) -> Self {
        Self(function, argument)
    }
}

/// What a lookup found.
pub enum Records<'a> {
    /// Addresses end to end, in a block of the allocator, which is aligned for them.
    Ipv4(&'a mut Vec<u8>),
    Ipv6(&'a mut Vec<u8>),
    Name(&'a CStr),
    Alias(&'a CStr),
}

impl OnRecords {
    pub fn succeed(self, records: Records, ttl: u32) {
        let mut name;
        let (kind, count, data): (_, _, *mut c_void) = match records {
            Records::Ipv4(bytes) => (Type::A, bytes.len() / 4, bytes.as_mut_ptr().cast()),
            Records::Ipv6(bytes) => (Type::AAAA, bytes.len() / 16, bytes.as_mut_ptr().cast()),
            Records::Name(text) => {
                name = text.as_ptr();
                (Type::PTR, 1, (&raw mut name).cast())
            }
            Records::Alias(text) => (Type::CNAME, 1, text.as_ptr().cast_mut().cast()),
        };
        // SAFETY: `data` holds `count` items of that kind.
        unsafe { self.call(0, Some(kind), count as c_int, ttl, data) }
    }

    pub fn fail(self, code: c_int, kind: Option<Type>, ttl: u32) {
        // SAFETY: there are no items.
        unsafe { self.call(code, kind, 0, ttl, ptr::null_mut()) }
    }

    /// # Safety
    /// `data` holds `count` items of that `kind`.
    unsafe fn call(self, code: c_int, kind: Option<Type>, count: c_int, ttl: u32, data: *mut c_void) {
        let kind = match kind {
            None => 0,
            Some(Type::A) => 1,
            Some(Type::AAAA) => 3,
            Some(Type::CNAME) => 4,
            Some(_) => 2,
        };
        let Some(function) = self.0 else { return };
        // SAFETY: the promises of `new` and of the caller.
        enter(function as usize, || unsafe { function(code, kind, count, ttl as c_int, data, self.1) });
    }
}

impl OnAddresses {
    pub fn call(self, result: Result<AddressList, LookupError>) {
        let Some(function) = self.0 else { return };
        let (code, list) = result.map_or_else(|code| (code, ptr::null_mut()), |list| (0, list.into_raw()));
        // SAFETY: the promise of `new`. The list is now the program's.
        enter(function as usize, || unsafe { function(code, list, self.1) });
    }
}

impl OnRequest {
    /// Hands `request` to the program, which gives it back by responding to it or dropping it.
    pub fn call(self, request: Shared<Request>) {
        let Some(function) = self.0 else { return };
        // SAFETY: the promise of `new`.
        enter(function as usize, || unsafe { function(request.into_raw(), self.1) });
    }
}

/// `struct evdns_server_question`, with room for any name.
#[repr(C)]
pub struct QuestionView {
    kind: c_int,
    class: c_int,
    name: [u8; 256],
}

impl QuestionView {
    pub fn new(kind: u16, class: u16, text: &[u8]) -> Self {
        let mut name = [0; 256];
        let len = text.len().min(name.len() - 1);
        name[..len].copy_from_slice(&text[..len]);
        Self { kind: kind.into(), class: class.into(), name }
    }
}

/// `struct evdns_server_request`, followed by the memory that it points to.
#[repr(C)]
pub struct RequestView {
    pub flags: Cell<c_int>,
    count: Cell<c_int>,
    questions: Cell<*const Cell<*mut QuestionView>>,
    pointers: Vec<Cell<*mut QuestionView>>,
    storage: Vec<UnsafeCell<QuestionView>>,
}

impl RequestView {
    pub fn new(flags: c_int, storage: Vec<UnsafeCell<QuestionView>>) -> Result<Self, NoMemory> {
        let mut pointers = Vec::with_capacity(storage.len())?;
        for question in &storage {
            pointers.push(Cell::new(question.get()))?;
        }
        Ok(Self {
            flags: Cell::new(flags),
            count: Cell::new(pointers.len() as c_int),
            questions: Cell::new(pointers.as_ptr()),
            pointers,
            storage,
        })
    }

    /// Visits the type, class and name of each question, as the program has left them.
    pub fn for_each_question(&self, mut visit: impl FnMut(u16, u16, &[u8])) {
        for index in 0..usize::try_from(self.count.get()).unwrap_or(0) {
            // SAFETY: the fields lead to our storage, unless the program pointed them at questions of its
            // own. Those may be shorter than ours, so only their fields are touched.
            unsafe {
                let question = (*self.questions.get().add(index)).get();
                let name = CStr::from_ptr((&raw const (*question).name).cast());
                visit((*question).kind as u16, (*question).class as u16, name.to_bytes());
            }
        }
    }
}
