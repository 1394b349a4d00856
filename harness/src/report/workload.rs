//! The section of one workload and class: its figure, every ratio, and every time.

use super::Pages;
use super::curves::{self, Point, THREADS};
use super::document::{ABSENT, Table, Tone};
use super::figure::{Figure, Quantity, Row};
use super::select::{best, distinct, groups, observes};
use super::words::{self, optional};
use crate::stats::Estimate;
use crate::study::{Cell, Comparison, Study, Summary, Timing};
use anyhow::Result;

pub fn sections(pages: &mut Pages, study: &Study, summary: &Summary) -> Result<()> {
    let ratios = summary.comparisons.iter().map(|found| &found.cell);
    let cells = ratios.chain(summary.times.iter().map(|timing| &timing.cell));
    for cells in groups(cells, |cell| (&cell.workload, &cell.class)) {
        let first = cells[0];
        let here = |cell: &Cell| cell.workload == first.workload && cell.class == first.class;
        let ratios: Vec<_> = summary.comparisons.iter().filter(|c| here(&c.cell)).collect();
        let best: Vec<_> =
            best(&summary.comparisons).into_iter().filter(|c| here(&c.cell)).collect();
        let times: Vec<_> = summary.times.iter().filter(|timing| here(&timing.cell)).collect();

        pages.document.heading(words::workload(first));
        if let Some(figure) = figure(first, &best, &times, summary.budget) {
            pages.figure(&words::workload(first).replace(" class", ""), caption(first), &figure)?;
        }
        let merged = study.hosts.len() > 1;
        pages.document.table(ratio_table(&ratios, merged));
        pages.document.table(time_table(&times, merged));
    }
    Ok(())
}

fn caption(cell: &Cell) -> &'static str {
    match cell.workload.as_str() {
        "idle" => "Empty phases on real threads: only communication. Bars are 95% intervals.",
        "solo" => "One thread plays all k workers: the cost of an action. Bars are 95% intervals.",
        _ => {
            "Times are medians of whole runs. Overheads are from interleaved runs where the study \
             has them. Bars are 95% intervals."
        }
    }
}

fn figure(cell: &Cell, best: &[&Comparison], times: &[&Timing], budget: f64) -> Option<Figure> {
    let by_protocol = |points: &[Point]| curves::panels(points, |cell| cell.protocol.clone());
    let time_row = |y_label, value: fn(&Timing) -> Option<Estimate>| {
        // `control` is a second `baseline`, and would only hide it.
        let shown = times.iter().filter(|timing| timing.variant != "control");
        let points = shown.filter_map(|timing| {
            Some(Point {
                cell: &timing.cell,
                curve: timing.variant.clone(),
                look: curves::look(&timing.variant),
                estimate: value(timing)?,
                oversubscribed: timing.oversubscribed,
            })
        });
        let panels = by_protocol(&points.collect::<Vec<_>>());
        Row { y_label, quantity: Quantity::Amount, line: None, panels }
    };
    let mut rows = Vec::new();
    if cell.class.is_some() {
        rows.push(time_row("time (ms)", |timing| Some(timing.seconds.map(|time| time * 1e3))));
        let real = times.iter().filter(|timing| !timing.oversubscribed);
        if distinct(real.map(|timing| timing.cell.threads)).len() > 2 {
            rows.push(time_row("speed-up over the fewest threads", |timing| timing.speedup));
        }
    } else {
        rows.push(time_row("time per action (ns)", |timing| timing.ns_per_action));
    }

    // One monitor has both its ratios in one row. Several need a row for each ratio.
    let monitors = distinct(best.iter().map(|found| &found.variant).filter(|name| observes(name)));
    let implied = |found: &Comparison| ["rayon", "unchecked"].contains(&found.variant.as_str());
    let shown = best.iter().filter(|found| monitors.is_empty() || !implied(found));
    for row in groups(shown, |found| monitors.len() > 1 && found.against == "unchecked") {
        let points = row.into_iter().map(|found| match Point::of(found) {
            point if monitors.len() == 1 && found.against == "unchecked" => {
                Point { look: curves::look("unchecked"), ..point }
            }
            point => point,
        });
        let points: Vec<_> = points.collect();
        let (y_label, quantity) = curves::axis(cell);
        let line = curves::budget_line(budget);
        rows.push(Row { y_label, quantity, line, panels: by_protocol(&points) });
    }
    curves::figure(words::workload(cell), THREADS, rows)
}

fn ratio_table(ratios: &[&Comparison], merged: bool) -> Table {
    let mut table = Table::new(
        &["protocol", "k", "shard", "ratio of", "method"],
        &[
            "ratio [95%]",
            "ratio of totals",
            "noise floor [95%]",
            "pairs",
            "actions per run",
            "ns per action",
            "extra ns",
            "context switches",
        ],
        &["verdict"],
    );
    for found in ratios {
        let (tone, verdict) = words::verdict(found);
        let values = [
            found.cell.protocol.clone(),
            found.cell.threads.to_string(),
            shard(found.shard, merged),
            words::pair(found),
            found.method.name().to_owned(),
            words::ratio(found.estimate()),
            format!("{:.4}", found.total_ratio),
            optional(found.noise_floor, words::ratio),
            found.pairs.to_string(),
            found.actions.to_string(),
            optional(found.ns_per_action, words::amount),
            optional(found.extra_ns_per_action, words::amount),
            optional(found.context_switches, |switches| format!("{switches:.1}")),
            verdict,
        ];
        table.row(tone, values);
    }
    table
}

fn time_table(times: &[&Timing], merged: bool) -> Table {
    let mut table = Table::new(
        &["protocol", "k", "shard", "variant"],
        &["time (ms) [95%]", "speed-up [95%]", "ns per action [95%]", "runs", "context switches"],
        &["note"],
    );
    for timing in times {
        let (tone, note) = if timing.oversubscribed {
            (Tone::Muted, "oversubscribed")
        } else {
            (Tone::Plain, ABSENT)
        };
        let values = [
            timing.cell.protocol.clone(),
            timing.cell.threads.to_string(),
            shard(timing.shard, merged),
            timing.variant.clone(),
            words::amounts(timing.seconds.map(|time| time * 1e3)),
            optional(timing.speedup, words::amounts),
            optional(timing.ns_per_action, words::amounts),
            timing.runs.to_string(),
            optional(timing.context_switches, |switches| format!("{switches:.1}")),
            note.to_owned(),
        ];
        table.row(tone, values);
    }
    table
}

fn shard(shard: usize, merged: bool) -> String {
    optional(merged.then_some(shard), |shard| shard.to_string())
}
