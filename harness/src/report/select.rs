//! Picking comparisons out of a summary. Everything keeps the plan's order.

use super::words;
use crate::group::groups;
use crate::study::{Comparison, Summary};
use anyhow::{Result, ensure};
use indexmap::IndexSet;
use protoll_kernels::Part;

/// Whether a study is about this variant, where others only put its cost in context.
pub fn is_subject(found: &Comparison) -> bool {
    matches!(found.part, Part::Monitor | Part::Alternative)
}

/// The subjects and the planted costs. `control` has a column of its own, and `unchecked` and `rayon`
/// are only steps on the way to a monitor's cost, so they stay only if there is no subject.
pub fn main_ones(mut all: Vec<&Comparison>) -> Vec<&Comparison> {
    if all.iter().any(|found| is_subject(found)) {
        all.retain(|found| is_subject(found) || found.part == Part::Planted);
    }
    all
}

/// Of each workload, those with the most threads that fit, or else with the fewest.
pub fn at_full_width<'a>(all: impl IntoIterator<Item = &'a Comparison>) -> Vec<&'a Comparison> {
    let widest = |same: Vec<&'a Comparison>| {
        let fitting = same.iter().filter(|found| !found.oversubscribed);
        let most = fitting.map(|found| found.cell.threads).max();
        let threads = most.or(same.iter().map(|found| found.cell.threads).min());
        same.into_iter().filter(move |found| Some(found.cell.threads) == threads)
    };
    groups(all, |found| words::workload(&found.cell)).into_iter().flat_map(widest).collect()
}

/// Words that pick ratios, such as `cg,ring`. Each must be the workload, class, thread count,
/// protocol, variant, pair of variants or method. No words pick every ratio.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{}", _0.join(","))]
pub struct Words(Vec<String>);

impl Words {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn pick(&self, ratio: &Comparison) -> bool {
        let Comparison { cell, variant, method, .. } = ratio;
        let (threads, pair) = (cell.threads.to_string(), ratio.pair());
        let names = [&*cell.workload, &cell.protocol, &threads, variant, &pair, method.name()];
        let is_name = |word: &str| {
            let word = word.strip_prefix("k=").unwrap_or(word);
            names
                .into_iter()
                .chain(cell.class.as_deref())
                .any(|name| name.eq_ignore_ascii_case(word))
        };
        // A name may have spaces, and so does a cell as the tables print it: `cg W star k=2`.
        self.0.iter().all(|part| is_name(part) || part.split_whitespace().all(is_name))
    }
}

/// Keeps the ratios that some of `only` pick, and what else their cells have. Empty, it keeps all.
pub fn keep_only(summary: &mut Summary, only: &[Words]) -> Result<()> {
    if only.is_empty() {
        return Ok(());
    }
    for words in only {
        let picks = summary.comparisons.iter().any(|found| words.pick(found));
        ensure!(picks, "`--only {words}` matches no ratio of the study");
    }
    summary.comparisons.retain(|found| only.iter().any(|words| words.pick(found)));
    let cells: IndexSet<_> = summary.comparisons.iter().map(|found| &found.cell).collect();
    let problems: IndexSet<_> = cells.iter().map(|cell| (&cell.workload, &cell.class)).collect();
    summary.times.retain(|timing| cells.contains(&timing.cell));
    summary.projections.retain(|it| problems.contains(&(&it.cell.workload, &it.cell.class)));
    summary.shortest_phases.retain(|_| cells.iter().any(|cell| cell.grain().is_some()));
    Ok(())
}

impl From<&str> for Words {
    fn from(text: &str) -> Words {
        let parts = text.split(',').map(str::trim).filter(|part| !part.is_empty());
        Words(parts.map(str::to_owned).collect())
    }
}
