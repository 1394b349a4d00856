//! Whether the monitor became dearer from one study to another.
//!
//! Paired ratios are compared, so a machine that is slower today raises no alarm. Times are compared
//! only where both sides ran in turn on one machine. A regression must be shown, and so must a pass.
//! Anything else is inconclusive, and that includes a comparison in which nothing could be judged.

mod change;
mod evidence;
pub mod history;
mod render;
mod rise;
mod rules;
mod side;
#[cfg(test)]
mod tests;

pub use rules::{Bound, Rules};
pub use side::Side;

use crate::group::groups;
use crate::io::Exit;
use crate::study::{Comparison, Method, Verdict};
use anyhow::{Result, ensure};
use change::{Change, Match};
use evidence::judge;
use protoll_kernels::Part;
use serde::Serialize;

/// The verdict on one ratio or on all, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Inconclusive,
    Regressed,
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Outcome {
        match verdict {
            Verdict::Within => Outcome::Passed,
            Verdict::Inconclusive => Outcome::Inconclusive,
            Verdict::Over => Outcome::Regressed,
        }
    }
}

impl From<Outcome> for Exit {
    fn from(outcome: Outcome) -> Exit {
        match outcome {
            Outcome::Passed => Exit::Fine,
            Outcome::Inconclusive => Exit::NoAnswer,
            Outcome::Regressed => Exit::Failed,
        }
    }
}

/// The result of comparing two sides.
#[derive(Serialize)]
pub struct Findings {
    pub verdict: Outcome,
    /// In percent: the one that was given for all ratios, or else that of cells with only messages.
    threshold: f64,
    changes: Vec<Change>,
    pub warnings: Vec<String>,
}

pub fn compare(old: &Side, new: &Side, rules: &Rules) -> Result<Findings> {
    let meeting = new.meet(old)?;
    let is_itself = old.ratios().map(|it| &it.values).eq(new.ratios().map(|it| &it.values));
    let mut matched = match_ratios(old, new);
    ensure!(
        is_itself || matched.iter().any(|found| found.old.is_some()),
        "the studies share no cell with a ratio of the same variants by the same method"
    );
    rules.check(&Vec::from_iter(matched.iter().map(|found| found.new)))?;
    let mut gaps = gaps(&matched, rules);
    matched.retain(|found| found.old.is_some() || rules.has_budget(found.new));

    let (mut changes, rises): (Vec<_>, Vec<_>) =
        matched.iter().map(|it| it.change(rules, meeting)).unzip();
    let excesses: Vec<_> = matched.iter().map(|found| found.excess(rules)).collect();
    let (rises, excesses) = (judge(&rises), judge(&excesses));
    for ((change, rise), excess) in changes.iter_mut().zip(&rises).zip(&excesses) {
        change.verdict = rise.map(|(verdict, _)| verdict.into());
        change.reason = rise.and_then(|(_, reason)| reason);
        change.budget_verdict = excess.map(|(verdict, _)| verdict);
        change.budget_reason = excess.and_then(|(_, reason)| reason);
    }
    if !is_itself && rises.iter().all(Option::is_none) {
        gaps.push("every shared cell has more threads than cores, so nothing was judged".into());
    }
    // Cells take turns, so a study that failed or was stopped may well have every ratio.
    let missing = old.cells_missing_from(new);
    if !is_itself && !new.is_finished || missing > 0 && new.lacks_shards() {
        gaps.push("the new study is unfinished, so it cannot pass".to_owned());
    } else if missing > 0 && rules.require_all {
        gaps.push("all of the old study's ratios are required, so it cannot pass".to_owned());
    }

    let outcomes = changes.iter().filter_map(Change::outcome);
    let best = if gaps.is_empty() { Outcome::Passed } else { Outcome::Inconclusive };
    let mut warnings = side::differences(old, new);
    if matched.iter().any(|found| found.old.is_some_and(|old| old.spin != found.new.spin)) {
        warnings.push("the studies differ in `spin`, which moves a ratio by itself".into());
    }
    if missing > 0 {
        warnings.push(format!("the new study lacks ratios in {missing} of the old study's cells"));
    }
    warnings.extend(gaps);
    let (verdict, threshold) = (outcomes.fold(best, Outcome::max), rules.common_threshold());
    Ok(Findings { verdict, threshold, changes, warnings })
}

/// What was asked for and cannot be checked. Each keeps the comparison from passing.
fn gaps(matched: &[Match], rules: &Rules) -> Vec<String> {
    let mut gaps = Vec::new();
    if matched.is_empty() {
        gaps.push("nothing was judged: a ratio needs six runs, or six rounds".to_owned());
    }
    for budget in &rules.budgets {
        if !matched.iter().any(|it| !it.new.oversubscribed && budget.words.pick(it.new)) {
            gaps.push(format!("the budget `{budget}` has only cells with more threads than cores"));
        }
    }
    gaps
}

/// `rayon` and `control` run none of the monitor's code, so they count only where nothing else is
/// shared.
fn match_ratios<'a>(old: &'a Side, new: &'a Side) -> Vec<Match<'a>> {
    let pairs = groups(new.ratios(), |new| (&new.cell, &new.variant, &new.against));
    let best = |methods: Vec<&'a Comparison>| {
        let both = methods.into_iter().map(|new| (old.find(new, new.method), new));
        let (earlier, ratio) = both.min_by_key(|(old, new)| {
            let background = new.background || old.is_some_and(|old| old.background);
            (old.is_none(), (new.method == Method::Whole) != background)
        })?;
        let whole = |side: &'a Side| {
            side.find(ratio, Method::Whole).filter(|_| ratio.method != Method::Whole)
        };
        Some(Match { old: earlier, new: ratio, old_whole: whole(old), new_whole: whole(new) })
    };
    let mut matched: Vec<_> = pairs.into_iter().filter_map(best).collect();
    let is_ours = |found: &Match| !matches!(found.new.part, Part::Reference | Part::Control);
    if matched.iter().any(|found| found.old.is_some() && is_ours(found)) {
        matched.retain(is_ours);
    }
    matched
}
