//! Starts the program, passes signals on, and waits for it and for the daemons that it leaves.

use std::os::unix::process::CommandExt;
use std::ptr;

use anyhow::Result;
use libc::{c_int, pid_t};

use crate::clock::{SECOND, now};
use crate::launch::Launch;
use crate::note;
use crate::signals::{Signal, Signals};

/// These end the profile. The others that we take, with which daemons are told to reload, do not.
const STOPS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGQUIT];
const OTHERS: [c_int; 4] = [libc::SIGCHLD, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2];
/// How long the program has to shut down after a stop, before it is reported as it stands.
const GRACE: u64 = 2 * SECOND;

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

/// `meanwhile` is called now and then, and may say in how many nanoseconds it wants to be again.
pub fn supervise(mut launch: Launch, mut meanwhile: impl FnMut() -> Option<u64>) -> Result<Run> {
    let signals = Signals::take(STOPS.into_iter().chain(OTHERS));
    let inherited = signals.inherited;
    // SAFETY: sigprocmask is safe between fork and exec, prctl takes numbers, and no handler is installed.
    unsafe {
        launch.command.pre_exec(move || {
            libc::sigprocmask(libc::SIG_SETMASK, &inherited, ptr::null_mut());
            Ok(())
        });
        // A process that detaches becomes our child.
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
        // If it came to us ignored, children would end unannounced.
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
    let start = now();
    let pid = launch.spawn()?.id() as pid_t;

    let mut ended: Option<(u8, u64)> = None;
    let mut stop: Option<(c_int, u64)> = None;
    loop {
        let was_running = ended.is_none();
        if !reap(|child, status| ended = ended.or((child == pid).then(|| (status, now())))) {
            break;
        }
        if was_running && ended.is_some() && stop.is_none() {
            note("the program has left processes in the background; Ctrl-C ends the profile before they do");
        }
        let left = stop.map(|(_, deadline)| deadline.saturating_sub(now()));
        if left == Some(0) {
            note(match ended {
                None => format!("process {pid} is still running"),
                Some(_) => "the background processes are still running".into(),
            });
            break;
        }
        let wait = meanwhile().into_iter().chain(left).min().unwrap_or(3600 * SECOND);
        let Some(signal) = signals.next(wait) else { continue };
        if ended.is_none() {
            pass_on(&signal, pid);
        }
        // With the program gone, a hang-up has nobody to go to but us.
        if STOPS.contains(&signal.number) || signal.number == libc::SIGHUP && ended.is_some() {
            let grace = if stop.is_none() && ended.is_none() { GRACE } else { 0 };
            stop = Some((signal.number, now() + grace));
        }
    }
    let end = now();
    let (status, program_end) = ended.unwrap_or((128 + stop.map_or(0, |(signal, _)| signal) as u8, end));
    Ok(Run { pid: pid as u32, start, end, program_end, status })
}

/// A terminal tells the whole foreground group of a key, but only the session's leader that it has hung up.
fn pass_on(&Signal { number, is_from_kernel }: &Signal, pid: pid_t) {
    // SAFETY: no memory is involved; `pid` is not reaped yet, so it is still our child.
    unsafe {
        if is_from_kernel && number == libc::SIGHUP && libc::getsid(0) == libc::getpid() {
            libc::kill(pid, libc::SIGHUP);
            libc::kill(pid, libc::SIGCONT);
        } else if !is_from_kernel && number != libc::SIGCHLD {
            libc::kill(pid, number);
        }
    }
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
