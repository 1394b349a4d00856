//! The monitor's cost across a sequence of studies.
//!
//! Every study is compared with the first, which is pinned. A gate that compares neighbours passes
//! any number of small rises; this shows when they add up to more than the threshold.

use super::{Change, Findings, Outcome, Rules, Side, compare, match_ratios};
use crate::group::groups;
use crate::report::Pages;
use crate::report::curves::{self, Point, Trend};
use crate::report::document::{Document, Record, Tone};
use crate::report::figure::Figure;
use crate::report::words::{self, optional};
use crate::stats::Estimate;
use crate::study::Reason;
use anyhow::{Context, Result};
use std::path::Path;

pub struct History<'a> {
    sides: &'a [Side],
    /// Each study against the first.
    findings: Vec<Findings>,
    /// In words.
    threshold: String,
}

impl History<'_> {
    /// There must be a side.
    pub fn new<'a>(sides: &'a [Side], rules: &Rules) -> Result<History<'a>> {
        let judge = |(side, number): (&Side, usize)| {
            compare(&sides[0], side, rules).with_context(|| format!("study {number} against 1"))
        };
        let findings = sides.iter().zip(1..).map(judge).collect::<Result<_>>()?;
        Ok(History { sides, findings, threshold: rules.describe_thresholds() })
    }

    /// Whether every study has a verdict.
    pub fn can_tell(&self) -> bool {
        self.findings.iter().all(|found| found.verdict != Outcome::Inconclusive)
    }

    /// Writes `history.md`, `history.html` and their figures, and returns the tables as text.
    pub fn write(&self, dir: &Path) -> Result<String> {
        let mut pages = Pages::new(dir, "protoll history".to_owned());
        self.describe_studies(&mut pages.document);
        self.describe_drift(&mut pages.document);
        let text = pages.document.text();
        let pinned = match_ratios(&self.sides[0], &self.sides[0]).into_iter().map(|it| it.new);
        for ratios in groups(pinned, |ratio| words::workload(&ratio.cell)) {
            let title = words::workload(&ratios[0].cell);
            pages.document.heading(&title);
            let caption = "Each ratio in each study, in the order given. Bars are 95% intervals.";
            let file = format!("history {}", words::short_workload(&ratios[0].cell));
            let slots = Vec::from_iter(self.sides.iter().map(Side::commit));
            let trends = ratios.iter().map(|pinned| {
                let marks = self.sides.iter().enumerate().filter_map(|(slot, side)| {
                    Some(Point::of(side.find(pinned, pinned.method)?).mark(slot))
                });
                Trend { cell: &pinned.cell, pair: pinned.pair(), marks: marks.collect() }
            });
            let rows = curves::trends(&slots, trends.collect());
            pages.figure(&file, caption, Figure { title, x_label: "commit", rows })?;
        }
        pages.save("history.md", "history.html")?;
        Ok(text)
    }

    fn describe_studies(&self, document: &mut Document) {
        document.table(self.sides.iter().zip(&self.findings).enumerate().map(
            |(index, (side, found))| {
                let judged =
                    found.changes.iter().filter(|change| index > 0 && change.verdict.is_some());
                let sizes = judged.filter_map(|change| Some((change, change.deciding_change()?)));
                let largest = sizes.max_by(|a, b| a.1.value.total_cmp(&b.1.value));
                let verdict = match found.verdict {
                    _ if index == 0 => (Tone::Plain, "pinned"),
                    Outcome::Passed => (Tone::Good, "steady"),
                    Outcome::Inconclusive => (Tone::Unsure, "cannot tell"),
                    Outcome::Regressed => (Tone::Bad, "DRIFT"),
                };
                let started = side.study.hosts.iter().map(|host| &host.started).min();
                Record::of("study", index + 1)
                    .name("commit", side.commit())
                    .name("name", &side.study.plan.name)
                    .name("started", optional(started, String::clone))
                    .number(
                        "largest change in points [95%]",
                        optional(largest, |it| words::signed(it.1)),
                    )
                    .name("in", optional(largest, |(change, _)| change.name()))
                    .remark("against the first", verdict)
            },
        ));
    }

    fn describe_drift(&self, document: &mut Document) {
        let has_drifted = |change: &&Change| change.verdict == Some(Outcome::Regressed);
        let last = &self.findings[self.findings.len() - 1];
        let drifted: Vec<_> = last.changes.iter().filter(has_drifted).collect();
        let threshold = &self.threshold;
        document.paragraph(match last.verdict {
            Outcome::Passed => format!("No drift: no overhead has risen by more than {threshold}."),
            Outcome::Inconclusive => {
                format!("A rise of {threshold} can be neither shown nor ruled out.")
            }
            Outcome::Regressed => "These have drifted since the first study:".to_owned(),
        });
        document.list(drifted.iter().map(|change| self.blame(change)));
        document.list(self.findings.iter().zip(1..).flat_map(|(found, number)| {
            found.warnings.iter().map(move |it| format!("Warning: study {number} against 1: {it}."))
        }));
    }

    /// Says since when a ratio has been flagged, and which commit raised it most on the way there.
    fn blame(&self, last: &Change) -> String {
        let same = |other: &&Change| other.name() == last.name();
        let rows =
            Vec::from_iter(self.findings.iter().map(|found| found.changes.iter().find(same)));
        let has_drifted = |row: &&Option<&Change>| row.is_some_and(|it| it.verdict == last.verdict);
        let since = rows.len() - rows.iter().rev().take_while(has_drifted).count();
        // A rise near the threshold is flagged only by some later study, which is not its cause.
        let level = |study: usize| Some(rows[study]?.figure(last.reason)?.value);
        let steps =
            (1..=since).filter_map(|study| Some((study, level(study)? - level(study - 1)?)));
        let raiser = steps.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(since, |(study, _)| study);
        let ends =
            |percent: f64, ns: f64| format!("{} ({ns:+.0} ns a step)", words::overhead(percent));
        format!(
            "{}: from {} to {}{}, flagged since study {}. Commit {} raised it most.",
            last.name(),
            optional(last.old.zip(last.old_extra_ns), |(old, ns)| ends(old, ns)),
            ends(last.new, last.new_extra_ns),
            last.reason.map(|reason| format!(", {reason}")).unwrap_or_default(),
            since + 1,
            self.sides[raiser].commit(),
        )
    }
}

impl Change {
    /// The rise of the figure that a reason names: in points, if it is a ratio of times.
    fn figure(&self, reason: Option<Reason>) -> Option<Estimate> {
        match reason {
            Some(Reason::Total) => self.points(self.total_change),
            Some(Reason::WholeRuns) => self.points(self.whole_change),
            Some(Reason::ExtraTime) => self.extra_change_ns,
            Some(Reason::Metric(metric)) => {
                self.metrics.iter().find(|it| it.metric == metric)?.change
            }
            _ => self.points(self.change),
        }
    }

    /// The rise that its verdict rests on, if that is in points, or else the typical step's.
    fn deciding_change(&self) -> Option<Estimate> {
        self.figure(
            self.reason.filter(|reason| !matches!(reason, Reason::ExtraTime | Reason::Metric(_))),
        )
    }
}
