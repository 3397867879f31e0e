//! Lock debugging: a record of who holds each lock, and an abort on the first misuse.

use core::ffi::c_ulong;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::callbacks::LOCKS;
use super::{Handle, thread_id};
use crate::mem::global::Global;
use crate::mem::{AddressMap, NoMemory, hooks};
use crate::sys::log::{Exit, fatal};

static ENABLED: AtomicBool = AtomicBool::new(false);
/// Locks from before debugging began are missing here, and go unchecked.
static RECORDS: Global<AddressMap<Record>> = Global::new(AddressMap::new());

#[derive(Clone, Copy)]
struct Record {
    holder: c_ulong,
    depth: u32,
    /// False for a placeholder, which checks a program that has not enabled threads.
    real: bool,
}

pub fn enable() {
    ENABLED.store(true, Relaxed);
}

#[inline]
pub fn is_on() -> bool {
    ENABLED.load(Relaxed)
}

pub fn shutdown() {
    drop(RECORDS.with(core::mem::take));
}

fn with_record<R>(lock: Handle, change: impl FnOnce(&mut Record) -> R) -> Option<R> {
    RECORDS.with(|records| records.get_mut(lock.addr().get()).map(change))
}

fn is_real(lock: Handle) -> bool {
    with_record(lock, |record| record.real).unwrap_or(true)
}

#[cold]
pub(super) fn allocate() -> Result<Option<Handle>, NoMemory> {
    let (lock, real) = match LOCKS.allocate()? {
        Some(lock) => (lock, true),
        None => (hooks::malloc(1)?.cast(), false),
    };
    RECORDS
        .insert(lock.addr().get(), Record { holder: 0, depth: 0, real })
        // SAFETY: the lock is fresh.
        .inspect_err(|_| unsafe { discard(lock, real) })?;
    Ok(Some(lock))
}

/// # Safety
/// `lock` is live and unheld, is not used again, and is a placeholder unless `real`.
unsafe fn discard(lock: Handle, real: bool) {
    // SAFETY: the caller's promise.
    unsafe { if real { LOCKS.free(lock) } else { hooks::free(lock.as_ptr().cast()) } }
}

/// # Safety
/// `lock` is live, and is not used again.
#[cold]
pub(super) unsafe fn free(lock: Handle) {
    let record = RECORDS.with(|records| records.remove(lock.addr().get()));
    if record.is_some_and(|record| record.depth > 0) {
        fatal(Exit::Abort, format_args!("lock {lock:p} is freed while it is held"));
    }
    // SAFETY: the caller's promise, and the check above.
    unsafe { discard(lock, record.is_none_or(|record| record.real)) }
}

/// # Safety
/// `lock` is live.
#[cold]
pub(super) unsafe fn lock(lock: Handle) {
    if is_real(lock) {
        // SAFETY: the caller's promise.
        unsafe { LOCKS.lock(lock) }
    }
    let me = thread_id();
    let shared = with_record(lock, |record| {
        record.depth += 1;
        core::mem::replace(&mut record.holder, me) != me && record.depth > 1
    });
    if shared == Some(true) {
        fatal(Exit::Abort, format_args!("lock {lock:p} is held by two threads at once"));
    }
}

/// # Safety
/// `lock` is live.
#[cold]
pub(super) unsafe fn unlock(lock: Handle) {
    let me = thread_id();
    let held = with_record(lock, |record| {
        let held = record.depth > 0 && record.holder == me;
        record.depth -= u32::from(held);
        held
    });
    if held == Some(false) {
        fatal(Exit::Abort, format_args!("lock {lock:p} is released by a thread that does not hold it"));
    }
    if is_real(lock) {
        // SAFETY: the caller's promise, and the check above.
        unsafe { LOCKS.unlock(lock) }
    }
}

/// Runs `wait`, which gives `lock` up and takes it again.
pub(super) fn while_released(lock: Handle, wait: impl FnOnce()) {
    if !is_on() {
        return wait();
    }
    let held = with_record(lock, |record| core::mem::replace(record, Record { depth: 0, ..*record }));
    if held.is_none_or(|held| held.real) {
        wait();
    }
    with_record(lock, |record| *record = held.unwrap_or(*record));
}
