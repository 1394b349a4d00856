//! All the monitors and channels of a study side by side, if it has more than one.

use super::Pages;
use super::curves::{self, Point};
use super::document::Table;
use super::figure::{Figure, Panel, Row};
use super::select::{at_full_width, is_subject};
use super::words::{self, optional};
use crate::group::{distinct, groups};
use crate::study::{Cell, Comparison, Summary, best};
use anyhow::Result;
use protoll_kernels::Part;

/// The ratios over the baseline, and their variants.
fn subjects(summary: &Summary) -> (Vec<&Comparison>, Vec<&str>) {
    let mut shown = best(&summary.comparisons);
    shown.retain(|found| is_subject(found) && found.against_part == Part::Baseline);
    shown.retain(|found| !found.cell.is_own() && found.cell.grain().is_none());
    let names = distinct(shown.iter().map(|found| found.variant.as_str()));
    (shown, names)
}

/// Adds the figure, if there are several variants.
pub fn figure(pages: &mut Pages, summary: &Summary) -> Result<()> {
    let (shown, monitors) = subjects(summary);
    if monitors.len() < 2 {
        return Ok(());
    }
    let workloads = groups(shown.iter().copied(), |found| words::workload(&found.cell));
    let (kernels, others): (Vec<_>, Vec<_>) =
        workloads.into_iter().flat_map(at_full_width).partition(|found| found.cell.class.is_some());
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

pub fn section(pages: &mut Pages, summary: &Summary) {
    let (shown, monitors) = subjects(summary);
    if monitors.len() < 2 {
        return;
    }
    pages.document.heading("The variants side by side");
    let mut table = Table::new(&["cell"], &monitors, &["note"]);
    for cell in groups(shown, |found| &found.cell) {
        let overheads = monitors.iter().map(|name| {
            let found = cell.iter().find(|found| found.variant == *name);
            optional(found, |found| words::percent(found.estimate()))
        });
        let (tone, note) = words::note(cell[0].oversubscribed);
        let name = [cell[0].cell.to_string()].into_iter();
        table.row(tone, name.chain(overheads).chain([note]));
    }
    pages.document.table(table);
}

fn panels(comparisons: &[&Comparison]) -> Vec<Panel> {
    let label = |cell: &Cell| format!("{}, k={}", words::short_workload(cell), cell.threads);
    let points: Vec<_> = comparisons
        .iter()
        .map(|found| Point { curve: found.variant.clone(), ..Point::of(found) })
        .collect();
    let slots = distinct(points.iter().map(|point| label(point.cell)));
    let panel = |points: Vec<&Point>| Panel {
        title: points[0].cell.protocol.clone(),
        slots: slots.clone(),
        joined: false,
        series: curves::series(points, |p| slots.iter().position(|slot| *slot == label(p.cell))),
    };
    groups(&points, |point| &point.cell.protocol).into_iter().map(panel).collect()
}
