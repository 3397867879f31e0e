//! Socket flags and options.

use core::ffi::c_int;

use crate::sys::Fd;
use crate::sys::convert::status;
use crate::sys::options::SocketOption;
use crate::warn;

/// Makes two connected sockets, exactly as `socketpair` does.
///
/// # Safety
/// `sv` has room for two descriptors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_socketpair(
    domain: c_int,
    kind: c_int,
    protocol: c_int,
    sv: *mut c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { libc::socketpair(domain, kind, protocol, sv) }
}

/// Sets `O_NONBLOCK`. Returns 0, or logs a warning and returns -1.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_make_socket_nonblocking(sock: c_int) -> c_int {
    status(Fd(sock).set_nonblocking().map_err(|error| warn!("fcntl({sock}, O_NONBLOCK): {error}")))
}

/// Sets `FD_CLOEXEC`. Returns 0, or logs a warning and returns -1.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_make_socket_closeonexec(sock: c_int) -> c_int {
    status(Fd(sock).set_close_on_exec().map_err(|error| warn!("fcntl({sock}, FD_CLOEXEC): {error}")))
}

/// Sets `SO_REUSEADDR`, so that a restarted server can bind its address at once. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_make_listen_socket_reuseable(sock: c_int) -> c_int {
    status(Fd(sock).enable(SocketOption::ReuseAddress))
}

/// Sets `SO_REUSEPORT`, so that several sockets can listen on one port. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_make_listen_socket_reuseable_port(sock: c_int) -> c_int {
    status(Fd(sock).enable(SocketOption::ReusePort))
}

/// Sets `IPV6_V6ONLY`, which leaves the same IPv4 port to another socket. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_make_listen_socket_ipv6only(sock: c_int) -> c_int {
    status(Fd(sock).enable(SocketOption::Ipv6Only))
}

/// Clears `IPV6_V6ONLY`, so that the socket serves IPv4 too. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_make_listen_socket_not_ipv6only(sock: c_int) -> c_int {
    status(Fd(sock).switch(SocketOption::Ipv6Only, false))
}

/// Turns TCP's keep-alive probes on or off. The first goes after `timeout` silent seconds, and the connection
/// fails about as long after that. A `timeout` below 1 leaves the times as they are. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_set_tcp_keepalive(sock: c_int, on: c_int, timeout: c_int) -> c_int {
    let timed = if on != 0 && timeout > 0 { Fd(sock).set_keep_alive_time(timeout) } else { Ok(()) };
    status(timed.and_then(|()| Fd(sock).switch(SocketOption::KeepAlive, on != 0)))
}

/// Sets `TCP_DEFER_ACCEPT`, for protocols in which the client speaks first. Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_make_tcp_listen_socket_deferred(sock: c_int) -> c_int {
    status(Fd(sock).enable(SocketOption::DeferAccept))
}

/// Closes a socket, exactly as `close` does.
#[unsafe(no_mangle)]
pub extern "C" fn evutil_closesocket(sock: c_int) -> c_int {
    status(Fd(sock).close())
}
