//! From the tests of many ratios against their bounds, to a verdict on each.
//!
//! A regression needs any one figure to be above its bound, after Holm's correction for the number of
//! ratios. A pass needs both the typical step and the total to be below it, and no correction,
//! because every ratio has to pass.

use super::Outcome;
use super::side::Both;
use crate::stats::{self, PValues};
use crate::study::Reason;

/// The one-sided level of every test, which matches the 95% intervals shown beside them.
const LEVEL: f64 = 0.025;

/// The tests of one ratio against one bound.
#[derive(Clone, Copy)]
pub struct Evidence {
    pub tests: Both<PValues>,
    /// Those of whole runs, as a cross-check. They are too noisy to be needed for a pass.
    pub whole: Option<Both<PValues>>,
    /// Whether `tests` cannot see a background thread, and so cannot show a pass.
    pub is_blind: bool,
}

pub fn judge(all: &[Option<Evidence>]) -> Vec<Option<(Outcome, Option<Reason>)>> {
    let risen = [
        (None, shown_above(all, |it| Some(it.tests[0]))),
        (Some(Reason::Total), shown_above(all, |it| Some(it.tests[1]))),
        (Some(Reason::WholeRuns), shown_above(all, |it| Some(it.whole?[0]))),
        (Some(Reason::WholeRuns), shown_above(all, |it| Some(it.whole?[1]))),
    ];
    let verdict = |index: usize, Evidence { tests: [typical, total], whole, is_blind }| {
        if let Some((reason, _)) = risen.iter().find(|(_, shown)| shown[index]) {
            return (Outcome::Regressed, *reason);
        }
        let doubts = [
            (Some(Reason::Background), is_blind),
            (Some(Reason::WholeRuns), whole.iter().flatten().any(|test| test.above <= LEVEL)),
            (None, typical.below > LEVEL),
            (Some(Reason::Total), total.below > LEVEL),
        ];
        let doubt = doubts.into_iter().find(|(_, holds)| *holds);
        doubt.map_or((Outcome::Passed, None), |(reason, _)| (Outcome::Inconclusive, reason))
    };
    all.iter().enumerate().map(|(index, it)| it.map(|it| verdict(index, it))).collect()
}

/// For each ratio, whether one of its figures is above its bound, judged with all others of its kind.
fn shown_above(all: &[Option<Evidence>], figure: fn(&Evidence) -> Option<PValues>) -> Vec<bool> {
    let tests: Vec<_> = all.iter().map(|it| Some(figure(it.as_ref()?)?.above)).collect();
    let mut adjusted = stats::holm(&Vec::from_iter(tests.iter().flatten().copied())).into_iter();
    tests
        .iter()
        .map(|test| test.and_then(|_| adjusted.next()).is_some_and(|p| p <= LEVEL))
        .collect()
}
