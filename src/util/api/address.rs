//! Addresses as text, and their order.

use core::ffi::{CStr, c_char, c_int, c_uint, c_void};
use core::net::IpAddr;
use core::ptr;

use libc::{AF_INET, AF_INET6, sockaddr};

use super::text::write_cut;
use crate::sys::address::SocketAddress;
use crate::sys::convert::store;
use crate::sys::interfaces;
use crate::sys::log::Line;
use crate::util::wire::address::{Text, parse_ipv4, parse_ipv6, parse_scoped_ipv6, parse_socket_address};

/// Writes the address at `src` as text. Returns `dst`, or null if `len` is too small or `af` is neither
/// `AF_INET` nor `AF_INET6`.
///
/// # Safety
/// `src` is a `struct in_addr` or `struct in6_addr`, as `af` says. `dst` is writable for `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_inet_ntop(
    af: c_int,
    src: *const c_void,
    dst: *mut c_char,
    len: usize,
) -> *const c_char {
    // SAFETY: the caller's promise.
    unsafe {
        let address = match af {
            AF_INET => IpAddr::from(src.cast::<[u8; 4]>().read()),
            AF_INET6 => IpAddr::from(src.cast::<[u8; 16]>().read()),
            _ => return ptr::null(),
        };
        let text = Line::<48>::new(format_args!("{}", Text(address)));
        if write_cut(text.as_c_str(), dst, len) < len { dst } else { ptr::null() }
    }
}

/// Reads an address of family `af` into `dst`. Returns 1, or 0 if `src` is not such an address, or -1 if
/// `af` is neither `AF_INET` nor `AF_INET6`. Numbers with leading zeros are still decimal.
///
/// # Safety
/// `src` is a C string. `dst` is a `struct in_addr` or `struct in6_addr`, as `af` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_inet_pton(af: c_int, src: *const c_char, dst: *mut c_void) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(src).to_bytes();
        let stored = match af {
            AF_INET => parse_ipv4(text).map(|address| store(dst.cast(), address.octets())),
            AF_INET6 => parse_ipv6(text).map(|address| store(dst.cast(), address.octets())),
            _ => return -1,
        };
        stored.is_some().into()
    }
}

/// As `evutil_inet_pton`, but an IPv6 address may end in "%" and an interface's name or number. Stores
/// that interface's index in `indexp`, or 0 if there is none.
///
/// # Safety
/// As for `evutil_inet_pton`, and `indexp` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_inet_pton_scope(
    af: c_int,
    src: *const c_char,
    dst: *mut c_void,
    indexp: *mut c_uint,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        store(indexp, 0);
        if af != AF_INET6 {
            return evutil_inet_pton(af, src, dst);
        }
        let text = CStr::from_ptr(src).to_bytes();
        let Some((address, scope)) = parse_scoped_ipv6(text, interfaces::index) else { return 0 };
        store(dst.cast(), address.octets());
        store(indexp, scope);
    }
    1
}

/// Reads "1.2.3.4", "1.2.3.4:80", "::1", "[::1]" or "[::1]:80" into `out`; a missing port becomes 0.
/// `*outlen` gives the room in `out` and receives the size used.
///
/// Returns 0, or -1 with both unchanged if the text is malformed, a port is not in 1..65535 or the room
/// is too small.
///
/// # Safety
/// `text` is a C string. `outlen` is readable and writable, and `out` is writable for `*outlen` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_parse_sockaddr_port(
    text: *const c_char,
    out: *mut sockaddr,
    outlen: *mut c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let (text, room) = unsafe { (CStr::from_ptr(text).to_bytes(), usize::try_from(*outlen).unwrap_or(0)) };
    let address = parse_socket_address(text, interfaces::index).map(SocketAddress::from);
    let Some(bytes) = address.as_ref().map(SocketAddress::as_bytes).filter(|bytes| bytes.len() <= room)
    else {
        return -1;
    };
    // SAFETY: the caller's promise. The rest of the room is cleared, for programs that compare all of it.
    unsafe {
        out.cast::<u8>().write_bytes(0, room);
        out.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        store(outlen, bytes.len() as c_int);
    }
    0
}

/// Orders socket addresses by family, then address, then port if `include_port` is not 0. Returns a
/// negative number, 0 or a positive number. Only IPv4 and IPv6 addresses can be equal.
///
/// # Safety
/// Each is readable for the size that its family implies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evutil_sockaddr_cmp(
    sa1: *const sockaddr,
    sa2: *const sockaddr,
    include_port: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let [left, right] =
        [sa1, sa2].map(|sa| unsafe { SocketAddress::from_unsized(sa) }.unwrap_or(SocketAddress::NONE));
    match (left.to_ip(), right.to_ip()) {
        (Some(left), Some(right)) if include_port == 0 => left.ip().cmp(&right.ip()) as c_int,
        (Some(left), Some(right)) => (left.ip(), left.port()).cmp(&(right.ip(), right.port())) as c_int,
        _ if left.family() < right.family() => -1,
        _ => 1,
    }
}
