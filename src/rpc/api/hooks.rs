//! Hooks. An `owner` is an RPC base or a pool, and a `ctx` is a call on either.

use core::ffi::{c_char, c_int, c_int as EVRPC_HOOK_RESULT, c_uint as EVRPC_HOOK_TYPE, c_void};
use core::{ptr, slice};

use crate::buffer::Buffer as evbuffer;
use crate::http::{Connection as evhttp_connection, Request as evhttp_request};
use crate::mem::{Box, Shared};
use crate::rpc::{Direction, Hook, HookId, Hooks, Incoming, Notes, Outgoing, Side, Verdict};
use crate::sys::convert::{c_str, store};

/// # Safety
/// `owner` is an RPC base or a pool that lasts for `'a`.
unsafe fn hooks<'a>(owner: *mut c_void) -> &'a Hooks {
    // SAFETY: both begin with their hooks.
    unsafe { &*owner.cast() }
}

/// # Safety
/// `ctx` is a call that lasts for `'a`.
unsafe fn notes<'a>(ctx: *mut c_void) -> &'a Notes {
    // SAFETY: both kinds of call begin with their notes.
    unsafe { &*ctx.cast::<Box<Notes>>() }
}

fn direction(kind: EVRPC_HOOK_TYPE) -> Option<Direction> {
    [Direction::Input, Direction::Output].get(kind as usize).copied()
}

/// Has `cb` see each message that the owner receives or sends, after the hooks added before it. It gets the
/// call, the HTTP request, the body, which it may change, and `arg`, and returns an `EVRPC_HOOK_RESULT`.
///
/// Returns a handle for `evrpc_remove_hook`, or null on failure.
///
/// # Safety
/// `owner` is a live RPC base or pool. `cb` may be called with `arg`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_add_hook(
    owner: *mut c_void,
    kind: EVRPC_HOOK_TYPE,
    cb: Option<unsafe extern "C" fn(*mut c_void, *mut evhttp_request, *mut evbuffer, *mut c_void) -> c_int>,
    arg: *mut c_void,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    let (hooks, hook) = unsafe { (hooks(owner), Hook::new(cb, arg)) };
    let id = direction(kind).zip(hook).and_then(|(direction, hook)| hooks.add(direction, hook).ok());
    id.map_or(ptr::null_mut(), |id| ptr::without_provenance_mut(id.0))
}

/// Removes a hook. Returns 1, or 0 if the owner has no such hook of that kind.
///
/// # Safety
/// `owner` is a live RPC base or pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_remove_hook(
    owner: *mut c_void,
    kind: EVRPC_HOOK_TYPE,
    handle: *mut c_void,
) -> c_int {
    // SAFETY: the caller's promise.
    let hooks = unsafe { hooks(owner) };
    direction(kind).is_some_and(|direction| hooks.remove(direction, HookId(handle.addr()))).into()
}

/// Ends a paused call if `result` is `EVRPC_TERMINATE`, and otherwise lets it go on with the hooks after the
/// one that paused it.
///
/// Returns 0, or -1 if the owner has no such call paused.
///
/// # Safety
/// `owner` is a live RPC base or pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_resume_request(
    owner: *mut c_void,
    ctx: *mut c_void,
    result: EVRPC_HOOK_RESULT,
) -> c_int {
    // SAFETY: the caller's promise.
    let Some(side) =
        Some(unsafe { hooks(owner) }).filter(|hooks| hooks.unpause(ctx.addr())).map(|it| it.side)
    else {
        return -1;
    };
    let verdict =
        if Verdict::from(result) == Verdict::Terminate { Verdict::Terminate } else { Verdict::Continue };
    // SAFETY: a paused call is live, and of its owner's side.
    unsafe {
        match side {
            Side::Service => Shared::<Incoming>::retain_raw(ctx.cast()).resume(verdict),
            Side::Pool => Shared::<Outgoing>::retain_raw(ctx.cast()).resume(verdict),
        }
    }
    0
}

/// Keeps a copy of `data` with the call, for its later hooks. If memory runs out, the call ends as if
/// the hook had returned `EVRPC_TERMINATE`.
///
/// # Safety
/// `ctx` is a live call. `key` is a C string. `data` has `size` readable bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_hook_add_meta(
    ctx: *mut c_void,
    key: *const c_char,
    data: *const c_void,
    size: usize,
) {
    // SAFETY: the caller's promise.
    let (notes, key, value) = unsafe {
        (notes(ctx), c_str(key), if size == 0 { &[] } else { slice::from_raw_parts(data.cast(), size) })
    };
    notes.add(key.unwrap_or_default().to_bytes(), value);
}

/// Finds the first copy that was kept under `key`. It lasts as long as the call. Returns 0, or -1 if there is none.
///
/// # Safety
/// `ctx` is a live call. `key` is a C string. `data` and `size` are null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_hook_find_meta(
    ctx: *mut c_void,
    key: *const c_char,
    data: *mut *mut c_void,
    size: *mut usize,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let Some(value) = notes(ctx).find(c_str(key).unwrap_or_default().to_bytes()) else { return -1 };
        store(data, value.cast());
        store(size, value.len());
    }
    0
}

/// The connection that a call uses, or null if it has none yet or that has been freed.
///
/// # Safety
/// `ctx` is a live call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn evrpc_hook_get_connection(ctx: *mut c_void) -> *mut evhttp_connection {
    // SAFETY: the caller's promise.
    unsafe { notes(ctx) }.connection().map_or(ptr::null_mut(), |connection| connection.as_ptr())
}
