//! Timing other NPB programs beside our kernels.
//!
//! Every program, ours too, runs as a new process under the same conditions, and is judged only by
//! the result block it prints. A peer's first block tells which kernel and class it is. Programs for
//! the same kernel and class form a contest; a round runs each once, so that drift hits them alike.

mod block;
mod process;
mod summary;

pub use process::Conditions;
pub use summary::Summary;

use crate::io;
use anyhow::{Context, Result, ensure};
use block::Block;
use protoll_kernels::{Class, Config, Workload};
use std::path::{Path, PathBuf};
use std::process::Command;

/// The runs of one program, one for each round.
#[derive(Default)]
struct Entrant {
    /// `None` is our own kernel.
    path: Option<PathBuf>,
    /// `None` is a run that did not verify.
    mops: Vec<Option<f64>>,
    peak_bytes: Option<u64>,
}

/// Our kernel, which comes first, and its peers.
struct Contest {
    workload: Workload,
    class: Class,
    entrants: Vec<Entrant>,
}

/// Runs each of `peers`, and our kernels for them, `rounds` times.
pub fn compare(
    peers: &[PathBuf],
    conditions: &Conditions,
    rounds: usize,
    seed: u64,
) -> Result<Summary> {
    for path in peers {
        let found = path.metadata().with_context(|| format!("cannot run {}", path.display()))?;
        ensure!(found.is_file(), "{} is not a program; name the binaries in it", path.display());
    }
    if !process::CONTROLLED {
        io::warn("on this system peers are not confined to our CPUs, and memory is not measured");
    }
    io::note(format_args!("round 1 of {rounds}"));
    let mut contests = Vec::new();
    for path in peers {
        enter(&mut contests, path, conditions)?;
    }
    let mut random = fastrand::Rng::with_seed(seed);
    for round in 2..=rounds {
        io::note(format_args!("round {round} of {rounds}"));
        for Contest { workload, class, entrants } in &mut contests {
            let mut order: Vec<_> = entrants.iter_mut().collect();
            random.shuffle(&mut order);
            for entrant in order {
                // One bad run must not lose the others.
                if let Err(error) = entrant.run_as(*workload, *class, conditions) {
                    io::warn(format_args!("{error:#}; the run does not count"));
                    entrant.mops.push(None);
                }
            }
        }
    }
    contests.sort_by_key(|contest| (contest.class, contest.workload));
    Ok(Summary::of(&contests))
}

/// A peer's first run, and ours if the peer opens a contest.
fn enter(contests: &mut Vec<Contest>, path: &Path, conditions: &Conditions) -> Result<()> {
    let mut peer = Entrant { path: Some(path.to_owned()), ..Entrant::default() };
    let (block, peak_bytes) = peer.run(peer_command(path)?, conditions)?;
    let Block { workload, class, threads, .. } = block;
    if threads.is_none() && conditions.threads > 1 {
        io::warn(format_args!("{} does not say how many threads it used", peer.name()));
    }
    peer.record(block, peak_bytes);
    match contests.iter_mut().find(|it| (it.workload, it.class) == (workload, class)) {
        Some(contest) => contest.entrants.push(peer),
        None => {
            let mut config = Config::new(workload);
            (config.class, config.threads) = (class, conditions.threads);
            config.validate()?;
            let mut ours = Entrant::default();
            ours.run_as(workload, class, conditions)?;
            contests.push(Contest { workload, class, entrants: vec![ours, peer] });
        }
    }
    Ok(())
}

/// A bare file name means that file, not a program of the same name on the `PATH`.
fn peer_command(path: &Path) -> Result<Command> {
    Ok(Command::new(std::path::absolute(path)?))
}

fn own_command(workload: Workload, class: Class, threads: usize) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().context("cannot find our own binary")?);
    command.args(["run", workload.name(), "--class", class.name(), "--threads"]);
    command.arg(threads.to_string()).args(["--variant", "monitored", "--protocol", "star"]);
    Ok(command)
}

impl Entrant {
    fn name(&self) -> String {
        self.path.as_ref().map_or("protoll".into(), |path| path.display().to_string())
    }

    fn run(&self, command: Command, conditions: &Conditions) -> Result<(Block, Option<u64>)> {
        let (block, peak_bytes) = process::run(command, conditions).context(self.name())?;
        let (wanted, used) = (conditions.threads, block.threads.unwrap_or(conditions.threads));
        ensure!(used == wanted, "{}: it used {used} threads, not {wanted}", self.name());
        Ok((block, peak_bytes))
    }

    /// Runs and records a round of a known contest.
    fn run_as(&mut self, workload: Workload, class: Class, conditions: &Conditions) -> Result<()> {
        let command = match &self.path {
            Some(path) => peer_command(path)?,
            None => own_command(workload, class, conditions.threads)?,
        };
        let (block, peak_bytes) = self.run(command, conditions)?;
        let same = (block.workload, block.class) == (workload, class);
        ensure!(same, "{}: it no longer runs {workload} at class {class}", self.name());
        self.record(block, peak_bytes);
        Ok(())
    }

    fn record(&mut self, block: Block, peak_bytes: Option<u64>) {
        self.mops.push(block.mops);
        if block.mops.is_some() {
            self.peak_bytes = self.peak_bytes.max(peak_bytes);
        } else {
            io::warn(format_args!("{} did not verify; the run does not count", self.name()));
        }
    }
}
