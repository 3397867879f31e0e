//! Starts the program, passes signals on, and waits for it and for the daemons that it leaves.

use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};
use std::{mem, ptr};

use anyhow::Result;
use libc::{c_int, pid_t, sigset_t};

use crate::launch::Launch;
use crate::note;

/// These end the profile. The others that we take, with which daemons are told to reload, do not.
const STOPS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT];
const OTHERS: [c_int; 4] = [libc::SIGCHLD, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2];
/// How long the program has to shut down after a stop, before it is reported as it stands.
const GRACE: Duration = Duration::from_secs(2);

pub struct Run {
    pub pid: u32,
    /// On the recording's clock.
    pub start: u64,
    pub end: u64,
    /// When the program itself ended, or `end` if it had not.
    pub program_end: u64,
    /// As a shell reports it.
    pub status: u8,
}

pub fn supervise(mut launch: Launch) -> Result<Run> {
    let signals = Signals::take();
    let inherited = signals.inherited;
    // SAFETY: sigprocmask is safe between fork and exec, and prctl takes numbers.
    unsafe {
        launch.command.pre_exec(move || {
            libc::sigprocmask(libc::SIG_SETMASK, &inherited, ptr::null_mut());
            Ok(())
        });
        // A process that detaches becomes our child.
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    }
    let start = now();
    let pid = launch.spawn()?.id() as pid_t;

    let mut ended: Option<(u8, u64)> = None;
    let mut stop: Option<(c_int, Instant)> = None;
    loop {
        let was_running = ended.is_none();
        if !reap(|child, status| ended = ended.or((child == pid).then(|| (status, now())))) {
            break;
        }
        if was_running && ended.is_some() && stop.is_none() {
            note("the program has left processes in the background; Ctrl-C ends the profile before they do");
        }
        let Some((signal, from_terminal)) = signals.next(stop.map(|(_, deadline)| deadline)) else {
            note(match ended {
                None => format!("process {pid} is still running"),
                Some(_) => "the background processes are still running".into(),
            });
            break;
        };
        // The terminal has told the whole foreground group already.
        if signal != libc::SIGCHLD && !from_terminal && ended.is_none() {
            // SAFETY: no memory is involved; `pid` is not reaped yet, so it is still our child.
            unsafe { libc::kill(pid, signal) };
        }
        if STOPS.contains(&signal) {
            let grace = if stop.is_none() && ended.is_none() { GRACE } else { Duration::ZERO };
            stop = Some((signal, Instant::now() + grace));
        }
    }
    let end = now();
    let (status, program_end) = ended.unwrap_or((128 + stop.map_or(0, |(signal, _)| signal) as u8, end));
    Ok(Run { pid: pid as u32, start, end, program_end, status })
}

/// Collects the children that have ended, and returns whether any are left.
fn reap(mut ended: impl FnMut(pid_t, u8)) -> bool {
    loop {
        let mut status = 0;
        // SAFETY: `status` is writable.
        match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
            0 => return true,
            ..0 => return false,
            child if libc::WIFSIGNALED(status) => ended(child, 128 + libc::WTERMSIG(status) as u8),
            child => ended(child, libc::WEXITSTATUS(status) as u8),
        }
    }
}

fn now() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// The signals that we wait for. They stay blocked, so that another Ctrl-C cannot cut the report short.
struct Signals {
    taken: sigset_t,
    inherited: sigset_t,
}

impl Signals {
    fn take() -> Self {
        // SAFETY: a set of zeroes is empty, both sets are writable, and no handler is installed.
        unsafe {
            let mut signals = Self { taken: mem::zeroed(), inherited: mem::zeroed() };
            for signal in STOPS.into_iter().chain(OTHERS) {
                libc::sigaddset(&mut signals.taken, signal);
            }
            libc::sigprocmask(libc::SIG_BLOCK, &signals.taken, &mut signals.inherited);
            // If it came to us ignored, children would end unannounced.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            signals
        }
    }

    /// The next signal and whether the kernel sent it, or `None` at the deadline.
    fn next(&self, deadline: Option<Instant>) -> Option<(c_int, bool)> {
        loop {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            let timeout = left.map(|left| libc::timespec {
                tv_sec: left.as_secs() as _,
                tv_nsec: left.subsec_nanos().into(),
            });
            // SAFETY: `info` holds only numbers and is writable, and the timeout is null or readable.
            let (signal, info) = unsafe {
                let mut info: libc::siginfo_t = mem::zeroed();
                (
                    libc::sigtimedwait(
                        &self.taken,
                        &mut info,
                        timeout.as_ref().map_or(ptr::null(), ptr::from_ref),
                    ),
                    info,
                )
            };
            if signal > 0 {
                return Some((signal, info.si_code == libc::SI_KERNEL));
            }
            if left == Some(Duration::ZERO) {
                return None;
            }
        }
    }
}
