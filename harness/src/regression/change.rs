//! One ratio of the new study beside the old study's: its figures, and the tests that it must pass.

use super::evidence::{Judged, Test};
use super::rise::{Figures, Meeting, Rise};
use super::rules::THRESHOLD;
use super::{Outcome, Rules};
use crate::stats::{Estimate, Mean};
use crate::study::{Cell, Comparison, Measured, Method, Metric, Reason, Verdict};
use serde::Serialize;

/// By default memory may also rise by this many bytes, which one huge page can add by chance.
const HUGE_PAGE: f64 = (2 << 20) as f64;

/// The ratio of a figure beside time, on each side.
#[derive(Serialize)]
pub struct MetricChange {
    pub metric: Metric,
    pub old: Option<f64>,
    pub new: f64,
    /// `new / old`, by the means over blocks.
    pub change: Option<Estimate>,
}

/// A row of the comparison.
#[derive(Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub cell: Cell,
    pub variant: String,
    pub against: String,
    pub method: Method,
    pub oversubscribed: bool,
    /// `None` if the old study lacks the ratio, which is then listed only for its budget.
    pub old: Option<f64>,
    pub new: f64,
    /// What the variant adds to a step.
    pub old_extra_ns: Option<f64>,
    pub new_extra_ns: f64,
    /// `new / old`.
    pub change: Option<Estimate>,
    /// The same for the total time.
    pub total_change: Option<Estimate>,
    /// The same by whole runs, whichever of their two figures is surer to have risen.
    pub whole_change: Option<Estimate>,
    /// `new_extra_ns − old_extra_ns`, if the new is above 0 and the sides ran in turn on one machine.
    pub extra_change_ns: Option<Estimate>,
    pub metrics: Vec<MetricChange>,
    /// How far the ratio may rise, in percent of itself.
    pub threshold: f64,
    /// `None` if oversubscribed, or if there is no `old`.
    pub verdict: Option<Outcome>,
    /// Why that is not the verdict which `change` alone would give.
    pub reason: Option<Reason>,
    /// In percent.
    pub budget: Option<f64>,
    pub budget_verdict: Option<Verdict>,
    pub budget_reason: Option<Reason>,
}

impl Change {
    pub fn name(&self) -> String {
        format!("{} {}/{}", self.cell, self.variant, self.against)
    }

    /// The worse of the verdicts on the threshold and on the budget.
    pub fn outcome(&self) -> Option<Outcome> {
        self.verdict.max(self.budget_verdict.map(Outcome::from))
    }

    /// A change of the ratio, in points of overhead. Those of `change` are `new − old`.
    pub fn points(&self, change: Option<Estimate>) -> Option<Estimate> {
        self.old.zip(change).map(|(old, change)| change.map(|it| 100.0 * old * (it - 1.0)))
    }
}

/// One pair of variants in one new cell, by the best method that both sides have.
pub struct Match<'a> {
    pub old: Option<&'a Comparison>,
    pub new: &'a Comparison,
    /// If `new` is interleaved, the same pair's whole runs on each side.
    pub old_whole: Option<&'a Comparison>,
    pub new_whole: Option<&'a Comparison>,
}

/// A percentage as the logarithm of a ratio.
fn log(percent: f64) -> f64 {
    (percent / 100.0).ln_1p()
}

impl<'a> Match<'a> {
    fn is_oversubscribed(&self) -> bool {
        self.new.oversubscribed || self.old.is_some_and(|old| old.oversubscribed)
    }

    fn whole_rise(&self, meeting: Meeting) -> Option<Figures> {
        Some(Rise { old: self.old_whole?, new: self.new_whole?, meeting }.figures())
    }

    /// The tests of whether its cost has risen too far. Every bound but memory's is higher by `slack`,
    /// which is a share of the ratio.
    pub fn rise_tests(&self, rules: &Rules, meeting: Meeting, slack: f64) -> Vec<Test> {
        let Some(old) = self.old.filter(|_| !self.is_oversubscribed()) else { return Vec::new() };
        let rise = Rise { old, new: self.new, meeting };
        let (new, figures, was) = (self.new, rise.figures(), old.values.ratio());
        let (threshold, loose) = (rules.threshold(new, was), |percent| log(percent) + slack);

        let mut tests = Vec::new();
        tests.extend((new.is_blind() && old.values != new.values).then_some(Test::BLIND));
        let whole = self.whole_rise(meeting);
        tests.extend(against(figures, whole, loose(threshold.rise), loose(threshold.noisy)));
        if let extra @ Some(_) = rise.extra_ns() {
            let bound = old.values.step_ns * was * (threshold.rise / 100.0 + slack);
            tests.push(Test::needed(Some(Reason::ExtraTime), extra, bound, bound));
        }
        for &metric in Metric::ALL {
            let (figure, rise) = (Reason::Metric(metric), rise.metric(metric));
            if let Some(given) = rules.given_threshold(new, Some(metric)) {
                let bound = if metric == Metric::Memory { log(given) } else { loose(given) };
                tests.push(Test::needed(Some(figure), rise, bound, bound));
            } else if let (Metric::Memory, Some(was), Some(rise)) =
                (metric, old.metric(metric), rise)
            {
                let bound = log(THRESHOLD.max(100.0 * HUGE_PAGE / was.value));
                tests.push(Test::cross_check(figure, rise, bound, bound));
            }
        }
        // An overhead that sits at the budget crosses it by chance, so it must also have risen.
        if threshold.keeps_budget && was.ln() <= log(meeting.budget) {
            let above = |mean, bound| Test::cross_check(Reason::Budget, mean, bound, bound);
            let now = new.values.typical.mean();
            tests.push(above(now, loose(meeting.budget)).and(above(figures.typical, slack)));
        }
        tests
    }

