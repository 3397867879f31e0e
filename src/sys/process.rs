//! The process and its threads.

use core::ffi::{CStr, c_int, c_ulong};

unsafe extern "C" {
    static mut stderr: *mut libc::FILE;
    fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
}

pub fn id() -> libc::pid_t {
    // SAFETY: no memory is involved.
    unsafe { libc::getpid() }
}

/// The machine's name, or nothing if it does not fit.
pub fn host_name(buffer: &mut [u8]) -> &[u8] {
    // SAFETY: `buffer` is writable for its length.
    let status = unsafe { libc::gethostname(buffer.as_mut_ptr().cast(), buffer.len()) };
    CStr::from_bytes_until_nul(buffer).ok().filter(|_| status == 0).unwrap_or_default().to_bytes()
}

pub fn thread_id() -> c_ulong {
    // SAFETY: no memory is involved.
    unsafe { libc::pthread_self() as _ }
}

/// The id that `ps` and `/proc` give the calling thread. Unlike `gettid`, this makes no system call: the kernel
/// names a thread's CPU clock by the complement of its id above three bits, and libc knows that id.
#[inline]
pub fn kernel_thread_id() -> u32 {
    let mut clock = !0;
    // SAFETY: the thread is alive, and `clock` is writable.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    !(clock >> 3) as u32
}

pub fn yield_now() {
    // SAFETY: no memory is involved.
    unsafe { libc::sched_yield() };
}

/// Runs `work` with the thread's cancellation put off. With glibc this is safe in a signal handler.
pub fn without_cancellation<R>(work: impl FnOnce() -> R) -> R {
    const DISABLE: c_int = 1;
    let swap = |state| {
        let mut before = 0;
        // SAFETY: `before` is writable.
        unsafe { pthread_setcancelstate(state, &mut before) };
        before
    };
    let before = swap(DISABLE);
    let result = work();
    swap(before);
    result
}

/// Has `handler` run in the child of every later `fork`.
pub fn after_fork_in_child(handler: extern "C" fn()) -> super::Result<()> {
    // SAFETY: the handler is a safe function.
    match unsafe { libc::pthread_atfork(None, None, Some(handler)) } {
        0 => Ok(()),
        error => Err(super::Errno(error)),
    }
}

/// Has the first run before every later `fork`, and the others after it.
pub fn around_fork(
    before: extern "C" fn(),
    parent: extern "C" fn(),
    child: extern "C" fn(),
) -> super::Result<()> {
    // SAFETY: the handlers are safe functions.
    match unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) } {
        0 => Ok(()),
        error => Err(super::Errno(error)),
    }
}

/// Prints `[label] message` through the program's `stderr` stream.
pub fn print_error(label: &CStr, message: &CStr) {
    // SAFETY: the format takes two C strings.
    unsafe { libc::fprintf(stderr, c"[%s] %s\n".as_ptr(), label.as_ptr(), message.as_ptr()) };
}

pub fn exit(status: c_int) -> ! {
    // SAFETY: the program's exit handlers are its own concern.
    unsafe { libc::exit(status) }
}

pub fn abort() -> ! {
    // SAFETY: no memory is involved.
    unsafe { libc::abort() }
}

/// The id and wait status of a child that has ended, stopped or continued, if there is one.
pub fn reap_child() -> Option<(libc::pid_t, c_int)> {
    let mut status = 0;
    // SAFETY: `status` is writable.
    let child = unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED) };
    (child > 0).then_some((child, status))
}
