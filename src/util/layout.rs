//! Lists of `struct addrinfo`: the ones we build for programs, and the ones libc's resolver returns.

use core::ffi::{CStr, c_int};
use core::mem::{ManuallyDrop, offset_of};
use core::net::{IpAddr, SocketAddr};
use core::ptr;

use libc::addrinfo;

use crate::mem::{Box, CString, NoMemory};
use crate::sys::address::SocketAddress;

/// An `EVUTIL_EAI_*` code.
pub type LookupError = c_int;

/// glibc has this code, but the libc crate does not.
pub const EAI_ADDRFAMILY: LookupError = -9;
/// The one code that libc lacks.
pub const EAI_CANCEL: LookupError = -90001;

/// What a lookup is limited to. Zero, the default, means "any" in each field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    pub flags: c_int,
    pub family: c_int,
    pub socket_type: c_int,
    pub protocol: c_int,
}

impl Hints {
    pub fn has(&self, flag: c_int) -> bool {
        self.flags & flag != 0
    }

    /// Whether IPv4 addresses are wanted in their IPv6 form.
    pub fn maps_ipv4(&self) -> bool {
        self.family == libc::AF_INET6 && self.has(libc::AI_V4MAPPED)
    }

    /// Whether addresses of this kind can be of use.
    pub fn wants(&self, is_ipv4: bool) -> bool {
        if is_ipv4 { self.family != libc::AF_INET6 || self.maps_ipv4() } else { self.family != libc::AF_INET }
    }

    /// The pairs of socket type and protocol that an address is listed with.
    fn transports(&self) -> impl Iterator<Item = (c_int, c_int)> {
        const TCP: (c_int, c_int) = (libc::SOCK_STREAM, libc::IPPROTO_TCP);
        const UDP: (c_int, c_int) = (libc::SOCK_DGRAM, libc::IPPROTO_UDP);
        let (first, second) = match (self.socket_type, self.protocol) {
            (0, 0) => (TCP, Some(UDP)),
            (libc::SOCK_STREAM, 0) | (0, libc::IPPROTO_TCP) => (TCP, None),
            (libc::SOCK_DGRAM, 0) | (0, libc::IPPROTO_UDP) => (UDP, None),
            (0, libc::IPPROTO_SCTP) => ((libc::SOCK_STREAM, libc::IPPROTO_SCTP), None),
            given => (given, None),
        };
        core::iter::once(first).chain(second)
    }

    fn to_c(self) -> addrinfo {
        addrinfo {
            ai_flags: self.flags,
            ai_family: self.family,
            ai_socktype: self.socket_type,
            ai_protocol: self.protocol,
            ai_addrlen: 0,
            ai_addr: ptr::null_mut(),
            ai_canonname: ptr::null_mut(),
            ai_next: ptr::null_mut(),
        }
    }
}

impl From<Option<&addrinfo>> for Hints {
    fn from(hints: Option<&addrinfo>) -> Self {
        hints.map_or_else(Self::default, |hints| Self {
            flags: hints.ai_flags,
            family: hints.ai_family,
            socket_type: hints.ai_socktype,
            protocol: hints.ai_protocol,
        })
    }
}

/// One item of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub address: SocketAddr,
    pub socket_type: c_int,
    pub protocol: c_int,
}

/// Programs mix `freeaddrinfo` and `evutil_freeaddrinfo`, which the reference forgives. So, like libc's,
/// a node is one block that holds its address, and the canonical name is a second block. libc puts the
/// address directly after the `addrinfo`; the gap lets [`free`] tell whose node it has.
#[repr(C)]
struct Node {
    info: addrinfo,
    gap: usize,
    address: [u8; size_of::<libc::sockaddr_in6>()],
}

/// An owned list, in memory from the program's allocator.
pub struct AddressList {
    first: *mut addrinfo,
    last: *mut addrinfo,
}

impl AddressList {
    pub const fn new() -> Self {
        Self { first: ptr::null_mut(), last: ptr::null_mut() }
    }

    /// Lists those of a host's `addresses` that `hints` ask for, and its `canonical` name unless that is empty.
    pub fn of(
        addresses: impl Iterator<Item = SocketAddr> + Clone,
        canonical: &[u8],
        port: u16,
        hints: &Hints,
    ) -> Result<Self, NoMemory> {
        let (mut list, addresses) = (Self::new(), addresses.filter(|address| hints.wants(address.is_ipv4())));
        for mut address in addresses.clone().filter(|address| address.is_ipv6() || !hints.maps_ipv4()) {
            address.set_port(port);
            list.push(address, hints)?;
        }
        if hints.maps_ipv4() && (list.is_empty() || hints.has(libc::AI_ALL)) {
            for address in addresses {
                if let IpAddr::V4(ip) = address.ip() {
                    list.push((ip.to_ipv6_mapped(), port).into(), hints)?;
                }
            }
        }
        if hints.has(libc::AI_CANONNAME) && !canonical.is_empty() {
            list.set_canonical_name(canonical)?;
        }
        Ok(list)
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_null()
    }

    /// Appends `address` for the transport that `hints` ask for, or for TCP and for UDP.
    pub fn push(&mut self, address: SocketAddr, hints: &Hints) -> Result<(), NoMemory> {
        let mut added = Self::new();
        for (socket_type, protocol) in hints.transports() {
            added.append(Self::single(Entry { address, socket_type, protocol }, 0)?);
        }
        self.append(added);
        Ok(())
    }

