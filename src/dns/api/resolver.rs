//! Making and configuring a resolver.

use core::ffi::{c_char, c_int, c_uint, c_ulong};
use core::net::Ipv4Addr;
use core::ptr;

use libc::sockaddr;

use super::{AS_2_2, global, retain};
use crate::dns::layout::{LOG_HOOK, log};
use crate::dns::resolver::{AddError, ConfigError, Error, PORT, Parts, Pending, Resolver as evdns_base};
use crate::event::api::current_base;
use crate::event::{Base as event_base, api as event};
use crate::mem::{Counted, Shared};
use crate::sys::address::SocketAddress;
use crate::sys::convert::{c_str, status};
use crate::sys::log::Severity;

const INITIALIZE_NAMESERVERS: c_int = 1;
const NO_CACHE: c_int = 0x10;
const DISABLE_WHEN_INACTIVE: c_int = 0x8000;
const NAMESERVERS_NO_DEFAULT: c_int = 0x10000;

/// Receives a message of the DNS functions, and whether it is a warning.
pub type evdns_debug_log_fn_type = Option<unsafe extern "C" fn(is_warning: c_int, msg: *const c_char)>;

/// Makes a resolver on `event_base`, or on the current base if that is null. `flags` are `EVDNS_BASE_*`
/// and `EVENTIDE_DNS_2_2`.
///
/// Returns null if memory runs out, or if it was to read /etc/resolv.conf and that fails as
/// `evdns_base_resolv_conf_parse` can. A file that is missing or names no server is no failure if one listens
/// at 127.0.0.1.
///
/// # Safety
/// `event_base` is null or a live base.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_new(event_base: *mut event_base, mut flags: c_int) -> *mut evdns_base {
    if flags & !(INITIALIZE_NAMESERVERS | DISABLE_WHEN_INACTIVE | NAMESERVERS_NO_DEFAULT | NO_CACHE | AS_2_2)
        != 0
    {
        // The argument was once a plain yes or no.
        log(
            Severity::Warning,
            format_args!("evdns_base_new: unknown flags count as EVDNS_BASE_INITIALIZE_NAMESERVERS"),
        );
        flags = INITIALIZE_NAMESERVERS;
    }
    // SAFETY: the caller's promise.
    let base = unsafe { event::base(event_base) }.or_else(current_base);
    let Ok(resolver) = evdns_base::new(base, current_base, flags & DISABLE_WHEN_INACTIVE == 0) else {
        return ptr::null_mut();
    };
    resolver.choose_ways(flags & AS_2_2 != 0, flags & NO_CACHE != 0);
    let parts = Parts::ALL | Parts::NO_DEFAULT_SERVER.when(flags & NAMESERVERS_NO_DEFAULT != 0);
    if flags & INITIALIZE_NAMESERVERS != 0 && resolver.read_system_files(parts).is_err() {
        resolver.close(Pending::Forget);
        return ptr::null_mut();
    }
    resolver.into_raw()
}

/// Frees a resolver, also from one of its callbacks. With `fail_requests`, the loop later calls each
/// pending lookup back with `DNS_ERR_SHUTDOWN` or `EVUTIL_EAI_FAIL`; without, they are forgotten.
/// Results that have already arrived are still delivered.
///
/// # Safety
/// `base` is a live resolver, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_free(base: *mut evdns_base, fail_requests: c_int) {
    global::disown(base);
    // SAFETY: the caller gives up its count.
    unsafe { Shared::from_raw(base) }.close(if fail_requests == 0 { Pending::Forget } else { Pending::Fail });
}

/// Returns a constant text for a `DNS_ERR_*` code.
#[unsafe(no_mangle)]
pub extern "C" fn evdns_err_to_string(err: c_int) -> *const c_char {
    Error::describe(err).as_ptr()
}

fn add_status(result: Result<(), AddError>) -> c_int {
    match result {
        Ok(()) => 0,
        Err(AddError::NoMemory) => -1,
        Err(AddError::NoSocket) => 1,
        Err(AddError::Unusable) => 2,
        Err(AddError::Duplicate) => 3,
        Err(AddError::BadAddress) => 4,
    }
}

