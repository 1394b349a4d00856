//! Turning a summary's figures into curves against the number of threads.

use super::figure::{GREY, Mark, Panel, Quantity, Row, Series};
use super::words;
use crate::group::{distinct, groups};
use crate::stats::Estimate;
use crate::study::{Cell, Comparison};
use itertools::Itertools;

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
    /// One that was measured with a core for each thread.
    pub fn new(cell: &Cell, curve: String, look: usize, estimate: Estimate) -> Point<'_> {
        Point { cell, curve, look, estimate, oversubscribed: false, is_model: false }
    }

    pub fn of(found: &Comparison) -> Point<'_> {
        let (look, oversubscribed) = (look(&found.variant, found.custom), found.oversubscribed);
        Point { oversubscribed, ..Point::new(&found.cell, found.pair(), look, found.estimate()) }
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

/// Gathers points into series. Each stands in the slot that has its cell's `label`.
pub fn panel<'a>(
    title: String,
    points: impl IntoIterator<Item = &'a Point<'a>>,
    slots: &[String],
    label: impl Fn(&Cell) -> String,
) -> Panel {
    let slot = |point: &Point| slots.iter().position(|slot| *slot == label(point.cell));
    let curve = |points: Vec<&Point>| {
        let marks = points.iter().filter_map(|point| Some(point.mark(slot(point)?)));
        let marks = marks.sorted_by_key(|mark| mark.slot).collect();
        let Point { ref curve, look, is_model, .. } = *points[0];
        Series { name: curve.clone(), look, marks, is_model }
    };
    let series = groups(points, |point| &point.curve).into_iter().map(curve);
    let series = series.sorted_by_key(|series| series.look).collect();
    Panel { title, slots: slots.to_vec(), joined: false, series }
}

/// One panel against threads for each title that `title` gives, in order of first appearance.
pub fn panels(points: &[Point], title: impl Fn(&Cell) -> String) -> Vec<Panel> {
    let threads = points.iter().map(|point| point.cell.threads).sorted().dedup();
    let slots = Vec::from_iter(threads.map(|threads| threads.to_string()));
    let panel = |points: Vec<&Point>| Panel {
        joined: true,
        ..panel(title(points[0].cell), points, &slots, |cell| cell.threads.to_string())
    };
    groups(points, |point| title(point.cell)).into_iter().map(panel).collect()
}

/// The axis for a cell's ratios. With work they lie near 1; those of `idle` and `solo` need not.
pub fn axis(cell: &Cell) -> (&'static str, Quantity) {
    match cell.has_work() {
        true => ("overhead", Quantity::Overhead),
        false => ("ratio of times", Quantity::Ratio),
    }
}

pub const THREADS: &str = "worker threads, k";

/// The dashed line of a budget in percent.
pub fn budget_line(percent: f64) -> Option<(f64, String)> {
    Some((1.0 + percent / 100.0, format!("{} budget", words::setting(percent))))
}

/// One ratio along an axis of times or of commits.
pub struct Trend<'a> {
    pub cell: &'a Cell,
    /// Its variants, if it is a ratio.
    pub pair: String,
    pub marks: Vec<Mark>,
}

/// The trends of one workload: a row for each pair of variants, a panel for each protocol, and a
/// series for each thread count and grain.
pub fn trends(slots: &[String], trends: Vec<Trend>) -> Vec<Row> {
    let name = |Trend { cell, .. }: &Trend| match &cell.class {
        Some(grain) if cell.grain().is_some() => format!("{grain}, k = {}", cell.threads),
        _ => format!("k = {}", cell.threads),
    };
    let names = distinct(trends.iter().map(name));
    let series = |trend: &Trend| {
        let look = names.iter().position(|known| *known == name(trend)).unwrap_or(0);
        Series { name: name(trend), look, marks: trend.marks.clone(), is_model: false }
    };
    let panel = |same: Vec<&Trend>| Panel {
        title: format!("{}, {}", same[0].cell.protocol, same[0].pair)
            .trim_matches([',', ' '])
            .into(),
        slots: slots.to_vec(),
        joined: true,
        series: same.into_iter().map(series).collect(),
    };
    let row = |same: Vec<&Trend>| {
        let (y_label, quantity) = axis(same[0].cell);
        let panels = groups(same, |trend| &trend.cell.protocol).into_iter().map(panel).collect();
        Row { y_label, quantity, line: None, panels }
    };
    groups(&trends, |trend| &trend.pair).into_iter().map(row).collect()
}
