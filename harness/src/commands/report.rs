//! `protoll report`: redraw a study's tables and figures from its stored samples.

use crate::io::{self, Exit};
use crate::report::{self, select::Words};
use anyhow::Result;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// The study's folder, or a folder of rounds
    dir: PathBuf,
    /// Show only the ratios that have all these words, such as cg,star; may be repeated
    #[arg(long, value_name = "WORDS")]
    only: Vec<Words>,
}

pub fn run(args: Args) -> Result<Exit> {
    show(&args.dir, &args.only)
}

/// Writes a study's derived files, and prints its table and where its report is.
pub(super) fn show(dir: &Path, only: &[Words]) -> Result<Exit> {
    io::print_tables(&report::write(dir, only)?, &dir.join("index.html"))?;
    Ok(Exit::Fine)
}
