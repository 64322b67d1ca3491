//! How a trace fared.

use std::sync::Arc;
use std::time::Duration;

use super::{Page, Report, Table, Value, amount, counted, grouped, in_units, percent};
use crate::control::owner_of;
use crate::simulate::replay::{Fate, Gauge, Job, Replay, Stay, jobs};

pub(crate) fn report(replay: Replay) -> Report {
    let replay = Arc::new(replay);
    let mut report = Report::new(replay.world.clone(), count(&replay, Fate::Placed) == replay.stays.len())
        .entry("pods", replay.stays.len());
    for (name, fate) in
        ["placed", "abandoned", "unschedulable", "preempted", "rejected", "skipped"].into_iter().zip(Fate::ALL)
    {
        report = report.entry(name, count(&replay, fate));
    }
    report = report.entry("duration", replay.meter.duration()).entry("most_waiting", replay.meter.most_waiting);
    let waits = ["mean_wait", "median_wait", "p90_wait", "p99_wait", "longest_wait"];
    let completions =
        ["mean_completion", "median_completion", "p90_completion", "p99_completion", "longest_completion"];
    let figures = spread(&replay, Stay::wait).into_iter().chain(spread(&replay, Stay::completion));
    waits
        .into_iter()
        .chain(completions)
        .zip(figures)
        .fold(report, |report, (name, figure)| report.entry(name, figure))
        .with_table("pods", &replay, pods)
        .with_table("utilisation", &replay, |it| utilisation(it))
        .with_table("resources", &replay, resources)
        .with_table("waits", &replay, |it| waits_by_size(it))
        .with_table("curve", &replay, curve)
        .with_page(&replay, write)
        .with_gpus(replay.mix.clone())
}

fn count(replay: &Replay, fate: Fate) -> usize {
    replay.stays.iter().filter(|stay| stay.fate == fate).count()
}

fn spread(replay: &Replay, time: fn(&Stay) -> Option<Duration>) -> [f64; 5] {
    summed_up(replay.stays.iter().filter_map(time).collect())
}

/// The mean, the median, the 90th and 99th percentiles and the longest, in seconds.
fn summed_up(mut times: Vec<Duration>) -> [f64; 5] {
    times.sort_unstable();
    let at = |share: f64| {
        times.get(((times.len() as f64 * share).ceil() as usize).saturating_sub(1)).map_or(0.0, Duration::as_secs_f64)
    };
    let mean = times.iter().map(Duration::as_secs_f64).fold(0.0, |sum, time| sum + time) / times.len().max(1) as f64;
    [mean, at(0.5), at(0.9), at(0.99), at(1.0)]
}

fn curve(replay: &Arc<Replay>) -> Table {
    Table::within(replay, |it| &it.curve)
        .float("arrived", |point| point.arrived)
        .float("allocated", |point| point.allocated)
        .float("fragmented", |point| point.fragmented)
        .finish()
}

/// Each size of gang, with how many have it, how many of them started, and how long those waited.
fn by_size(replay: &Replay) -> Vec<(usize, usize, usize, [f64; 5])> {
    let row = |jobs: &[Job]| {
        let waits = Vec::from_iter(jobs.iter().filter_map(|job| job.wait));
        (jobs[0].size, jobs.len(), waits.len(), summed_up(waits))
    };
    jobs(&replay.stays).chunk_by(|one, next| one.size == next.size).map(row).collect()
}

fn waits_by_size(replay: &Replay) -> Table {
    let table =
        Table::of(by_size(replay)).integer("size", |it| it.0).integer("gangs", |it| it.1).integer("started", |it| it.2);
    let columns = ["mean_wait", "median_wait", "p90_wait", "p99_wait", "longest_wait"].into_iter().enumerate();
    columns.fold(table, |table, (at, name)| table.float(name, move |it| (it.2 > 0).then_some(it.3[at]))).finish()
}

