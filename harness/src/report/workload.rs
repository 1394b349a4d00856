//! The section of one workload and class: its figure, every ratio, and every time.

use super::Pages;
use super::curves::{self, Point, THREADS};
use super::document::{ABSENT, Table};
use super::figure::{Figure, Mark, Panel, Quantity, Row, Series};
use super::select::is_subject;
use super::words::{self, optional};
use crate::group::{distinct, groups};
use crate::stats::Estimate;
use crate::study::{Cell, Comparison, Method, Metric, Study, Summary, Timing, best};
use anyhow::Result;
use protoll_kernels::Part;

pub fn sections(pages: &mut Pages, study: &Study, summary: &Summary) -> Result<()> {
    let ratios = summary.comparisons.iter().map(|found| &found.cell);
    let cells = ratios.chain(summary.times.iter().map(|timing| &timing.cell));
    for cells in groups(distinct(cells), |cell| words::workload(cell)) {
        let first = cells[0];
        let here = |cell: &Cell| cells.contains(&cell);
        let ratios: Vec<_> = summary.comparisons.iter().filter(|c| here(&c.cell)).collect();
        let best: Vec<_> =
            best(&summary.comparisons).into_iter().filter(|c| here(&c.cell)).collect();
        let times: Vec<_> = summary.times.iter().filter(|timing| here(&timing.cell)).collect();

        pages.document.heading(words::workload(first));
        // The grains have their figure in a section of their own.
        if first.grain().is_none() {
            let is_one_count = distinct(cells.iter().map(|cell| cell.threads)).len() == 1;
            let (x_label, rows) = match first.is_own() && is_one_count {
                true => ("variant", Vec::from_iter(own_row(&best, summary.budget))),
                false => (THREADS, rows(first, &best, &times, summary.budget)),
            };
            let figure = Figure { title: words::workload(first), x_label, rows };
            pages.figure(&words::short_workload(first), caption(first), figure)?;
        }
        let merged = study.hosts.len() > 1;
        pages.document.table(ratio_table(&ratios, merged));
        pages.document.table(time_table(&times, merged));
    }
    Ok(())
}

fn caption(cell: &Cell) -> &'static str {
    match cell.workload.as_str() {
        _ if cell.is_own() => {
            "Times are of a step. Overheads are over the baseline. Bars are 95% intervals."
        }
        "idle" => "Empty phases on real threads: only communication. Bars are 95% intervals.",
        "fanout" => "The master on one core, and all k workers on another. Bars are 95% intervals.",
        "solo" => "One thread plays all k workers: the cost of an action. Bars are 95% intervals.",
        _ => {
            "Times are of typical whole runs. Overheads are from interleaved runs where the study \
             has them. Bars are 95% intervals."
        }
    }
}

/// Where a user's workload has one thread count, its variants stand side by side.
fn own_row(best: &[&Comparison], budget: f64) -> Option<Row> {
    let series = ["typical step", "total time"].into_iter().enumerate().map(|(look, name)| {
        let marks = best.iter().enumerate();
        let marks =
            marks.map(|(slot, it)| Mark { slot, estimate: it.figures()[look], shaded: false });
        Series { name: name.to_owned(), look, marks: marks.collect(), is_model: false }
    });
    let panel = Panel {
        title: format!("over {}", best.first()?.against),
        slots: best.iter().map(|found| found.variant.clone()).collect(),
        joined: false,
        series: series.collect(),
    };
    let line = curves::budget_line(budget);
    Some(Row { y_label: "overhead", quantity: Quantity::Overhead, line, panels: vec![panel] })
}

