//! event2/bufferevent.h and event2/bufferevent_compat.h.

mod callbacks;
mod compat;
mod connect;
mod data;
mod lifetime;
mod rate_group;
mod rate_limit;
mod settings;

use core::ffi::c_int;

use crate::bev::Bev;
pub use crate::bev::Stream as bufferevent;
use crate::buffer::Buffer as evbuffer;
use crate::event::Base as event_base;
use crate::mem::Shared;
use crate::raw::bufferevent::{DataFn, EventFn, FilterFn};

// The header template declares these types.
type bufferevent_data_cb = DataFn<bufferevent>;
type bufferevent_event_cb = EventFn<bufferevent>;
type bufferevent_filter_cb = FilterFn<evbuffer>;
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
    unsafe { super::event::base(base) }.or_else(super::event_compat::current_base)
}
