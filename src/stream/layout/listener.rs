//! Calls to a listener's callbacks.

use core::cell::Cell;
use core::ffi::{c_int, c_void};

use libc::sockaddr;

use crate::engine::call::{enter, stateless};
use crate::mem::{AnyWeak, Shared};
use crate::probe as profile;
use crate::sys::address::SocketAddress;
use crate::sys::{Fd, OwnedFd};

pub type AcceptFn<L> = Option<unsafe extern "C" fn(*mut L, c_int, *mut sockaddr, c_int, *mut c_void)>;
pub type ErrorFn<L> = Option<unsafe extern "C" fn(*mut L, *mut c_void)>;

/// The callbacks of a listener `L`. Both get the same argument.
pub struct Callbacks<L> {
    on_accept: Cell<AcceptFn<L>>,
    on_error: Cell<ErrorFn<L>>,
    arg: Cell<*mut c_void>,
    /// Keeps the block behind `arg` for a Rust handler.
    handler: Cell<AnyWeak>,
}

impl<L> Default for Callbacks<L> {
    fn default() -> Self {
        Self {
            on_accept: Cell::default(),
            on_error: Cell::default(),
            arg: Cell::default(),
            handler: Cell::default(),
        }
    }
}

impl<L> Callbacks<L> {
    /// # Safety
    /// Both callbacks may be called with the listener and `arg` until they are replaced.
    pub unsafe fn set_accept(&self, call: AcceptFn<L>, arg: *mut c_void) {
        self.on_accept.set(call);
        self.arg.set(arg);
    }

    /// # Safety
    /// `call` may be called with the listener and whatever argument the accept callback has.
    pub unsafe fn set_error(&self, call: ErrorFn<L>) {
        self.on_error.set(call);
    }

    /// Sends connections to a closure, which captures nothing, for as long as `owner` lives.
    pub fn set_handler<T, F>(&self, owner: &Shared<T>, _: F)
    where
        F: Fn(&Shared<T>, Fd, &SocketAddress) + Copy + 'static,
    {
        profile::exempt(relay::<L, T, F> as *const () as usize);
        // SAFETY: the relay expects a `T` whose block is allocated, which `handler` sees to.
        unsafe { self.set_accept(Some(relay::<L, T, F>), owner.as_ptr().cast()) };
        self.handler.set(owner.downgrade().erase());
    }

    /// The accept callback as it is now, to be called with the lock given up.
    pub fn accept_callback(&self) -> Option<impl FnOnce(&Shared<L>, OwnedFd, SocketAddress) + use<L>> {
        let (call, arg) = (self.on_accept.get()?, self.arg.get());
        let handler = self.handler.take();
        self.handler.set(handler.clone());
        Some(move |listener: &Shared<L>, socket: OwnedFd, mut peer: SocketAddress| {
            let (fd, size, peer) = (socket.release().0, peer.size() as c_int, peer.as_mut_ptr());
            // SAFETY: whoever set the callback vouched for this call.
            enter(call as usize, || unsafe { call(listener.as_ptr(), fd, peer, size, arg) });
            drop(handler);
        })
    }

    pub fn error_callback(&self) -> Option<impl FnOnce(&Shared<L>) + use<L>> {
        let (call, arg) = (self.on_error.get()?, self.arg.get());
        // SAFETY: whoever set the callback vouched for this call.
        Some(move |listener: &Shared<L>| enter(call as usize, || unsafe { call(listener.as_ptr(), arg) }))
    }
}

unsafe extern "C" fn relay<L, T, F>(
    _: *mut L,
    fd: c_int,
    peer: *mut sockaddr,
    size: c_int,
    owner: *mut c_void,
) where
    F: Fn(&Shared<T>, Fd, &SocketAddress) + Copy + 'static,
{
    // SAFETY: only `accept_callback` calls this: it keeps the owner's block, and passes a whole address.
    // `set_handler` was given an `F`.
    unsafe {
        match (Shared::try_retain_raw(owner.cast::<T>()), SocketAddress::from_raw(peer, size as usize)) {
            (Some(owner), Some(peer)) => stateless::<F>()(&owner, Fd(fd), &peer),
            _ => drop(OwnedFd::adopt(Fd(fd))),
        }
    }
}
