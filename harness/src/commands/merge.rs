//! `protoll merge`: join the shards of a study, and report on the whole.

use crate::io::Exit;
use crate::study;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The folder of every shard
    #[arg(value_name = "DIR", required = true)]
    shards: Vec<PathBuf>,
    /// The folder for the whole study
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    study::merge(&args.shards)?.save(&args.out)?;
    super::report::show(&args.out, &[])
}
