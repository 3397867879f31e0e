//! Writes calls and polls into the memory that `eventide profile` shares.

use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicU64};
use core::{mem, ptr};

use super::layout::{self, Call, Callback, Loop, Recording, Thread};
use super::{lateness, mix, now, origin};
use crate::sys::sealed_memory::SealedMemory;
use crate::sys::thread_word::ThreadWord;
use crate::sys::{Errno, env, process};

static RECORDING: AtomicPtr<Recording> = AtomicPtr::new(ptr::null_mut());
/// Sets this process's addresses apart from another program's. A forked child keeps it, and so shares
/// its parent's callback records.
static SALT: AtomicU64 = AtomicU64::new(0);
static CONTEXT: ThreadWord = ThreadWord::unset();

/// Maps the recording that the environment names, and returns whether there is one. Failing is silent,
/// because a process may inherit the variable long after the profiler has gone.
pub fn attach() -> bool {
    extern "C" fn forget_thread() {
        CONTEXT.set(0);
    }
    let found =
        env::with(layout::VARIABLE, |paths| paths.to_bytes().split(|&byte| byte == b':').find_map(open));
    let Some(memory) = found.flatten() else { return false };
    if CONTEXT.create().and_then(|()| process::after_fork_in_child(forget_thread)).is_err() {
        return false;
    }
    SALT.store(mix(now()) ^ process::id() as u64, Relaxed);
    RECORDING.store(memory.as_ptr().cast(), Relaxed);
    mem::forget(memory);
    recording().inspect(|recording| _ = recording.attached.fetch_add(1, Relaxed)).is_some()
}

fn open(path: &[u8]) -> Option<SealedMemory> {
    let mut terminated = [0; 64];
    terminated.get_mut(..path.len())?.copy_from_slice(path);
    let memory =
        SealedMemory::open(CStr::from_bytes_until_nul(&terminated).ok()?, size_of::<Recording>()).ok()?;
    // SAFETY: the memory is large and aligned enough, and any bytes are a valid `Recording` of atomics.
    let magic = unsafe { &*memory.as_ptr().cast::<Recording>() }.magic.load(Relaxed);
    (magic == layout::MAGIC).then_some(memory)
}

fn recording() -> Option<&'static Recording> {
    // SAFETY: as in `open`, and the memory is never unmapped.
    unsafe { RECORDING.load(Relaxed).as_ref() }
}

/// The calling thread, and the number of the loop that it runs.
#[derive(Clone, Copy)]
struct Context {
    thread: Thread,
    event_loop: u64,
}

impl Context {
    fn get() -> Self {
        match CONTEXT.get() as u64 {
            0 => {
                let thread = Thread { pid: process::id() as u32, tid: process::kernel_thread_id() as u32 };
                Errno::preserved(|| Self { thread, event_loop: 0 }.set())
            }
            word => Self { thread: Thread::unpack(word), event_loop: word >> Thread::BITS },
        }
    }

    fn set(self) -> Self {
        CONTEXT.set((self.event_loop << Thread::BITS | self.thread.pack()) as usize);
        self
    }
}

fn current_loop() -> Option<&'static Loop> {
    recording()?.loops.get(Context::get().event_loop)
}

pub struct OpenCall {
    recording: &'static Recording,
    context: Context,
    number: u64,
    callback: &'static Callback,
    /// The call that this one is nested in, and its start.
    outer: (u64, u64),
}

pub fn begin_call(address: usize, now: u64) -> Option<OpenCall> {
    let recording = recording()?;
    let (number, callback) = recording.callbacks.claim(mix(address as u64 ^ SALT.load(Relaxed)), |new| {
        let offset = Errno::preserved(|| origin::locate(address, &new.module));
        new.offset.store(offset as u64, Relaxed);
    })?;
    callback.calls.count.fetch_add(1, Relaxed);

    let context = Context::get();
    let activity = recording.activity(context.thread);
    let is_mine = activity.thread.load(Relaxed) == context.thread.pack();
    let outer =
        if is_mine { (activity.callback.load(Relaxed), activity.since.load(Relaxed)) } else { (0, 0) };
    activity.thread.store(context.thread.pack(), Relaxed);
    activity.event_loop.store(context.event_loop, Relaxed);
    activity.since.store(now, Relaxed);
    activity.callback.store(number, Relaxed);
    Some(OpenCall { recording, context, number, callback, outer })
}

impl OpenCall {
    pub fn end(self, start: u64, now: u64) {
        let Self { recording, context, number, callback, outer } = self;
        let current = Context::get();
        // A callback that forks returns twice. The call is the parent's.
        if current.thread != context.thread {
            return;
        }
        // The callback may have run another loop.
        if current.event_loop != context.event_loop {
            context.set();
        }
        let duration = now.saturating_sub(start);
        callback.calls.extend(0, duration);
        if let Some(event_loop) = recording.loops.get(context.event_loop) {
            event_loop.last_seen.store(now, Relaxed);
        }
        let activity = recording.activity(context.thread);
        activity.callback.store(outer.0, Relaxed);
        activity.since.store(outer.1, Relaxed);
        if recording.tracing.load(Relaxed) != 0 {
            recording.trace.push(Call { thread: context.thread, callback: number, start, duration });
        }
    }
}

#[cold]
#[inline(never)]
pub fn begin_poll(address: usize, may_sleep: bool) -> Option<&'static Loop> {
    let (recording, thread, now) = (recording()?, Context::get().thread, now());
    let hash = mix(mix(u64::from(thread.pid) ^ SALT.load(Relaxed)) ^ address as u64);
    let claimed = recording.loops.claim(hash, |new| {
        new.thread.store(thread.pack(), Relaxed);
        new.first_poll.store(now, Relaxed);
        new.library.set(origin::LIBRARY.bytes());
        new.program.set(origin::file_name(&origin::PROGRAM));
    });
    Context { thread, event_loop: claimed.map_or(0, |(number, _)| number) }.set();
    // A callback that was left by longjmp has certainly ended by now.
    recording.activity(thread).callback.store(0, Relaxed);

    let (_, event_loop) = claimed?;
    event_loop.polls.fetch_add(1, Relaxed);
    event_loop.last_seen.store(now, Relaxed);
    event_loop.waiting_since.store(if may_sleep { now } else { 0 }, Relaxed);
    Some(event_loop)
}

#[cold]
#[inline(never)]
pub fn end_poll(event_loop: &Loop) {
    let (now, since) = (now(), event_loop.waiting_since.load(Relaxed));
    event_loop.last_seen.store(now, Relaxed);
    if since != 0 {
        event_loop.waiting_since.store(0, Relaxed);
        event_loop.waited.fetch_add(now.saturating_sub(since), Relaxed);
    }
}

#[cold]
#[inline(never)]
pub fn timer_expired(subject: usize, late: u64) {
    if let Some(event_loop) = current_loop() {
        lateness::expired(event_loop, subject, late);
    }
}

pub fn timer_runs(subject: usize) {
    if lateness::is_noted(subject)
        && let Some(event_loop) = current_loop()
    {
        lateness::runs(event_loop, subject, now());
    }
}
