//! The text of `top`.

use super::view::{Callback, Order, View};
use crate::clock::seconds;
use crate::probe::{Key, Live, LoopUsage, Tally};
use crate::text::{Column, count, percent, share, short_time, size, table, time};

const BAR: usize = 10;

fn spread(tally: &Tally) -> [String; 3] {
    let cells = tally.spread().map_or_else(|| ["-"; 3].map(String::from), |times| times.map(short_time));
    // Of one width, so that the columns do not jump from one picture to the next.
    cells.map(|cell| format!("{cell:>5}"))
}

fn bar(share: f64) -> String {
    let eighths = (share.min(1.0) * (8 * BAR) as f64).round() as usize;
    let part = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    format!("{:BAR$}", "█".repeat(eighths / 8) + part)
}

pub fn title(view: &View) -> String {
    let (loops, span) = (view.loops().count(), view.usage.span);
    format!(
        "{}, process {}, on eventide {}: {loops} loop{}, {} busy over the last {}",
        view.program,
        view.pid,
        view.release,
        if loops == 1 { "" } else { "s" },
        percent(view.usage.busy(), span),
        time(span),
    )
}

/// Two lines of head, and one for each loop.
pub fn loops(view: &View, width: usize, with_bars: bool) -> Vec<String> {
    let figures = Column::figures;
    let columns = [
        Column::text("thread"),
        figures("tid").spare(3),
        figures("busy"),
        Column::text("").spare(6),
        figures("CPU").spare(4),
        figures("polls/s").spare(5),
        figures("p50").under("iteration"),
        figures("p99"),
        figures("max"),
        figures("p50").under("timer lag"),
        figures("p99"),
        figures("max"),
        figures("events"),
        figures("timers").spare(1),
        figures("streams").spare(2),
        figures("buffered").spare(2),
    ];
    let span = view.usage.span;
    let row = |(live, LoopUsage { timed, cpu, .. }): (&Live, &LoopUsage)| {
        let ([median, high, longest], [lag_median, lag_high, lag_longest]) =
            (spread(&timed.iterations), spread(&timed.lateness));
        [
            live.task.name.clone(),
            live.task.tid.to_string(),
            percent(timed.busy, span),
            if with_bars { bar(share(timed.busy, span)) } else { String::new() },
            cpu.map_or("-".into(), |cpu| percent(cpu.min(span), span)),
            count(timed.polls as f64 / seconds(span)),
            median,
            high,
            longest,
            lag_median,
            lag_high,
            lag_longest,
            count(live.events as f64),
            count(live.timers as f64),
            count(live.streams as f64),
            size(live.buffered),
        ]
    };
    table(columns, view.loops().map(row), width)
}

/// Two lines of head, and one for each callback.
pub fn callbacks(view: &View, callbacks: &[Callback], width: usize) -> Vec<String> {
    let figures = Column::figures;
    let columns = [
        figures("time").under("share of the time"),
        figures("on CPU"),
        figures("blocked"),
        figures("calls/s"),
        figures("p50").under("one call"),
        figures("p99").spare(1),
        figures("max"),
        Column::text("callback"),
    ];
    let span = view.usage.span;
    let row = |Callback { name, spent, on_cpu, blocked, .. }: &Callback| {
        let [median, high, longest] = spread(&spent.calls);
        let rate = if spent.started == 0 { "-".into() } else { count(spent.started as f64 / seconds(span)) };
        let [own, on_cpu, blocked] = [spent.own, *on_cpu, *blocked].map(|part| percent(part, span));
        [own, on_cpu, blocked, rate, median, high, longest, name.to_string()]
    };
    table(columns, callbacks.iter().map(row), width)
}

pub fn alerts(view: &View) -> Vec<String> {
    let stall = |id: &Key| view.stalls.get(id);
    let stalls = view.loops().filter_map(|(live, _)| {
        Some(format!(
            "{} has been stalled for {}, in {}",
            live.task,
            time(live.busy_for()?),
            stall(&live.id)?
        ))
    });
    stalls.chain(view.usage.losses()).collect()
}

pub fn plain(view: &View, order: Order) -> String {
    let parts = [
        vec![title(view)],
        loops(view, usize::MAX, false),
        alerts(view),
        callbacks(view, &view.callbacks(None, order), usize::MAX),
    ];
    parts
        .iter()
        .filter(|lines| !lines.is_empty())
        .map(|lines| lines.join("\n"))
        .collect::<Vec<_>>()
        .join("\n\n")
}
