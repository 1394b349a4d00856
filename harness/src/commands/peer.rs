//! `protoll peer`: other NPB binaries and our monitored kernels, in alternating runs.

use crate::io::{self, Exit};
use crate::machine::Machine;
use crate::peer::{self, Conditions, Summary};
use crate::stats;
use anyhow::{Result, ensure};
use protoll_kernels::{Config, Topology, Workload, parse_cpu_list};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// Built NPB programs for CG, FT, IS or MG; each one's output tells its kernel and class
    #[arg(required = true, value_name = "BINARY")]
    binaries: Vec<PathBuf>,
    /// The threads of every program [default: the cores, up to 16]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Runs of each program; an interval needs 6
    #[arg(long, value_name = "N", default_value_t = 10)]
    runs: usize,
    /// Run only on these CPUs, such as 0-3,8
    #[arg(long, value_name = "LIST")]
    cpus: Option<String>,
    /// Stop a run that takes longer than this
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = humantime::parse_duration)]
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
    let mut config = Config::new(Workload::Idle);
    config.cpus = args.cpus.as_deref().map(parse_cpu_list).transpose()?;
    let cores = match &config.cpus {
        Some(cpus) => Topology::detect().restrict(cpus)?.cores(),
        None => Topology::detect().cores(),
    };
    config.threads = args.threads.unwrap_or(cores.min(16));
    config.validate()?;
    let placement = config.placement()?;
    let oversubscribed = placement.oversubscribed;
    if args.runs < stats::FEWEST {
        io::warn(format_args!("an interval needs --runs {} or more", stats::FEWEST));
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
