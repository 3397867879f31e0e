//! The DNS server.

// The header template declares the enum.
use core::ffi::{c_char, c_int, c_int as evdns_server_option, c_void};
use core::net::IpAddr;
use core::{ptr, slice};

use libc::{in_addr, sockaddr};

use super::AS_2_2;
use crate::dns::layout::OnRequest;
use crate::dns::server::{Content, Port as evdns_server_port, Request as evdns_server_request};
use crate::dns::wire::{CLASS_INTERNET, Name, Section, Type};
use crate::engine::time::Span;
use crate::event::api::current_base;
use crate::event::{Base as event_base, api as event};
use crate::mem::{Live, Shared};
use crate::stream::Listener as evconnlistener;
use crate::sys::Fd;
use crate::sys::convert::{c_str, or_null, status};

/// Receives a query. The program ends it, now or later and from any thread, with
/// `evdns_server_request_respond` or `evdns_server_request_drop`.
pub type evdns_request_callback_fn_type =
    Option<unsafe extern "C" fn(*mut evdns_server_request, *mut c_void)>;

/// Serves DNS on a bound UDP socket, which the port then owns. A null `base` means the current one.
///
/// Returns null if `flags` is neither 0 nor `EVENTIDE_DNS_2_2`, the socket cannot be watched, or memory runs out.
///
/// # Safety
/// `base` is null or a live base. `callback` may be called with `user_data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_add_server_port_with_base(
    base: *mut event_base,
    socket: c_int,
    flags: c_int,
    callback: evdns_request_callback_fn_type,
    user_data: *mut c_void,
) -> *mut evdns_server_port {
    // SAFETY: the caller's promise.
    let (base, callback) = unsafe { (event::base(base), OnRequest::new(callback, user_data)) };
    let (Some(base), 0) = (base.or_else(current_base), flags & !AS_2_2) else { return ptr::null_mut() };
    or_null(evdns_server_port::open(&base, Fd(socket), flags == AS_2_2, callback).map(Shared::into_raw))
}

/// Serves DNS over TCP, with EDNS. The port replaces the accept callback of `listener`, and frees it when closed.
///
/// Returns null, and leaves `listener` to the caller, if `flags` is not 0 or memory runs out.
///
/// # Safety
/// `base` is null or a live base. `listener` is null or live. `callback` may be called with `user_data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_add_server_port_with_listener(
    base: *mut event_base,
    listener: *mut evconnlistener,
    flags: c_int,
    callback: evdns_request_callback_fn_type,
    user_data: *mut c_void,
) -> *mut evdns_server_port {
    // SAFETY: the caller's promise.
    let (base, shared, callback) =
        unsafe { (event::base(base), Shared::try_retain_raw(listener), OnRequest::new(callback, user_data)) };
    let (Some(shared), 0) = (shared, flags & !AS_2_2) else { return ptr::null_mut() };
    let port = evdns_server_port::listen(base.as_ref().unwrap_or(shared.base()), &shared, callback);
    // SAFETY: on success the caller gives up its count.
    or_null(port.inspect(|_| drop(unsafe { Shared::from_raw(listener) })).map(Shared::into_raw))
}

/// Sets a limit of a TCP port. Returns 0, or -1 for a UDP port or an unknown option.
#[unsafe(no_mangle)]
pub extern "C" fn evdns_server_port_set_option(
    port: Live<evdns_server_port>,
    option: evdns_server_option,
    value: usize,
) -> c_int {
    let seconds = value.min(c_int::MAX as usize) as i64;
    let done = match option {
        0 => port.with_clients(|clients| clients.limit.set(value)),
        1 => port.with_clients(|clients| clients.idle_time.set(Span::from_secs(seconds))),
        _ => None,
    };
    done.map_or(-1, |()| 0)
}

/// Stops taking queries. A socket is closed once the program has ended all the requests that came from it.
///
/// # Safety
/// `port` is a live port, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_close_server_port(port: *mut evdns_server_port) {
    // SAFETY: the caller gives up its count.
    unsafe { Shared::from_raw(port) }.close();
}

/// Replaces the `EVDNS_FLAGS_*` of the reply.
///
/// # Safety
/// `req` is a request that has not been ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_server_request_set_flags(req: *mut evdns_server_request, flags: c_int) {
    // SAFETY: the caller's promise.
    unsafe { &*req }.set_flags(flags);
}

/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
unsafe fn text<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    unsafe { c_str(text) }.map(|text| text.to_bytes())
}

/// Nothing if the count is negative or more than a record can hold. Null data is empty.
///
/// # Safety
/// `data` is null, or readable for `count` items of `size` bytes for `'a`.
unsafe fn items<'a>(data: *const c_void, count: c_int, size: usize) -> Option<&'a [u8]> {
    if data.is_null() {
        return Some(&[]);
    }
    let len = u16::try_from(usize::try_from(count).ok()? * size).ok()?;
    // SAFETY: the caller's promise.
    Some(unsafe { slice::from_raw_parts(data.cast(), len.into()) })
}

