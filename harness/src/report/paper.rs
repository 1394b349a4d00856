//! The evaluation of Discourje (TACAS 2020), repeated: its two figures, and where its claim holds.
//!
//! We have the paper's claim and hardware but not its data points, so none is drawn.

use super::Pages;
use super::curves::{self, Point, THREADS};
use super::document::{ABSENT, Document, Table, Tone};
use super::figure::{Figure, Quantity, Row};
use super::select::{best, distinct, groups};
use super::{setup, words};
use crate::stats::{self, Estimate};
use crate::study::{Budget, Cell, Comparison, Series, Study, Summary};
use crate::text;
use anyhow::Result;
use std::collections::{BTreeMap, HashMap};

/// The paper's claim, in percent. It does not move with `--budget`.
const CLAIM: f64 = 5.0;

const DIFFERENCES: [&str; 6] = [
    "The kernels and the monitor are in Rust; the paper's ran on the JVM.",
    "Threads are pinned to cores, wherever the system allows it.",
    "The master shares worker 0's thread, so k workers fill exactly k cores.",
    "One set of workers serves all the phases of a kernel.",
    "The kernels also run under a ring protocol, which we added.",
    "A pinned rayon pool stands in for the paper's reference version, NASA's threaded Java code. \
     It is timed in whole runs only, so its intervals are wider.",
];

/// The monitor's overhead in one cell over one reference, and the verdict on the claim.
struct Overhead<'a> {
    cell: &'a Cell,
    against: &'a str,
    estimate: Estimate,
    oversubscribed: bool,
    holds: Option<Budget>,
}

pub fn section(pages: &mut Pages, study: &Study, summary: &Summary) -> Result<()> {
    let overheads = overheads(study, summary);
    let (kernels, micro): (Vec<_>, Vec<_>) = overheads.iter().partition(|o| o.cell.class.is_some());
    pages.document.heading("The paper's experiment");
    pages.document.paragraph(
        "The Discourje paper (TACAS 2020) concludes that the overhead of monitoring can be under \
         5% in real concurrent programs. We have that claim but not its data points, so the \
         figures show the claim as a line, and only our own measurements.",
    );
    if let Some(figure) = kernel_figure(&kernels) {
        let caption = "The monitored kernels over the same kernels on plain channels (baseline), \
                       and on a thread pool without channels (rayon). Bars are 95% intervals.";
        pages.figure("paper-kernels", caption, &figure)?;
    }
    if let Some(figure) = micro_figure(&micro) {
        let caption = "Monitored over plain channels with no arithmetic between the messages: the \
                       worst case. The 5% claim is about real programs. Bars are 95% intervals.";
        pages.figure("paper-micro", caption, &figure)?;
    }
    pages.document.subheading("Where “under 5%” holds");
    claim(&mut pages.document, &kernels);
    pages.document.table(claim_table(&overheads));
    pages.document.subheading("Hardware");
    pages.document.table(hardware(study));
    pages.document.subheading("How our set-up differs");
    pages.document.list(DIFFERENCES);
    Ok(())
}

fn overheads<'a>(study: &'a Study, summary: &'a Summary) -> Vec<Overhead<'a>> {
    let over_rayon = over_rayon(study);
    let is_main = |found: &&Comparison| found.variant == "monitored" && found.against == "baseline";
    let mut overheads = Vec::new();
    for found in best(&summary.comparisons).into_iter().filter(is_main) {
        let holds = found.judge(found.cross_check(&summary.comparisons), CLAIM).0;
        let rayon = over_rayon.get(&found.cell);
        let rayon = rayon.map(|&both| ("rayon", both[0], Budget::judge_both(both, CLAIM)));
        for (against, estimate, holds) in
            [("baseline", found.estimate(), holds)].into_iter().chain(rayon)
        {
            overheads.push(Overhead {
                cell: &found.cell,
                against,
                estimate,
                oversubscribed: found.oversubscribed,
                holds: found.verdict.map(|_| holds),
            });
        }
    }
    overheads
}

/// `monitored / rayon` for each kernel cell, from the whole runs of the same block.
fn over_rayon(study: &Study) -> HashMap<&Cell, [Estimate; 2]> {
    let whole =
        study.samples.iter().filter(|s| s.series == Series::Whole && s.cell.class.is_some());
    let estimate = |samples: Vec<&'_ crate::study::Sample>| {
        let times = |variant: &str| -> BTreeMap<u32, f64> {
            let own = samples.iter().filter(|sample| sample.variant == variant);
            own.map(|sample| (sample.run, sample.total_ns as f64)).collect()
        };
        let (monitored, rayon) = (times("monitored"), times("rayon"));
        let pairs = monitored.iter().filter_map(|(run, time)| Some([*time, *rayon.get(run)?]));
        let pairs: Vec<_> = pairs.collect();
        let typical = stats::paired(&Vec::from_iter(pairs.iter().map(|[a, b]| (a / b).ln())))?;
        Some([typical.map(f64::exp), stats::total(&pairs)?])
    };
    let cells = groups(whole, |sample| &sample.cell).into_iter();
    cells.filter_map(|samples| Some((&samples[0].cell, estimate(samples)?))).collect()
}

