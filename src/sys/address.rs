//! Socket addresses in the form that the kernel and C programs use.

use core::ffi::c_int;
use core::net::{SocketAddr, SocketAddrV6};

use libc::{sockaddr, sockaddr_in, sockaddr_in6, sockaddr_storage, socklen_t};

const ROOM: usize = size_of::<sockaddr_storage>();

/// An address of any family. The bytes past its size are zero.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(8))]
pub struct SocketAddress {
    bytes: [u8; ROOM],
    size: socklen_t,
}

impl SocketAddress {
    /// No address: its family is `AF_UNSPEC`.
    pub const NONE: Self = Self { bytes: [0; ROOM], size: 0 };

    /// `None` if no address is that long.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let mut address = Self { size: bytes.len() as socklen_t, ..Self::NONE };
        address.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(address)
    }

    /// That of a Unix socket, or `None` if `path` is empty or too long for one.
    pub fn of_path(path: &core::ffi::CStr) -> Option<Self> {
        let (family, text) = ((libc::AF_UNIX as libc::sa_family_t).to_ne_bytes(), path.to_bytes_with_nul());
        let size = family.len() + text.len();
        let mut address = Self::from_bytes(&family).filter(|_| !path.is_empty())?;
        address.bytes[..size_of::<libc::sockaddr_un>()].get_mut(family.len()..size)?.copy_from_slice(text);
        address.size = size as socklen_t;
        Some(address)
    }

    /// `None` if `address` is null, or no address is that long.
    ///
    /// # Safety
    /// `address` is null or readable for `size` bytes.
    pub unsafe fn from_raw(address: *const sockaddr, size: usize) -> Option<Self> {
        if address.is_null() || size > ROOM {
            return None;
        }
        // SAFETY: the caller's promise.
        Self::from_bytes(unsafe { core::slice::from_raw_parts(address.cast(), size) })
    }

    /// Copies an address that comes without a size. Of families other than IP, only the family is kept.
    ///
    /// # Safety
    /// `address` is null, or readable for the size that its family implies.
    pub unsafe fn from_unsized(address: *const sockaddr) -> Option<Self> {
        // SAFETY: every address starts with its family.
        let family = unsafe { Self::from_raw(address, size_of::<libc::sa_family_t>()) }?;
        let size = match family.family() {
            libc::AF_INET => size_of::<sockaddr_in>(),
            libc::AF_INET6 => size_of::<sockaddr_in6>(),
            _ => return Some(family),
        };
        // SAFETY: the caller's promise.
        unsafe { Self::from_raw(address, size) }
    }

    /// Lets a call such as `accept` write an address, and returns its result with the address.
    pub fn fill<R>(call: impl FnOnce(*mut sockaddr, &mut socklen_t) -> R) -> (R, Self) {
        let mut address = Self { size: ROOM as socklen_t, ..Self::NONE };
        let result = call(address.bytes.as_mut_ptr().cast(), &mut address.size);
        // The kernel reports the full size of an address that it had to cut.
        address.size = address.size.min(ROOM as socklen_t);
        (result, address)
    }

    pub fn as_ptr(&self) -> *const sockaddr {
        self.bytes.as_ptr().cast()
    }

    pub fn as_mut_ptr(&mut self) -> *mut sockaddr {
        self.bytes.as_mut_ptr().cast()
    }

    pub fn size(&self) -> socklen_t {
        self.size
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.size as usize]
    }

    pub fn family(&self) -> c_int {
        self.view::<sockaddr>().sa_family.into()
    }

    /// The address, if it is IPv4 or IPv6.
    pub fn to_ip(&self) -> Option<SocketAddr> {
        match self.family() {
            libc::AF_INET => {
                let v4 = self.view::<sockaddr_in>();
                Some((v4.sin_addr.s_addr.to_ne_bytes(), u16::from_be(v4.sin_port)).into())
            }
            libc::AF_INET6 => {
                let v6 = self.view::<sockaddr_in6>();
                let (ip, port) = (v6.sin6_addr.s6_addr.into(), u16::from_be(v6.sin6_port));
                Some(SocketAddrV6::new(ip, port, v6.sin6_flowinfo, v6.sin6_scope_id).into())
            }
            _ => None,
        }
    }

    fn view<T: Layout>(&self) -> T {
        // SAFETY: a `Layout` fits in the bytes, which are aligned for it, and any bytes are valid for it.
        unsafe { self.as_ptr().cast::<T>().read() }
    }

    fn holding<T: Layout>(value: T) -> Self {
        let mut address = Self { size: size_of::<T>() as socklen_t, ..Self::NONE };
        // SAFETY: a `Layout` fits in the bytes, which are aligned for it, and it has no padding.
        unsafe { address.bytes.as_mut_ptr().cast::<T>().write(value) };
        address
    }
}

/// The C structs that the bytes may be read as: integers only, with no padding.
trait Layout {}
impl Layout for sockaddr {}
impl Layout for sockaddr_in {}
impl Layout for sockaddr_in6 {}

impl From<SocketAddr> for SocketAddress {
    fn from(address: SocketAddr) -> Self {
        match address {
            SocketAddr::V4(v4) => Self::holding(sockaddr_in {
                sin_family: libc::AF_INET as _,
                sin_port: v4.port().to_be(),
                sin_addr: libc::in_addr { s_addr: v4.ip().to_bits().to_be() },
                sin_zero: [0; 8],
            }),
            SocketAddr::V6(v6) => Self::holding(sockaddr_in6 {
                sin6_family: libc::AF_INET6 as _,
                sin6_port: v6.port().to_be(),
                sin6_flowinfo: v6.flowinfo(),
                sin6_addr: libc::in6_addr { s6_addr: v6.ip().octets() },
                sin6_scope_id: v6.scope_id(),
            }),
        }
    }
}
