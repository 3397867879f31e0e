//! The names, labels and meanings of the metrics.

use anyhow::Result;
use prometheus::TextEncoder;
use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};

use super::{LoopSums, Sums};
use crate::clock::seconds;
use crate::probe::layout::BOUNDS;
use crate::probe::{Live, Tally, Target};

type Labels = Vec<(&'static str, String)>;

enum Value<'a> {
    Counter(f64),
    Gauge(f64),
    Histogram(&'a Tally),
}

/// Of the library's buckets, those that end at 1, 2.5 and 5 times a power of ten, from 10 us to 10 s.
fn histogram(tally: &Tally) -> Histogram {
    let (mut histogram, mut buckets, mut below) = (Histogram::default(), Vec::new(), 0u64);
    for (index, (&bound, count)) in BOUNDS.iter().zip(tally.buckets).enumerate() {
        below = below.saturating_add(count);
        if [0, 4, 7].contains(&(index % 10)) && (10_000..=10_000_000_000).contains(&bound) {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(seconds(bound));
            bucket.set_cumulative_count(below);
            buckets.push(bucket);
        }
    }
    histogram.set_bucket(buckets);
    histogram.set_sample_count(tally.count());
    histogram.set_sample_sum(seconds(tally.total));
    histogram
}

fn family<'a>(name: &str, help: &str, series: impl IntoIterator<Item = (Labels, Value<'a>)>) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(format!("eventide_{name}"));
    family.set_help(help.into());
    for (labels, value) in series {
        let pair = |(name, value): (&str, String)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value);
            pair
        };
        let mut metric = Metric::from_label(labels.into_iter().map(pair).collect());
        family.set_field_type(match value {
            Value::Counter(value) => {
                let mut counter = Counter::default();
                counter.set_value(value);
                metric.set_counter(counter);
                MetricType::COUNTER
            }
            Value::Gauge(value) => {
                let mut gauge = Gauge::default();
                gauge.set_value(value);
                metric.set_gauge(gauge);
                MetricType::GAUGE
            }
            Value::Histogram(tally) => {
                metric.set_histogram(histogram(tally));
                MetricType::HISTOGRAM
            }
        });
        family.mut_metric().push(metric);
    }
    family
}

pub fn render(target: &Target, sums: &Sums) -> Result<String> {
    use Value::{Counter, Gauge, Histogram};
    let of_loops = |name: &str, help, value: for<'a> fn(&Live, &'a LoopSums) -> Value<'a>| {
        let series = sums.loops.values().map(|(live, sums)| {
            let labels = [("library", live.library.into()), ("loop", live.id.1.to_string())];
            ([&labels[..], &[("thread", live.task.name.clone())]].concat(), value(live, sums))
        });
        family(&format!("loop_{name}"), help, series)
    };
    let callbacks = || sums.callbacks.iter().map(|(name, spent)| (vec![("callback", name.clone())], spent));
    let process = &target.process;
    let info = vec![
        ("pid", process.pid.to_string()),
        ("program", process.name.clone()),
        ("version", target.release.clone()),
    ];
    let mut families = vec![
        family(
            "process_info",
            "The process, and the release of eventide that it runs on.",
            [(info, Gauge(1.0))],
        ),
        family(
            "observed_seconds_total",
            "Time that the counters cover.",
            [(vec![], Counter(seconds(sums.span)))],
        ),
        of_loops("busy_seconds_total", "Time not spent waiting for events.", |_, sums| {
            Counter(seconds(sums.busy))
        }),
        of_loops("cpu_seconds_total", "Time that the loop's thread ran on a CPU.", |_, sums| {
            Counter(seconds(sums.cpu))
        }),
        of_loops("polls_total", "Times that the loop asked the kernel for events.", |_, sums| {
            Counter(sums.polls as f64)
        }),
        of_loops("iteration_seconds", "From the return of one poll to the next poll.", |_, sums| {
            Histogram(&sums.iterations)
        }),
        of_loops("lag_seconds", "From a timer's deadline to its callback.", |_, sums| {
            Histogram(&sums.lateness)
        }),
        of_loops("stall_seconds", "Length so far of the iteration that is running, or 0.", |live, _| {
            Gauge(seconds(live.busy_for().unwrap_or(0)))
        }),
        of_loops("events", "Events or watchers that wait for something other than a time.", |live, _| {
            Gauge(live.events as f64)
        }),
        of_loops("timers", "Timers and timeouts that are set.", |live, _| Gauge(live.timers as f64)),
        of_loops("streams", "Open bufferevents.", |live, _| Gauge(live.streams as f64)),
        of_loops(
            "buffered_bytes",
            "Bytes that bufferevents hold, in whole KiB for each buffer.",
            |live, _| Gauge(live.buffered as f64),
        ),
        family(
            "callback_calls_total",
            "Calls of a callback.",
            callbacks().map(|(labels, spent)| (labels, Counter(spent.started as f64))),
        ),
        family(
            "callback_seconds_total",
            "Time in a callback, less that in callbacks nested in it.",
            callbacks().map(|(labels, spent)| (labels, Counter(seconds(spent.own)))),
        ),
        family(
            "work_seconds_total",
            "Busy time that is in no callback.",
            sums.work.iter().map(|(kind, own)| (vec![("work", kind.clone())], Counter(seconds(*own)))),
        ),
    ];
    families.retain(|family| !family.get_metric().is_empty());
    Ok(TextEncoder::new().encode_to_string(&families)?)
}
