//! The tables that `eventide profile` prints.

use std::iter;

use super::summary::{Callback, Loop, Summary, Unfinished};

pub fn render(summary: &Summary) -> String {
    if !summary.was_attached {
        return "eventide: nothing was recorded, because no process loaded eventide. \
                `eventide check PROGRAM` says why.\n"
            .into();
    }
    let mut text = format!("\neventide: profile of {}\n\n", time(summary.span));
    text += &match summary.callbacks.as_slice() {
        [] => "No callback ran.\n".into(),
        callbacks => {
            table(["calls", "total", "mean", "longest", "callback"], callbacks.iter().map(callback_row))
        }
    };
    if !summary.loops.is_empty() {
        let head = ["pid", "thread", "polls", "busy", "timers", "mean late", "most late", "loop"];
        text += "\n";
        text += &table(head, summary.loops.iter().map(loop_row));
    }
    let dropped = [(summary.dropped_calls, "calls", "callbacks"), (summary.dropped_polls, "polls", "loops")];
    let dropped = dropped.into_iter().filter(|&(count, ..)| count > 0).map(|(count, records, kinds)| {
        format!("Dropped {count} {records}: there were more different {kinds} than the recording holds.\n")
    });
    let notes: String = summary.unfinished.iter().map(unfinished_line).chain(dropped).collect();
    if !notes.is_empty() {
        text += "\n";
    }
    text + &notes
}

fn callback_row(Callback { name, calls }: &Callback) -> [String; 5] {
    let title = match name.place.as_str() {
        "" => name.function.clone(),
        place => format!("{} ({place})", name.function),
    };
    [calls.count.to_string(), time(calls.total), time(calls.mean()), time(calls.longest), title]
}

fn loop_row(event_loop: &Loop) -> [String; 8] {
    let Loop { thread, program, library, polls, span, busy, lateness } = event_loop;
    let late = |nanoseconds| if lateness.count == 0 { "-".into() } else { time(nanoseconds) };
    [
        thread.pid.to_string(),
        thread.tid.to_string(),
        polls.to_string(),
        format!("{:.1}%", 100.0 * *busy as f64 / (*span).max(1) as f64),
        lateness.count.to_string(),
        late(lateness.mean()),
        late(lateness.longest),
        format!("{program} ({library})"),
    ]
}

fn unfinished_line(Unfinished { thread, name, duration, .. }: &Unfinished) -> String {
    let after = duration.map(|duration| format!(" after {}", time(duration))).unwrap_or_default();
    format!(
        "{} had not returned{after}, in thread {} of process {}.\n",
        name.function, thread.tid, thread.pid
    )
}

/// Every column but the last is aligned to the right.
fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = iter::once(head.map(String::from)).chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: Vec<_> = (0..N - 1).map(width).chain([0]).collect();
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:>width$}")).collect();
        cells.join("  ") + "\n"
    };
    rows.iter().map(line).collect()
}

fn time(nanoseconds: u64) -> String {
    let exact = nanoseconds as f64;
    match nanoseconds {
        ..999_950 => format!("{:.1} us", exact / 1e3),
        999_950..999_950_000 => format!("{:.1} ms", exact / 1e6),
        _ => format!("{:.2} s", exact / 1e9),
    }
}
