//! Whether the monitor became dearer from one study to another.
//!
//! Only paired ratios are compared, never times, so a machine that is slower today raises no
//! alarm. A regression must be shown, and so must a pass. Anything else is inconclusive, and that
//! includes a comparison in which nothing could be judged.

mod evidence;
pub mod history;
mod render;
mod rules;
mod side;
#[cfg(test)]
mod tests;

pub use rules::{Bound, Rules};
pub use side::Side;

use crate::io::Exit;
use crate::report::select::{Key, groups};
use crate::stats::Estimate;
use crate::study::{Budget, Cell, Method, Reason};
use anyhow::{Result, ensure};
use evidence::{Evidence, judge};
use protoll_kernels::Part;
use serde::Serialize;
use side::Ratio;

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

/// One ratio of the new study, beside the old study's.
#[derive(Serialize)]
pub struct Change {
    #[serde(flatten)]
    cell: Cell,
    variant: String,
    against: String,
    method: Method,
    oversubscribed: bool,
    /// `None` if the old study lacks the ratio, which is then listed only for its budget.
    old: Option<f64>,
    new: f64,
    /// `new / old`; `None` if there are too few rounds for an interval.
    change: Option<Estimate>,
    /// The same for the total time.
    total_change: Option<Estimate>,
    /// The same by whole runs, whichever of their two figures is surer to have risen.
    whole_change: Option<Estimate>,
    /// In percent.
    threshold: f64,
    /// Against the threshold. `None` if oversubscribed, or if there is no `old`.
    verdict: Option<Outcome>,
    /// Why that is not the verdict which `change` alone would give.
    reason: Option<Reason>,
    /// In percent.
    budget: Option<f64>,
    budget_verdict: Option<Budget>,
    budget_reason: Option<Reason>,
}

impl Change {
    /// The figure that its verdict rests on.
    fn deciding_change(&self) -> Option<Estimate> {
        match self.reason {
            Some(Reason::Total) => self.total_change,
            Some(Reason::WholeRuns) => self.whole_change,
            _ => self.change,
        }
    }
}

/// The result of comparing two sides.
#[derive(Serialize)]
pub struct Gate {
    pub verdict: Outcome,
    /// In percent, for the ratios that have none of their own.
    threshold: f64,
    changes: Vec<Change>,
    pub warnings: Vec<String>,
}

/// One pair of variants in one new cell, by the best method that both sides have.
struct Match<'a> {
    old: Option<&'a Ratio>,
    new: &'a Ratio,
    /// If `new` is interleaved, the same pair's whole runs on each side.
    old_whole: Option<&'a Ratio>,
    new_whole: Option<&'a Ratio>,
}

pub fn compare(old: &Side, new: &Side, rules: &Rules) -> Result<Gate> {
    ensure!(
        old.round_names() == new.round_names(),
        "expected two studies, or two folders of rounds with the same names"
    );
    let is_itself = old.ratios() == new.ratios();
    let mut matched = match_ratios(old, new);
    ensure!(
        is_itself || matched.iter().any(|found| found.old.is_some()),
        "the studies share no cell with a ratio of the same variants by the same method"
    );
    rules.check(&Vec::from_iter(matched.iter().map(|found| &found.new.key)))?;
    let mut gaps = gaps(old, new, &matched, rules);
    matched.retain(|found| found.old.is_some() || rules.budget(&found.new.key).is_some());

    let (mut changes, rises): (Vec<_>, Vec<_>) = matched.iter().map(|it| it.change(rules)).unzip();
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
    let mut warnings = side::machine_differences(old, new);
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

impl Match<'_> {
    /// Its row, without verdicts yet, and the evidence that it rose by more than its threshold.
    fn change(&self, rules: &Rules) -> (Change, Option<Evidence>) {
        let Match { old, new, .. } = *self;
        let threshold = rules.threshold(&new.key);
        let allowed = 1.0 + threshold / 100.0;
        let shift = old.map(|old| new.shift_from(old, allowed));
        let whole =
            self.new_whole.zip(self.old_whole).map(|(new, old)| new.shift_from(old, allowed));
        let oversubscribed = new.oversubscribed || old.is_some_and(|old| old.oversubscribed);
        let evidence = shift.filter(|_| !oversubscribed).map(|(_, tests)| Evidence {
            tests,
            whole: whole.map(|(_, tests)| tests),
            is_blind: self.is_blind() && old != Some(new),
        });
        let whole = whole.iter().flat_map(|(figures, _)| figures).flatten();
        let Key { cell, variant, against, method } = new.key.clone();
        let change = Change {
            cell,
            variant,
            against,
            method,
            oversubscribed,
            old: old.map(|old| old.estimate().value),
            new: new.estimate().value,
            change: shift.and_then(|([typical, _], _)| typical),
            total_change: shift.and_then(|([_, total], _)| total),
            whole_change: whole.copied().max_by(|a, b| a.low.total_cmp(&b.low)),
            threshold,
            verdict: None,
            reason: None,
            budget: rules.budget(&new.key),
            budget_verdict: None,
            budget_reason: None,
        };
        (change, evidence)
    }

    /// The evidence that the new ratio is over its budget.
    fn excess(&self, rules: &Rules) -> Option<Evidence> {
        let budget = rules.budget(&self.new.key).filter(|_| !self.new.oversubscribed)?;
        let allowed = 1.0 + budget / 100.0;
        let (tests, whole) = (self.new.test(allowed), self.new_whole.map(|it| it.test(allowed)));
        // A budget needs only the new side's whole runs.
        Some(match whole {
            Some(tests) if self.is_blind() => Evidence { tests, whole: None, is_blind: false },
            _ => Evidence { tests, whole, is_blind: self.is_blind() },
        })
    }

    fn is_blind(&self) -> bool {
        self.new.background && self.new.key.method == Method::Interleaved
    }
}
