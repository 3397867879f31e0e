//! A listener's callbacks.

use core::cell::Cell;
use core::ffi::{c_int, c_void};
use core::ptr;

use libc::sockaddr;

use crate::engine::call::{Callback, Handler, Parameter, Signature};
use crate::mem::Shared;
use crate::mem::cell::cloned;
use crate::stream::Listener;
use crate::sys::address::SocketAddress;
use crate::sys::{Fd, OwnedFd};

type Accept = fn(Shared<Listener>, c_int, SocketAddress, c_int);
type Error = fn(Shared<Listener>);
pub type AcceptFn = Option<<Accept as Signature>::Function>;
pub type ErrorFn = Option<<Error as Signature>::Function>;

impl Parameter for SocketAddress {
    type C = *mut sockaddr;
    type Rust<'a> = &'a mut Self;

    fn to_c(address: &mut Self) -> *mut sockaddr {
        ptr::from_mut(address).cast()
    }

    unsafe fn from_c(address: &*mut sockaddr) -> &mut Self {
        // SAFETY: the caller's promise. An address starts with its bytes.
        unsafe { address.cast::<Self>().as_mut().unwrap_unchecked() }
    }
}

/// Both callbacks get the same argument.
#[derive(Default)]
pub struct Callbacks {
    on_accept: Cell<Option<Handler<Accept>>>,
    on_error: Cell<ErrorFn>,
    argument: Cell<*mut c_void>,
}

impl Callbacks {
    /// # Safety
    /// Both callbacks may be called with the listener and `argument` until they are replaced.
    pub unsafe fn set_accept(&self, function: AcceptFn, argument: *mut c_void) {
        // SAFETY: the caller's promise.
        self.on_accept.set(unsafe { Callback::new(function, argument) }.map(Handler::from));
        self.argument.set(argument);
    }

    /// # Safety
    /// `function` may be called with the listener and whatever argument the accept callback has.
    pub unsafe fn set_error(&self, function: ErrorFn) {
        self.on_error.set(function);
    }

    /// Sends connections to `accept`, which captures nothing and owns the descriptor.
    pub fn set_handler<O>(
        &self,
        owner: &Shared<O>,
        accept: impl Fn(&Shared<O>, &Shared<Listener>, Fd, &SocketAddress) + Copy + 'static,
    ) {
        self.on_accept.set(Some(Handler::<Accept>::new(owner, move |owner, listener, fd, peer, _| {
            accept(owner, listener, Fd(fd), peer)
        })));
        self.argument.set(owner.as_ptr().cast());
    }

    /// The accept callback as it is now, to be called with the lock given up.
    pub fn accept_callback(&self) -> Option<impl FnOnce(&Shared<Listener>, OwnedFd, SocketAddress) + use<>> {
        let handler = cloned(&self.on_accept)?;
        Some(move |listener: &Shared<Listener>, socket: OwnedFd, mut peer: SocketAddress| {
            let size = peer.size() as c_int;
            handler.call(listener, socket.release().0, &mut peer, size);
        })
    }

    pub fn error_callback(&self) -> Option<Callback<Error>> {
        // SAFETY: the promise of `set_error`.
        unsafe { Callback::new(self.on_error.get(), self.argument.get()) }
    }
}
