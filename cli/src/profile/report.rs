//! The tables that `eventide profile` prints.

use std::cmp::Reverse;

use super::{Profile, Unfinished};
use crate::probe::{Callee, LoopUsage, Spent};
use crate::text::{Column, percent, time, whole_table};

fn columns<const N: usize>(titles: [&'static str; N]) -> [Column; N] {
    std::array::from_fn(|index| if index == N - 1 { Column::text } else { Column::figures }(titles[index]))
}

pub fn render(profile: &Profile) -> String {
    let usage = &profile.usage;
    let (work, mut callbacks): (Vec<_>, Vec<_>) =
        usage.by_callee().into_iter().partition(|(callee, _)| matches!(callee, Callee::Work(_)));
    for (callee, spent) in &mut callbacks {
        for call in profile.unfinished.iter().filter(|call| call.callee == *callee) {
            let duration = call.duration.unwrap_or(0);
            spent.calls.total = spent.calls.total.saturating_add(duration.min(usage.span));
            spent.calls.longest = spent.calls.longest.max(duration);
        }
        // Of a call that began before it could be timed, only this is known.
        spent.calls.total = spent.calls.total.max(spent.own);
    }
    callbacks.retain(|(callee, spent)| *callee != Callee::Unknown || spent.own >= usage.span / 1000);
    callbacks.sort_by_key(|(_, spent)| Reverse(spent.calls.total));

    let mut parts = vec![format!("\neventide: profile of {}\n", time(usage.span))];
    let callback_row = |(callee, Spent { started, calls, .. }): &(Callee, Spent)| {
        let (mean, title) = (calls.total / started.max(&1), profile.names[callee].to_string());
        [started.to_string(), time(calls.total), time(mean), time(calls.longest), title]
    };
    parts.push(match callbacks.is_empty() {
        true => "No callback ran.\n".into(),
        false => whole_table(
            columns(["calls", "total", "mean", "longest", "callback"]),
            callbacks.iter().map(callback_row),
        ),
    });
    if !usage.loops.is_empty() {
        let in_callbacks = callbacks.iter().fold(0u64, |sum, (_, spent)| sum.saturating_add(spent.own));
        let work = work.iter().map(|(callee, spent)| (spent.own, profile.names[callee].function.clone()));
        let rows = [(in_callbacks, "the callbacks above".into())].into_iter().chain(work);
        let rows = rows.map(|(own, title)| [percent(own, usage.busy()), time(own), title]);
        parts.push(whole_table(columns(["share", "time", "of the busy time"]), rows));
        let head = ["pid", "thread", "polls", "busy", "timers", "mean late", "most late", "loop"];
        parts.push(whole_table(columns(head), usage.loops.iter().map(loop_row)));
    }
    let unfinished = profile.unfinished.iter().map(|call| unfinished_line(call, profile));
    let notes: String = unfinished.chain(usage.losses()).map(|line| line + "\n").collect();
    parts.extend(Some(notes).filter(|notes| !notes.is_empty()));
    parts.join("\n")
}

fn loop_row(LoopUsage { timed, .. }: &LoopUsage) -> [String; 8] {
    let lateness = &timed.lateness;
    let late = |nanoseconds| if lateness.count() == 0 { "-".into() } else { time(nanoseconds) };
    [
        timed.thread.pid.to_string(),
        timed.thread.tid.to_string(),
        timed.polls.to_string(),
        percent(timed.busy, timed.busy.saturating_add(timed.waited)),
        timed.expired_timers.to_string(),
        late(lateness.total / lateness.count().max(1)),
        late(lateness.longest),
        format!("{} ({})", timed.program, timed.library),
    ]
}

fn unfinished_line(Unfinished { thread, callee, duration, .. }: &Unfinished, profile: &Profile) -> String {
    let after = duration.map(|duration| format!(" after {}", time(duration))).unwrap_or_default();
    let name = &profile.names[callee].function;
    let place = thread.map(|thread| format!(", in thread {} of process {}", thread.tid, thread.pid));
    format!("{name} had not returned{after}{}.", place.unwrap_or_default())
}
