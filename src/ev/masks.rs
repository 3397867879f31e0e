//! The masks and enumerations of ev.h.

use core::ffi::{CStr, c_int, c_uint};

use crate::flags;
use crate::sys::env;

flags! {
    /// Why a watcher is called.
    pub struct Events: c_int {
        const READ = 0x01;
        const WRITE = 0x02;
        /// In an `ev_io`: the descriptor may be another file than when it was last started.
        const FD_WAS_SET = 0x80;
        const TIMER = 0x100;
        const PERIODIC = 0x200;
        const SIGNAL = 0x400;
        const CHILD = 0x800;
        const STAT = 0x1000;
        const IDLE = 0x2000;
        const PREPARE = 0x4000;
        const CHECK = 0x8000;
        const EMBED = 0x1_0000;
        const FORK = 0x2_0000;
        const CLEANUP = 0x4_0000;
        const ASYNC = 0x8_0000;
        const ERROR = c_int::MIN;
        const IO = 0x03;
    }
}

flags! {
    /// How a loop is made.
    pub struct Flags: c_uint {
        const SELECT = 0x01;
        const POLL = 0x02;
        const EPOLL = 0x04;
        const IO_URING = 0x80;
        const SUPPORTED = 0x07;
        const ANY_BACKEND = 0xffff;
        const NO_INOTIFY = 0x10_0000;
        const SIGNALFD = 0x20_0000;
        const NO_SIGMASK = 0x40_0000;
        const NO_TIMERFD = 0x80_0000;
        const NO_ENV = 0x100_0000;
        const FORK_CHECK = 0x200_0000;
    }
}

impl Flags {
    /// The flags that count, after `LIBEV_FLAGS` and the default backends.
    pub(super) fn resolved(self) -> Self {
        let from_env =
            (!self.intersects(Self::NO_ENV)).then(|| env::with(c"LIBEV_FLAGS", leading_number)).flatten();
        let flags = from_env.map_or(self, |bits| (Self(bits) - Self::FORK_CHECK) | (self & Self::FORK_CHECK));
        // A program that asks for io_uring alone gets a loop from the reference.
        let flags = flags | Self::EPOLL.when(flags.intersects(Self::IO_URING));
        flags | Self::SUPPORTED.when(!flags.intersects(Self::ANY_BACKEND))
    }
}

/// The decimal number that `text` starts with, or 0.
fn leading_number(text: &CStr) -> c_uint {
    let digits = text.to_bytes().trim_ascii_start().iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number: c_uint, digit| number.wrapping_mul(10).wrapping_add((digit - b'0').into()))
}

flags! {
    /// How far `ev_run` goes.
    pub struct Run: c_int {
        const NO_WAIT = 1;
        const ONCE = 2;
    }
}

/// Which calls of `ev_run` are to return.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Break {
    #[default]
    None,
    Innermost,
    All,
}

impl From<c_int> for Break {
    fn from(how: c_int) -> Self {
        match how {
            0 => Self::None,
            1 => Self::Innermost,
            _ => Self::All,
        }
    }
}