impl Overhead<'_> {
    fn point(&self, curve: String, look: usize) -> Point<'_> {
        let Overhead { cell, estimate, oversubscribed, .. } = *self;
        Point { cell, curve, look, estimate, oversubscribed }
    }
}

fn claim_line() -> Option<(f64, String)> {
    Some((1.0 + CLAIM / 100.0, "the paper's 5%".to_owned()))
}

fn kernel_figure(kernels: &[&Overhead]) -> Option<Figure> {
    let points = kernels.iter().map(|overhead| {
        let Overhead { cell, against, .. } = overhead;
        let look = usize::from(cell.protocol == "ring") + 2 * usize::from(*against == "rayon");
        overhead.point(format!("{}, over {against}", cell.protocol), look)
    });
    let mut panels = curves::panels(&points.collect::<Vec<_>>(), words::workload).into_iter();
    let rows = (0..panels.len().div_ceil(2)).map(|_| Row {
        y_label: "overhead",
        quantity: Quantity::Overhead,
        line: claim_line(),
        panels: panels.by_ref().take(2).collect(),
    });
    curves::figure("Overhead of monitoring the NAS kernels".to_owned(), THREADS, rows.collect())
}

fn micro_figure(micro: &[&Overhead]) -> Option<Figure> {
    let mut points: Vec<_> = micro
        .iter()
        .map(|overhead| match overhead.cell.workload.as_str() {
            "solo" => overhead.point("one thread plays all workers (solo)".to_owned(), 1),
            _ => overhead.point("a thread for each worker (idle)".to_owned(), 0),
        })
        .collect();
    points.sort_by_key(|point| {
        ["ring", "relay", "star"].iter().position(|p| *p == point.cell.protocol)
    });
    let panels = curves::panels(&points, |cell| match cell.protocol.as_str() {
        "relay" => "One worker at a time".to_owned(),
        "star" => "All workers at once".to_owned(),
        _ => "Ring".to_owned(),
    });
    let y_label = "monitored/baseline";
    let row = Row { y_label, quantity: Quantity::Ratio, line: claim_line(), panels };
    curves::figure("Cost of monitoring pure communication".to_owned(), "workers, k", vec![row])
}

fn claim(document: &mut Document, kernels: &[&Overhead]) {
    for overheads in groups(kernels, |overhead| overhead.against) {
        let count = |holds| overheads.iter().filter(|overhead| overhead.holds == holds).count();
        document.paragraph(format!(
            "Over {}, the claim holds in {} of the {} that can be judged, fails in {} and is \
             inconclusive in {}.",
            overheads[0].against,
            count(Some(Budget::Within)),
            text::count(overheads.len() - count(None), "kernel cell"),
            count(Some(Budget::Over)),
            count(Some(Budget::Inconclusive)),
        ));
    }
    document.paragraph(
        "It holds where the 95% intervals of both the typical step and the total time lie at or \
         below 5%.",
    );
}

fn claim_table(overheads: &[Overhead]) -> Table {
    let verdicts =
        ["holds at k", "fails at k", "inconclusive at k", "oversubscribed at k", "unfinished at k"];
    let mut table = Table::new(&["workload", "protocol", "over"], &[], &verdicts);
    let mut curves = groups(overheads, |o| (words::workload(o.cell), &o.cell.protocol, o.against));
    curves.sort_by_key(|curve| curve[0].against);
    for curve in curves {
        let threads = |holds, oversubscribed| {
            let chosen =
                curve.iter().filter(|o| (o.holds, o.oversubscribed) == (holds, oversubscribed));
            let threads: Vec<_> = chosen.map(|o| o.cell.threads.to_string()).collect();
            if threads.is_empty() { ABSENT.to_owned() } else { threads.join(", ") }
        };
        let Overhead { cell, against, .. } = *curve[0];
        let values = [
            words::workload(cell),
            cell.protocol.clone(),
            against.to_owned(),
            threads(Some(Budget::Within), false),
            threads(Some(Budget::Over), false),
            threads(Some(Budget::Inconclusive), false),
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
