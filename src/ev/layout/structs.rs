//! The structs of ev.h. Numbers are public; pointers are reached through [`Handle`](super::Handle).

#![allow(non_camel_case_types)]

use core::cell::Cell;
use core::ffi::{c_char, c_int, c_void};
use core::sync::atomic::AtomicI32;

pub(super) type WatcherFn = unsafe extern "C" fn(*const c_void, *mut ev_watcher, c_int);

/// A struct that starts with an [`ev_watcher`].
///
/// # Safety
/// It does, and it is `repr(C)`.
pub unsafe trait Kind {}

/// A struct that starts with an [`ev_watcher_list`].
///
/// # Safety
/// It does, and it is `repr(C)`.
pub unsafe trait Linked: Kind {}

#[derive(Default)]
#[repr(C)]
pub struct ev_watcher {
    /// Zero when stopped; else its place in whatever holds it.
    pub active: Cell<c_int>,
    /// Zero, or its place in the pending queues.
    pub pending: Cell<c_int>,
    pub priority: Cell<c_int>,
    pub(super) data: Cell<*mut c_void>,
    pub(super) cb: Cell<Option<WatcherFn>>,
}

#[derive(Default)]
#[repr(C)]
pub struct ev_watcher_list {
    base: ev_watcher,
    pub(super) next: Cell<*mut ev_watcher_list>,
}

#[derive(Default)]
#[repr(C)]
pub struct ev_io {
    list: ev_watcher_list,
    pub fd: Cell<c_int>,
    pub events: Cell<c_int>,
}

#[derive(Default)]
#[repr(C)]
pub struct ev_timer {
    base: ev_watcher,
    /// A time on the loop's timer clock while active, and a delay while stopped.
    pub at: Cell<f64>,
    pub repeat: Cell<f64>,
}

#[repr(C)]
pub struct ev_periodic {
    base: ev_watcher,
    /// A wall-clock time, which programs read through `ev_periodic_at`.
    pub at: Cell<f64>,
    pub offset: Cell<f64>,
    pub interval: Cell<f64>,
    pub(super) reschedule_cb: Cell<Option<unsafe extern "C" fn(*mut ev_periodic, f64) -> f64>>,
}

#[repr(C)]
pub struct ev_signal {
    list: ev_watcher_list,
    pub signum: Cell<c_int>,
}

#[repr(C)]
pub struct ev_child {
    list: ev_watcher_list,
    /// Whether it also hears of stops and continuations.
    pub flags: Cell<c_int>,
    pub pid: Cell<c_int>,
    pub rpid: Cell<c_int>,
    pub rstatus: Cell<c_int>,
}

#[repr(C)]
pub struct ev_stat {
    list: ev_watcher_list,
    pub timer: ev_timer,
    pub interval: Cell<f64>,
    pub(super) path: Cell<*const c_char>,
    pub prev: Cell<libc::stat>,
    pub attr: Cell<libc::stat>,
    pub wd: Cell<c_int>,
}

pub type ev_idle = ev_watcher;
pub type ev_prepare = ev_watcher;
pub type ev_check = ev_watcher;
pub type ev_fork = ev_watcher;
pub type ev_cleanup = ev_watcher;

#[repr(C)]
pub struct ev_embed {
    base: ev_watcher,
    pub(super) other: Cell<*const c_void>,
    pub io: ev_io,
    pub prepare: ev_prepare,
    check: ev_check,
    timer: ev_timer,
    periodic: ev_periodic,
    idle: ev_idle,
    pub fork: ev_fork,
    cleanup: ev_cleanup,
}

#[repr(C)]
pub struct ev_async {
    base: ev_watcher,
    pub sent: AtomicI32,
}

macro_rules! start_with {
    ($marker:ident: $($kind:ty = $size:expr),*) => {$(
        // SAFETY: see the definition above.
        unsafe impl $marker for $kind {}
        #[cfg(target_pointer_width = "64")]
        const _: () = assert!(size_of::<$kind>() == $size);
    )*};
}

#[cfg(target_pointer_width = "64")]
const STAT_SIZE: usize = 112 + 2 * size_of::<libc::stat>();

start_with!(Kind: ev_watcher = 32, ev_io = 48, ev_timer = 48, ev_periodic = 64, ev_signal = 48);
start_with!(Kind: ev_child = 56, ev_stat = STAT_SIZE, ev_embed = 360, ev_async = 40);
start_with!(Linked: ev_io = 48, ev_signal = 48, ev_child = 56, ev_stat = STAT_SIZE);
