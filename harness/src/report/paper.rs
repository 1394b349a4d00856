//! The evaluation of Discourje (TACAS 2020), repeated: its two figures, and where its claim holds.
//!
//! We have the paper's claim and hardware but not its data points, so none is drawn.

use super::Pages;
use super::curves::{self, Point};
use super::document::{Document, Record};
use super::figure::{Figure, Quantity, Row};
use super::{setup, words};
use crate::group::{distinct, groups};
use crate::study::{Comparison, Host, Study, Summary, Verdict, best};
use crate::text;
use anyhow::Result;
use protoll_kernels::{Shape, Workload};

/// The variant that stands for the paper's monitor.
pub const MONITOR: &str = "monitored";
/// The rounds of messages in a run of each of Discourje's kernels, at its class W.
const ROUNDS: [(&str, u64); 4] = [("cg", 1155), ("ft", 34), ("is", 20), ("mg", 881)];
/// The paper's claim, in percent. It does not move with `--budget`.
const CLAIM: f64 = 5.0;

const DIFFERENCES: [&str; 7] = [
    "The kernels and the monitor are in Rust; the paper's ran on the JVM.",
    "Threads are pinned to cores, wherever the system allows it.",
    "The master shares worker 0's thread, so k workers fill exactly k cores.",
    "One set of workers serves all the phases of a kernel.",
    "The kernels also run under a ring protocol, which we added. Those cells do not count towards the claim.",
    "The authors' four other programs (chess, go-fish, tic-tac-toe and spectral-norm) are not studied.",
    "A pinned rayon pool gives a time without channels, as NASA's threaded Java code does in the \
     paper. Its threads sleep sooner than ours, so we claim nothing against it.",
];

/// One sentence on whether the claim holds.
pub fn finding(document: &mut Document, summary: &Summary) {
    let kernels = overheads(summary).into_iter().filter(|found| found.cell.is_kernel());
    let cells = groups(kernels, |found| found.cell.clone());
    let worst = |cell: &Vec<Comparison>| cell.iter().filter_map(|found| found.verdict).max();
    let cells = Vec::from_iter(cells.iter().filter_map(worst));
    let count = |holds| cells.iter().filter(|&&cell| cell == holds).count();
    document.paragraph(format!(
        "The Discourje paper's claim, that monitoring can cost under 5%, holds in {} of the {} that \
         can be judged, fails in {} and is inconclusive in {}. That counts the NAS kernels in a star, as \
         the paper ran them, and none of its four other programs.",
        count(Verdict::Within),
        text::count(cells.len(), "kernel cell"),
        count(Verdict::Over),
        count(Verdict::Inconclusive),
    ));
}

pub fn section(pages: &mut Pages, study: &Study, summary: &Summary) -> Result<()> {
    let overheads = overheads(summary);
    pages.document.heading("The paper's experiment");
    pages.document.paragraph(
        "The Discourje paper (TACAS 2020) concludes that the overhead of monitoring can be under \
         5% in real concurrent programs. We have that claim but not its data points, so the \
         figures show the claim as a line, and only our own measurements.",
    );
    let caption = "Monitored over plain channels with no arithmetic between the messages: the \
                   worst case. The 5% claim is about real programs. Bars are 95% intervals.";
    pages.figure("paper-micro", caption, micro_figure(&overheads))?;
    pages.document.subheading("Where “under 5%” holds");
    pages.document.paragraph(
        "It holds where the 95% intervals of both the typical step and the total time lie at or \
         below 5%.",
    );
    pages.document.table(claim_table(&overheads));
    pages.document.subheading("Rounds of messages");
    pages.document.table(rounds(summary));
    pages.document.subheading("Hardware");
    pages.document.table(hardware(study));
    pages.document.subheading("How our set-up differs");
    pages.document.list(DIFFERENCES);
    Ok(())
}

/// The ratios that the paper has: those of the kernels in a star, and of empty phases. Their verdicts
/// are on its claim.
fn overheads(summary: &Summary) -> Vec<Comparison> {
    let is_wanted = |found: &&Comparison| {
        let is_ours = matches!(found.cell.built_in(), Some(Workload::Fanout | Workload::Grain));
        let is_ours =
            is_ours || found.cell.is_kernel() && found.cell.protocol != Shape::Star.name();
        found.variant == MONITOR && !found.is_bare_checking() && !is_ours && !found.cell.is_own()
    };
    let all = best(&summary.comparisons).into_iter().filter(is_wanted);
    let holds = |found: &Comparison| found.judge(found.cross_check(&summary.comparisons), CLAIM).0;
    all.map(|found| Comparison { verdict: found.verdict.map(|_| holds(found)), ..found.clone() })
        .collect()
}

