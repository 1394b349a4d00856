//! `protoll report`: redraw a study's tables and figures from its stored samples.

use crate::io::{self, Exit};
use crate::report;
use anyhow::Result;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// The study's folder, or a folder of rounds
    dir: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    show(&args.dir)
}

/// Writes a study's derived files, and prints its table and where its report is.
pub(super) fn show(dir: &Path) -> Result<Exit> {
    io::print_tables(&report::write(dir)?, &dir.join("index.html"))?;
    Ok(Exit::Fine)
}
