//! `eventide top`: the loops of a running process, and where their time goes.

mod blocking;
mod json;
mod screen;
mod tables;
mod view;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;

use self::blocking::Blocking;
pub use self::screen::restore_terminal;
use self::view::{Order, View};
use crate::clock;
use crate::meter::Meter;
use crate::note;
use crate::probe::Target;
use crate::signals::Signals;

pub struct Options {
    pub interval: u64,
    pub once: bool,
    pub json: bool,
}

pub fn run(pid: u32, options: &Options) -> Result<ExitCode> {
    let signals = Signals::stops();
    let mut meter = Meter::start(Target::open(pid)?, false)?;
    let mut blocking = Blocking::default();
    if !options.once && !options.json && io::stdout().is_terminal() {
        return screen::show(meter, blocking, &signals, options.interval).map(|()| ExitCode::SUCCESS);
    }
    meter.target.news();
    let end = clock::now().saturating_add(options.interval);
    while let left @ 1.. = end.saturating_sub(clock::now())
        && signals.next(clock::uneven(Blocking::PERIOD).min(left)).is_none()
    {
        blocking.sample(&mut meter.target)?;
    }
    let view = View::take(&mut meter, &mut blocking)?;
    let text = match options.json {
        true => json::render(&view).to_string(),
        false => tables::plain(&view, Order::Time),
    };
    writeln!(io::stdout(), "{text}")?;
    meter.target.news().into_iter().for_each(note);
    Ok(ExitCode::SUCCESS)
}
