//! Whether the monitor became dearer from one study to another.
//!
//! Only paired ratios are compared, never times, so a machine that is slower today raises no
//! alarm. A regression must be shown, with Holm's correction for the number of cells. So must a
//! pass, which needs no correction because every cell has to pass. Anything else is inconclusive.

mod budget;
pub mod history;
mod render;
mod side;
#[cfg(test)]
mod tests;

pub use budget::CellBudget;
pub use side::Side;

use crate::io::Exit;
use crate::report::select::groups;
use crate::stats::{self, Estimate, PValues};
use crate::study::{Budget, Cell, Method};
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use side::Ratio;

/// The one-sided level of every test, which matches the 95% intervals shown beside them.
const LEVEL: f64 = 0.025;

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
    /// Against the threshold. `None` if oversubscribed, or if there is no `old`.
    verdict: Option<Outcome>,
    /// In percent.
    budget: Option<f64>,
    budget_verdict: Option<Budget>,
}

/// The result of comparing two sides.
#[derive(Serialize)]
pub struct Gate {
    pub verdict: Outcome,
    /// In percent.
    threshold: f64,
    changes: Vec<Change>,
    pub warnings: Vec<String>,
}

/// Reads a percentage, with or without its sign.
pub fn parse_percent(text: &str) -> Result<f64> {
    let number = text.trim();
    match number.strip_suffix('%').unwrap_or(number).trim_end().parse::<f64>() {
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent),
        _ => bail!("expected a percentage of 0 or more, such as 10 or 2.5%"),
    }
}

pub fn compare(old: &Side, new: &Side, threshold: f64, budgets: &[CellBudget]) -> Result<Gate> {
    ensure!(
        old.round_names() == new.round_names(),
        "expected two studies, or two folders of rounds with the same names"
    );
    let is_itself = old.has_the_samples_of(new);
    let matched = match_ratios(old, new);
    ensure!(
        is_itself || matched.iter().any(|(old, _)| old.is_some()),
        "the studies share no cell with a ratio of the same variants by the same method"
    );
    for budget in budgets {
        let applies = matched.iter().any(|(_, new)| budget.applies_to(&new.key));
        ensure!(applies, "the budget `{budget}` matches no cell of the new study");
    }

    let mut changes = Vec::new();
    let (mut rises, mut excesses) = (Vec::new(), Vec::new());
    for (old, new) in matched {
        let budget = budgets.iter().rfind(|budget| budget.applies_to(&new.key)).map(|b| b.percent);
        if old.is_none() && budget.is_none() {
            continue;
        }
        let oversubscribed = new.oversubscribed || old.is_some_and(|old| old.oversubscribed);
        let shift = old.map(|old| new.shift_from(old, (threshold / 100.0).ln_1p()));
        rises.push(shift.filter(|_| !oversubscribed).map(|(_, p)| p));
        let allowed = budget.filter(|_| !new.oversubscribed).map(|budget| (budget / 100.0).ln_1p());
        excesses.push(allowed.map(|allowed| stats::paired_test(&new.logs(), allowed)));
        changes.push(Change {
            cell: new.key.cell.clone(),
            variant: new.key.variant.clone(),
            against: new.key.against.clone(),
            method: new.key.method,
            oversubscribed,
            old: old.map(|old| old.estimate().value),
            new: new.estimate().value,
            change: shift.and_then(|(estimate, _)| estimate),
            verdict: None,
            budget,
            budget_verdict: None,
        });
    }
    let (rises, excesses) = (judge(&rises), judge(&excesses));
    for ((change, &rise), &excess) in changes.iter_mut().zip(&rises).zip(&excesses) {
        change.verdict = rise;
        change.budget_verdict = excess.map(|excess| match excess {
            Outcome::Passed => Budget::Within,
            Outcome::Inconclusive => Budget::Inconclusive,
            Outcome::Regressed => Budget::Over,
        });
    }

    let unjudged = if is_itself { Outcome::Passed } else { Outcome::Inconclusive };
    let mut verdict = rises.into_iter().flatten().max().unwrap_or(unjudged);
    verdict = excesses.into_iter().flatten().fold(verdict, Outcome::max);
    let mut warnings = side::machine_differences(old, new);
    let missing = old.cells_missing_from(new);
    if missing > 0 {
        warnings.push(format!("the new study lacks ratios in {missing} of the old study's cells"));
    }
    if missing > 0 && !new.is_finished() {
        warnings.push("the new study is unfinished, so it cannot pass".to_owned());
        verdict = verdict.max(Outcome::Inconclusive);
    }
    Ok(Gate { verdict, threshold, changes, warnings })
}

/// Each pair of variants in each new cell, by the best method that both sides have. `rayon` and
/// `control` run none of the monitor's code, so they count only where nothing else is shared.
fn match_ratios<'a>(old: &'a Side, new: &'a Side) -> Vec<(Option<&'a Ratio>, &'a Ratio)> {
    let pairs = groups(new.ratios(), |new| (&new.key.cell, &new.key.variant, &new.key.against));
    let best = |methods: Vec<&'a Ratio>| {
        let both = methods.into_iter().map(|new| (old.find(&new.key), new));
        both.min_by_key(|(old, new)| (old.is_none(), new.key.method != Method::Interleaved))
    };
    let mut matched: Vec<_> = pairs.into_iter().filter_map(best).collect();
    let is_ours = |new: &Ratio| !["rayon", "control"].contains(&new.key.variant.as_str());
    if matched.iter().any(|(old, new)| old.is_some() && is_ours(new)) {
        matched.retain(|(_, new)| is_ours(new));
    }
    matched
}

/// Judges a family of tests together.
fn judge(tests: &[Option<PValues>]) -> Vec<Option<Outcome>> {
    let above: Vec<f64> = tests.iter().flatten().map(|p| p.above).collect();
    let mut adjusted = stats::holm(&above).into_iter();
    let mut outcome = |p: PValues| match adjusted.next() {
        Some(above) if above <= LEVEL => Outcome::Regressed,
        _ if p.below <= LEVEL => Outcome::Passed,
        _ => Outcome::Inconclusive,
    };
    tests.iter().map(|test| test.map(&mut outcome)).collect()
}
