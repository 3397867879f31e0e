//! What a bufferevent is connected to.

use core::ffi::c_int;

use libc::sockaddr;

use super::{bufferevent, handed_out, stream};
use crate::mem::Counted;
use crate::sys::address::SocketAddress;
use crate::sys::convert::status;
use crate::sys::{Errno, Fd};

/// Starts to connect, on a new non-blocking socket if `bev` has none. A NULL `address` means that its
/// socket is connecting already. The event callback gets `BEV_EVENT_CONNECTED` or `BEV_EVENT_ERROR`.
///
/// Returns 0, or -1 with `errno` set and no callback to come.
///
/// # Safety
/// `bev` is a live bufferevent. `address` is null or readable for `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_socket_connect(
    bev: *mut bufferevent,
    address: *const sockaddr,
    size: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let (bev, copy) = unsafe { (stream(bev), SocketAddress::from_raw(address, size as usize)) };
    let outcome =
        if copy.is_none() && !address.is_null() { Err(Errno::INVAL) } else { bev.connect(copy.as_ref()) };
    status(outcome.map_err(Errno::set))
}

/// Returns the `EVUTIL_EAI_*` code of the last lookup by `bufferevent_socket_connect_hostname`, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_socket_get_dns_error(bev: Counted<bufferevent>) -> c_int {
    bev.share().dns_error()
}

/// Moves `bev`, or the socket bufferevent under it, to another descriptor. The old one stays open, and the
/// priority is reset.
///
/// Returns 0, or -1 on failure or for a pair.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_setfd(bev: Counted<bufferevent>, fd: c_int) -> c_int {
    status(bev.share().replace_fd(Fd(fd)))
}

/// Like `bufferevent_setfd`, but closes the old descriptor, unless that is `fd`.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_replacefd(bev: Counted<bufferevent>, fd: c_int) -> c_int {
    status(bev.share().set_fd_and_close(Fd(fd)))
}

/// Returns the descriptor of `bev` or of the bufferevent under it, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_getfd(bev: Counted<bufferevent>) -> c_int {
    bev.share().fd().0
}

/// Returns the bufferevent that `bev` is built on, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_underlying(bev: Counted<bufferevent>) -> *mut bufferevent {
    handed_out(bev.share().underlying())
}
