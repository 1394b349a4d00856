//! A comparison as a comment for a pull request: the verdict, then the worst rows first.

use super::{Change, Findings, Outcome, Rules, Side};
use crate::report::document::{Document, Table, Tone};
use crate::report::words::{self, optional};
use crate::stats::Estimate;
use crate::study::{Metric, Reason};
use crate::text;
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

        let mut table = Table::new(
            &["cell", "ratio of", "method"],
            &[
                "old",
                "new",
                "change [95%]",
                "allowed",
                "in total [95%]",
                "whole runs [95%]",
                "old ns",
                "new ns",
                "change in ns [95%]",
            ],
            &["verdict", "budget"],
        );
        let mut changes: Vec<_> = self.changes.iter().collect();
        changes.sort_by_key(|change| Reverse(change.outcome()));
        for change in changes {
            table.row(Tone::Plain, change.values());
        }
        document.table(table);
        document.paragraph(format!(
            "Old and new are overheads: in percent, and in nanoseconds a step. Changes are in points \
             of overhead. The allowed rise is {}.",
            rules.describe_thresholds()
        ));
        let mut table = Table::new(&["cell", "ratio of"], &Metric::ALL.map(Metric::title), &[]);
        for change in self.changes.iter().filter(|change| !change.metrics.is_empty()) {
            let figures = Metric::ALL.map(|metric| {
                optional(change.metrics.iter().find(|it| it.metric == metric), |it| {
                    format!("{}× → {}×", optional(it.old, words::amount), words::amount(it.new))
                })
            });
            let names = [change.cell.to_string(), format!("{}/{}", change.variant, change.against)];
            table.row(Tone::Plain, names.into_iter().chain(figures));
        }
        document.table(table);
        if count(Some(Outcome::Inconclusive)) > 0 {
            document.paragraph(
                "An inconclusive row is too noisy, or too near its bound, to decide. Measure both \
                 sides for longer, or in more rounds.",
            );
        }
        document
    }
}

impl Change {
    fn values(&self) -> [String; 14] {
        let verdict = match self.verdict {
            Some(Outcome::Passed) => "passed",
            Some(Outcome::Inconclusive) => "inconclusive",
            Some(Outcome::Regressed) => "REGRESSED",
            None if self.oversubscribed => "oversubscribed",
            None => "new",
        };
        let whole = self.whole_change.filter(|_| self.reason == Some(Reason::WholeRuns));
        [
            self.cell.to_string(),
            format!("{}/{}", self.variant, self.against),
            self.method.name().to_owned(),
            optional(self.old, words::overhead),
            words::overhead(self.new),
            optional(self.points(self.change), words::signed),
            optional(self.old, |old| format!("{:+.2}", old * self.threshold)),
            optional(self.points(self.total_change), words::signed),
            optional(self.points(whole), words::signed),
            optional(self.old_extra_ns, |ns| format!("{ns:+.0}")),
            format!("{:+.0}", self.new_extra_ns),
            optional(self.extra_change_ns, |Estimate { value, low, high }| {
                format!("{value:+.0} [{low:+.0}, {high:+.0}]")
            }),
            format!("{verdict}{}", words::why(self.reason)),
            optional(self.budget_verdict, |verdict| {
                let percent = self.budget.map(|percent| words::setting(percent) + ": ");
                format!(
                    "{}{}{}",
                    percent.unwrap_or_default(),
                    verdict.name(),
                    words::why(self.budget_reason)
                )
            }),
        ]
    }
}
