//! `protoll peer`: other NPB binaries and our monitored kernels, in alternating runs.

use super::options::{Seats, time};
use crate::io::{self, Exit};
use crate::machine::Machine;
use crate::peer::{self, Conditions, Summary};
use crate::stats;
use anyhow::{Result, ensure};
use protoll_kernels::Workload;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// Built NPB programs for CG, FT, IS or MG; each one's output tells its kernel and class
    #[arg(required = true, value_name = "BINARY")]
    binaries: Vec<PathBuf>,
    #[command(flatten)]
    seats: Seats,
    /// Runs of each program; an interval needs 6
    #[arg(long, value_name = "N", default_value_t = 10)]
    runs: usize,
    /// Stop a run that takes longer than this, such as 90 (seconds) or 5m
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = time)]
    timeout: Duration,
    /// Seeds the order of the runs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print one JSON object, with every sample
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Record {
    verified: bool,
    threads: usize,
    cpus: Vec<usize>,
    oversubscribed: bool,
    #[serde(flatten)]
    summary: Summary,
    machine: Machine,
}

pub fn run(args: Args) -> Result<Exit> {
    ensure!(args.runs > 0, "--runs must be at least 1");
    let config = args.seats.config(Workload::Idle)?;
    config.validate()?;
    let placement = config.placement()?;
    let oversubscribed = placement.oversubscribed;
    if args.runs < stats::BLOCKS {
        io::warn(format_args!("an interval needs --runs {} or more", stats::BLOCKS));
    }
    if cfg!(debug_assertions) {
        io::warn("this is a debug build of protoll; build with --release to compare speeds");
    }

    let machine = Machine::detect();
    let conditions =
        Conditions { threads: config.threads, cpus: placement.cpus, timeout: args.timeout };
    let summary = peer::compare(&args.binaries, &conditions, args.runs, args.seed)?;
    let (Conditions { threads, cpus, .. }, verified) = (conditions, summary.verified());
    if args.json {
        io::print_json(&Record { verified, threads, cpus, oversubscribed, summary, machine })?;
    } else {
        let mark = if oversubscribed { " (oversubscribed)" } else { "" };
        io::print(format_args!("{}, threads: {threads}{mark}\n{summary}", machine.cpu))?;
    }
    Ok(if verified { Exit::Fine } else { Exit::Failed })
}
