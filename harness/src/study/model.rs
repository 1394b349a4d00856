//! What a study's ratios imply beyond its own cells: for more cores, and for other programs.
//!
//! Checking costs about the same in every round of messages, whatever work lies between the rounds.
//! So its share of a program's time is the cost of a round over the length of a phase.

use super::{Cell, Comparison, best};
use crate::group::groups;
use protoll_kernels::{Part, Shape, Workload};
use serde::Serialize;

/// A monitor's overhead over `unchecked` in a star, as a model gives it. It is never judged.
#[derive(Clone, Debug, Serialize)]
pub struct Projection {
    /// The cell that is modelled.
    #[serde(flatten)]
    pub cell: Cell,
    /// The monitor.
    pub variant: String,
    /// The modelled time of an unchecked phase.
    pub phase_ns: f64,
    /// What checking adds to a round of `fanout` with as many workers, and what `fanout` hides.
    pub extra_ns: f64,
    /// One more than their quotient.
    pub model_ratio: f64,
    /// What checking was measured to add to a round, if the study has the cell.
    pub measured_extra_ns: Option<f64>,
    /// The measured ratio.
    pub measured_ratio: Option<f64>,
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

pub(super) fn projections(all: &[Comparison]) -> Vec<Projection> {
    let mut stars = usable(all);
    stars.retain(|(it, _)| {
        it.against_part == Part::Unchecked && it.cell.protocol == Shape::Star.name()
    });
    stars.sort_by_key(|(found, _)| found.cell.threads);
    let extra = |(found, phase): (&Comparison, f64)| phase * (found.ratio - 1.0);
    let with_work = stars.iter().filter(|(found, _)| found.cell.class.is_some());
    let mut projections = Vec::new();
    for measured in groups(with_work, |(it, _)| (&it.cell.workload, &it.cell.class, &it.variant)) {
        // The fewest threads give the work, so that a larger machine tests the rest.
        let &(base, base_phase) = measured[0];
        let cells_of = |workload| {
            stars.iter().filter(move |(found, _)| {
                found.cell.built_in() == Some(workload) && found.variant == base.variant
            })
        };
        let at_base = |workload| {
            cells_of(workload).find(|(found, _)| found.cell.threads == base.cell.threads).copied()
        };
        let base_round = at_base(Workload::Fanout);
        let work = (base_phase - base_round.map_or(0.0, |(_, round)| round)).max(0.0);
        // In `fanout` one worker's checks overlap the master's for the next. A real team waits for
        // those of its last worker, and its master also makes those of worker 0. `idle` is such a team.
        let both = at_base(Workload::Idle).zip(base_round);
        let hidden = both.map_or(0.0, |(idle, round)| (extra(idle) - extra(round)).max(0.0));
        for &(round, round_ns) in cells_of(Workload::Fanout) {
            let cell = Cell { threads: round.cell.threads, ..base.cell.clone() };
            let real = measured.iter().find(|(found, _)| found.cell == cell);
            let scale = match cell.largest_share().zip(base.cell.largest_share()) {
                Some((share, base_share)) => share / base_share,
                // A grain is each worker's own, and is modelled only to test the model.
                None if real.is_some() => 1.0,
                None => continue,
            };
            let (phase_ns, extra_ns) = (work * scale + round_ns, extra((round, round_ns)) + hidden);
            projections.push(Projection {
                cell,
                variant: base.variant.clone(),
                phase_ns: super::round(phase_ns),
                extra_ns: super::round(extra_ns),
                model_ratio: super::round(1.0 + extra_ns / phase_ns),
                measured_extra_ns: real.map(|&&real| super::round(extra(real))),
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
