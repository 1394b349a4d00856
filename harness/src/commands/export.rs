//! `protoll export`: print a study's ratios in another tool's format.

use crate::io::{self, Exit};
use crate::report::export::{Format, export};
use crate::report::select::{Words, keep_only};
use crate::study::Study;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The study's folder, or a folder of rounds
    dir: PathBuf,
    /// The format to print
    #[arg(long, value_enum, ignore_case = true)]
    format: Format,
    /// Print only the ratios that have all these words, such as k=2,monitored; may be repeated
    #[arg(long, value_name = "WORDS")]
    only: Vec<Words>,
}

pub fn run(args: Args) -> Result<Exit> {
    let study = Study::open_any(&args.dir)?;
    let mut summary = study.summary();
    keep_only(&mut summary, &args.only)?;
    if summary.finished_cells < summary.cells {
        io::warn(format_args!(
            "only {} of the study's {} cells are finished",
            summary.finished_cells, summary.cells
        ));
    }
    io::print(export(&study, &summary, args.format)?)?;
    Ok(Exit::Fine)
}
