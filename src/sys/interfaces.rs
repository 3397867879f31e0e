//! The machine's network interfaces.

use core::net::IpAddr;
use core::ptr;

use super::address::SocketAddress;
use super::{Result, check};

/// The number of the interface called `name`.
pub fn index(name: &[u8]) -> Option<u32> {
    let mut terminated = [0u8; libc::IF_NAMESIZE];
    terminated[..libc::IF_NAMESIZE - 1].get_mut(..name.len())?.copy_from_slice(name);
    // SAFETY: the last byte is still zero.
    let index = unsafe { libc::if_nametoindex(terminated.as_ptr().cast()) };
    (index != 0 && !name.contains(&0)).then_some(index)
}

/// Calls `visit` with every IP address of every interface.
pub fn for_each_address(mut visit: impl FnMut(IpAddr)) -> Result<()> {
    let mut list = ptr::null_mut();
    // SAFETY: `list` is writable. libc's entries, each with an address or null, last until they are freed.
    unsafe {
        check(libc::getifaddrs(&mut list))?;
        for entry in core::iter::successors(list.as_ref(), |entry| entry.ifa_next.as_ref()) {
            if let Some(address) = SocketAddress::from_unsized(entry.ifa_addr).and_then(|any| any.to_ip()) {
                visit(address.ip());
            }
        }
        libc::freeifaddrs(list);
    }
    Ok(())
}
