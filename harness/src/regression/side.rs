//! One side of a comparison: a study, or a folder of rounds of the same study.
//!
//! A side keeps only what its ratios need, and no samples, so that a history can hold hundreds.

use super::change::Meeting;
use crate::group::groups;
use crate::report::{setup, words};
use crate::study::{Cell, Comparison, Method, Study};
use crate::text::join;
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use std::{collections::BTreeSet, path::Path};

pub struct Side {
    /// Without its samples.
    pub study: Study,
    ratios: IndexMap<Cell, Vec<Comparison>>,
    /// Whether its hosts have nothing left to measure.
    pub is_finished: bool,
    is_batched: bool,
}

impl Side {
    pub fn open(dir: &Path) -> Result<Side> {
        Study::open_any(dir).map(Side::new)
    }

    pub fn new(study: Study) -> Side {
        let by_cell = groups(study.summary().comparisons, |ratio| ratio.cell.clone());
        Side {
            ratios: by_cell.into_iter().map(|ratios| (ratios[0].cell.clone(), ratios)).collect(),
            is_finished: study.is_finished(),
            is_batched: study.is_batched(),
            study: Study { samples: Vec::new(), ..study },
        }
    }

    /// How this side stands to an `old` one.
    pub fn meet(&self, old: &Side) -> Result<Meeting> {
        let both @ [new, old] = [&self.study, &old.study];
        let [ours, theirs] = both.map(|study| study.rounds.iter().map(|round| &round.name));
        ensure!(
            ours.eq(theirs),
            "expected two studies, or two folders of rounds with the same names"
        );
        let [ours, theirs] = both.map(|study| study.rounds.iter().map(|round| &round.started));
        let overlap = ours.clone().min() <= theirs.clone().max() && theirs.min() <= ours.max();
        let by_rounds = !new.rounds.is_empty();
        let in_turn =
            by_rounds && overlap && new.hosts[0].machine_difference(&old.hosts[0]).is_none();
        Ok(Meeting { by_rounds, in_turn, budget: new.plan.budget })
    }

    pub fn ratios(&self) -> impl Iterator<Item = &Comparison> {
        self.ratios.values().flatten()
    }

    /// Its ratio of the same cell and variants as `like`, by a method.
    pub fn find(&self, like: &Comparison, method: Method) -> Option<&Comparison> {
        self.ratios.get(&like.cell)?.iter().find(|it| it.method == method && it.is_same_pair(like))
    }

    pub fn lacks_shards(&self) -> bool {
        self.study.hosts.len() < self.study.hosts[0].shards
    }

    /// How many of our cells have a pair of variants that `other` lacks: it has it by none of our
    /// methods, or only oversubscribed where we had cores enough.
    pub fn cells_missing_from(&self, other: &Side) -> usize {
        let is_shared = |ratio: &Comparison, method| {
            let fits = |theirs: &Comparison| ratio.oversubscribed || !theirs.oversubscribed;
            self.find(ratio, method).is_some() && other.find(ratio, method).is_some_and(fits)
        };
        let is_missing =
            |ratio| !is_shared(ratio, Method::Interleaved) && !is_shared(ratio, Method::Whole);
        self.ratios.values().filter(|ratios| ratios.iter().any(is_missing)).count()
    }

    pub fn commit(&self) -> String {
        words::commits(&self.study)
    }
}

/// A warning for each way in which two sides were measured differently, or cannot be trusted to repeat.
pub fn differences(old: &Side, new: &Side) -> Vec<String> {
    let mut warnings = Vec::from_iter(machine_differences(old, new));
    let placement = |side: &Side| {
        let order = if side.study.plan.is_spread() { "spread" } else { "packed" };
        let cpus =
            side.study.plan.cpus.as_ref().map(|cpus| format!(" on CPUs {}", join(cpus, ",")));
        format!("{order}{}", cpus.unwrap_or_default())
    };
    let [was, is] = [old, new].map(placement);
    if was != is {
        warnings.push(format!("placement was {was} and is {is}, which moves a ratio by itself"));
    }
    for (name, side) in [("old", old), ("new", new)] {
        if !side.is_batched && side.study.rounds.is_empty() {
            warnings.push(format!(
                "the {name} study measured each cell in one stretch of time, so its intervals are \
                 too narrow"
            ));
        }
    }
    warnings
}

/// Names every way in which the two sides' machines and builds differ, if any.
fn machine_differences(old: &Side, new: &Side) -> Option<String> {
    let [old, new] = [old, new].map(|side| {
        let properties =
            side.study.hosts.iter().flat_map(|it| setup::describe(&it.machine, it.usable_cores));
        groups(properties, |(name, _)| *name).into_iter().map(|same| {
            (same[0].0, join(BTreeSet::from_iter(same.iter().map(|(_, value)| value)), " and "))
        })
    });
    let differing = old.zip(new).filter(|(old, new)| old != new);
    let said =
        differing.map(|((name, old), (_, new))| format!("{name} was “{old}” and is “{new}”"));
    let said = Some(join(said, "; ")).filter(|said| !said.is_empty())?;
    Some(format!("the machines differ, which can move a ratio by itself: {said}"))
}
