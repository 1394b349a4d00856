//! Measuring revisions of a repository against each other, in turns on one machine.
//!
//! A round is a short study by each revision's own program. All that is asked of that program is
//! `study PLAN --out DIR`, so any revision can be measured. Each block of rounds has its own link order.

mod build;

pub use build::{Built, Repository, Revision};

use crate::io::{self, Ticker};
use crate::process::tie_to_caller;
use crate::regression::{Rules, Side};
use crate::stats::BLOCKS;
use crate::study::{ROUND_VARIABLE, Seconds, Study};
use anyhow::{Context, Result, bail, ensure};
use fs_err::{self as fs, File};
use protoll_kernels::Error::Failed;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// What a round of protoll's own gate measures.
const PLAN: &str = include_str!("plan.toml");
/// The most commits that a history builds.
const REVISION_LIMIT: usize = 100;
/// The rounds before the first look.
const ROUNDS: usize = BLOCKS;
/// If that cannot tell, rounds are added up to this many, for about this long for each revision.
const MOST_ROUNDS: usize = 12 * BLOCKS;
const SECOND_LOOK: Duration = Duration::from_secs(12);

// The options of the commands that build and measure revisions.
#[derive(clap::Args)]
#[group(id = "measuring", multiple = true)]
pub struct Options {
    /// Measure this bench target of the package in the current folder [default: protoll's own monitor]
    #[arg(long, value_name = "NAME")]
    pub bench: Option<String>,
    /// What one round measures [default: the gate's own plan, or the target's]
    #[arg(long)]
    plan: Option<PathBuf>,
    /// Time for each cell in a round [default: the plan's, or 0.5 for a target without --plan]
    #[arg(long, allow_negative_numbers = true)]
    seconds: Option<Seconds>,
    /// Rounds for each revision, with no second look [default: 6, and more if those cannot tell]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(BLOCKS as i64..=9999))]
    rounds: Option<u16>,
}

impl Options {
    /// The rules for what these options measure. Whatever else runs on a small machine stalls one of
    /// `idle`'s two threads, so it is noisier. A threshold of the user's comes later, and so overrides.
    pub fn adjust(&self, mut rules: Rules) -> Rules {
        if self.has_own_plan() {
            rules.thresholds.insert(0, "idle=20".parse().expect("it is a threshold"));
        }
        Rules { is_of_revisions: true, ..rules }
    }

    /// Whether a round is the gate's own plan.
    fn has_own_plan(&self) -> bool {
        self.bench.is_none() && self.plan.is_none()
    }

    /// What follows `study --out DIR`.
    fn arguments(&self, work: &Path) -> Result<Vec<std::ffi::OsString>> {
        let mut plan = self.plan.clone();
        if self.has_own_plan() {
            fs::write(plan.insert(work.join("gate.toml")), PLAN)?;
        }
        let seconds = self.seconds.map(|it| it.0).or(plan.is_none().then_some(0.5));
        let seconds = seconds.map(|seconds| format!("--seconds={seconds}").into());
        Ok(seconds.into_iter().chain(plan.map(PathBuf::into_os_string)).collect())
    }
}

/// Measures each revision into its folder of rounds, which is emptied first, and opens those.
/// `can_tell` says whether the first look is enough.
pub fn measure(
    repository: &Repository,
    revisions: &[(Built, PathBuf)],
    options: &Options,
    can_tell: impl Fn(&[Side]) -> Result<bool>,
) -> Result<Vec<Side>> {
    let (arguments, ticker) = (options.arguments(&repository.work)?, Ticker::default());
    for (_, dir) in revisions.iter().filter(|(_, dir)| dir.exists()) {
        fs::remove_dir_all(dir)?;
    }
    let mut taken = 0;
    let mut take = |count: usize| -> Result<()> {
        for round in 0..count {
            taken += 1;
            // Rounds are read in the order of their names, which must keep a link order in one block.
            let block = round * BLOCKS / count;
            let name = format!("{}-{taken:04}", block + 1);
            // The revision that goes first alternates.
            let mut turns = Vec::from_iter(revisions);
            if taken % 2 == 0 {
                turns.reverse();
            }
            for (Built { revision, programs }, dir) in turns {
                ticker.set(format_args!("Round {taken}, of {}", revision.commit));
                let (mut study, out) =
                    (Command::new(&programs[block % programs.len()]), dir.join(&name));
                study.arg("study").arg("--out").arg(&out).args(&arguments);
                run_round(study, &repository.work.join("log"), revision)?;
                // A program that was built outside its checkout does not know its commit.
                Study::set_build(&out, &revision.commit, programs.len() < BLOCKS)?;
            }
        }
        Ok(())
    };
    let open =
        || -> Result<Vec<Side>> { revisions.iter().map(|(_, dir)| Side::open(dir)).collect() };

    let rounds = options.rounds.map_or(ROUNDS, usize::from);
    ticker.say(format_args!("Measuring {rounds} rounds into {}", repository.work.display()));
    let start = Instant::now();
    take(rounds)?;
    let (each, sides) = (start.elapsed() / rounds as u32, open()?);
    if options.rounds.is_some() || can_tell(&sides)? {
        return Ok(sides);
    }
    // There is one second look, and its length depends on the clock alone. Looking after every round
    // would sooner or later find any verdict by chance.
    let fitting = (SECOND_LOOK * revisions.len() as u32).div_duration_f64(each) as usize;
    let more = fitting.next_multiple_of(BLOCKS).clamp(2 * ROUNDS, MOST_ROUNDS - ROUNDS);
    ticker.say(format_args!("Those cannot tell, so {more} more follow"));
    take(more)?;
    open()
}

/// A study's own output is shown only if it fails.
fn run_round(mut study: Command, log: &Path, revision: &Revision) -> Result<()> {
    study.env(ROUND_VARIABLE, "1").stdin(Stdio::null()).stdout(Stdio::null());
    study.stderr(File::create(log)?.into_file());
    let status = tie_to_caller(&mut study).status().context("cannot start a round")?;
    if status.success() {
        return Ok(());
    }
    io::note(String::from_utf8_lossy(&fs::read(log)?).trim_end());
    let message = format!("{} could not measure: its study ended with {status}", revision.commit);
    // A working tree that gives wrong answers fails. An old revision that does leaves no verdict.
    ensure!(!revision.is_working_tree || status.code() != Some(1), Failed(message));
    bail!(message)
}
