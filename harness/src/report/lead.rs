//! The figure that opens a report on one monitor: what checking costs, and what switching costs.

use super::curves::{self, Point, THREADS};
use super::figure::{Figure, Quantity, Row};
use super::{Pages, words};
use crate::study::{Summary, best};
use anyhow::Result;
use protoll_kernels::Part;

const CAPTION: &str = "Against the same channels unchecked is what the checks cost. Against \
    crossbeam is what a program pays to move from plain channels. Bars are 95% intervals of the typical \
    step. Only thread counts with a core each are drawn as measured; a band is a model of the checks' cost.";

/// A panel for each kernel. `line` is the bound to draw across them.
pub fn figure(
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
    let modelled = modelled.map(|found| Point {
        cell: &found.cell,
        curve: format!("{}, model", found.cell.protocol),
        look: usize::from(found.cell.protocol == "ring"),
        estimate: found.band(),
        oversubscribed: false,
        is_model: true,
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
