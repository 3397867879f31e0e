//! event2/bufferevent.h and event2/bufferevent_compat.h.

mod callbacks;
mod compat;
mod connect;
mod data;
mod lifetime;
mod listener;
mod rate_group;
mod rate_limit;
mod settings;
mod tls;

use core::ffi::c_int;

use super::Bev;
pub use super::Stream as bufferevent;
use super::layout::{DataFn, EventFn, FilterFn};
use crate::buffer::Buffer as evbuffer;
use crate::event::Base as event_base;
use crate::mem::Shared;

// The header template declares these types.
type bufferevent_data_cb = DataFn;
type bufferevent_event_cb = EventFn;
type bufferevent_filter_cb = FilterFn;
type bufferevent_flush_mode = c_int;
type ev_ssize_t = isize;

/// A handle that lasts through the call, whatever its callbacks or other threads free.
///
/// # Safety
/// `bev` is a live bufferevent.
#[inline]
pub unsafe fn stream(bev: *const bufferevent) -> Bev {
    // SAFETY: the caller's promise.
    unsafe { Shared::retain_raw(bev) }
}

/// The pointer for C, or null. An open stream keeps itself alive, so no count goes with it.
pub fn handed_out(bev: Option<Bev>) -> *mut bufferevent {
    bev.map_or(core::ptr::null_mut(), |bev| bev.as_ptr())
}

/// # Safety
/// `base` is a live base, or null for the current one.
pub unsafe fn base_or_current(base: *mut event_base) -> Option<Shared<event_base>> {
    // SAFETY: the caller's promise.
    unsafe { crate::event::api::base(base) }.or_else(crate::event::api::current_base)
}
