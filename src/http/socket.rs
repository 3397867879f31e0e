//! The sockets that evhttp opens itself, and the names of their peers.

use core::ffi::CStr;
use core::fmt::Write;
use core::net::{IpAddr, Ipv4Addr};

use crate::mem::{CString, NoMemory, Vec};
use crate::sys::address::SocketAddress;
use crate::sys::options::SocketOption;
use crate::sys::{Errno, OwnedFd, socket};
use crate::util::layout::Hints;
use crate::util::lookup;
use crate::util::wire::address::Text;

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

/// The numeric host and the port of a peer. That of a Unix socket is `localhost`, as for `getnameinfo`.
pub fn describe(peer: &SocketAddress) -> Result<(CString, u16), NoMemory> {
    let Some(address) = peer.to_ip() else { return Ok((CString::new(b"localhost")?, 0)) };
    if let IpAddr::V4(ip) = address.ip() {
        return Ok((dotted(ip)?, address.port()));
    }
    let mut text = Vec::with_capacity(48)?;
    write!(text, "{}", Text(address.ip()))?;
    Ok((CString::new(&text)?, address.port()))
}

/// `core::fmt` would be a thirtieth of a short connection's instructions.
fn dotted(ip: Ipv4Addr) -> Result<CString, NoMemory> {
    let (mut text, mut size) = ([b'.'; 16], 0);
    for octet in ip.octets() {
        for place in [100, 10, 1].into_iter().filter(|&place| octet >= place || place == 1) {
            text[size] = b'0' + octet / place % 10;
            size += 1;
        }
        size += 1;
    }
    CString::new(&text[..size - 1])
}