/// Adds the name server at port 53 of an IPv4 address, given as in `s_addr`. Returns what
/// `evdns_base_nameserver_ip_add` does.
///
/// # Safety
/// `base` is a live resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_nameserver_add(base: *mut evdns_base, address: c_ulong) -> c_int {
    let address = Ipv4Addr::from((address as u32).to_ne_bytes());
    // SAFETY: the caller's promise.
    add_status(unsafe { retain(base) }.add_server((address, PORT).into()))
}

/// Adds the name server at `v4`, `v4:port`, `v6`, `[v6]` or `[v6]:port`. The port defaults to 53.
///
/// Returns 0, or -1 for lack of memory, 1 if no socket can be opened, 2 if it cannot be set up,
/// 3 if the server is already known, and 4 for a bad address.
///
/// # Safety
/// `base` is a live resolver, and `ip_as_string` a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_nameserver_ip_add(
    base: *mut evdns_base,
    ip_as_string: *const c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    let (resolver, text) = unsafe { (retain(base), c_str(ip_as_string)) };
    add_status(resolver.add_server_by_text(text.unwrap_or_default().to_bytes()))
}

/// Adds the name server at an IPv4 or IPv6 socket address. `flags` is unused. Returns what
/// `evdns_base_nameserver_ip_add` does.
///
/// # Safety
/// `base` is a live resolver. `sa` is readable for `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_nameserver_sockaddr_add(
    base: *mut evdns_base,
    sa: *const sockaddr,
    len: libc::socklen_t,
    flags: c_uint,
) -> c_int {
    let _ = flags;
    // SAFETY: the caller's promise.
    let (resolver, address) = unsafe { (retain(base), SocketAddress::from_raw(sa, len as usize)) };
    let address = address.and_then(|address| address.to_ip()).ok_or(AddError::BadAddress);
    add_status(address.and_then(|address| resolver.add_server(address)))
}

/// Returns how many name servers there are, whether up or down.
///
/// # Safety
/// `base` is a live resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_count_nameservers(base: *mut evdns_base) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { retain(base) }.server_count() as c_int
}

/// Returns the size of the address of the server that was added as number `idx`, or -1 if there is none.
/// The address is stored in `sa` only if it fits.
///
/// # Safety
/// `base` is a live resolver. `sa` is writable for `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_get_nameserver_addr(
    base: *mut evdns_base,
    idx: c_int,
    sa: *mut sockaddr,
    len: libc::socklen_t,
) -> c_int {
    // SAFETY: the caller's promise.
    let Some(address) = unsafe { retain(base) }.server_address(idx as usize) else { return -1 };
    let address = SocketAddress::from(address);
    if address.size() <= len {
        // SAFETY: the caller's promise.
        unsafe { sa.cast::<u8>().copy_from(address.as_ptr().cast(), address.size() as usize) };
    }
    address.size() as c_int
}

/// Returns the UDP socket of the server that was added as number `idx`, or -1 if there is none. The resolver
/// owns it.
#[unsafe(no_mangle)]
pub extern "C" fn evdns_base_get_nameserver_fd(base: Counted<evdns_base>, idx: c_int) -> c_int {
    base.share().server_fd(idx as usize).map_or(-1, |fd| fd.0)
}

/// Removes all name servers. Pending lookups wait, with no timeout, for `evdns_base_resume`. Returns 0.
///
/// # Safety
/// `base` is a live resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_clear_nameservers_and_suspend(base: *mut evdns_base) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { retain(base) }.suspend();
    0
}

/// Sends the lookups that were waiting for a name server. Returns 0.
///
/// # Safety
/// `base` is a live resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_resume(base: *mut evdns_base) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { retain(base) }.resume();
    0
}