    fn single(Entry { address, socket_type, protocol }: Entry, flags: c_int) -> Result<Self, NoMemory> {
        let address = SocketAddress::from(address);
        let info = Hints { flags, family: address.family(), socket_type, protocol }.to_c();
        let mut node = Box::new(Node { info, gap: 0, address: [0; size_of::<libc::sockaddr_in6>()] })?;
        node.info.ai_addrlen = address.size();
        node.address[..address.as_bytes().len()].copy_from_slice(address.as_bytes());
        let node = Box::into_raw(node);
        // SAFETY: the node is live, and has reached its final place.
        unsafe { (*node).info.ai_addr = (&raw mut (*node).address).cast() };
        Ok(Self { first: node.cast(), last: node.cast() })
    }

    pub fn append(&mut self, other: Self) {
        let other = ManuallyDrop::new(other);
        if other.is_empty() {
            return;
        }
        // SAFETY: the list owns its nodes.
        match unsafe { self.last.as_mut() } {
            Some(last) => last.ai_next = other.first,
            None => self.first = other.first,
        }
        self.last = other.last;
    }

    /// Names the first entry, if there is one.
    pub fn set_canonical_name(&mut self, name: &[u8]) -> Result<(), NoMemory> {
        // SAFETY: the list owns its nodes, and each node its name.
        unsafe {
            if let Some(first) = self.first.as_mut() {
                let old = core::mem::replace(&mut first.ai_canonname, CString::new(name)?.into_raw());
                drop(CString::from_raw(old));
            }
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry> {
        // SAFETY: the list owns its nodes, and is borrowed while the iterator lasts.
        unsafe { entries(self.first.as_ref()) }
    }

    /// Hands the list to C, which gives it back through [`free`]. An empty list is null.
    pub fn into_raw(self) -> *mut addrinfo {
        ManuallyDrop::new(self).first
    }
}

impl Default for AddressList {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for AddressList {
    fn drop(&mut self) {
        // SAFETY: the list owns its nodes.
        unsafe { free(self.first) }
    }
}

/// # Safety
/// `first` starts a valid list, which lasts as long as the reference.
pub unsafe fn entries(first: Option<&addrinfo>) -> impl Iterator<Item = Entry> {
    // SAFETY: the caller's promise.
    core::iter::successors(first, |info| unsafe { info.ai_next.as_ref() }).filter_map(|info| {
        // SAFETY: the caller's promise.
        let address = unsafe { SocketAddress::from_raw(info.ai_addr, info.ai_addrlen as usize) }?.to_ip()?;
        Some(Entry { address, socket_type: info.ai_socktype, protocol: info.ai_protocol })
    })
}

/// Frees nodes from [`AddressList::into_raw`] or from libc's `getaddrinfo`.
///
/// # Safety
/// `list` is null or starts a chain of such nodes, which nothing uses again.
pub unsafe fn free(mut list: *mut addrinfo) {
    while !list.is_null() {
        let node = list;
        // SAFETY: the caller's promise. Each node goes back to the allocator that made it.
        unsafe {
            list = (&raw mut (*node).ai_next).replace(ptr::null_mut());
            if (*node).ai_addr.addr() == node.addr() + offset_of!(Node, address) {
                drop(CString::from_raw((*node).ai_canonname));
                drop(Box::from_raw(node.cast::<Node>()));
            } else {
                libc::freeaddrinfo(node);
            }
        }
    }
}

/// The answer of libc's `getaddrinfo`.
pub struct SystemList(*mut addrinfo);

impl SystemList {
    /// Blocks for as long as the system's resolver takes.
    pub fn look_up(host: Option<&CStr>, service: Option<&CStr>, hints: &Hints) -> Result<Self, LookupError> {
        let [host, service] = [host, service].map(|text| text.map_or(ptr::null(), CStr::as_ptr));
        let mut list = ptr::null_mut();
        // SAFETY: both texts are C strings or null, and `list` is writable.
        match unsafe { libc::getaddrinfo(host, service, &hints.to_c(), &mut list) } {
            0 => Ok(Self(list)),
            error => Err(error),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Entry> {
        // SAFETY: libc's list lasts until `self` is dropped.
        unsafe { entries(self.0.as_ref()) }
    }

    /// Hands the list to C, which gives it back through [`free`] or libc's `freeaddrinfo`.
    pub fn into_raw(self) -> *mut addrinfo {
        ManuallyDrop::new(self).0
    }

    /// The same list in the program's memory.
    pub fn copy(&self) -> Result<AddressList, NoMemory> {
        let mut list = AddressList::new();
        // SAFETY: libc's list lasts until `self` is dropped.
        let Some(first) = (unsafe { self.0.as_ref() }) else { return Ok(list) };
        for entry in self.iter() {
            list.append(AddressList::single(entry, first.ai_flags)?);
        }
        if !first.ai_canonname.is_null() {
            // SAFETY: the name is a C string in libc's list.
            list.set_canonical_name(unsafe { CStr::from_ptr(first.ai_canonname) }.to_bytes())?;
        }
        Ok(list)
    }
}

impl Drop for SystemList {
    fn drop(&mut self) {
        // SAFETY: the list came from `getaddrinfo`.
        unsafe { libc::freeaddrinfo(self.0) }
    }
}