pub fn claim_line() -> Option<(f64, String)> {
    Some((1.0 + CLAIM / 100.0, "the paper's 5%".to_owned()))
}

/// Fewer rounds for the same work would make monitoring look cheaper than it is in the paper.
fn rounds(summary: &Summary) -> impl Iterator<Item = Record> {
    let monitored = summary.times.iter().filter(|it| it.variant == MONITOR && it.cell.is_kernel());
    groups(monitored, |timing| words::workload(&timing.cell)).into_iter().map(|timings| {
        let (cell, actions) = (&timings[0].cell, timings[0].actions);
        let ours = words::optional(cell.actions_per_phase(), |each| (actions / each).to_string());
        let theirs = ROUNDS.iter().find(|(kernel, _)| *kernel == cell.workload);
        Record::of("kernel", words::workload(cell))
            .number("our rounds in a run", ours)
            .number("Discourje's", words::optional(theirs, |it| it.1.to_string()))
    })
}

fn micro_figure(overheads: &[Comparison]) -> Figure {
    let micro = overheads.iter().filter(|found| !found.cell.is_kernel());
    let points = micro.map(|found| {
        let (curve, look) = match found.cell.built_in() {
            Some(Workload::Solo) => ("one thread plays all workers (solo)", 1),
            _ => ("a thread for each worker (idle)", 0),
        };
        Point { curve: curve.to_owned(), look, ..Point::of(found) }
    });
    let mut points: Vec<_> = points.collect();
    points.sort_by_key(|point| {
        ["ring", "relay", "star"].iter().position(|p| *p == point.cell.protocol)
    });
    let panels = curves::panels(&points, |cell| match cell.protocol.as_str() {
        "relay" => "One at a time".to_owned(),
        "star" => "All at once".to_owned(),
        _ => "Ring".to_owned(),
    });
    let y_label = "monitored/baseline";
    let row = Row { y_label, quantity: Quantity::Ratio, line: claim_line(), panels };
    let title = "Cost of monitoring pure communication".to_owned();
    Figure { title, x_label: "workers, k", rows: vec![row] }
}

fn claim_table(overheads: &[Comparison]) -> impl Iterator<Item = Record> {
    let mut curves =
        groups(overheads, |it| (words::workload(&it.cell), &it.cell.protocol, &it.against));
    curves.sort_by_key(|curve| &curve[0].against);
    curves.into_iter().map(|curve| {
        let threads = |wanted| {
            let chosen = curve.iter().filter(|it| (it.verdict, it.oversubscribed) == wanted);
            words::list(chosen.map(|found| found.cell.threads))
        };
        Record::of("workload", words::workload(&curve[0].cell))
            .name("protocol", &curve[0].cell.protocol)
            .name("over", &curve[0].against)
            .name("holds at k", threads((Some(Verdict::Within), false)))
            .name("fails at k", threads((Some(Verdict::Over), false)))
            .name("inconclusive at k", threads((Some(Verdict::Inconclusive), false)))
            .name("oversubscribed at k", threads((None, true)))
            .name("unfinished at k", threads((None, false)))
    })
}

fn hardware(study: &Study) -> impl Iterator<Item = Record> {
    let theirs = ["the paper's", "2.1 GHz", "16", "no", "96 GB"].map(str::to_owned);
    let ours = study.hosts.iter().map(|Host { machine, usable_cores, .. }| {
        [
            if machine.virtualised { "ours (virtual)" } else { "ours" }.to_owned(),
            machine.cpu.clone(),
            setup::cores(machine, *usable_cores),
            if machine.topology.len() > machine.cores { "yes" } else { "no" }.to_owned(),
            setup::memory(machine),
        ]
    });
    let headings = ["machine", "processor", "cores", "hyper-threading", "memory"];
    [theirs].into_iter().chain(distinct(ours)).map(move |values| {
        headings.iter().zip(values).fold(Record::default(), |row, (it, value)| row.name(it, value))
    })
}
