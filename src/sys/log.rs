//! Messages and fatal errors, through the program's hooks.

use core::ffi::{CStr, c_char, c_int};
use core::fmt::{self, Write};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use super::hook::Hook;
use super::{Errno, process};

pub static LOG_HOOK: Hook<unsafe extern "C" fn(c_int, *const c_char)> = Hook::unset();
pub static FATAL_HOOK: Hook<unsafe extern "C" fn(c_int)> = Hook::unset();
pub static DEBUG_ENABLED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Debug = 0,
    Message = 1,
    Warning = 2,
    Error = 3,
}

/// Text on the stack, cut off at `N - 1` bytes, so that reporting needs no memory.
pub struct Line<const N: usize = 1024> {
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Line<N> {
    pub fn new(text: fmt::Arguments<'_>) -> Self {
        let mut line = Self { bytes: [0; N], len: 0 };
        let _ = line.write_fmt(text);
        line
    }

    pub fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }
}

impl<const N: usize> Write for Line<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.len().min(N - 1 - self.len);
        self.bytes[self.len..][..fits].copy_from_slice(&text.as_bytes()[..fits]);
        self.len += fits;
        Ok(())
    }
}

/// Shows bytes from a program, a file or a peer with everything but printable ASCII escaped.
pub struct Text<'a>(pub &'a [u8]);

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' => out.write_char(byte.into()),
            _ => write!(out, "\\x{byte:02x}"),
        })
    }
}

/// Calls the log hook, which may call back in. Leaves `errno` alone.
#[cold]
pub fn log(severity: Severity, text: fmt::Arguments<'_>) {
    if severity == Severity::Debug && !DEBUG_ENABLED.load(Relaxed) {
        return;
    }
    Errno::preserved(|| {
        let line: Line = Line::new(text);
        match LOG_HOOK.get() {
            // SAFETY: the program installed the hook for this call.
            Some(hook) => unsafe { hook(severity as c_int, line.as_c_str().as_ptr()) },
            None => {
                process::print_error([c"debug", c"msg", c"warn", c"err"][severity as usize], line.as_c_str())
            }
        }
    });
}

/// How the process ends after a fatal error.
#[derive(Clone, Copy)]
pub enum Exit {
    /// With status 1: the library cannot do what it was asked.
    Failure,
    /// By `abort`: the program broke a rule.
    Abort,
}

/// Logs an error, tells the fatal hook, and ends the process if the hook returns.
#[cold]
pub fn fatal(exit: Exit, text: fmt::Arguments<'_>) -> ! {
    log(Severity::Error, text);
    let code = match exit {
        Exit::Failure => 1,
        Exit::Abort => 0xdead_dead_u32 as c_int,
    };
    match (FATAL_HOOK.get(), exit) {
        // SAFETY: the program installed the hook for this call.
        (Some(hook), _) => unsafe { hook(code) },
        (None, Exit::Abort) => process::abort(),
        (None, Exit::Failure) => {}
    }
    process::exit(code)
}

/// Logs a warning, with the arguments of `format!`.
#[macro_export]
macro_rules! warn {
    ($($text:tt)*) => {
        $crate::sys::log::log($crate::sys::log::Severity::Warning, format_args!($($text)*))
    };
}

/// Only a bug in the library leads here.
#[cfg(panic = "abort")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    process::print_error(c"eventide", Line::<1024>::new(format_args!("{info}")).as_c_str());
    process::abort()
}
