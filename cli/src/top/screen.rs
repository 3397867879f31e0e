//! `top` on a terminal: draws, and takes keys.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::{ContentStyle, PrintStyledContent, Stylize};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute, queue};

use super::view::{Order, View};
use super::{Blocking, tables};
use crate::clock::{self, MILLISECOND};
use crate::meter::Meter;
use crate::probe::Key;
use crate::signals::Signals;
use crate::stack;

type Line = (ContentStyle, String);

/// What the user has chosen to see.
struct Choices {
    /// With none, the callbacks of all loops are added up.
    event_loop: Option<Key>,
    order: Order,
    shows_stack: bool,
    is_paused: bool,
}

struct Screen {
    view: Option<View>,
    stack: Vec<String>,
    news: Option<String>,
    choices: Choices,
}

fn take_terminal() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), terminal::EnterAlternateScreen, terminal::DisableLineWrap, cursor::Hide)
}

pub fn restore_terminal() {
    if terminal::is_raw_mode_enabled().unwrap_or(false) {
        let _ =
            execute!(io::stdout(), cursor::Show, terminal::EnableLineWrap, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

pub fn show(mut meter: Meter, mut blocking: Blocking, signals: &Signals, interval: u64) -> Result<()> {
    let choices = Choices { event_loop: None, order: Order::Time, shows_stack: false, is_paused: false };
    let mut screen = Screen { view: None, stack: Vec::new(), news: None, choices };
    let outcome = take_terminal().map_err(Into::into).and_then(|()| {
        // The first picture comes early.
        let mut next_picture = clock::now() + interval.min(250 * MILLISECOND);
        while signals.next(0).is_none() {
            let mut has_changed = false;
            if event::poll(Duration::from_nanos(clock::uneven(Blocking::PERIOD)))? {
                if let Event::Key(key) = event::read()?
                    && !screen.press(key)?
                {
                    break;
                }
                has_changed = true;
            }
            blocking.sample(&mut meter.target)?;
            if clock::now() >= next_picture {
                next_picture = clock::now().saturating_add(interval);
                let view = View::take(&mut meter, &mut blocking)?;
                screen.news = meter.target.news().or(screen.news.take());
                if !screen.choices.is_paused {
                    (screen.view, has_changed) = (Some(view), true);
                }
            }
            if has_changed {
                screen.take_stack(&mut meter)?;
                screen.draw()?;
            }
        }
        Ok(())
    });
    restore_terminal();
    outcome
}

impl Screen {
    /// Returns whether to go on.
    fn press(&mut self, key: KeyEvent) -> io::Result<bool> {
        let is_control = key.modifiers.contains(KeyModifiers::CONTROL);
        let choices = &mut self.choices;
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return Ok(false),
            KeyCode::Char('c') if is_control => return Ok(false),
            KeyCode::Char('z') if is_control => {
                restore_terminal();
                // SAFETY: no memory is involved.
                unsafe { libc::raise(libc::SIGTSTP) };
                take_terminal()?;
            }
            KeyCode::Down | KeyCode::Char('j') => self.choose_loop(1),
            KeyCode::Up | KeyCode::Char('k') => self.choose_loop(-1),
            KeyCode::Enter => {
                choices.shows_stack = !choices.shows_stack;
                let busiest =
                    self.view.iter().flat_map(View::loops).max_by_key(|(_, usage)| usage.timed.busy);
                choices.event_loop = choices.event_loop.or(busiest.map(|(live, _)| live.id));
            }
            KeyCode::Char(' ') => choices.is_paused = !choices.is_paused,
            KeyCode::Char('s') => {
                choices.order = match choices.order {
                    Order::Time => Order::Calls,
                    Order::Calls => Order::Longest,
                    Order::Longest => Order::Time,
                }
            }
            _ => {}
        }
        Ok(true)
    }

    /// Moves round a ring of the loops, and of all of them together.
    fn choose_loop(&mut self, step: isize) {
        let loops = self.view.iter().flat_map(View::loops).map(|(live, _)| Some(live.id));
        let ring: Vec<_> = [None].into_iter().chain(loops).collect();
        let place = ring.iter().position(|id| *id == self.choices.event_loop).unwrap_or(0);
        self.choices.event_loop = ring[(place + ring.len()).wrapping_add_signed(step) % ring.len()];
    }

    fn take_stack(&mut self, meter: &mut Meter) -> Result<()> {
        if self.choices.is_paused && self.choices.shows_stack && !self.stack.is_empty() {
            return Ok(());
        }
        let loops = if self.choices.shows_stack { meter.target.loops()? } else { Vec::new() };
        self.stack = match loops.iter().find(|live| Some(live.id) == self.choices.event_loop) {
            Some(live) => stack::of_one(&mut meter.target, &mut meter.stacks, live)?,
            None => Vec::new(),
        };
        Ok(())
    }

    fn lines(&self, view: &View, width: usize, height: usize) -> Vec<Line> {
        let (plain, choices) = (ContentStyle::new(), &self.choices);
        let head =
            |table: &[String]| [(plain.dim(), table[0].clone()), (plain.bold().cyan(), table[1].clone())];
        let blank = (plain, String::new());
        let mut lines = vec![(plain.bold().reverse(), tables::title(view)), blank.clone()];

        let table = tables::loops(view, width, true);
        lines.extend(head(&table));
        let chosen = view.loops().position(|(live, _)| Some(live.id) == choices.event_loop);
        let room = (height.saturating_sub(8) / 2).max(1);
        let rows = view.loops().zip(&table[2..]).enumerate();
        for (index, ((live, _), row)) in rows.skip((chosen.unwrap_or(0) + 1).saturating_sub(room)).take(room)
        {
            let style = if view.stalls.contains_key(&live.id) { plain.red() } else { plain };
            lines.push((if Some(index) == chosen { style.reverse() } else { style }, row.clone()));
        }
        if table.len() - 2 > room {
            lines.push((plain.dim(), format!("{room} of {} loops; the arrow keys scroll", table.len() - 2)));
        }
        lines.extend(tables::alerts(view).into_iter().take(3).map(|alert| (plain.red().bold(), alert)));
        lines.extend(self.news.clone().map(|news| (plain.yellow(), news)));
        lines.push(blank);

        if let Some((heading, frames)) = self.stack.split_first() {
            lines.push((plain.bold().cyan(), heading.clone()));
            lines.extend(frames.iter().map(|frame| (plain, frame.clone())));
        } else {
            let callbacks = view.callbacks(chosen.and(choices.event_loop), choices.order);
            let table = tables::callbacks(view, &callbacks, width);
            lines.extend(head(&table));
            let style = |is_work| if is_work { plain.green() } else { plain };
            lines.extend(
                callbacks.iter().zip(&table[2..]).map(|(each, row)| (style(each.is_work), row.clone())),
            );
        }
        lines
    }

    fn draw(&self) -> io::Result<()> {
        let Some(view) = &self.view else { return Ok(()) };
        // A terminal that was never given a size says zero.
        let (width, height) =
            Some(terminal::size()?).filter(|size| size.0 > 0 && size.1 > 0).unwrap_or((80, 24));
        let mut lines = self.lines(view, width.into(), height.into());
        lines.resize(usize::from(height) - 1, Line::default());
        let order = match self.choices.order {
            Order::Time => "time",
            Order::Calls => "calls",
            Order::Longest => "max",
        };
        let pause = if self.choices.is_paused { "go on" } else { "pause" };
        let keys = format!("q quit   ↑↓ one loop   Enter its stack   s sort (by {order})   Space {pause}");
        lines.push((ContentStyle::new().dim(), keys));

        let mut out = Vec::new();
        for (row, (style, text)) in (0..).zip(lines) {
            let width = usize::from(width);
            queue!(out, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine))?;
            queue!(out, PrintStyledContent(style.apply(format!("{text:width$.width$}"))))?;
        }
        let mut terminal = io::stdout().lock();
        terminal.write_all(&out).and_then(|()| terminal.flush())
    }
}
