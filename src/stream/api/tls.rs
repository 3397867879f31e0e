//! event2/bufferevent_ssl.h.

// The header template declares the enum.
use core::ffi::{c_int, c_int as bufferevent_ssl_state, c_ulong};

use super::{base_or_current, bufferevent, handed_out, stream};
use crate::event::Base as event_base;
use crate::mem::Counted;
use crate::stream::tls::{RawSsl as ssl_st, Ssl, Start};
use crate::stream::{Options, tls};
use crate::sys::Fd;
use crate::sys::convert::status;

/// # Safety
/// As [`Ssl::new`], where `options` say who owns `ssl`.
unsafe fn session(ssl: *mut ssl_st, state: c_int, options: Options) -> Option<(Ssl, Start)> {
    // SAFETY: the caller's promise.
    let ssl = unsafe { Ssl::new(ssl, options.intersects(Options::CLOSE_ON_FREE)) }?;
    Some((ssl, *[Start::Open, Start::Connecting, Start::Accepting].get(usize::try_from(state).ok()?)?))
}

/// Makes a bufferevent that speaks TLS through `underlying`, whose callbacks it takes over. With
/// `BEV_OPT_CLOSE_ON_FREE` it owns `underlying` and `ssl`.
///
/// Returns NULL on failure. That option then frees `ssl`, but not `underlying`.
///
/// # Safety
/// `base` runs `underlying`. `underlying` and `ssl` are null or live, and `ssl` outlasts the bufferevent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_openssl_filter_new(
    base: *mut event_base,
    underlying: *mut bufferevent,
    ssl: *mut ssl_st,
    state: bufferevent_ssl_state,
    options: c_int,
) -> *mut bufferevent {
    let options = Options::from_c(options);
    // SAFETY: the caller's promise.
    let (base, session, under) = unsafe {
        (
            base_or_current(base),
            session(ssl, state, options),
            (!underlying.is_null()).then(|| stream(underlying)),
        )
    };
    handed_out(tls::ending::noted(
        session.zip(under).and_then(|((ssl, start), under)| {
            tls::over_stream(base.as_ref(), &under, ssl, start, options).ok()
        }),
    ))
}

/// Makes a bufferevent that speaks TLS over the non-blocking socket `fd`. If `ssl` has a descriptor, `fd`
/// is the same one or -1; if neither has, the handshake waits for `bufferevent_setfd` or a connect call.
/// With `BEV_OPT_CLOSE_ON_FREE` it owns the socket and `ssl`.
///
/// Returns NULL on failure. That option then frees `ssl`, but leaves the socket open.
///
/// # Safety
/// `base` is a live base, or null for the current one. `ssl` is null, or outlasts the bufferevent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bufferevent_openssl_socket_new(
    base: *mut event_base,
    fd: c_int,
    ssl: *mut ssl_st,
    state: bufferevent_ssl_state,
    options: c_int,
) -> *mut bufferevent {
    let options = Options::from_c(options);
    // SAFETY: the caller's promise.
    let (base, session) = unsafe { (base_or_current(base), session(ssl, state, options)) };
    handed_out(tls::ending::noted(
        session.and_then(|(ssl, start)| tls::over_socket(base.as_ref(), Fd(fd), ssl, start, options).ok()),
    ))
}

/// Returns 1 if a dirty shutdown is allowed, 0 if not, and -1 for a bufferevent without TLS.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_openssl_get_allow_dirty_shutdown(bev: Counted<bufferevent>) -> c_int {
    bev.share().with_ssl(|ssl| ssl.allows_dirty_shutdown.get().into()).unwrap_or(-1)
}

/// A connection that ends without `close_notify` is reported as `BEV_EVENT_ERROR`, or with `allow` as
/// `BEV_EVENT_EOF`. Anyone on the path can cause such an end, so allow it only if the protocol above
/// notices a message that was cut short.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_openssl_set_allow_dirty_shutdown(bev: Counted<bufferevent>, allow: c_int) {
    bev.share().with_ssl(|ssl| ssl.allows_dirty_shutdown.set(allow != 0));
}

/// Gives `bev` the flags that `change` makes of its present ones, and returns those.
fn change_flags(bev: Counted<bufferevent>, change: impl FnOnce(u64) -> u64) -> u64 {
    let swap = |ssl: &Ssl| {
        let old = u64::from(ssl.allows_dirty_shutdown.get()) | u64::from(ssl.batches_writes.get()) << 1;
        let new = change(old);
        ssl.allows_dirty_shutdown.set(new & 1 != 0);
        ssl.batches_writes.set(new & 2 != 0);
        old
    };
    bev.share().with_ssl(swap).unwrap_or(u64::MAX)
}

/// Returns the `BUFFEREVENT_SSL_*` flags of `bev`, or `EV_UINT64_MAX` for a bufferevent without TLS.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_ssl_get_flags(bev: Counted<bufferevent>) -> u64 {
    change_flags(bev, |old| old)
}

/// Adds `flags`. Returns what `bufferevent_ssl_get_flags` would have before.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_ssl_set_flags(bev: Counted<bufferevent>, flags: u64) -> u64 {
    change_flags(bev, |old| old | flags)
}

/// Removes `flags`. Returns what `bufferevent_ssl_get_flags` would have before.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_ssl_clear_flags(bev: Counted<bufferevent>, flags: u64) -> u64 {
    change_flags(bev, |old| old & !flags)
}

/// Returns the `SSL` of `bev`, or NULL if it has none.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_openssl_get_ssl(bev: Counted<bufferevent>) -> *mut ssl_st {
    bev.share().with_ssl(Ssl::as_ptr).unwrap_or_default()
}

/// Starts another handshake, and reports `BEV_EVENT_CONNECTED` once this end has done its part. Where
/// there is no renegotiation, as in TLS 1.3, the event comes and the session stays as it was.
///
/// Returns 0 or -1.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_ssl_renegotiate(bev: Counted<bufferevent>) -> c_int {
    status(bev.share().renegotiate())
}

/// Takes the newest OpenSSL error of `bev`, or returns 0 if none is left. A failure leaves the result of
/// `SSL_get_error`, and on top of it the codes from `ERR_get_error`.
#[unsafe(no_mangle)]
pub extern "C" fn bufferevent_get_openssl_error(bev: Counted<bufferevent>) -> c_ulong {
    bev.share().with_ssl(Ssl::take_error).flatten().map_or(0, c_ulong::from)
}
