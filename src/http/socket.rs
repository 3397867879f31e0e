//! The sockets that evhttp opens itself.

use core::ffi::CStr;

use crate::sys::address::SocketAddress;
use crate::sys::options::SocketOption;
use crate::sys::{Errno, OwnedFd, socket};
use crate::util::layout::Hints;
use crate::util::lookup;

/// A non-blocking TCP socket bound to `port` of the first address of `host`, or of every IPv4 address.
/// Looking up a name blocks.
pub fn bound(host: Option<&CStr>, port: u16, reuse_address: bool) -> Result<OwnedFd, Errno> {
    let hints = Hints { socket_type: libc::SOCK_STREAM, ..Hints::default() };
    let found = lookup::resolve(host.or(Some(c"0.0.0.0")), None, &hints).map_err(|error| match error {
        libc::EAI_MEMORY => Errno::NOMEM,
        _ => Errno(libc::EADDRNOTAVAIL),
    })?;
    let mut address = found.iter().next().ok_or(Errno(libc::EADDRNOTAVAIL))?.address;
    address.set_port(port);
    let address = SocketAddress::from(address);

    let socket =
        socket::open(address.family(), libc::SOCK_STREAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)?;
    socket.fd().enable(SocketOption::KeepAlive)?;
    if reuse_address {
        socket.fd().enable(SocketOption::ReuseAddress)?;
    }
    socket.fd().bind(&address)?;
    Ok(socket)
}
