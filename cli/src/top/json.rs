//! `top --json`. Times are in seconds.

use serde_json::{Value, json};

use super::view::{Callback, Order, View};
use crate::clock::seconds;
use crate::probe::{Live, LoopUsage, State, Tally};

fn durations(tally: &Tally) -> Value {
    let part = |index: usize| tally.spread().map(|times| seconds(times[index]));
    json!({"count": tally.count(), "median": part(0), "p99": part(1), "longest": part(2)})
}

fn callback(Callback { name, is_work, spent, on_cpu, blocked }: &Callback) -> Value {
    json!({
        "name": name.function,
        "place": name.place,
        "is_callback": !is_work,
        "calls": spent.started,
        "seconds": seconds(spent.own),
        "cpu_seconds": seconds(*on_cpu),
        "blocked_seconds": seconds(*blocked),
        "duration": durations(&spent.calls),
    })
}

pub fn render(view: &View) -> Value {
    let callbacks = |of| view.callbacks(of, Order::Time).iter().map(callback).collect::<Vec<_>>();
    let event_loop = |(live, LoopUsage { timed, cpu, .. }): (&Live, &LoopUsage)| {
        json!({
            "loop": live.id.1,
            "library": live.library,
            "thread": live.task.name,
            "tid": live.task.tid,
            "state": match live.state {
                State::Waiting => "waiting",
                State::Busy | State::BetweenRuns => "busy",
                State::Returned => "not running",
            },
            "busy_for": live.busy_for().map(seconds),
            "busy_seconds": seconds(timed.busy),
            "cpu_seconds": cpu.map(seconds),
            "polls": timed.polls,
            "iteration": durations(&timed.iterations),
            "timer_lag": durations(&timed.lateness),
            "events": live.events,
            "timers": live.timers,
            "streams": live.streams,
            "buffered_bytes": live.buffered,
            "callbacks": callbacks(Some(live.id)),
        })
    };
    json!({
        "pid": view.pid,
        "program": view.program,
        "version": view.release,
        "seconds": seconds(view.usage.span),
        "loops": view.loops().map(event_loop).collect::<Vec<_>>(),
        "callbacks": callbacks(None),
        "dropped_calls": view.usage.dropped_calls,
        "dropped_loops": view.usage.dropped_loops,
    })
}