/// Sets one of `ndots`, `timeout`, `attempts`, `max-timeouts`, `max-inflight`, `randomize-case`,
/// `initial-probe-timeout`, `max-probe-timeout`, `probe-backoff-factor`, `getaddrinfo-allow-skew`, `bind-to`,
/// `so-rcvbuf`, `so-sndbuf`, `edns-udp-size`, `tcp-idle-timeout` and `cache-size`; or, with a null or empty `val`,
/// `use-vc` or `ignore-tc`. The name may end in a colon, and an unknown one is ignored. Times are in seconds, and
/// may have a fraction.
///
/// Returns 0, or -1 for a value of the wrong form or lack of memory.
///
/// # Safety
/// `base` is a live resolver. `option` is a C string, and `val` is one or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_set_option(
    base: *mut evdns_base,
    option: *const c_char,
    val: *const c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    let (resolver, Some(option), value) = (unsafe { (retain(base), c_str(option), c_str(val)) }) else {
        return -1;
    };
    if resolver.set_program_option(option.to_bytes(), value.map(|value| value.to_bytes())) { 0 } else { -1 }
}

/// Reads those parts of a resolv.conf file that the `DNS_OPTION_*` in `flags` name. Where the file is
/// missing or silent, the server is 127.0.0.1 and the search list is the domain of the host name.
///
/// Returns 0, or 1 if the file cannot be opened, 2 if it cannot be read, 3 if it is over 1 MiB,
/// 4 for lack of memory, and 6 if the default server had to be used.
///
/// # Safety
/// `base` is a live resolver. `filename` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_resolv_conf_parse(
    base: *mut evdns_base,
    flags: c_int,
    filename: *const c_char,
) -> c_int {
    // SAFETY: the caller's promise.
    let (resolver, path) = unsafe { (retain(base), c_str(filename)) };
    resolver.read_resolv_conf(path, Parts(flags)).map_or_else(|error: ConfigError| error as c_int, |()| 0)
}

/// Adds the entries of a hosts file to those that `evdns_getaddrinfo` consults. If the name is null or
/// the file cannot be read, it adds entries for localhost.
///
/// Returns 0, or -1 if the file cannot be read or memory runs out.
///
/// # Safety
/// `base` is a live resolver, or null for the global one. `hosts_fname` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_load_hosts(base: *mut evdns_base, hosts_fname: *const c_char) -> c_int {
    // SAFETY: the caller's promise.
    let (resolver, path) = unsafe { (global::or_global(base), c_str(hosts_fname)) };
    resolver.map_or(-1, |resolver| status(resolver.read_hosts(path)))
}

/// Forgets all hosts entries.
#[unsafe(no_mangle)]
pub extern "C" fn evdns_base_clear_host_addresses(base: Counted<evdns_base>) {
    base.share().clear_hosts();
}

/// Empties the search list, and sets `ndots` back to 1.
///
/// # Safety
/// `base` is a live resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_search_clear(base: *mut evdns_base) {
    // SAFETY: the caller's promise.
    unsafe { retain(base) }.clear_search();
}

/// Puts `domain` at the head of the search list. For lack of memory it logs a warning instead.
///
/// # Safety
/// `base` is a live resolver, and `domain` a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_search_add(base: *mut evdns_base, domain: *const c_char) {
    // SAFETY: the caller's promise.
    let (resolver, domain) = unsafe { (retain(base), c_str(domain)) };
    if resolver.add_search_domains(domain.map(|domain| domain.to_bytes()).into_iter()).is_err() {
        log(Severity::Warning, format_args!("evdns_base_search_add: out of memory"));
    }
}

/// A name with at least `ndots` dots is tried before the search list, and any other after it.
///
/// # Safety
/// `base` is a live resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_base_search_ndots_set(base: *mut evdns_base, ndots: c_int) {
    // SAFETY: the caller's promise.
    unsafe { retain(base) }.set_ndots(ndots);
}

/// Sends the messages of all resolvers to `callback`. Null sends them to the library's usual log again.
///
/// # Safety
/// `callback` may be called from any thread that uses a resolver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evdns_set_log_fn(callback: evdns_debug_log_fn_type) {
    // SAFETY: the caller's promise.
    unsafe { LOG_HOOK.set(callback) }
}

/// Has no effect: transaction ids come from the kernel.
#[unsafe(no_mangle)]
pub extern "C" fn evdns_set_transaction_id_fn(source: Option<unsafe extern "C" fn() -> u16>) {
    let _ = source;
}

/// Has no effect: random bytes come from the kernel.
#[unsafe(no_mangle)]
pub extern "C" fn evdns_set_random_bytes_fn(source: Option<unsafe extern "C" fn(*mut c_char, usize)>) {
    let _ = source;
}
