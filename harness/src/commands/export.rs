//! `protoll export`: print a study's ratios in another tool's format.

use crate::io::{self, Exit};
use crate::report::export::{Format, export};
use crate::report::select::{Key, Words};
use crate::study::Study;
use anyhow::{Result, ensure};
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
    for words in &args.only {
        let picks = summary.comparisons.iter().any(|found| words.pick(&Key::of(found)));
        ensure!(picks, "`--only {words}` matches no ratio of the study");
    }
    if !args.only.is_empty() {
        summary.comparisons.retain(|found| args.only.iter().any(|it| it.pick(&Key::of(found))));
    }
    if summary.finished_cells < summary.cells {
        io::warn(format_args!(
            "only {} of the study's {} cells are finished",
            summary.finished_cells, summary.cells
        ));
    }
    io::print(export(&study, &summary, args.format)?)?;
    Ok(Exit::Fine)
}
