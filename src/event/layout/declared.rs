//! `event2/event_struct.h`: `struct event` as C declares it. The library reads it through [`super::Event`].

use core::ffi::{c_int, c_short, c_void};

use libc::timeval;

use crate::event::Base as event_base;

// First, so that cbindgen writes each of its parts before it: they point back at it.
/// An event, for programs that embed one. The fields without a comment are private, whatever their names
/// suggest. `ev_fd` and `ev_events` may be written while the event is neither pending nor active.
#[repr(C)]
pub struct event {
    pub ev_evcallback: event_callback,
    pub ev_timeout_pos: event_timer_state_,
    /// The descriptor or signal number.
    pub ev_fd: c_int,
    /// The base.
    pub ev_base: *mut event_base,
    pub ev_: event_watch_state_,
    /// The `EV_*` flags that it was set up with.
    pub ev_events: c_short,
    /// The `EV_*` flags that last made it active.
    pub ev_res: c_short,
    pub ev_timeout: timeval,
}

/// Private.
#[repr(C)]
pub struct event_callback_links_ {
    pub tqe_next: *mut event_callback,
    pub tqe_prev: *mut *mut event_callback,
}

/// Private.
#[repr(C)]
pub union event_callback_function_ {
    pub evcb_callback: Option<unsafe extern "C" fn(c_int, c_short, *mut c_void)>,
    pub evcb_selfcb: Option<unsafe extern "C" fn(*mut event_callback, *mut c_void)>,
    pub evcb_evfinalize: Option<unsafe extern "C" fn(*mut event, *mut c_void)>,
    pub evcb_cbfinalize: Option<unsafe extern "C" fn(*mut event_callback, *mut c_void)>,
}

/// The part of an event that an active queue needs.
#[repr(C)]
pub struct event_callback {
    pub evcb_active_next: event_callback_links_,
    /// The `EVLIST_*` flags.
    pub evcb_flags: c_short,
    /// The priority.
    pub evcb_pri: u8,
    pub evcb_closure: u8,
    pub evcb_cb_union: event_callback_function_,
    /// The callback's argument.
    pub evcb_arg: *mut c_void,
}

/// Private.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct event_queue_links_ {
    pub tqe_next: *mut event,
    pub tqe_prev: *mut *mut event,
}

/// Private.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct event_list_links_ {
    pub le_next: *mut event,
    pub le_prev: *mut *mut event,
}

/// Private.
#[repr(C)]
pub union event_timer_state_ {
    pub ev_next_with_common_timeout: event_queue_links_,
    pub min_heap_idx: c_int,
}

/// Private.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct event_io_state_ {
    pub ev_io_next: event_list_links_,
    pub ev_timeout: timeval,
}

/// Private.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct event_signal_state_ {
    pub ev_signal_next: event_list_links_,
    pub ev_ncalls: c_short,
    pub ev_pncalls: *mut c_short,
}

/// Private.
#[repr(C)]
pub union event_watch_state_ {
    pub ev_io: event_io_state_,
    pub ev_signal: event_signal_state_,
}

/// The head of a `TAILQ` of events.
#[repr(C)]
pub struct event_list {
    pub tqh_first: *mut event,
    pub tqh_last: *mut *mut event,
}

/// The head of a `LIST` of events.
#[repr(C)]
pub struct event_dlist {
    pub lh_first: *mut event,
}
