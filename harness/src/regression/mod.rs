//! Whether the monitor became dearer from one study to another.
//!
//! Paired ratios are compared, so a machine that is slower today raises no alarm. Times are compared
//! only where both sides ran in turn on one machine. A regression must be shown, and so must a pass.
//! Anything else is inconclusive, and that includes a comparison in which nothing could be judged.

mod change;
mod evidence;
pub mod history;
mod ratio;
mod render;
mod rules;
mod side;
#[cfg(test)]
mod tests;

pub use rules::{Bound, Rules};
pub use side::Side;

use crate::group::groups;
use crate::io::Exit;
use crate::report::select::Key;
use crate::study::{Budget, Method};
use anyhow::{Result, ensure};
use change::{Change, Match};
use evidence::judge;
use protoll_kernels::Part;
use ratio::Ratio;
use serde::Serialize;

/// The verdict on one ratio or on all, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Inconclusive,
    Regressed,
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
pub struct Gate {
    pub verdict: Outcome,
    /// In percent: the one that was given for all ratios, or else that of cells with only messages.
    threshold: f64,
    changes: Vec<Change>,
    pub warnings: Vec<String>,
}

pub fn compare(old: &Side, new: &Side, rules: &Rules) -> Result<Gate> {
    let meeting = new.meet(old)?;
    let is_itself = old.ratios() == new.ratios();
    let mut matched = match_ratios(old, new);
    ensure!(
        is_itself || matched.iter().any(|found| found.old.is_some()),
        "the studies share no cell with a ratio of the same variants by the same method"
    );
    rules.check(&Vec::from_iter(matched.iter().map(|found| &found.new.key)))?;
    let mut gaps = gaps(old, new, &matched, rules);
    matched.retain(|found| found.old.is_some() || rules.has_budget(&found.new.key));

    let (mut changes, rises): (Vec<_>, Vec<_>) =
        matched.iter().map(|it| it.change(rules, meeting)).unzip();
    let excesses: Vec<_> = matched.iter().map(|found| found.excess(rules)).collect();
    let (rises, excesses) = (judge(&rises), judge(&excesses));
    for ((change, rise), excess) in changes.iter_mut().zip(&rises).zip(&excesses) {
        (change.verdict, change.reason) = (rise.map(|it| it.0), rise.and_then(|it| it.1));
        change.budget_reason = excess.and_then(|(_, reason)| reason);
        change.budget_verdict = excess.map(|(outcome, _)| match outcome {
            Outcome::Passed => Budget::Within,
            Outcome::Inconclusive => Budget::Inconclusive,
            Outcome::Regressed => Budget::Over,
        });
    }
    if !is_itself && rises.iter().all(Option::is_none) {
        gaps.push("every shared cell has more threads than cores, so nothing was judged".into());
    }

    let outcomes = rises.iter().chain(&excesses).flatten().map(|(outcome, _)| *outcome);
    let best = if gaps.is_empty() { Outcome::Passed } else { Outcome::Inconclusive };
    let mut warnings = side::differences(old, new);
    if matched.iter().any(|found| found.old.is_some_and(|old| old.spin != found.new.spin)) {
        warnings.push("the studies differ in `spin`, which moves a ratio by itself".into());
    }
    let missing = old.cells_missing_from(new);
    if missing > 0 {
        warnings.push(format!("the new study lacks ratios in {missing} of the old study's cells"));
    }
    warnings.extend(gaps);
    let (verdict, threshold) = (outcomes.fold(best, Outcome::max), rules.common_threshold());
    Ok(Gate { verdict, threshold, changes, warnings })
}

/// What was asked for and cannot be checked. Each keeps the comparison from passing.
fn gaps(old: &Side, new: &Side, matched: &[Match], rules: &Rules) -> Vec<String> {
    let mut gaps = Vec::new();
    if matched.is_empty() {
        gaps.push("neither study has a ratio, so nothing was judged".to_owned());
    }
    for budget in &rules.budgets {
        if !matched.iter().any(|it| !it.new.oversubscribed && budget.words.pick(&it.new.key)) {
            gaps.push(format!("the budget `{budget}` has only cells with more threads than cores"));
        }
    }
    if old.cells_missing_from(new) > 0 {
        if !new.is_finished() {
            gaps.push("the new study is unfinished, so it cannot pass".to_owned());
        } else if rules.require_all {
            gaps.push("all of the old study's ratios are required, so it cannot pass".to_owned());
        }
    }
    gaps
}

/// `rayon` and `control` run none of the monitor's code, so they count only where nothing else is
/// shared.
fn match_ratios<'a>(old: &'a Side, new: &'a Side) -> Vec<Match<'a>> {
    let pairs = groups(new.ratios(), |new| (&new.key.cell, &new.key.variant, &new.key.against));
    let best = |methods: Vec<&'a Ratio>| {
        let both = methods.into_iter().map(|new| (old.find(&new.key), new));
        let (earlier, ratio) = both.min_by_key(|(old, new)| {
            let background = new.background || old.is_some_and(|old| old.background);
            (old.is_none(), (new.key.method == Method::Whole) != background)
        })?;
        let key = Key { method: Method::Whole, ..ratio.key.clone() };
        let whole = |side: &'a Side| side.find(&key).filter(|_| key != ratio.key);
        Some(Match { old: earlier, new: ratio, old_whole: whole(old), new_whole: whole(new) })
    };
    let mut matched: Vec<_> = pairs.into_iter().filter_map(best).collect();
    let is_ours = |found: &Match| !matches!(found.new.part, Part::Reference | Part::Control);
    if matched.iter().any(|found| found.old.is_some() && is_ours(found)) {
        matched.retain(is_ours);
    }
    matched
}
