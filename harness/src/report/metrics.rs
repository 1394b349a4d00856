//! The section on what a study measures beside time.

use super::Pages;
use super::curves::{self, Point};
use super::document::Record;
use super::figure::{Figure, Quantity, Row};
use super::select::{at_full_width, is_subject};
use super::words::{self, optional};
use crate::group::distinct;
use crate::study::{Measured, Metric, Summary, Verdict, best};
use anyhow::Result;
use protoll_kernels::Part;

/// `261 MiB (52.1×)`.
pub fn figure_and_ratio(found: &Measured) -> String {
    let value = match found.metric {
        Metric::Memory => words::bytes(found.value),
        Metric::Instructions | Metric::Cycles => format!("{:.3e}", found.value),
        _ => words::time(found.value),
    };
    let verdict =
        found.verdict.filter(|it| *it != Verdict::Within).map(|it| format!(", {}", it.name()));
    format!("{value} ({}×{})", words::amount(found.ratio.value), verdict.unwrap_or_default())
}

pub fn section(pages: &mut Pages, summary: &Summary) -> Result<()> {
    let mut shown = best(&summary.comparisons);
    // Older studies have only CPU time, which their workloads' tables give.
    if shown.iter().flat_map(|found| &found.metrics).all(|it| it.metric == Metric::Cpu) {
        return Ok(());
    }
    shown.retain(|found| found.against_part == Part::Baseline && !found.metrics.is_empty());
    pages.document.heading("More than time");

    let subjects = shown.iter().copied().filter(|found| is_subject(found) && found.cell.has_work());
    let mut widest = at_full_width(subjects);
    widest.retain(|found| !found.oversubscribed && found.cell.grain().is_none());
    let slots = distinct(widest.iter().map(|found| words::short_workload(&found.cell)));
    let is_one_protocol = distinct(widest.iter().map(|found| &found.cell.protocol)).len() == 1;
    let panel = |metric: Metric| {
        let points = Vec::from_iter(widest.iter().filter_map(|found| {
            let point = Point { estimate: found.metric(metric)?.ratio, ..Point::of(found) };
            let is_ring = found.cell.protocol == "ring" && !is_one_protocol;
            let curve = format!("{}{}", found.variant, if is_ring { ", ring" } else { "" });
            Some(Point { curve, look: point.look + 8 * usize::from(is_ring), ..point })
        }));
        let title = metric.title().to_owned();
        (!points.is_empty()).then(|| curves::panel(title, &points, &slots, words::short_workload))
    };
    let pairs = [
        [Metric::Memory, Metric::Cpu],
        [Metric::P99, Metric::Longest],
        [Metric::Instructions, Metric::Cycles],
    ];
    let rows = pairs.map(|pair| Row {
        y_label: "over the baseline",
        quantity: Quantity::Ratio,
        line: None,
        panels: pair.into_iter().filter_map(panel).collect(),
    });
    let caption = "Each variant over the baseline, at the most threads that had a core each. Bars are 95% intervals.";
    let title = "More than time".to_owned();
    pages.figure("metrics", caption, Figure { title, x_label: "workload", rows: rows.into() })?;

    pages.document.paragraph(
        "Each variant's own figure, and its ratio to the baseline's. Memory, CPU time and counters are from \
         whole runs, each in a process of its own. A stall of the host's is often the longest step.",
    );
    pages.document.table(shown.iter().map(|found| {
        let memory = optional(found.metric(Metric::Memory), |it| words::bytes(it.against));
        let row = Record::of("cell", &found.cell).name("variant", &found.variant);
        let row =
            Metric::ALL.iter().fold(row.number("baseline's memory", memory), |row, &metric| {
                row.number(metric.title(), optional(found.metric(metric), figure_and_ratio))
            });
        row.remark("note", words::note(found.oversubscribed))
    }));
    Ok(())
}
