//! The evaluation of Discourje (TACAS 2020), repeated: its two figures, and where its claim holds.
//!
//! We have the paper's claim and hardware but not its data points, so none is drawn.

use super::Pages;
use super::curves::{self, Point};
use super::document::{Document, Table, Tone};
use super::figure::{Figure, Quantity, Row};
use super::{setup, words};
use crate::group::{distinct, groups};
use crate::study::{Comparison, Study, Summary, Verdict, best};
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

/// One of the monitor's ratios, and the verdict on the claim.
struct Overhead<'a> {
    found: &'a Comparison,
    holds: Option<Verdict>,
}

/// One sentence on whether the claim holds.
pub fn finding(document: &mut Document, summary: &Summary) {
    let mut overheads = overheads(summary);
    overheads.retain(|overhead| overhead.found.cell.is_kernel());
    let worst = |cell: Vec<&Overhead>| cell.iter().filter_map(|overhead| overhead.holds).max();
    let cells =
        Vec::from_iter(groups(&overheads, |it| &it.found.cell).into_iter().filter_map(worst));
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

/// The ratios that the paper has: those of the kernels in a star, and of empty phases.
fn overheads(summary: &Summary) -> Vec<Overhead<'_>> {
    let is_wanted = |found: &&Comparison| {
        let is_ours = matches!(found.cell.built_in(), Some(Workload::Fanout | Workload::Grain));
        let is_ours =
            is_ours || found.cell.is_kernel() && found.cell.protocol != Shape::Star.name();
        found.variant == MONITOR && !found.is_bare_checking() && !is_ours && !found.cell.is_own()
    };
    let all = best(&summary.comparisons).into_iter().filter(is_wanted);
    let holds = |found: &Comparison| found.judge(found.cross_check(&summary.comparisons), CLAIM).0;
    all.map(|found| Overhead { found, holds: found.verdict.map(|_| holds(found)) }).collect()
}

pub fn claim_line() -> Option<(f64, String)> {
    Some((1.0 + CLAIM / 100.0, "the paper's 5%".to_owned()))
}

/// Fewer rounds for the same work would make monitoring look cheaper than it is in the paper.
fn rounds(summary: &Summary) -> Table {
    let mut table = Table::new(&["kernel"], &["our rounds in a run", "Discourje's"], &[]);
    let monitored = summary.times.iter().filter(|it| it.variant == MONITOR && it.cell.is_kernel());
    for timings in groups(monitored, |timing| words::workload(&timing.cell)) {
        let (cell, actions) = (&timings[0].cell, timings[0].actions);
        let ours = words::optional(cell.actions_per_phase(), |each| (actions / each).to_string());
        let theirs = ROUNDS.iter().find(|(kernel, _)| *kernel == cell.workload);
        table.row(
            Tone::Plain,
            [words::workload(cell), ours, words::optional(theirs, |it| it.1.to_string())],
        );
    }
    table
}

fn micro_figure(overheads: &[Overhead]) -> Figure {
    let micro = overheads.iter().map(|overhead| overhead.found).filter(|it| !it.cell.is_kernel());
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

fn claim_table(overheads: &[Overhead]) -> Table {
    let verdicts =
        ["holds at k", "fails at k", "inconclusive at k", "oversubscribed at k", "unfinished at k"];
    let mut table = Table::new(&["workload", "protocol", "over"], &[], &verdicts);
    let mut curves = groups(overheads, |o| {
        (words::workload(&o.found.cell), &o.found.cell.protocol, &o.found.against)
    });
    curves.sort_by_key(|curve| &curve[0].found.against);
    for curve in curves {
        let threads = |holds, oversubscribed| {
            let chosen = curve
                .iter()
                .filter(|o| (o.holds, o.found.oversubscribed) == (holds, oversubscribed));
            words::list(chosen.map(|o| o.found.cell.threads))
        };
        let Comparison { cell, against, .. } = curve[0].found;
        let values = [
            words::workload(cell),
            cell.protocol.clone(),
            against.to_owned(),
            threads(Some(Verdict::Within), false),
            threads(Some(Verdict::Over), false),
            threads(Some(Verdict::Inconclusive), false),
            threads(None, true),
            threads(None, false),
        ];
        table.row(Tone::Plain, values);
    }
    table
}

fn hardware(study: &Study) -> Table {
    let mut table =
        Table::new(&["machine", "processor", "cores", "hyper-threading", "memory"], &[], &[]);
    table.row(Tone::Plain, ["the paper's", "2.1 GHz", "16", "no", "96 GB"]);
    let ours = study.hosts.iter().map(|host| {
        let machine = &host.machine;
        [
            if machine.virtualised { "ours (virtual)" } else { "ours" }.to_owned(),
            machine.cpu.clone(),
            setup::cores(host),
            if machine.topology.len() > machine.cores { "yes" } else { "no" }.to_owned(),
            setup::memory(machine),
        ]
    });
    for values in distinct(ours) {
        table.row(Tone::Plain, values);
    }
    table
}
