//! One side of a comparison: a study, or a folder of rounds of the same study.
//!
//! A side keeps only what its ratios need, and no samples, so that a history can hold hundreds.

use super::change::Meeting;
use super::ratio::Ratio;
use crate::group::distinct;
use crate::report::select::Key;
use crate::report::{setup, words};
use crate::stats::BLOCKS;
use crate::study::{Host, Method, Plan, Round, Study};
use anyhow::{Result, ensure};
use std::collections::HashMap;
use std::path::Path;

pub struct Side {
    plan: Plan,
    hosts: Vec<Host>,
    /// Empty for a single study.
    rounds: Vec<Round>,
    ratios: Vec<Ratio>,
    places: HashMap<Key, usize>,
    is_finished: bool,
    is_batched: bool,
}

impl Side {
    pub fn open(dir: &Path) -> Result<Side> {
        Study::open_any(dir).map(Side::new)
    }

    pub fn new(study: Study) -> Side {
        let is_by_round = !study.rounds.is_empty();
        let (mut ratios, mut finished) = (Vec::new(), 0);
        for (task, samples) in study.work() {
            finished += usize::from(task.is_finished(&samples));
            let all = task.pairings(&samples);
            let pairings = all.iter().filter(|it| is_by_round || it.runs.len() >= BLOCKS);
            ratios.extend(pairings.map(|pairing| Ratio::new(&task, pairing, &all)));
        }
        Side {
            is_finished: finished == study.plan.cells().len(),
            places: ratios.iter().map(|ratio| ratio.key.clone()).zip(0..).collect(),
            ratios,
            is_batched: study.is_batched(),
            plan: study.plan,
            hosts: study.hosts,
            rounds: study.rounds,
        }
    }

    /// Whoever built the program knows its commit better than it does.
    pub fn of_commit(mut self, commit: &str) -> Side {
        self.hosts.iter_mut().for_each(|host| host.source = Some(commit.to_owned()));
        self
    }

    pub fn rounds(&self) -> usize {
        self.rounds.len()
    }

    /// How this side stands to an `old` one.
    pub fn meet(&self, old: &Side) -> Result<Meeting> {
        let [ours, theirs] = [self, old].map(|side| side.rounds.iter().map(|round| &round.name));
        ensure!(
            ours.eq(theirs),
            "expected two studies, or two folders of rounds with the same names"
        );
        let [ours, theirs] = [self, old].map(|side| side.rounds.iter().map(|round| &round.started));
        let overlap = ours.clone().min() <= theirs.clone().max() && theirs.min() <= ours.max();
        let by_rounds = self.rounds() > 0;
        let is_one_machine = self.hosts[0].machine_difference(&old.hosts[0]).is_none();
        Ok(Meeting {
            by_rounds,
            in_turn: by_rounds && overlap && is_one_machine,
            budget: self.plan.budget,
        })
    }

    pub fn ratios(&self) -> &[Ratio] {
        &self.ratios
    }

    pub fn find(&self, key: &Key) -> Option<&Ratio> {
        self.places.get(key).map(|&place| &self.ratios[place])
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// How many of our cells have a pair of variants that `other` lacks: it has it by none of our
    /// methods, or only oversubscribed where we had cores enough.
    pub fn cells_missing_from(&self, other: &Side) -> usize {
        let is_shared = |ratio: &Ratio, method| {
            let key = Key { method, ..ratio.key.clone() };
            let fits = |theirs: &Ratio| ratio.oversubscribed || !theirs.oversubscribed;
            self.find(&key).is_some() && other.find(&key).is_some_and(fits)
        };
        let missing = self.ratios.iter().filter(|ratio| {
            !is_shared(ratio, Method::Interleaved) && !is_shared(ratio, Method::Whole)
        });
        distinct(missing.map(|ratio| &ratio.key.cell)).len()
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter()
    }

    pub fn name(&self) -> &str {
        &self.plan.name
    }

    pub fn commit(&self) -> String {
        distinct(self.hosts().map(words::commit)).join(" and ")
    }
}

/// A warning for each way in which two sides were measured differently, or cannot be trusted to repeat.
pub fn differences(old: &Side, new: &Side) -> Vec<String> {
    let mut warnings = Vec::from_iter(machine_differences(old, new));
    let placement = |side: &Side| {
        let cpus = side.plan.cpus.iter().flatten().map(usize::to_string);
        let cpus =
            side.plan.cpus.as_ref().map(|_| format!(" on CPUs {}", Vec::from_iter(cpus).join(",")));
        format!(
            "{}{}",
            if side.plan.is_spread() { "spread" } else { "packed" },
            cpus.unwrap_or_default()
        )
    };
    let [was, is] = [old, new].map(placement);
    if was != is {
        warnings.push(format!("placement was {was} and is {is}, which moves a ratio by itself"));
    }
    for (name, side) in [("old", old), ("new", new)] {
        if !side.is_batched && side.rounds.is_empty() {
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
    let values = |side: &Side, index: usize| {
        let mut values =
            distinct(side.hosts().map(|host| setup::describe(host).swap_remove(index).1));
        values.sort();
        values.join(" and ")
    };
    let names = setup::describe(&old.hosts[0]).into_iter().map(|(name, _)| name);
    let difference = |(index, name)| {
        let (old, new) = (values(old, index), values(new, index));
        (old != new).then(|| format!("{name} was “{old}” and is “{new}”"))
    };
    let differences: Vec<_> = names.enumerate().filter_map(difference).collect();
    let warning = format!(
        "the machines differ, which can move a ratio by itself: {}",
        differences.join("; ")
    );
    (!differences.is_empty()).then_some(warning)
}
