//! A comparison as a comment for a pull request: the verdict, then the worst rows first.

use super::{Change, Findings, Outcome, Rules, Side};
use crate::report::document::{Document, Record};
use crate::report::words::{self, optional};
use crate::stats::Estimate;
use crate::study::{Metric, Reason};
use crate::text;
use itertools::Itertools;
use std::cmp::Reverse;

impl Findings {
    pub fn document(&self, old: &Side, new: &Side, rules: &Rules) -> Document {
        let mut document = Document::new(match self.verdict {
            Outcome::Passed => "protoll: no regression",
            Outcome::Inconclusive => "protoll: cannot tell",
            Outcome::Regressed => "protoll: regression",
        });
        let count = |outcome| self.changes.iter().filter(|c| c.outcome() == outcome).count();
        let rounds = match new.study.rounds.len() {
            0 => String::new(),
            rounds => format!(" in {}", text::count(rounds, "paired round")),
        };
        let mut text = format!(
            "Commit {} (study {}) against {} (study {}){rounds}: {} passed, {} failed, {} \
             inconclusive.",
            new.commit(),
            new.study.plan.name,
            old.commit(),
            old.study.plan.name,
            count(Some(Outcome::Passed)),
            count(Some(Outcome::Regressed)),
            count(Some(Outcome::Inconclusive)),
        );
        if count(None) > 0 {
            text += &format!(" No verdict for {} with more threads than cores.", count(None));
        }
        document.paragraph(text);
        document.list(self.warnings.iter().map(|warning| format!("Warning: {warning}.")));

        let changes = self.changes.iter().sorted_by_key(|change| Reverse(change.outcome()));
        document.table(changes.map(Change::row));
        document.paragraph(format!(
            "Old and new are overheads: in percent, and in nanoseconds a step. Changes are in points \
             of overhead. The allowed rise is {}.",
            rules.describe_thresholds()
        ));
        let measured = self.changes.iter().filter(|change| !change.metrics.is_empty());
        document.table(measured.map(Change::metrics_row));
        let is_noisy = |change: &Change| {
            change.outcome() == Some(Outcome::Inconclusive)
                && !matches!(
                    change.reason,
                    Some(Reason::Conditions | Reason::LinkOrder | Reason::Stretch)
                )
        };
        if self.changes.iter().any(is_noisy) {
            document.paragraph(
                "An inconclusive row is too noisy, or too near its bound, to decide. Measure both \
                 sides for longer, or in more rounds.",
            );
        }
        document
    }
}

impl Change {
    fn names(&self) -> Record {
        Record::of("cell", &self.cell)
            .name("ratio of", format!("{}/{}", self.variant, self.against))
    }

    fn metrics_row(&self) -> Record {
        Metric::ALL.iter().fold(self.names(), |row, &metric| {
            let figure = optional(self.metrics.iter().find(|it| it.metric == metric), |it| {
                let times = |ratio| words::amount(ratio) + "×";
                format!("{} → {}", optional(it.old, times), times(it.new))
            });
            row.number(metric.title(), figure)
        })
    }

    fn row(&self) -> Record {
        let verdict = match self.verdict {
            Some(Outcome::Passed) => "passed",
            Some(Outcome::Inconclusive) => "inconclusive",
            Some(Outcome::Regressed) => "REGRESSED",
            None if self.oversubscribed => "oversubscribed",
            None => "new",
        };
        let whole = self.whole_change.filter(|_| self.reason == Some(Reason::WholeRuns));
        let extra = optional(self.extra_change_ns, |Estimate { value, low, high }| {
            format!("{value:+.0} [{low:+.0}, {high:+.0}]")
        });
        let percent = self.budget.map_or(String::new(), |percent| words::setting(percent) + ": ");
        let budget = |verdict| format!("{percent}{verdict}{}", words::why(self.budget_reason));
        self.names()
            .name("method", self.method)
            .number("old", optional(self.old, words::overhead))
            .number("new", words::overhead(self.new))
            .number("change [95%]", optional(self.points(self.change), words::signed))
            .number("allowed", optional(self.old, |old| format!("{:+.2}", old * self.threshold)))
            .number("in total [95%]", optional(self.points(self.total_change), words::signed))
            .number("whole runs [95%]", optional(self.points(whole), words::signed))
            .number("old ns", optional(self.old_extra_ns, |ns| format!("{ns:+.0}")))
            .number("new ns", format!("{:+.0}", self.new_extra_ns))
            .number("change in ns [95%]", extra)
            .name("verdict", format!("{verdict}{}", words::why(self.reason)))
            .name("budget", optional(self.budget_verdict, budget))
    }
}
