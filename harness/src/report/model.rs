//! The sections that look beyond a study's own cells: more cores, and phases of any length.

use super::Pages;
use super::curves;
use super::document::Record;
use super::figure::{Figure, Mark, Panel, Quantity, Row, Series};
use super::words::{self, optional};
use crate::group::groups;
use crate::study::{Comparison, FAR_NS, Summary, best};
use anyhow::Result;
use protoll_kernels::Part;

/// The axis of time is logarithmic, as this many slots for each power of ten.
const DECADE: f64 = 60.0;

pub fn projection(pages: &mut Pages, summary: &Summary) {
    if summary.projections.is_empty() {
        return;
    }
    pages.document.heading("A model of more cores");
    pages.document.paragraph(format!(
        "This is a model, and gets no verdict. A phase takes the kernel's measured work, scaled by \
         its largest share, plus a round of messages. Checking adds what it adds to the kernel with \
         the fewest threads, and for each further worker what it adds to one in fanout, or in a ring \
         of idle. The band spans the 95% intervals of those, with near cores and with far ones, as far \
         as the study met them. Far cores have a round trip of {FAR_NS} ns or more. The model leaves out \
         contention among workers, memory bandwidth and serial work.",
    ));
    pages.document.table(summary.projections.iter().map(|found| {
        let cores = match (found.has_near, found.has_far) {
            (true, true) => "near and far",
            (true, false) => "only near",
            (false, true) => "only far",
            (false, false) => "unknown",
        };
        Record::of("cell", &found.cell)
            .name("over unchecked", &found.variant)
            .number("model: phase", words::time(found.phase_ns))
            .number("model: extra ns", format!("{:.0}", found.extra_ns))
            .number("model: overhead [band]", words::percent(found.band()))
            .number(
                "measured: extra ns",
                optional(found.measured_extra_ns, |it| format!("{it:.0}")),
            )
            .number("measured: overhead", optional(found.measured_ratio, words::overhead))
            .name("cores met", cores)
    }));
}

pub fn grain(pages: &mut Pages, summary: &Summary) -> Result<()> {
    if summary.shortest_phases.is_empty() {
        return Ok(());
    }
    pages.document.heading("Overhead against grain");
    let mut shown = best(&summary.comparisons);
    shown.retain(|it| it.part == Part::Monitor && !it.oversubscribed && it.phase_ns.is_some());
    let has_unchecked =
        |it: &&Comparison| it.cell.grain().is_some() && it.against_part == Part::Unchecked;
    let against = if shown.iter().any(has_unchecked) { Part::Unchecked } else { Part::Baseline };
    shown.retain(|found| found.against_part == against && found.cell.has_work());
    let places = groups(shown, |found| (found.cell.threads, &found.cell.protocol));
    let mut panels = places.iter().filter_map(|place| panel(place)).peekable();
    let mut rows = Vec::new();
    while panels.peek().is_some() {
        let (line, panels) =
            (curves::budget_line(summary.budget), panels.by_ref().take(2).collect());
        rows.push(Row { y_label: "overhead", quantity: Quantity::Overhead, line, panels });
    }
    let title = "Overhead against the length of a phase".to_owned();
    let caption = "The lines are phases of chosen length, and the single points are the kernels \
                   under the first monitor. Bars are 95% intervals of the typical step.";
    let x_label = "time between a worker's tasks, log scale";
    pages.figure("grain", caption, Figure { title, x_label, rows })?;

    pages.document.paragraph(
        "The shortest measured phase from which on the typical step's whole interval stays under \
         each bound. A program whose threads exchange messages less often pays less.",
    );
    pages.document.table(summary.shortest_phases.iter().map(|found| {
        let phase = |ns: Option<f64>| ns.map_or("none measured".to_owned(), words::time);
        Record::of("protocol", &found.protocol)
            .name("k", found.threads)
            .name("ratio of", format!("{}/{}", found.variant, found.against))
            .number("under 5%", phase(found.under_5_percent_ns))
            .number("under 1%", phase(found.under_1_percent_ns))
    }));
    Ok(())
}

/// The ratios of one protocol and thread count, if any of them is of a chosen grain.
fn panel(all: &[&Comparison]) -> Option<Panel> {
    let (grains, mut kernels): (Vec<&Comparison>, Vec<_>) =
        all.iter().partition(|it| it.cell.grain().is_some());
    let first = *grains.first()?;
    kernels.retain(|found| found.variant == first.variant);
    let power = |found: &Comparison| found.phase_ns.unwrap_or(1.0).max(1.0).log10();
    let powers = || grains.iter().chain(&kernels).map(|found| power(found));
    let (least, most) = (powers().fold(f64::MAX, f64::min), powers().fold(0.0, f64::max));
    // Only powers of ten are labelled, and an axis needs two labels to show its scale.
    let (least, most) = match most.floor() - least.ceil() < 1.0 {
        true => (least.floor(), most.floor() + 1.0),
        false => (least, most),
    };
    let (low, high) = (((least - 0.2) * DECADE).floor(), ((most + 0.2) * DECADE).ceil());
    let label = |slot: i32| match f64::from(slot) / DECADE {
        power if power.fract() == 0.0 => words::time(10f64.powf(power)),
        _ => String::new(),
    };
    let series = |name, look, points: &[&Comparison]| {
        let mut marks = Vec::from_iter(points.iter().map(|found| Mark {
            slot: ((power(found) * DECADE).round() - low) as usize,
            estimate: found.estimate(),
            shaded: false,
        }));
        marks.sort_by_key(|mark| mark.slot);
        Series { name, look, marks, is_model: false }
    };
    let curves = groups(grains.iter().copied(), |found| &found.variant).into_iter();
    let curves =
        curves.map(|it| series(it[0].pair(), curves::look(&it[0].variant, it[0].custom), &it));
    let points = kernels
        .iter()
        .enumerate()
        .map(|(index, found)| series(words::workload(&found.cell), 1 + index, &[found]));
    Some(Panel {
        title: format!("{}, k = {}", first.cell.protocol, first.cell.threads),
        slots: (low as i32..=high as i32).map(label).collect(),
        joined: true,
        series: curves.chain(points).collect(),
    })
}
