//! `protoll report`: redraw a study's tables and figures from its stored samples.

use crate::io::{self, Exit};
use crate::report::{self, document::printable};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The study's folder
    dir: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    let table = report::write(&args.dir)?;
    let page = args.dir.join("index.html");
    io::print(format_args!("{table}\n\nReport: {}", printable(&page.to_string_lossy())))?;
    Ok(Exit::Fine)
}
