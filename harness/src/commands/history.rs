//! `protoll history`: the monitor's cost across studies, and its drift from the first.

use crate::io::{self, Exit};
use crate::regression::history::History;
use crate::regression::{Bound, Rules};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The studies, oldest first; the first is pinned as the reference
    #[arg(required = true, value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// How far a ratio may rise above the first study's before it is flagged, as for `compare` [default: 10]
    #[arg(long, value_name = "[WORDS=]PERCENT", value_parser = Bound::threshold)]
    threshold: Vec<Bound>,
    /// Where to write history.md, history.html and their figures
    #[arg(long, value_name = "DIR", default_value = "history")]
    out: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    let rules = Rules { thresholds: args.threshold, ..Rules::default() };
    let tables = History::open(&args.dirs, &rules)?.write(&args.out)?;
    io::print_tables(&tables, &args.out.join("history.html"))?;
    Ok(Exit::Fine)
}
