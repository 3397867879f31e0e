//! Ends the command when a read does not return. A process's memory and files can be backed by a file system
//! that has hung, or that it serves itself, and no such read takes a timeout.

use std::sync::Once;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use crate::{note, signals};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const LOOKS: u32 = 60;

static READING: AtomicUsize = AtomicUsize::new(0);

pub fn watch<R>(read: impl FnOnce() -> R) -> R {
    static START: Once = Once::new();
    START.call_once(|| signals::spawn_deaf(keep_watch));
    READING.fetch_add(1, Relaxed);
    let result = read();
    READING.fetch_sub(1, Relaxed);
    result
}

fn keep_watch() {
    let mut looks = 0;
    while looks < LOOKS {
        thread::sleep(LOOK_EVERY);
        looks = if READING.load(Relaxed) == 0 { 0 } else { looks + 1 };
    }
    crate::top::restore_terminal();
    note(format_args!(
        "gave up: the process's memory or files have not answered for {} s. A file system that it uses may hang",
        (LOOK_EVERY * LOOKS).as_secs()
    ));
    std::process::exit(1);
}
