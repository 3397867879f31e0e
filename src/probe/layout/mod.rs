//! What the loader and the command find in the library: the block, the note that leads to it, and the code
//! that runs at load time. They share a module so that the linker takes all from an archive if it takes one.

mod records;

use core::ffi::CStr;
use core::mem;

pub use self::records::*;
use super::{lease, now, origin, slow};
use crate::sys::sealed_memory::SealedMemory;
use crate::sys::{Errno, env, process};

pub static BLOCK: Block = zeroed();

// Unlike a symbol, a note outlives `strip` and a static link, and can be found from memory alone.
core::arch::global_asm!(
    ".pushsection .note.eventide, \"a\", %note",
    ".balign 4",
    ".long 9, 3f - 2f, {version}",
    ".asciz \"eventide\"",
    ".balign 4",
    "2: .long {block} - .",
    concat!(".asciz \"", env!("CARGO_PKG_VERSION"), "\""),
    "3: .balign 4",
    ".popsection",
    version = const VERSION,
    block = sym BLOCK,
);

// At load time the program has not yet changed its user, root, environment or system-call filter.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    Errno::preserved(|| {
        if slow::configure() | join_profile() {
            origin::learn();
            lease::review(now());
        }
    });
}

#[inline(always)]
pub fn recording() -> Tables<'static> {
    let shared = BLOCK.summary.shared.get() as usize as *const SharedRecording;
    // SAFETY: only `join_profile` sets the address, to memory that it has checked and that is never unmapped.
    unsafe { shared.as_ref() }.map_or_else(|| BLOCK.recording.tables(), SharedRecording::tables)
}

/// Maps the recording that the environment names, and returns whether there is one. Failing is silent,
/// because a process may inherit the variable long after the profiler has gone.
fn join_profile() -> bool {
    extern "C" fn learn_id() {
        BLOCK.summary.pid.set(process::id() as u64);
    }
    let found = env::with(VARIABLE, |paths| paths.to_bytes().split(|&byte| byte == b':').find_map(open));
    let Some(memory) = found.flatten() else { return false };
    if process::after_fork_in_child(learn_id).is_err() {
        return false;
    }
    learn_id();
    BLOCK.summary.shared.set(memory.as_ptr().expose_provenance() as u64);
    mem::forget(memory);
    recording().head.attached.add(1, Writers::Many);
    true
}

fn open(path: &[u8]) -> Option<SealedMemory> {
    let mut terminated = [0; 64];
    terminated.get_mut(..path.len())?.copy_from_slice(path);
    let path = CStr::from_bytes_until_nul(&terminated).ok()?;
    let memory = SealedMemory::open(path, size_of::<SharedRecording>()).ok()?;
    // SAFETY: the memory is large and aligned enough, and a recording is `Plain`.
    let magic = unsafe { &*memory.as_ptr().cast::<SharedRecording>() }.tables().head.magic.get();
    (magic == MAGIC).then_some(memory)
}
