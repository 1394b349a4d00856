//! What a comparison is held to: thresholds and budgets, each everywhere or in some cells.

use crate::report::select::Words;
use crate::report::words;
use crate::study::{Comparison, Metric, Percent};
use anyhow::{Error, Result, ensure};
use std::str::FromStr;

/// By default an overhead may rise by this share of itself,
const SHARE: f64 = 0.25;
/// or by this many points if that is more.
const POINTS: f64 = 1.0;
/// With only messages there is no work for an overhead to be a share of, so the ratio may rise by this
/// percentage. Any cell's total is too noisy to be shown to have risen by less.
pub const THRESHOLD: f64 = 10.0;

/// How far one ratio may rise, in percent of itself.
#[derive(Clone, Copy)]
pub struct Threshold {
    /// Any figure that is shown to have risen by more is a regression.
    pub rise: f64,
    /// What a pass asks of the noisy figures.
    pub noisy: f64,
    /// Whether crossing the study's own budget is a regression too.
    pub keeps_budget: bool,
}

// The options of every command that compares. Of the bounds that pick a ratio, the last counts.
#[derive(Clone, Default, clap::Args)]
pub struct Rules {
    /// How far a ratio may rise, everywhere (10) or in some cells (idle=20); the last match counts
    /// [default: a quarter of the overhead and at least 1 point; 10 for cells with only messages]
    #[arg(long = "threshold", value_name = "[WORDS=]PERCENT", value_parser = Bound::threshold)]
    pub thresholds: Vec<Bound>,
    /// Judge the ratios that both sides have, though the new one lacks others
    #[arg(long)]
    pub only_shared: bool,
    /// Judge though the machine, build, placement or spin differ, the linker cannot shuffle, or a
    /// study's cells did not take turns
    #[arg(long)]
    pub anyway: bool,
    /// The most overhead that the new side may have.
    #[arg(skip)]
    pub budgets: Vec<Bound>,
    /// Whether the new side must also have those ratios of the old that get no verdict.
    #[arg(skip)]
    pub require_all: bool,
    /// Whether the sides were just built and measured here. Then they share a machine, and how each
    /// is built is part of the change that is judged.
    #[arg(skip)]
    pub is_of_revisions: bool,
}

/// `[WORDS=]PERCENT`.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{picks}{}{percent}", if picks.is_empty() { "" } else { "=" })]
pub struct Bound {
    pub words: Words,
    /// The figure beside time that it is for, if one of its words names one.
    metric: Option<Metric>,
    percent: f64,
    /// All that comes before its `=`.
    picks: String,
}

impl Rules {
    /// The threshold of a ratio that was `old`.
    pub fn threshold(&self, ratio: &Comparison, old: f64) -> Threshold {
        let given = self.given_threshold(ratio, None);
        match given.or((!ratio.cell.has_work()).then_some(THRESHOLD)) {
            Some(rise) => Threshold { rise, noisy: rise, keeps_budget: false },
            None => {
                let rise = (SHARE * 100.0 * (old - 1.0)).max(POINTS) / old;
                Threshold { rise, noisy: rise.max(THRESHOLD), keeps_budget: true }
            }
        }
    }

    /// The threshold that was given for a ratio's time, or for another of its figures.
    pub fn given_threshold(&self, ratio: &Comparison, metric: Option<Metric>) -> Option<f64> {
        last_to_pick(&self.thresholds, ratio, metric)
    }

    /// The same for a budget.
    pub fn budget(&self, ratio: &Comparison, metric: Option<Metric>) -> Option<f64> {
        last_to_pick(&self.budgets, ratio, metric)
    }

    pub fn has_budget(&self, ratio: &Comparison) -> bool {
        self.budgets.iter().any(|bound| bound.words.pick(ratio))
    }

    /// The threshold that was given for all ratios, or else that of cells with only messages.
    pub fn common_threshold(&self) -> f64 {
        self.thresholds.iter().rfind(|it| it.is_common()).map_or(THRESHOLD, |it| it.percent)
    }

    /// `10% of the ratio (20% in idle)`.
    pub fn describe_thresholds(&self) -> String {
        let mut common = words::setting(self.common_threshold()) + " of the ratio";
        if !self.thresholds.iter().any(Bound::is_common) {
            common = format!(
                "a quarter of the overhead and at least {POINTS} point, or with only messages {common}"
            );
        }
        let own = self.thresholds.iter().filter(|bound| !bound.is_common());
        let own = own.map(|it| format!(" ({} in {})", words::setting(it.percent), it.picks));
        common + &own.collect::<String>()
    }

    /// Refuses a bound that picks none of `ratios`, since it is probably misspelt.
    pub fn check(&self, ratios: &[&Comparison]) -> Result<()> {
        let thresholds = self.thresholds.iter().filter(|bound| !bound.words.is_empty());
        let budgets = self.budgets.iter().map(|bound| ("budget", bound));
        for (noun, bound) in budgets.chain(thresholds.map(|bound| ("threshold", bound))) {
            let picks = ratios.iter().any(|ratio| bound.words.pick(ratio));
            ensure!(picks, "the {noun} `{bound}` matches no cell of the new study");
        }
        Ok(())
    }
}

fn last_to_pick(bounds: &[Bound], ratio: &Comparison, metric: Option<Metric>) -> Option<f64> {
    bounds
        .iter()
        .rfind(|bound| bound.metric == metric && bound.words.pick(ratio))
        .map(|bound| bound.percent)
}

impl Bound {
    /// Whether it is for the time of every ratio.
    fn is_common(&self) -> bool {
        self.words.is_empty() && self.metric.is_none()
    }

    /// Reads a threshold, which unlike a budget cannot be negative.
    pub fn threshold(text: &str) -> Result<Bound> {
        let bound: Bound = text.parse()?;
        ensure!(bound.percent >= 0.0, "expected a percentage of 0 or more, such as 10 or 2.5%");
        Ok(bound)
    }
}

impl FromStr for Bound {
    type Err = Error;

    fn from_str(text: &str) -> Result<Bound> {
        let (picks, number) = text.rsplit_once('=').unwrap_or(("", text));
        let Percent(percent) = number.parse()?;
        let (metrics, words): (Vec<_>, Vec<_>) =
            picks.split(',').partition(|it| it.parse::<Metric>().is_ok());
        ensure!(metrics.len() <= 1, "expected one figure, such as memory, for each bound");
        let metric = metrics.first().and_then(|name| name.parse().ok());
        Ok(Bound { words: words.join(",").as_str().into(), metric, percent, picks: picks.into() })
    }
}
