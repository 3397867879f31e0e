//! The pair of watchers behind `ev_once`, which the loop itself owns.

use core::ffi::{c_int, c_short, c_void};

use super::{EventCallback, Handle, ev_io, ev_timer};
use crate::engine::call;
use crate::mem::shared_list::{Link, Member};
use crate::mem::{NoMemory, Shared};

/// The program's function that hears the outcome, with its argument.
#[derive(Clone, Copy)]
pub struct Reply(Function, *mut c_void);

#[derive(Clone, Copy)]
enum Function {
    Native(unsafe extern "C" fn(c_int, *mut c_void)),
    Emulated(EventCallback, c_int),
}

impl Reply {
    /// # Safety
    /// `function` may be called with `argument`.
    pub unsafe fn native(function: unsafe extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> Self {
        Self(Function::Native(function), argument)
    }

    /// # Safety
    /// `function` may be called with `fd` and `argument`.
    pub unsafe fn emulated(function: EventCallback, fd: c_int, argument: *mut c_void) -> Self {
        Self(Function::Emulated(function, fd), argument)
    }

    pub fn call(self, events: c_int) {
        match self.0 {
            // SAFETY: the promise of `native`.
            Function::Native(function) => call::enter(function as usize, || unsafe {
                function(events, self.1);
            }),
            // SAFETY: the promise of `emulated`.
            Function::Emulated(function, fd) => call::enter(function as usize, || unsafe {
                function(fd, events as c_short, self.1);
            }),
        }
    }
}

/// Like a program's watchers, these are stopped before their owner is dropped, or never used again.
pub struct Once {
    pub io: ev_io,
    pub timer: ev_timer,
    pub reply: Option<Reply>,
    link: Link<Self>,
}

impl Member for Once {
    fn link(&self) -> &Link<Self> {
        &self.link
    }
}

impl Once {
    pub fn new(reply: Option<Reply>) -> Result<Shared<Self>, NoMemory> {
        Shared::new(Self { io: ev_io::default(), timer: ev_timer::default(), reply, link: Link::default() })
    }
}

impl<L> Handle<Once, L> {
    pub fn of(once: &Shared<Once>) -> Self {
        // SAFETY: `new` set the watchers up, and a shared value never moves.
        unsafe { Self::from_ptr(once.as_ptr()) }
    }

    pub fn share(self) -> Shared<Once> {
        // SAFETY: every `Once` is made by `new`.
        unsafe { Shared::retain_raw(self.0.as_ptr()) }
    }
}
