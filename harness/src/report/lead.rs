//! The figure that opens a report. For one monitor it shows what checking costs, and what switching
//! costs. Several monitors or channels stand side by side, in a table too.

use super::curves::{self, Point, THREADS};
use super::document::Record;
use super::figure::{Figure, Panel, Quantity, Row};
use super::select::{at_full_width, is_subject};
use super::{Pages, words};
use crate::group::{distinct, groups};
use crate::study::{Cell, Comparison, Summary, best};
use anyhow::Result;
use protoll_kernels::Part;

const CAPTION: &str = "Against the same channels unchecked is what the checks cost. Against \
    crossbeam is what a program pays to move from plain channels. Bars are 95% intervals of the typical \
    step. Only thread counts with a core each are drawn as measured; a band is a model of the checks' cost.";

/// A panel for each kernel. `line` is the bound to draw across them.
pub fn of_one(
    pages: &mut Pages,
    file: &str,
    summary: &Summary,
    monitor: &str,
    line: Option<(f64, String)>,
) -> Result<()> {
    let mut shown = best(&summary.comparisons);
    shown.retain(|found| {
        found.variant == monitor && found.cell.is_kernel() && !found.oversubscribed
    });
    let measured = shown.iter().map(|found| {
        let is_switch = found.against_part == Part::Baseline;
        let what = if is_switch { "crossbeam" } else { "unchecked channels" };
        let look = usize::from(found.cell.protocol == "ring") + 2 * usize::from(is_switch);
        Point {
            curve: format!("{}, against {what}", found.cell.protocol),
            look,
            ..Point::of(found)
        }
    });
    let modelled =
        summary.projections.iter().filter(|it| it.variant == monitor && it.cell.is_kernel());
    let modelled = modelled.map(|found| {
        let Cell { protocol, .. } = &found.cell;
        let (curve, look) = (format!("{protocol}, model"), usize::from(protocol == "ring"));
        Point { is_model: true, ..Point::new(&found.cell, curve, look, found.band()) }
    });
    let points = Vec::from_iter(measured.chain(modelled));
    let mut panels = curves::panels(&points, words::workload).into_iter();
    let rows = (0..panels.len().div_ceil(2)).map(|_| Row {
        y_label: "overhead",
        quantity: Quantity::PlainOverhead,
        line: line.clone(),
        panels: panels.by_ref().take(2).collect(),
    });
    let title = "Overhead of monitoring the NAS kernels".to_owned();
    pages.figure(file, CAPTION, Figure { title, x_label: THREADS, rows: rows.collect() })
}

/// The ratios over the baseline, and their variants, if those are several.
fn subjects(summary: &Summary) -> Option<(Vec<&Comparison>, Vec<&str>)> {
    let mut shown = best(&summary.comparisons);
    shown.retain(|found| is_subject(found) && found.against_part == Part::Baseline);
    shown.retain(|found| !found.cell.is_own() && found.cell.grain().is_none());
    let names = distinct(shown.iter().map(|found| found.variant.as_str()));
    (names.len() > 1).then_some((shown, names))
}

/// Adds the figure, if there are several variants.
pub fn of_several(pages: &mut Pages, summary: &Summary) -> Result<()> {
    let Some((shown, _)) = subjects(summary) else { return Ok(()) };
    let (kernels, others): (Vec<_>, Vec<_>) =
        at_full_width(shown).into_iter().partition(|found| found.cell.class.is_some());
    let row = |shown: &Vec<&Comparison>| {
        let (y_label, quantity) = curves::axis(&shown.first()?.cell);
        let line = curves::budget_line(summary.budget);
        Some(Row { y_label, quantity, line, panels: panels(shown) })
    };
    let rows = [kernels, others].iter().filter_map(row).collect();
    let title = "Each variant against plain crossbeam channels".to_owned();
    let caption = "Each variant over baseline, by the typical step, at the most threads that had a core each. Bars \
                   are 95% intervals.";
    pages.figure("monitors", caption, Figure { title, x_label: "workload and threads", rows })
}

pub fn side_by_side(pages: &mut Pages, summary: &Summary) {
    let Some((shown, monitors)) = subjects(summary) else { return };
    pages.document.heading("The variants side by side");
    pages.document.table(groups(shown, |found| &found.cell).iter().map(|cell| {
        let row = monitors.iter().fold(Record::of("cell", &cell[0].cell), |row, name| {
            let found = cell.iter().find(|found| found.variant == *name);
            row.number(name, words::optional(found, |found| words::percent(found.estimate())))
        });
        row.remark("note", words::note(cell[0].oversubscribed))
    }));
}

fn panels(comparisons: &[&Comparison]) -> Vec<Panel> {
    let label = |cell: &Cell| format!("{}, k={}", words::short_workload(cell), cell.threads);
    let points: Vec<_> = comparisons
        .iter()
        .map(|found| Point { curve: found.variant.clone(), ..Point::of(found) })
        .collect();
    let slots = distinct(points.iter().map(|point| label(point.cell)));
    let panel =
        |same: Vec<&Point>| curves::panel(same[0].cell.protocol.clone(), same, &slots, label);
    groups(&points, |point| &point.cell.protocol).into_iter().map(panel).collect()
}