fn pods(replay: &Arc<Replay>) -> Table {
    let seconds = |time: Option<Duration>| time.map(|time| time.as_secs_f64());
    Table::within(replay, |it| &it.stays)
        .text("namespace", |stay| stay.pod.namespace())
        .text("name", |stay| &stay.pod.name)
        .text_in("workload", replay.clone(), |it, stay| Some(&owner_of(&it.world.snapshot, &stay.pod)?.name))
        .text("status", |stay| stay.fate.name())
        .optional_text("node", |stay| stay.pod.node.as_deref())
        .float("arrival", |stay| stay.arrival.as_secs_f64())
        .float("start", move |stay| seconds(stay.start))
        .float("departure", move |stay| seconds(stay.departure))
        .float("wait", move |stay| seconds(stay.wait()))
        .optional_text("message", |stay| stay.message.as_deref())
        .finish()
}

fn utilisation(replay: &Replay) -> Table {
    let samples = || replay.meter.samples.iter();
    let mut columns = vec![
        ("time".to_owned(), samples().map(|it| it.time.into()).collect::<Vec<Value>>()),
        ("running".to_owned(), samples().map(|it| it.running.into()).collect()),
        ("waiting".to_owned(), samples().map(|it| it.waiting.into()).collect()),
    ];
    let shares = |(index, gauge): (usize, &Gauge)| {
        (gauge.resource.to_string(), samples().map(|it| (it.requested[index] / gauge.allocatable).into()).collect())
    };
    columns.extend(replay.meter.gauges.iter().enumerate().map(shares));
    Table::from_columns(columns).expect("each column has every sample")
}

fn resources(replay: &Arc<Replay>) -> Table {
    let duration = replay.meter.duration();
    Table::within(replay, |it| &it.meter.gauges)
        .text("resource", |gauge| &gauge.resource)
        .float("allocatable", |gauge| in_units(&gauge.resource, gauge.allocatable))
        .float("mean", move |gauge| gauge.mean(duration) / gauge.allocatable)
        .float("peak", |gauge| gauge.peak / gauge.allocatable)
        .finish()
}

fn write(replay: &Replay, page: &mut Page) {
    let (meter, fates) = (&replay.meter, Fate::ALL.into_iter().filter(|fate| count(replay, *fate) > 0));
    let fates: Vec<_> =
        fates.map(|fate| format!("{} {}", grouped(count(replay, fate)), fate.name().to_lowercase())).collect();
    let (pods, fates) = (counted(replay.stays.len(), "pod"), fates.join(", "));
    if replay.curve.is_empty() {
        page.line(format_args!("{pods} over {} s: {fates}.", grouped(meter.duration() as usize)));
        for (title, times) in [("Waits", spread(replay, Stay::wait)), ("Completions", spread(replay, Stay::completion))]
        {
            let [mean, median, _, high, longest] = times.map(|seconds| (seconds * 10.0).round() / 10.0);
            page.line(format_args!(
                "{title}: mean {mean} s, median {median} s, 99th percentile {high} s, longest {longest} s."
            ));
        }
        page.line(format_args!("At most {} waited at one time.", counted(meter.most_waiting, "pod")));
    } else {
        page.line(format_args!("{pods} offered once each: {fates}."));
    }
    let row = |it: &Gauge| {
        [
            it.resource.to_string(),
            amount(&it.resource, it.allocatable),
            percent(it.mean(meter.duration()), it.allocatable),
            percent(it.peak, it.allocatable),
        ]
    };
    page.gap();
    page.grid("resources", ["resource", "allocatable", "mean", "peak"], meter.gauges.iter().map(row));
    if replay.stays.iter().any(|stay| stay.pod.rules().gang.is_some()) {
        let row = |(size, gangs, started, [mean, .., longest]): (_, _, _, [f64; 5])| {
            [grouped(size), grouped(gangs), grouped(started), format!("{mean:.1} s"), format!("{longest:.1} s")]
        };
        page.gap();
        page.grid(
            "waits",
            ["gang size", "gangs", "started", "mean wait", "longest"],
            by_size(replay).into_iter().map(row),
        );
    }
}
