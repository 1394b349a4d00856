//! The monitor's cost across a sequence of studies.
//!
//! Every study is compared with the first, which is pinned. A gate that compares neighbours passes
//! any number of small rises; this shows when they add up to more than the threshold.

use super::side::Ratio;
use super::{Change, Gate, Outcome, Rules, Side, compare, match_ratios};
use crate::report::Pages;
use crate::report::document::{ABSENT, Document, Table, Tone};
use crate::report::figure::{Figure, Mark, Panel, Quantity, Row, Series};
use crate::report::select::{Key, distinct, groups};
use crate::report::words::{self, optional};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

pub struct History {
    sides: Vec<Side>,
    /// Each study against the first.
    gates: Vec<Gate>,
    /// In words.
    threshold: String,
}

impl History {
    /// Opens the studies in `dirs`, which must not be empty.
    pub fn open(dirs: &[PathBuf], rules: &Rules) -> Result<History> {
        let sides: Vec<_> = dirs.iter().map(|dir| Side::open(dir)).collect::<Result<_>>()?;
        let gate = |(side, dir): (&Side, &PathBuf)| {
            compare(&sides[0], side, rules)
                .with_context(|| format!("{} against {}", dir.display(), dirs[0].display()))
        };
        let gates = sides.iter().zip(dirs).map(gate).collect::<Result<_>>()?;
        Ok(History { sides, gates, threshold: rules.describe_thresholds() })
    }

    /// Writes `history.md`, `history.html` and their figures, and returns the tables as text.
    pub fn write(&self, dir: &Path) -> Result<String> {
        let mut pages = Pages::new(dir, "protoll history".to_owned());
        self.describe_studies(&mut pages.document);
        self.describe_drift(&mut pages.document);
        let text = pages.document.text();
        let pinned = match_ratios(&self.sides[0], &self.sides[0]).into_iter().map(|it| it.new);
        for ratios in groups(pinned, |ratio| words::workload(&ratio.key.cell)) {
            let name = words::workload(&ratios[0].key.cell);
            pages.document.heading(&name);
            let caption = "Each ratio in each study, in the order given. Bars are 95% intervals.";
            let file = format!("history {}", name.replace(" class", ""));
            pages.figure(&file, caption, &self.figure(name, ratios))?;
        }
        pages.save("history.md", "history.html")?;
        Ok(text)
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.gates.iter().zip(1..).flat_map(|(gate, number)| {
            gate.warnings.iter().map(move |warning| format!("study {number} against 1: {warning}"))
        })
    }

    fn describe_studies(&self, document: &mut Document) {
        let mut table = Table::new(
            &["study", "commit", "name", "started"],
            &["largest change [95%]"],
            &["in", "against the first"],
        );
        for (index, (side, gate)) in self.sides.iter().zip(&self.gates).enumerate() {
            let judged = gate.changes.iter().filter(|change| index > 0 && change.verdict.is_some());
            let sizes = judged.filter_map(|change| Some((change, change.deciding_change()?)));
            let largest = sizes.max_by(|a, b| a.1.value.total_cmp(&b.1.value));
            let (tone, verdict) = match gate.verdict {
                _ if index == 0 => (Tone::Plain, "pinned"),
                Outcome::Passed => (Tone::Good, "steady"),
                Outcome::Inconclusive => (Tone::Unsure, "cannot tell"),
                Outcome::Regressed => (Tone::Bad, "DRIFT"),
            };
            let values = [
                (index + 1).to_string(),
                side.commit(),
                side.name().to_owned(),
                side.hosts().map(|host| host.started.as_str()).min().unwrap_or(ABSENT).to_owned(),
                optional(largest, |(_, size)| words::percent(size)),
                optional(largest, |(change, _)| change.name()),
                verdict.to_owned(),
            ];
            table.row(tone, values);
        }
        document.table(table);
    }

    fn describe_drift(&self, document: &mut Document) {
        let has_drifted = |change: &&Change| change.verdict == Some(Outcome::Regressed);
        let last = &self.gates[self.gates.len() - 1];
        let drifted: Vec<_> = last.changes.iter().filter(has_drifted).collect();
        let threshold = &self.threshold;
        document.paragraph(match last.verdict {
            Outcome::Passed => format!("No drift: no ratio has risen by more than {threshold}."),
            Outcome::Inconclusive => {
                format!("A rise of {threshold} can be neither shown nor ruled out.")
            }
            Outcome::Regressed => format!("Drift of more than {threshold} since the first study:"),
        });
        document.list(drifted.iter().map(|change| {
            let shows = |gate: &&Gate| {
                gate.changes.iter().filter(has_drifted).any(|other| other.name() == change.name())
            };
            let since = self.gates.len() - self.gates.iter().rev().take_while(shows).count();
            let (size, commit) =
                (optional(change.deciding_change(), words::percent), self.sides[since].commit());
            format!("{}: {size}, flagged since study {} ({commit})", change.name(), since + 1)
        }));
        document.list(self.warnings().map(|warning| format!("Warning: {warning}.")));
    }

    /// A row for each pair of variants, a panel for each protocol and a series for each k.
    fn figure(&self, title: String, ratios: Vec<&Ratio>) -> Figure {
        let keys = ratios.iter().map(|ratio| &ratio.key);
        let threads = distinct(keys.clone().map(|key| key.cell.threads));
        let series = |key: &Key| {
            let mark = |(slot, side): (usize, &Side)| {
                let ratio = side.find(key)?;
                Some(Mark { slot, estimate: ratio.estimate(), shaded: ratio.oversubscribed })
            };
            Series {
                name: format!("k = {}", key.cell.threads),
                look: threads.iter().position(|&k| k == key.cell.threads).unwrap_or(0),
                marks: self.sides.iter().enumerate().filter_map(mark).collect(),
                is_model: false,
            }
        };
        let panel = |keys: Vec<&Key>| Panel {
            title: format!("{}, {}/{}", keys[0].cell.protocol, keys[0].variant, keys[0].against)
                .trim_start_matches(", ")
                .to_owned(),
            slots: self.sides.iter().map(Side::commit).collect(),
            joined: true,
            series: keys.into_iter().map(series).collect(),
        };
        let row = |keys: Vec<&Key>| {
            let panels = groups(keys, |key| &key.cell.protocol).into_iter().map(panel).collect();
            Row { y_label: "ratio of times", quantity: Quantity::Ratio, line: None, panels }
        };
        let rows = groups(keys, |key| (&key.variant, &key.against)).into_iter().map(row).collect();
        Figure { title, x_label: "commit", shading: "oversubscribed", rows }
    }
}

impl Change {
    fn name(&self) -> String {
        format!("{} {}/{}", self.cell, self.variant, self.against)
    }
}
