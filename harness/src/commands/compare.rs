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
    /// How far a ratio may rise, everywhere (10) or in some cells (idle=20); the last match counts [default: 10]
    #[arg(long, value_name = "[WORDS=]PERCENT", value_parser = Bound::threshold)]
    threshold: Vec<Bound>,
    /// Also cap the new overhead, everywhere (5) or in some cells (cg,ring=1); the last match counts
    #[arg(long, value_name = "[WORDS=]PERCENT", allow_hyphen_values = true)]
    budget: Vec<Bound>,
    /// Do not pass if NEW lacks some of OLD's ratios
    #[arg(long)]
    require_all: bool,
    /// Print one JSON object instead of Markdown
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let (old, new) = (Side::open(&args.old)?, Side::open(&args.new)?);
    let Args { threshold: thresholds, budget: budgets, require_all, .. } = args;
    let rules = Rules { thresholds, budgets, require_all };
    let gate = regression::compare(&old, &new, &rules)?;
    gate.warnings.iter().for_each(|warning| io::warn(printable(warning)));
    if args.json {
        io::print_json(&gate)?;
    } else {
        io::print(gate.document(&old, &new, &rules).markdown(3).trim_end())?;
    }
    Ok(gate.verdict.into())
}
