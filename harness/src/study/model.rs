//! What a study's ratios imply beyond its own cells: for more cores, and for other programs.
//!
//! Checking costs about the same in every round of messages, whatever work lies between the rounds.
//! So its share of a program's time is the cost of a round over the length of a phase.

use super::timeline::Round;
use super::{Cell, Comparison, best, round};
use crate::group::groups;
use crate::stats::Estimate;
use protoll_kernels::{Part, Shape, Workload};
use serde::Serialize;

/// A monitor's overhead over `unchecked`, as a model gives it. It is never judged.
#[derive(Clone, Debug, Serialize)]
pub struct Projection {
    /// The cell that is modelled.
    #[serde(flatten)]
    pub cell: Cell,
    /// The monitor.
    pub variant: String,
    /// The modelled time of an unchecked phase.
    pub phase_ns: f64,
    /// What checking adds to the kernel's round with the fewest threads, and for each further worker.
    pub extra_ns: f64,
    /// One more than their quotient.
    pub model_ratio: f64,
    /// The same with every measurement at the low end of its interval, at the cheapest distance.
    pub model_low: f64,
    /// The same at the high end, and the dearest distance.
    pub model_high: f64,
    /// Whether the cost of a worker was measured with near cores.
    pub has_near: bool,
    /// Whether it was with far ones.
    pub has_far: bool,
    /// What checking was measured to add to a round, if the study has the cell.
    pub measured_extra_ns: Option<f64>,
    /// The measured ratio.
    pub measured_ratio: Option<f64>,
}

impl Projection {
    /// The modelled ratio, with the edges of its band.
    pub fn band(&self) -> Estimate {
        Estimate { value: self.model_ratio, low: self.model_low, high: self.model_high }
    }
}

/// How long a program's phases must be, by the `grain` cells of one protocol and thread count.
#[derive(Clone, Debug, Serialize)]
pub struct ShortestPhase {
    /// How many workers there are.
    pub threads: usize,
    /// `star`, `ring` or `relay`.
    pub protocol: String,
    /// The monitor.
    pub variant: String,
    /// What it is compared with.
    pub against: String,
    /// The shortest measured phase from which on the typical step's interval stays within 5%.
    pub under_5_percent_ns: Option<f64>,
    /// The same for 1%.
    pub under_1_percent_ns: Option<f64>,
}

/// The best ratios that have a core for each thread, and a time for a phase.
fn usable(all: &[Comparison]) -> Vec<(&Comparison, f64)> {
    let fitting = best(all).into_iter().filter(|it| it.part == Part::Monitor && !it.oversubscribed);
    fitting.filter_map(|found| Some((found, found.phase_ns?))).collect()
}

/// A cell's round over all its runs, with near cores, and with far ones. The first stands in for a
/// distance that the study did not meet.
fn rounds((found, phase): (&Comparison, f64)) -> [Round; 3] {
    let all = Round { phase, extra: found.estimate().map(|ratio| phase * (ratio - 1.0)) };
    let [near, far] = found.by_distance.map(|it| it.unwrap_or(all));
    [all, near, far]
}

pub(super) fn projections(all: &[Comparison]) -> Vec<Projection> {
    let mut checks = usable(all);
    checks.retain(|(found, _)| found.against_part == Part::Unchecked);
    checks.sort_by_key(|(found, _)| found.cell.threads);
    let with_work = checks.iter().filter(|(found, _)| found.cell.has_work());
    let curves = groups(with_work, |(it, _)| (Cell { threads: 0, ..it.cell.clone() }, &it.variant));
    let mut projections = Vec::new();
    for measured in curves {
        // The fewest threads give the work, so that a larger machine tests the rest.
        let &(base, base_phase) = measured[0];
        let cells_of = |workload| {
            checks.iter().copied().filter(move |(found, _)| {
                found.cell.built_in() == Some(workload) && found.variant == base.variant
            })
        };
        // The cell that tells what a worker's messages cost. A star's overlap, and `fanout` has as many.
        // A ring's follow each other, so each further worker costs what one of the first did.
        let messages = |threads: usize| match base.cell.protocol == Shape::Star.name() {
            true => cells_of(Workload::Fanout).find(|(found, _)| found.cell.threads == threads),
            false => cells_of(Workload::Idle).find(|(found, _)| {
                (&found.cell.protocol, found.cell.threads)
                    == (&base.cell.protocol, base.cell.threads)
            }),
        };
        let own_messages = messages(base.cell.threads).map_or(0.0, |(_, phase)| phase);
        let work = (base_phase - own_messages).max(0.0);
        for threads in cells_of(Workload::Fanout).map(|(found, _)| found.cell.threads) {
            let cell = Cell { threads, ..base.cell.clone() };
            let real = measured.iter().find(|(found, _)| found.cell == cell);
            let scale = match cell.largest_share().zip(base.cell.largest_share()) {
                Some((share, base_share)) => share / base_share,
                // A grain is each worker's own, and is modelled only to test the model.
                None if real.is_some() && cell != base.cell => 1.0,
                None => continue,
            };
            let further = threads.checked_sub(base.cell.threads);
            let Some((source, further)) = messages(threads).zip(further) else { continue };
            let per_worker = |ns: f64| ns / source.0.cell.threads as f64;
            // Far cores make the messages slower as well as the checks, so each distance has its own phase.
            let [all, near, far] = [0, 1, 2].map(|distance| {
                let (first, more) =
                    (rounds((base, base_phase))[distance].extra, rounds(source)[distance]);
                // Checking saves no time, so a figure below zero is noise.
                let add = |first: f64, more: f64| {
                    first.max(0.0) + further as f64 * per_worker(more.max(0.0))
                };
                let Estimate { value, low, high } = more.extra;
                let extra = Estimate {
                    value: add(first.value, value),
                    low: add(first.low, low),
                    high: add(first.high, high),
                };
                Round { phase: work * scale + threads as f64 * per_worker(more.phase), extra }
            });
            let ratios = [all, near, far].map(|it| it.extra.map(|ns| round(1.0 + ns / it.phase)));
            let [has_near, has_far] = source.0.by_distance.map(|it| it.is_some());
            projections.push(Projection {
                cell,
                variant: base.variant.clone(),
                phase_ns: round(all.phase),
                extra_ns: round(all.extra.value),
                model_ratio: ratios[0].value,
                model_low: ratios.iter().map(|it| it.low).fold(f64::INFINITY, f64::min),
                model_high: ratios.iter().map(|it| it.high).fold(1.0, f64::max),
                has_near,
                has_far,
                measured_extra_ns: real.map(|&&real| round(rounds(real)[0].extra.value)),
                measured_ratio: real.map(|(found, _)| found.ratio),
            });
        }
    }
    projections
}

pub(super) fn shortest_phases(all: &[Comparison]) -> Vec<ShortestPhase> {
    let mut grains = usable(all);
    grains.retain(|(found, _)| found.cell.grain().is_some());
    let curves =
        groups(grains, |(it, _)| (it.cell.threads, &it.cell.protocol, &it.variant, &it.against));
    let shortest = |mut curve: Vec<(&Comparison, f64)>| {
        curve.sort_by_key(|(found, _)| found.cell.grain());
        let under =
            |bound| curve.iter().rev().take_while(|(it, _)| it.high <= bound).last().map(|it| it.1);
        let Comparison { cell, variant, against, .. } = curve[0].0.clone();
        ShortestPhase {
            threads: cell.threads,
            protocol: cell.protocol,
            variant,
            against,
            under_5_percent_ns: under(1.05),
            under_1_percent_ns: under(1.01),
        }
    };
    curves.into_iter().map(shortest).collect()
}
