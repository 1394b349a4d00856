//! Whether the monitor became dearer from one study to another.
//!
//! Paired ratios are compared, so a machine that is slower today raises no alarm. Times are compared
//! only where both sides ran in turn on one machine. A regression must be shown, and so must a pass.
//! Anything else is inconclusive. That includes a ratio that the new side lacks, one that the sides
//! measured under different conditions, and a comparison in which nothing could be judged.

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

use crate::group::{distinct, groups};
use crate::io::Exit;
use crate::study::{Comparison, Method, Reason, Verdict};
use anyhow::{Result, ensure};
use change::{Change, Match};
use evidence::judge;
use protoll_kernels::Part;
use serde::Serialize;

/// One link order can move a ratio by about this share of itself, as it does `solo`'s.
const LINK_ORDER: f64 = 0.06;
/// Studies that each measure a cell in one stretch of time were seen to differ by up to these shares
/// of a ratio, whatever their intervals: with work, and with only messages.
const STRETCH: (f64, f64) = (0.01, 0.35);
/// The most missing ratios that a comparison names.
const MOST_NAMED: usize = 20;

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
    let mut gaps = gaps(old, new, &matched, rules);
    matched.retain(|found| found.old.is_some() || rules.has_budget(found.new));

    let mut warnings = Vec::new();
    if meeting.has_one_link_order {
        warnings.push(format!(
            "the linker cannot shuffle sections, and one link order can move a ratio by about {:.0}%, \
             so a rise within that of what is allowed has no verdict without --anyway; lld can shuffle",
            100.0 * LINK_ORDER
        ));
    }
    for (name, _) in [("old", old), ("new", new)].iter().filter(|(_, side)| !side.is_batched) {
        warnings.push(format!(
            "the {name} study measured each cell in one stretch of time, so its intervals are too \
             narrow, and a rise near what is allowed has no verdict without --anyway"
        ));
    }
    let has_one_stretch = !(is_itself || (old.is_batched && new.is_batched));
    // How far chance may have moved a ratio beyond its interval, and the greater cause.
    let slack = |found: &Match| {
        let link_order = if meeting.has_one_link_order { LINK_ORDER } else { 0.0 };
        let stretch = if found.new.cell.has_work() { STRETCH.0 } else { STRETCH.1 };
        match has_one_stretch && stretch > link_order {
            true => (stretch, Reason::Stretch),
            false => (link_order, Reason::LinkOrder),
        }
    };
    // A verdict must hold whichever side chance favoured.
    let [lenient, strict] = [1.0, -1.0].map(|sign| {
        judge(&Vec::from_iter(matched.iter().map(|found| {
            found.rise_tests(rules, meeting, if rules.anyway { 0.0 } else { sign * slack(found).0 })
        })))
    });
    let excesses = judge(&Vec::from_iter(matched.iter().map(|found| found.excess(rules))));
    let mut changes = Vec::new();
    for (found, lenient, strict, excess) in itertools::izip!(&matched, lenient, strict, excesses) {
        let differences = side::differences(old, new, found, rules);
        let rise = lenient.zip(strict).map(|(lenient, strict)| {
            if !differences.is_empty() && !rules.anyway {
                (Verdict::Inconclusive, Some(Reason::Conditions))
            } else if lenient.0 != strict.0 {
                (Verdict::Inconclusive, Some(slack(found).1))
            } else {
                lenient
            }
        });
        changes.push(found.change(rules, meeting, rise, excess));
        warnings
            .extend(differences.iter().map(|it| format!("{it}, which can move a ratio by itself")));
    }
    if changes.iter().any(|change| change.reason == Some(Reason::Conditions)) {
        gaps.push("measure both studies alike, or judge them as they are with --anyway".into());
    }
    if !is_itself && changes.iter().all(|change| change.verdict.is_none()) {
        gaps.push("every shared cell has more threads than cores, so nothing was judged".into());
    }
    // Cells take turns, so a study that failed or was stopped may well have every ratio.
    if !is_itself && !new.is_finished {
        gaps.push("the new study is unfinished, so it cannot pass".to_owned());
    }

    let best = if gaps.is_empty() { Outcome::Passed } else { Outcome::Inconclusive };
    let verdict = changes.iter().filter_map(Change::outcome).fold(best, Outcome::max);
    let warnings = distinct(warnings.into_iter().chain(gaps));
    Ok(Findings { verdict, threshold: rules.common_threshold(), changes, warnings })
}

/// What was asked for and cannot be checked. Each keeps the comparison from passing.
fn gaps(old: &Side, new: &Side, matched: &[Match], rules: &Rules) -> Vec<String> {
    let mut gaps = Vec::new();
    if matched.is_empty() {
        gaps.push("nothing was judged: a ratio needs six runs, or six rounds".to_owned());
    }
    for budget in &rules.budgets {
        if !matched.iter().any(|it| !it.new.oversubscribed && budget.words.pick(it.new)) {
            gaps.push(format!("the budget `{budget}` has only cells with more threads than cores"));
        }
    }
    let required = match rules.require_all {
        true => Vec::from_iter(old.ratios()),
        false => {
            match_ratios(old, old).iter().map(|it| it.new).filter(|it| !it.oversubscribed).collect()
        }
    };
    let missing = required.into_iter().filter(|ratio| !old.shares(ratio, new));
    let mut missing = distinct(missing.map(|ratio| format!("{} {}", ratio.cell, ratio.pair())));
    if !missing.is_empty() && !rules.only_shared {
        if missing.len() > MOST_NAMED {
            let rest = missing.split_off(MOST_NAMED);
            missing.push(format!("and {} more", rest.len()));
        }
        gaps.push(format!(
            "the new study lacks ratios of the old, so it cannot pass without --only-shared: {}",
            missing.join(", ")
        ));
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
