//! For property tests: seeds, and an allocator that counts, fails and calls back in.

use core::cell::{Cell, RefCell};
use core::ffi::c_void;
use core::ptr;
use std::boxed::Box;
use std::sync::{Mutex, PoisonError};

use fastrand::Rng;

use super::hooks;

// The hooks serve the whole process, so what they do depends on the thread.
std::thread_local! {
    static LIVE_BLOCKS: Cell<isize> = const { Cell::new(0) };
    static REFUSING: Cell<bool> = const { Cell::new(false) };
    static MEDDLER: RefCell<Option<Box<dyn FnOnce()>>> = const { RefCell::new(None) };
}

fn is_granted() -> bool {
    if let Some(meddle) = MEDDLER.take() {
        meddle();
    }
    !REFUSING.get()
}

extern "C" fn malloc(size: usize) -> *mut c_void {
    if !is_granted() {
        return ptr::null_mut();
    }
    LIVE_BLOCKS.set(LIVE_BLOCKS.get() + 1);
    // SAFETY: any size may be asked for.
    unsafe { libc::malloc(size) }
}

unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the contract is the same.
    if is_granted() { unsafe { libc::realloc(block, size) } } else { ptr::null_mut() }
}

unsafe extern "C" fn free(block: *mut c_void) {
    LIVE_BLOCKS.set(LIVE_BLOCKS.get() - 1);
    // SAFETY: the contract is the same.
    unsafe { libc::free(block) }
}

fn run_seeds(is_hooked: bool, property: impl Fn(&mut Rng)) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: every block is libc's either way.
    unsafe {
        hooks::set(is_hooked.then_some(malloc), is_hooked.then_some(realloc), is_hooked.then_some(free));
    }
    for seed in 0..20 {
        std::println!("seed {seed}");
        LIVE_BLOCKS.set(0);
        property(&mut Rng::with_seed(seed));
        assert_eq!(live_blocks(), 0, "blocks were leaked");
    }
}

/// Runs `property` under the test allocator, once for each seed. It must free what it allocates.
pub fn for_each_seed(property: impl Fn(&mut Rng)) {
    run_seeds(true, property);
}

/// The same with no hooks set, for code that then takes another path. Nothing is counted or refused.
pub fn for_each_seed_on_libc(property: impl Fn(&mut Rng)) {
    run_seeds(false, property);
}

pub fn live_blocks() -> isize {
    LIVE_BLOCKS.get()
}

/// Runs `work`, with every allocation failing if `is_refusing`.
pub fn refusing<R>(is_refusing: bool, work: impl FnOnce() -> R) -> R {
    let before = REFUSING.replace(is_refusing);
    let result = work();
    REFUSING.set(before);
    result
}

/// Runs `work`, whose first allocation, if it makes one, calls `meddle`.
pub fn meddling<R>(meddle: impl FnOnce() + 'static, work: impl FnOnce() -> R) -> R {
    MEDDLER.set(Some(Box::new(meddle)));
    let result = work();
    MEDDLER.take();
    result
}
