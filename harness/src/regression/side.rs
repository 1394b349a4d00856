//! One side of a comparison: a study, or a folder of rounds of the same study.
//!
//! A side keeps only what its ratios need, and no samples, so that a history can hold hundreds.

use super::{Rules, change::Match, rise::Meeting};
use crate::group::groups;
use crate::report::{setup, words};
use crate::study::{Cell, Comparison, Host, Method, Study};
use crate::text::join;
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use std::path::Path;

pub struct Side {
    /// Without its samples.
    pub study: Study,
    ratios: IndexMap<Cell, Vec<Comparison>>,
    /// Whether its hosts have nothing left to measure.
    pub is_finished: bool,
    /// Whether its cells took turns, as they do from round to round.
    pub is_batched: bool,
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
            is_batched: study.is_batched() || !study.rounds.is_empty(),
            study: Study { samples: Vec::new(), ..study },
        }
    }

    /// How this side stands to an `old` one.
    pub fn meet(&self, old: &Side) -> Result<Meeting> {
        let both = [&self.study, &old.study];
        let [ours, theirs] = both.map(|study| study.rounds.iter().map(|round| &round.name));
        ensure!(
            ours.eq(theirs),
            "expected two studies, or two folders of rounds with the same names"
        );
        let [ours, theirs] =
            both.map(|study| study.rounds.iter().map(|round| &round.hosts[0].started));
        let overlap = ours.clone().min() <= theirs.clone().max() && theirs.min() <= ours.max();
        let by_rounds = !self.study.rounds.is_empty();
        let [ours, theirs] = both.map(|study| &study.hosts[0]);
        Ok(Meeting {
            by_rounds,
            in_turn: by_rounds && overlap && ours.machine_difference(theirs).is_none(),
            has_one_link_order: (ours.one_link_order || theirs.one_link_order)
                && ours.binary != theirs.binary,
            budget: self.study.plan.budget,
        })
    }

    /// Forgets the cells that `keeps` does not pick.
    pub fn retain(&mut self, keeps: impl Fn(&Cell) -> bool) {
        self.ratios.retain(|cell, _| keeps(cell));
    }

    pub fn ratios(&self) -> impl Iterator<Item = &Comparison> {
        self.ratios.values().flatten()
    }

    /// Its ratio of the same cell and variants as `like`, by a method.
    pub fn find(&self, like: &Comparison, method: Method) -> Option<&Comparison> {
        self.ratios.get(&like.cell)?.iter().find(|it| it.method == method && it.is_same_pair(like))
    }

    /// Whether `other` has a ratio of ours by one of our methods, and with cores enough if we had.
    pub fn shares(&self, ratio: &Comparison, other: &Side) -> bool {
        let fits = |theirs: &Comparison| ratio.oversubscribed || !theirs.oversubscribed;
        Method::ALL.iter().any(|&method| {
            self.find(ratio, method).is_some() && other.find(ratio, method).is_some_and(fits)
        })
    }

    pub fn commit(&self) -> String {
        words::commits(&self.study)
    }

    /// The conditions under which it measured a ratio, in every round.
    fn conditions(&self, ratio: &Comparison, rules: &Rules) -> Vec<(&str, String)> {
        let Study { plan, hosts, rounds, .. } = &self.study;
        let hosts = hosts.iter().chain(rounds.iter().flat_map(|round| &round.hosts));
        let hosts = hosts.filter(|host| host.shard == ratio.shard && !rules.is_of_revisions);
        let describe = |host: &Host| setup::describe(&host.machine, host.usable_cores);
        let order = if plan.is_spread() { "spread" } else { "packed" };
        let cpus = plan.cpus.as_ref().map(|cpus| format!(" on CPUs {}", join(cpus, ",")));
        let of_plan = [
            ("placement", format!("{order}{}", cpus.unwrap_or_default())),
            ("spin", words::optional(ratio.spin, |spin| spin.to_string())),
        ];
        // Memory that a run does not use moves nothing.
        hosts.flat_map(describe).filter(|(name, _)| *name != "memory").chain(of_plan).collect()
    }
}

/// Each way in which two sides measured a ratio differently.
pub fn differences(old: &Side, new: &Side, found: &Match, rules: &Rules) -> Vec<String> {
    let Some(earlier) = found.old else { return Vec::new() };
    let both = old.conditions(earlier, rules).into_iter().zip(new.conditions(found.new, rules));
    let differing = both.filter(|(old, new)| old != new);
    differing.map(|((name, old), (_, new))| format!("{name} was “{old}” and is “{new}”")).collect()
}