fn add_answer(
    request: &evdns_server_request,
    owner: Option<&[u8]>,
    kind: Type,
    ttl: c_int,
    content: Option<Content>,
) -> c_int {
    let (Some(owner), Some(content)) = (owner, content) else { return -1 };
    status(request.add(Section::Answer, owner, kind, CLASS_INTERNET, ttl as u32, content))
}

/// Adds a record to a section of the reply. If `is_name`, `data` is the text of a name; otherwise it is
/// `datalen` bytes that are sent as they are.
///
/// Returns 0, or -1 for a bad section, name or length, or for lack of memory.
///
/// # Safety
/// `req` is a request that has not been ended. `name` is a C string. `data` is null or as described.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_server_request_add_reply(
    req: *mut evdns_server_request,
    section: c_int,
    name: *const c_char,
    dns_type: c_int,
    dns_class: c_int,
    ttl: c_int,
    datalen: c_int,
    is_name: c_int,
    data: *const c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    let (request, owner, content) = unsafe {
        let is_name = is_name != 0 && !data.is_null();
        let content = if is_name {
            text(data).map(Content::Name)
        } else {
            items(data.cast(), datalen, 1).map(Content::Bytes)
        };
        (&*req, text(name), content)
    };
    let (Some(&section), Some(owner), Some(content)) = (Section::ALL.get(section as usize), owner, content)
    else {
        return -1;
    };
    status(request.add(section, owner, Type(dns_type as u16), dns_class as u16, ttl as u32, content))
}

/// Adds an answer for each of `n` IPv4 addresses. Returns 0, or -1 with none added.
///
/// # Safety
/// `req` is a request that has not been ended. `name` is a C string. `addrs` holds `n` times 4 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_server_request_add_a_reply(
    req: *mut evdns_server_request,
    name: *const c_char,
    n: c_int,
    addrs: *const c_void,
    ttl: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { add_answer(&*req, text(name), Type::A, ttl, items(addrs, n, 4).map(Content::Addresses)) }
}

/// Adds an answer for each of `n` IPv6 addresses. Returns 0, or -1 with none added.
///
/// # Safety
/// `req` is a request that has not been ended. `name` is a C string. `addrs` holds `n` times 16 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_server_request_add_aaaa_reply(
    req: *mut evdns_server_request,
    name: *const c_char,
    n: c_int,
    addrs: *const c_void,
    ttl: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { add_answer(&*req, text(name), Type::AAAA, ttl, items(addrs, n, 16).map(Content::Addresses)) }
}

/// Adds the answer that `hostname` is the name of an address. Give either `address`, or its reverse name
/// as `inaddr_name`, and null for the other. Returns 0 or -1.
///
/// # Safety
/// `req` is a request that has not been ended. `address` is null or readable. Each name is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_server_request_add_ptr_reply(
    req: *mut evdns_server_request,
    address: *mut in_addr,
    inaddr_name: *const c_char,
    hostname: *const c_char,
    ttl: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let (request, octets, given, host) =
        unsafe { (&*req, address.cast::<[u8; 4]>().as_ref(), text(inaddr_name), text(hostname)) };
    let made = octets.and_then(|&octets| Name::reverse(IpAddr::from(octets)).ok()?.to_text().ok());
    add_answer(request, made.as_deref().xor(given), Type::PTR, ttl, host.map(Content::Name))
}

/// Adds the answer that `name` is an alias of `cname`. Returns 0 or -1.
///
/// # Safety
/// `req` is a request that has not been ended. Both names are C strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_server_request_add_cname_reply(
    req: *mut evdns_server_request,
    name: *const c_char,
    cname: *const c_char,
    ttl: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { add_answer(&*req, text(name), Type::CNAME, ttl, text(cname).map(Content::Name)) }
}

/// Sends the reply and ends the request. `err` is a response code from 0 to 15, to which `EVDNS_FLAGS_*`
/// may be added. Records beyond 512 bytes, or the size that EDNS or TCP allows, are left out, and the reply is
/// marked as truncated.
///
/// Returns 0, or -1 with the request still open: for a bad `err`, or for lack of memory.
///
/// # Safety
/// `req` is a request that has not been ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_server_request_respond(req: *mut evdns_server_request, err: c_int) -> c_int {
    // SAFETY: the caller's promise. It gives up its count if the reply goes out.
    unsafe { status((*req).respond(err).map(|()| drop(Shared::from_raw(req)))) }
}

/// Ends the request with no reply. Returns 0.
///
/// # Safety
/// `req` is a request that has not been ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_server_request_drop(req: *mut evdns_server_request) -> c_int {
    // SAFETY: the caller gives up its count.
    unsafe { Shared::from_raw(req) }.dismiss();
    0
}

/// Stores the client's address in `sa` and returns its size, or returns -1 if it does not fit.
///
/// # Safety
/// `req` is a request that has not been ended. `sa` is writable for `addr_len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_server_request_get_requesting_addr(
    req: *mut evdns_server_request,
    sa: *mut sockaddr,
    addr_len: c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let client = unsafe { &*req }.client().as_bytes();
    if addr_len < client.len() as c_int {
        return -1;
    }
    // SAFETY: the caller's promise.
    unsafe { sa.cast::<u8>().copy_from(client.as_ptr(), client.len()) };
    client.len() as c_int
}
