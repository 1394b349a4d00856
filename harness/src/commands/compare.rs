//! `protoll compare`: the regression gate between two studies.

use crate::io::{self, Exit};
use crate::regression::{self, Bound, Rules, Side};
use crate::text::printable;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The study to compare against, or a folder of rounds of it
    old: PathBuf,
    /// The study to judge, or a folder of rounds with the same names
    new: PathBuf,
    #[command(flatten)]
    judging: Judging,
    /// Also require those ratios of OLD that get no verdict: rayon's, control's and oversubscribed ones
    #[arg(long, conflicts_with = "only_shared")]
    require_all: bool,
}

// The options that `gate` shares.
#[derive(Default, clap::Args)]
pub struct Judging {
    #[command(flatten)]
    rules: Rules,
    /// Also cap the new overhead, everywhere (5) or in some cells (cg,ring=1), or a figure
    /// beside time (memory=50); the last match counts
    #[arg(long, value_name = "[WORDS=]PERCENT", allow_hyphen_values = true)]
    budget: Vec<Bound>,
    /// Print one JSON object instead of Markdown
    #[arg(long)]
    json: bool,
}

impl Judging {
    pub fn rules(&self, require_all: bool) -> Rules {
        Rules { budgets: self.budget.clone(), require_all, ..self.rules.clone() }
    }

    /// Compares two sides, and prints what it finds.
    pub fn print(&self, old: &Side, new: &Side, rules: &Rules) -> Result<Exit> {
        let findings = regression::compare(old, new, rules)?;
        findings.warnings.iter().for_each(|warning| io::warn(printable(warning)));
        if self.json {
            io::print_json(&findings)?;
        } else {
            io::print(findings.document(old, new, rules).markdown(3).trim_end())?;
        }
        Ok(findings.verdict.into())
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let (old, new) = (Side::open(&args.old)?, Side::open(&args.new)?);
    args.judging.print(&old, &new, &args.judging.rules(args.require_all))
}