    /// Its row, with the verdicts on its `rise` and on its `excess` over a budget.
    pub fn change(&self, rules: &Rules, meeting: Meeting, rise: Judged, excess: Judged) -> Change {
        let Match { old, new, .. } = *self;
        let moved = old.map(|old| Rise { old, new, meeting });
        let (figures, whole) = (moved.map(Rise::figures), self.whole_rise(meeting));
        let as_ratio = |mean: Mean| mean.estimate().map(f64::exp);
        let whole = whole.into_iter().flat_map(|whole| [whole.typical, whole.total]).map(as_ratio);
        let metrics = new.metrics.iter().map(|&Measured { metric, ratio, .. }| MetricChange {
            metric,
            old: old.and_then(|old| old.metric(metric)).map(|it| it.ratio.value),
            new: ratio.value,
            change: moved.and_then(|it| it.metric(metric)).map(as_ratio),
        });
        Change {
            cell: new.cell.clone(),
            variant: new.variant.clone(),
            against: new.against.clone(),
            method: new.method,
            oversubscribed: self.is_oversubscribed(),
            old: old.map(|old| old.values.ratio()),
            new: new.values.ratio(),
            old_extra_ns: old.map(|old| old.values.added_ns()),
            new_extra_ns: new.values.added_ns(),
            change: figures.map(|rise| as_ratio(rise.typical)),
            total_change: figures.map(|rise| as_ratio(rise.total)),
            whole_change: whole.max_by(|a, b| a.low.total_cmp(&b.low)),
            extra_change_ns: moved.and_then(Rise::extra_ns).map(Mean::estimate),
            metrics: metrics.collect(),
            threshold: rules.threshold(new, old.unwrap_or(new).values.ratio()).rise,
            verdict: rise.map(|(verdict, _)| verdict.into()),
            reason: rise.and_then(|(_, reason)| reason),
            budget: rules.budget(new, None),
            budget_verdict: excess.map(|(verdict, _)| verdict),
            budget_reason: excess.and_then(|(_, reason)| reason),
        }
    }

    /// The tests of whether the new ratio is over a budget that the rules give it.
    pub fn excess(&self, rules: &Rules) -> Vec<Test> {
        let bound =
            |metric| rules.budget(self.new, metric).filter(|_| !self.new.oversubscribed).map(log);
        let beside = Metric::ALL.iter().filter_map(|&metric| {
            let (bound, mean) =
                (bound(Some(metric))?, self.new.metric(metric).map(|it| it.blocks.mean()));
            Some(Test::needed(Some(Reason::Metric(metric)), mean, bound, bound))
        });
        bound(None).into_iter().flat_map(|bound| self.time_over(bound)).chain(beside).collect()
    }

    fn time_over(&self, bound: f64) -> Vec<Test> {
        match self.new_whole.map(|whole| whole.values.figures()) {
            // A budget needs only the new side's whole runs.
            Some(whole) if self.new.is_blind() => against(whole, None, bound, bound),
            whole => {
                let blind = self.new.is_blind().then_some(Test::BLIND);
                blind
                    .into_iter()
                    .chain(against(self.new.values.figures(), whole, bound, bound))
                    .collect()
            }
        }
    }
}

/// Any figure fails above `bound`. All but the typical step are noisy, and pass up to `noisy`.
fn against(figures: Figures, whole: Option<Figures>, bound: f64, noisy: f64) -> Vec<Test> {
    let [total, at_most] = [figures.total, figures.total_at_most]
        .map(|mean| Test::needed(Some(Reason::Total), Some(mean), bound, noisy));
    let needed = [
        Test::needed(None, Some(figures.typical), bound, bound),
        Test { is_clear: total.is_clear || at_most.is_clear, ..total },
    ];
    let whole = whole.into_iter().flat_map(|whole| [whole.typical, whole.total]);
    let whole = whole.map(|mean| Test::cross_check(Reason::WholeRuns, mean, bound, noisy));
    needed.into_iter().chain(whole).collect()
}
