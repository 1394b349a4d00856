//! `protoll export`: print a study's ratios in another tool's format.

use crate::io::{self, Exit};
use crate::report::export::{Format, export};
use crate::study::Study;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The study's folder
    dir: PathBuf,
    /// The format to print
    #[arg(long, value_enum, ignore_case = true)]
    format: Format,
}

pub fn run(args: Args) -> Result<Exit> {
    let study = Study::open(&args.dir)?;
    let summary = study.summary();
    if summary.finished_cells < summary.cells {
        io::warn(format_args!(
            "only {} of the study's {} cells are finished",
            summary.finished_cells, summary.cells
        ));
    }
    io::print(export(&study, &summary, args.format)?)?;
    Ok(Exit::Fine)
}
