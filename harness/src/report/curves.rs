//! Turning a summary's figures into curves against the number of threads.

use super::figure::{Figure, GREY, Mark, Panel, Quantity, Row, Series};
use super::select::{distinct, groups};
use super::words;
use crate::stats::Estimate;
use crate::study::{Cell, Comparison};

/// One point of one curve.
pub struct Point<'a> {
    pub cell: &'a Cell,
    pub curve: String,
    pub look: usize,
    pub estimate: Estimate,
    pub oversubscribed: bool,
    pub is_model: bool,
}

impl Point<'_> {
    pub fn of(comparison: &Comparison) -> Point<'_> {
        Point {
            cell: &comparison.cell,
            curve: words::pair(comparison),
            look: look(&comparison.variant, comparison.custom),
            estimate: comparison.estimate(),
            oversubscribed: comparison.oversubscribed,
            is_model: false,
        }
    }

    pub fn mark(&self, slot: usize) -> Mark {
        Mark { slot, estimate: self.estimate, shaded: self.oversubscribed }
    }
}

/// A variant has the same colour and marker in every figure. `custom` is its place among those that
/// are not built in.
pub fn look(variant: &str, custom: Option<usize>) -> usize {
    if let Some(place) = custom {
        return [26, 27, 28, 45, 9, 15, 32].get(place).copied().unwrap_or(43 + place);
    }
    match variant {
        "monitored" => 0,
        "unchecked" => 1,
        "ltl" => 2,
        "hml" => 3,
        "recorded" => 4,
        "timed" => 5,
        "baseline" | "control" => GREY,
        "causal" => 23,
        "rayon" => 10,
        "paused" => 13,
        _ => 12,
    }
}

/// Gathers points into series. `slot` places each along the horizontal axis.
pub fn series<'a>(
    points: impl IntoIterator<Item = &'a Point<'a>>,
    slot: impl Fn(&Point) -> Option<usize>,
) -> Vec<Series> {
    let curve = |points: Vec<&Point>| {
        let mut marks: Vec<_> = points.iter().filter_map(|p| Some(p.mark(slot(p)?))).collect();
        marks.sort_by_key(|mark| mark.slot);
        let Point { ref curve, look, is_model, .. } = *points[0];
        Series { name: curve.clone(), look, marks, is_model }
    };
    let mut series: Vec<_> = groups(points, |point| &point.curve).into_iter().map(curve).collect();
    series.sort_by_key(|series| series.look);
    series
}

/// One panel against threads for each title that `title` gives, in order of first appearance.
pub fn panels(points: &[Point], title: impl Fn(&Cell) -> String) -> Vec<Panel> {
    let mut threads = distinct(points.iter().map(|point| point.cell.threads));
    threads.sort_unstable();
    let panel = |points: Vec<&Point>| Panel {
        title: title(points[0].cell),
        slots: threads.iter().map(usize::to_string).collect(),
        joined: true,
        series: series(points, |point| threads.binary_search(&point.cell.threads).ok()),
    };
    groups(points, |point| title(point.cell)).into_iter().map(panel).collect()
}

/// A figure of the rows that have anything to show, if any has.
pub fn figure(title: String, x_label: &'static str, mut rows: Vec<Row>) -> Option<Figure> {
    rows.retain(|row| !row.panels.is_empty());
    (!rows.is_empty()).then_some(Figure { title, x_label, shading: "oversubscribed", rows })
}

/// The axis for a cell's ratios. A kernel's lie near 1; those of `idle` and `solo` need not.
pub fn axis(cell: &Cell) -> (&'static str, Quantity) {
    match cell.class {
        Some(_) => ("overhead", Quantity::Overhead),
        None => ("ratio of times", Quantity::Ratio),
    }
}

pub const THREADS: &str = "worker threads, k";

/// The dashed line of a budget in percent.
pub fn budget_line(percent: f64) -> Option<(f64, String)> {
    Some((1.0 + percent / 100.0, format!("{} budget", words::setting(percent))))
}
