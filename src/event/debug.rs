//! Debug mode: a record of the program's events, to catch one that is used before it is initialised or is
//! initialised again while it is added.

use core::ffi::c_void;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::Event;
use crate::mem::global::Global;
use crate::mem::{AddressMap, NoMemory};
use crate::sys::log::{Exit, fatal};

static ENABLED: AtomicBool = AtomicBool::new(false);
/// An event or a base exists that the record would lack.
static TOO_LATE: AtomicBool = AtomicBool::new(false);
/// Whether each initialised event is added.
static ADDED: Global<AddressMap<bool>> = Global::new(AddressMap::new());

pub fn enable() {
    if is_on() {
        fatal(Exit::Failure, format_args!("event_enable_debug_mode was called twice!"));
    }
    if TOO_LATE.load(Relaxed) {
        fatal(
            Exit::Failure,
            format_args!("event_enable_debug_mode must be called before any event or base is made"),
        );
    }
    ENABLED.store(true, Relaxed);
}

pub fn shutdown() {
    ENABLED.store(false, Relaxed);
    drop(ADDED.with(core::mem::take));
}

#[inline(always)]
pub(super) fn is_on() -> bool {
    ENABLED.load(Relaxed)
}

#[inline]
pub(super) fn note_use() {
    // Loaded first, so that threads do not fight over the cache line.
    if !TOO_LATE.load(Relaxed) {
        TOO_LATE.store(true, Relaxed);
    }
}

/// Whether the event at `address` is added; `None` if it is not on record.
#[cold]
fn look_up(address: *mut c_void) -> Option<bool> {
    ADDED.with(|added| added.get_mut(address.addr()).copied())
}

#[cold]
fn set_added(event: &Event, now: bool) {
    ADDED.with(|added| added.get_mut(event.as_ptr().addr()).map(|entry| *entry = now));
}

/// The memory at `address` may hold anything.
#[inline]
pub fn require_not_added(address: *mut c_void, caller: &str) {
    if is_on() && look_up(address) == Some(true) {
        fatal(Exit::Abort, format_args!("{caller} called on an already added event {address:p}"));
    }
}

#[inline(always)]
pub fn require_initialized(event: &Event, caller: &str) {
    #[cold]
    fn check(event: &Event, caller: &str) {
        if look_up(event.as_ptr()).is_none() && !event.is_the_librarys() {
            fatal(
                Exit::Abort,
                format_args!("{caller} called on a non-initialized event {:p}", event.as_ptr()),
            );
        }
    }
    if is_on() {
        check(event, caller);
    }
}

#[inline]
pub(super) fn note_initialized(event: &Event) -> Result<(), NoMemory> {
    note_use();
    if is_on() { ADDED.insert(event.as_ptr().addr(), false) } else { Ok(()) }
}

#[inline(always)]
pub(super) fn note_added(event: &Event) {
    if is_on() {
        set_added(event, true);
    }
}

#[inline(always)]
pub(super) fn note_deleted(event: &Event) {
    if is_on() {
        set_added(event, false);
    }
}

#[inline]
pub fn note_teardown(event: &Event) {
    if is_on() {
        ADDED.with(|added| added.remove(event.as_ptr().addr()));
    }
}
