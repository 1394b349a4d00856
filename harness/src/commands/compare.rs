//! `protoll compare`: the regression gate between two studies.

use crate::io::{self, Exit};
use crate::regression::{self, CellBudget, Side, parse_percent};
use crate::text::printable;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The study to compare against, or a folder of rounds of it
    old: PathBuf,
    /// The study to judge, or a folder of rounds with the same names
    new: PathBuf,
    /// How far a ratio may rise
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = parse_percent)]
    threshold: f64,
    /// Also cap the new overhead, everywhere (5) or in some cells (cg,ring=1); the last match counts
    #[arg(long, value_name = "[WORDS=]PERCENT")]
    budget: Vec<CellBudget>,
    /// Print one JSON object instead of Markdown
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let (old, new) = (Side::open(&args.old)?, Side::open(&args.new)?);
    let gate = regression::compare(&old, &new, args.threshold, &args.budget)?;
    gate.warnings.iter().for_each(|warning| io::warn(printable(warning)));
    if args.json {
        io::print_json(&gate)?;
    } else {
        io::print(gate.document(&old, &new).markdown(3).trim_end())?;
    }
    Ok(gate.verdict.into())
}