fn rows(cell: &Cell, best: &[&Comparison], times: &[&Timing], budget: f64) -> Vec<Row> {
    let by_protocol = |points: &[Point]| curves::panels(points, |cell| cell.protocol.clone());
    let time_row = |y_label, value: fn(&Timing) -> Option<Estimate>| {
        // `control` is a second `baseline`, and would only hide it.
        let shown = times.iter().filter(|timing| timing.part != Part::Control);
        let points = shown.filter_map(|timing| {
            Some(Point {
                cell: &timing.cell,
                curve: timing.variant.clone(),
                look: curves::look(&timing.variant, timing.custom),
                estimate: value(timing)?,
                oversubscribed: timing.oversubscribed,
                is_model: false,
            })
        });
        let panels = by_protocol(&points.collect::<Vec<_>>());
        Row { y_label, quantity: Quantity::Amount, line: None, panels }
    };
    let mut rows = Vec::new();
    if cell.is_kernel() || cell.is_own() {
        rows.push(time_row("time (ms)", |timing| Some(timing.seconds.map(|time| time * 1e3))));
        let real = times.iter().filter(|timing| !timing.oversubscribed);
        if distinct(real.map(|timing| timing.cell.threads)).len() > 2 {
            rows.push(time_row("speed-up over the fewest threads", |timing| timing.speedup));
        }
    } else {
        rows.push(time_row("time per action (ns)", |timing| timing.ns_per_action));
    }

    // One monitor has both its ratios in one row. Several need a row for each ratio.
    let monitors =
        distinct(best.iter().filter(|found| is_subject(found)).map(|found| &found.variant));
    let implied = |found: &Comparison| matches!(found.part, Part::Reference | Part::Unchecked);
    let shown = best.iter().filter(|found| monitors.is_empty() || !implied(found));
    for row in groups(shown, |found| monitors.len() > 1 && found.against_part == Part::Unchecked) {
        let points = row.into_iter().map(|found| match Point::of(found) {
            point if monitors.len() == 1 && found.against_part == Part::Unchecked => {
                Point { look: curves::look("unchecked", None), ..point }
            }
            point => point,
        });
        let points: Vec<_> = points.collect();
        let (y_label, quantity) = curves::axis(cell);
        let line = curves::budget_line(budget);
        rows.push(Row { y_label, quantity, line, panels: by_protocol(&points) });
    }
    rows
}

fn ratio_table(ratios: &[&Comparison], merged: bool) -> Table {
    let mut table = Table::new(
        &["protocol", "k", "shard", "ratio of", "method"],
        &[
            "ratio [95%]",
            "ratio of totals [95%]",
            "CPU ratio",
            "noise floor [95%]",
            "pairs",
            "actions per run",
            "ns per action",
            "extra ns",
            "context switches",
            "stolen",
        ],
        &["verdict"],
    );
    for found in ratios {
        let (tone, verdict) = words::verdict(found);
        let cpu = found.metric(Metric::Cpu).filter(|_| found.method == Method::Whole);
        let [protocol, threads] = place(&found.cell);
        let values = [
            protocol,
            threads,
            shard(found.shard, merged),
            found.pair(),
            found.method.name().to_owned(),
            words::ratio(found.estimate()),
            words::ratio(found.total()),
            optional(cpu, |cpu| format!("{:.3}", cpu.ratio.value)),
            optional(found.noise_floor, words::ratio),
            found.pairs.to_string(),
            optional(Some(found.actions).filter(|&all| all > 0), |all| all.to_string()),
            optional(found.ns_per_action, words::amount),
            optional(found.extra_ns_per_action, words::amount),
            optional(found.context_switches, |switches| format!("{switches:.1}")),
            optional(found.stolen_share, |share| format!("{:.1}%", 100.0 * share)),
            verdict,
        ];
        table.row(tone, values);
    }
    table
}

fn time_table(times: &[&Timing], merged: bool) -> Table {
    let mut table = Table::new(
        &["protocol", "k", "shard", "variant"],
        &[
            "time (ms) [95%]",
            "speed-up [95%]",
            "ns per action [95%]",
            "peak memory",
            "runs",
            "context switches",
        ],
        &["note"],
    );
    for timing in times {
        let [protocol, threads] = place(&timing.cell);
        let (tone, note) = words::note(timing.oversubscribed);
        let values = [
            protocol,
            threads,
            shard(timing.shard, merged),
            timing.variant.clone(),
            words::amounts(timing.seconds.map(|time| time * 1e3)),
            optional(timing.speedup, words::amounts),
            optional(timing.ns_per_action, words::amounts),
            optional(timing.peak_bytes, words::bytes),
            timing.runs.to_string(),
            optional(timing.context_switches, |switches| format!("{switches:.1}")),
            note,
        ];
        table.row(tone, values);
    }
    table
}

/// A cell's protocol and threads.
fn place(cell: &Cell) -> [String; 2] {
    let grain =
        cell.class.iter().filter(|_| cell.grain().is_some()).map(|time| format!(", {time}"));
    let place = [cell.protocol.clone() + &grain.collect::<String>(), cell.threads.to_string()];
    if cell.has_threads() { place } else { [ABSENT; 2].map(str::to_owned) }
}

fn shard(shard: usize, merged: bool) -> String {
    optional(merged.then_some(shard), |shard| shard.to_string())
}
