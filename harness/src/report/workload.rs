//! The section of one workload and class: its figure, every ratio, and every time.

use super::Pages;
use super::curves::{self, Point, THREADS};
use super::document::{ABSENT, Record};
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
        let ratios = summary.comparisons.iter().filter(|c| here(&c.cell));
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
        pages.document.table(ratios.map(|it| ratio_row(place(study, &it.cell, it.shard), it)));
        pages.document.table(times.iter().map(|it| time_row(place(study, &it.cell, it.shard), it)));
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
    let curves_of = |y_label, value: fn(&Timing) -> Option<Estimate>| {
        // `control` is a second `baseline`, and would only hide it.
        let shown = times.iter().filter(|timing| timing.part != Part::Control);
        let points = shown.filter_map(|timing| {
            let look = curves::look(&timing.variant, timing.custom);
            let point = Point::new(&timing.cell, timing.variant.clone(), look, value(timing)?);
            Some(Point { oversubscribed: timing.oversubscribed, ..point })
        });
        let panels = by_protocol(&points.collect::<Vec<_>>());
        Row { y_label, quantity: Quantity::Amount, line: None, panels }
    };
    let mut rows = Vec::new();
    if cell.is_kernel() || cell.is_own() {
        rows.push(curves_of("time (ms)", |timing| Some(timing.seconds.map(|time| time * 1e3))));
        let real = times.iter().filter(|timing| !timing.oversubscribed);
        if distinct(real.map(|timing| timing.cell.threads)).len() > 2 {
            rows.push(curves_of("speed-up over the fewest threads", |timing| timing.speedup));
        }
    } else {
        rows.push(curves_of("time per action (ns)", |timing| timing.ns_per_action));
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

/// The columns that both tables start with.
fn place(study: &Study, cell: &Cell, shard: usize) -> Record {
    let grain = cell.grain().and(cell.class.as_ref()).map(|time| format!(", {time}"));
    let protocol = cell.protocol.clone() + &grain.unwrap_or_default();
    let shown = |is_shown: bool, value: String| if is_shown { value } else { ABSENT.to_owned() };
    Record::of("protocol", shown(cell.has_threads(), protocol))
        .name("k", shown(cell.has_threads(), cell.threads.to_string()))
        .name("shard", shown(study.hosts.len() > 1, shard.to_string()))
}

fn ratio_row(row: Record, found: &Comparison) -> Record {
    let cpu = found.metric(Metric::Cpu).filter(|_| found.method == Method::Whole);
    let actions = Some(found.actions).filter(|&all| all > 0);
    row.name("ratio of", found.pair())
        .name("method", found.method)
        .number("ratio [95%]", words::ratio(found.estimate()))
        .number("ratio of totals [95%]", words::ratio(found.total()))
        .number("CPU ratio", optional(cpu, |cpu| format!("{:.3}", cpu.ratio.value)))
        .number("noise floor [95%]", optional(found.noise_floor, words::ratio))
        .number("pairs", found.pairs)
        .number("actions per run", optional(actions, |all| all.to_string()))
        .number("ns per action", optional(found.ns_per_action, words::amount))
        .number("extra ns", optional(found.extra_ns_per_action, words::amount))
        .number("context switches", optional(found.context_switches, |it| format!("{it:.1}")))
        .number("stolen", optional(found.stolen_share, |share| format!("{:.1}%", 100.0 * share)))
        .remark("verdict", words::verdict(found))
}

fn time_row(row: Record, timing: &Timing) -> Record {
    row.name("variant", &timing.variant)
        .number("time (ms) [95%]", words::amounts(timing.seconds.map(|time| time * 1e3)))
        .number("speed-up [95%]", optional(timing.speedup, words::amounts))
        .number("ns per action [95%]", optional(timing.ns_per_action, words::amounts))
        .number("peak memory", optional(timing.peak_bytes, words::bytes))
        .number("runs", timing.runs)
        .number("context switches", optional(timing.context_switches, |it| format!("{it:.1}")))
        .remark("note", words::note(timing.oversubscribed))
}
