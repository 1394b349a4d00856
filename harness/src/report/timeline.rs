//! Where a report says how long its study watched the machine, and whether that changed meanwhile.

use super::Pages;
use super::curves::{self, Trend};
use super::document::Document;
use super::figure::{Figure, Mark, Quantity, Row};
use super::select::main_ones;
use super::words;
use crate::group::groups;
use crate::stats::{BLOCKS, Estimate};
use crate::study::{Block, Comparison, Study, Summary, best, roughly};
use crate::text;
use anyhow::Result;

const CAPTION: &str = "Each ratio of typical steps in each block of time, and below it the time for a \
    cache line to go to another core and back. A longer trip means that the cores were further apart.";

/// The ratios that a study is about, or all if it has only controls.
fn shown(summary: &Summary) -> Vec<&Comparison> {
    let mut shown = best(&summary.comparisons);
    shown.retain(|found| !found.oversubscribed && !found.blocks.is_empty());
    main_ones(shown)
}

/// The lowest block and the highest, in the order in which they came.
fn extremes(found: &Comparison) -> [Block; 2] {
    let mut blocks = found.blocks.clone();
    blocks.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
    let mut ends = [blocks[0], blocks[blocks.len() - 1]];
    ends.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    ends
}

fn change(found: &Comparison) -> String {
    let [before, after] = extremes(found).map(|Block { seconds, ratio, round_trip_ns }| {
        let trip = round_trip_ns.map(|ns| format!(", with a round trip of {}", words::time(ns)));
        format!("{} at {}{}", words::overhead(ratio), roughly(seconds), trip.unwrap_or_default())
    });
    format!("{} {} was {before}, and {after}", found.cell, found.pair())
}

/// Those whose blocks disagree, the most first.
fn changed(summary: &Summary) -> Vec<&Comparison> {
    let mut changed = shown(summary);
    changed.retain(|found| found.blocks_disagree);
    let spread = |found: &Comparison| {
        let [a, b] = extremes(found);
        (a.ratio / b.ratio).ln().abs()
    };
    changed.sort_by(|a, b| spread(b).total_cmp(&spread(a)));
    changed
}

/// What the intervals are over, and the ratio that changed most.
pub fn sentence(document: &mut Document, study: &Study, summary: &Summary) {
    if !study.is_batched() {
        return document.paragraph(
            "This study measured each cell in one stretch of time, in one process. Its intervals come \
             from that stretch alone, and another study may well fall outside them.",
        );
    }
    let Some(watched) = summary.watched_seconds else { return };
    let mut text = format!(
        "Intervals are over {BLOCKS} blocks of the {} for which the study watched its machine.",
        roughly(watched)
    );
    if let all @ [most, ..] = &changed(summary)[..] {
        let (count, most) = (text::count(all.len(), "ratio"), change(most));
        text +=
            &format!(" The blocks of {count} disagree, so the machine changed meanwhile: {most}.");
    }
    document.paragraph(text);
}

/// A figure for each workload.
pub fn section<'a>(pages: &mut Pages, summary: &'a Summary) -> Result<()> {
    let workloads = groups(shown(summary), |found| words::workload(&found.cell));
    if !workloads.is_empty() {
        pages.document.heading("Over time");
        pages.document.list(changed(summary).into_iter().map(|found| change(found) + "."));
    }
    for ratios in workloads {
        let middle = |block: usize| {
            ratios.iter().map(|found| found.blocks[block].seconds).sum::<f64>()
                / ratios.len() as f64
        };
        let places = usize::from(middle(BLOCKS - 1) < 20.0);
        let slots = Vec::from_iter((0..BLOCKS).map(|block| format!("{:.places$}", middle(block))));
        let trend = |found: &'a Comparison, pair, figure: fn(&Block) -> Option<f64>| {
            let marks = found.blocks.iter().enumerate().filter_map(|(slot, block)| {
                Some(Mark { slot, estimate: Estimate::exactly(figure(block)?), shaded: false })
            });
            Trend { cell: &found.cell, pair, marks: marks.collect() }
        };
        let trends =
            ratios.iter().map(|found| trend(found, found.pair(), |block| Some(block.ratio)));
        let mut rows = curves::trends(&slots, trends.collect());
        // All of a cell's ratios share its batches, so one of them has the round trips.
        let cells = groups(&ratios, |found| &found.cell);
        let trips =
            cells.iter().map(|same| trend(same[0], String::new(), |block| block.round_trip_ns));
        let trips = trips.filter(|trend| !trend.marks.is_empty());
        let (y_label, quantity) = ("round trip (ns)", Quantity::Amount);
        let trips = curves::trends(&slots, trips.collect()).into_iter();
        rows.extend(trips.map(|row| Row { y_label, quantity, ..row }));

        let title = words::workload(&ratios[0].cell) + " over time";
        let file = format!("time {}", words::short_workload(&ratios[0].cell));
        pages.figure(&file, CAPTION, Figure { title, x_label: "seconds into the study", rows })?;
    }
    Ok(())
}
