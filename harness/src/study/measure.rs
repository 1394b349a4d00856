//! Taking the samples that a study still lacks.
//!
//! Runs come from a [`Runner`], which also says how long they took, so tests never sleep. The order
//! of variants and each run's seed follow from the study's seed and the run's place, and so are the
//! same whether or not the study was interrupted.

use super::cell::{Tally, Task};
use super::progress::Progress;
use super::variant::Variant;
use super::{Cell, Sample, Series, Study, Writer};
use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::{fmt, time::Duration};

/// What one run gave.
#[derive(Default)]
pub struct Run {
    pub verified: bool,
    /// One for each variant.
    pub samples: Vec<protoll_kernels::Sample>,
    pub switches: Option<u64>,
    /// The process's CPU time in the timed section, and how much of it was outside the team.
    pub cpu: Option<Duration>,
    pub background: Option<Duration>,
    /// From the start of set-up to the end of verification.
    pub wall_seconds: f64,
    /// What the host took from the run's CPUs in that time.
    pub stolen: Option<Duration>,
}

/// Something that runs workloads.
pub trait Runner {
    /// One run of a cell: whole with one variant, or interleaved with two.
    fn run(&mut self, task: &Task, variants: &[&Variant], seed: u64) -> Result<Run>;
}

/// A wrong answer or a refused action, as opposed to bad input.
#[derive(Debug)]
pub struct Failure(pub(super) String);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}

/// Measures whatever `study` lacks, and appends each run's samples as soon as it ends.
pub fn measure(study: &Study, writer: &mut Writer, runner: &mut dyn Runner) -> Result<()> {
    let work = study.work();
    let mut progress = Progress::new(&work, study.hosts[0].usable_cores);
    for (index, (task, stored)) in work.iter().enumerate() {
        let mut tallies = task.tallies(stored);
        if task.pick(&tallies).is_none() {
            continue;
        }
        progress.begin(index, task, &tallies);
        while let Some(next) = task.pick(&tallies) {
            let (series, tally) = (&task.series[next], &mut tallies[next]);
            let run = tally.runs + 1;
            let mut rng = rng_for(study.hosts[0].seed, &task.cell, series, run);
            let mut turns = turns(task, series, &mut rng);
            if tally.begun {
                let block = || stored.iter().filter(|old| old.series == *series && old.run == run);
                turns.retain(|(turn, _)| !block().any(|old| old.variant == turn[0].name));
            }
            for turn in &turns {
                let names = || Vec::from_iter(turn.0.iter().map(|variant| &*variant.name));
                let samples = take(runner, task, (series, run), turn).with_context(|| {
                    format!("`{}` failed as {}", task.cell, names().join(" against "))
                })?;
                writer.append(&samples)?;
                tally.wall_us += samples.iter().map(|sample| sample.wall_us).sum::<u64>();
            }
            *tally = Tally { runs: run, begun: false, ..*tally };
            progress.advance(task, &tallies);
        }
        writer.sync()?;
    }
    Ok(())
}

/// The variants and seed of each run in the next block, in the order to run them.
fn turns<'a>(
    task: &'a Task,
    series: &Series,
    rng: &mut fastrand::Rng,
) -> Vec<(Vec<&'a Variant>, u64)> {
    let mut variants = task.variants_of(series);
    if *series != Series::Whole {
        return vec![(variants, rng.u64(..))];
    }
    rng.shuffle(&mut variants);
    variants.into_iter().map(|variant| (vec![variant], rng.u64(..))).collect()
}

fn rng_for(seed: u64, cell: &Cell, series: &Series, run: u32) -> fastrand::Rng {
    let digest = Sha256::digest(format!("{seed} {cell} {series} {run}"));
    fastrand::Rng::with_seed(digest.iter().fold(0, |seed, &byte| seed << 8 | u64::from(byte)))
}

/// Does one run, and gives its samples if it verified.
fn take(
    runner: &mut dyn Runner,
    task: &Task,
    (series, run): (&Series, u32),
    (variants, seed): &(Vec<&Variant>, u64),
) -> Result<Vec<Sample>> {
    let Run { verified, samples: parts, switches, cpu, background, wall_seconds, stolen } =
        runner.run(task, variants, *seed)?;
    ensure!(verified, Failure("its answer was wrong, so its time is not a sample".into()));
    ensure!(
        parts.iter().all(|part| part.steps > 0 && part.step_seconds >= 1e-9),
        "the run is too short to time: give it more `rounds`"
    );
    let wall_us = (wall_seconds * 1e6 / parts.len() as f64).ceil().max(1.0) as u64;
    let samples = parts.iter().zip(variants).map(|(part, variant)| Sample {
        cell: task.cell.clone(),
        series: series.clone(),
        run,
        variant: variant.name.clone(),
        total_ns: (part.total_seconds * 1e9).round() as u64,
        step_ns: shorten(part.step_seconds * 1e9),
        steps: part.steps,
        actions: part.actions,
        switches,
        wall_us,
        cpu_ns: cpu.map(|time| time.as_nanos() as u64),
        background_ns: background.map(|time| time.as_nanos() as u64),
        stolen_us: stolen.map(|time| time.as_micros() as u64 / parts.len() as u64),
    });
    Ok(samples.collect())
}

/// Drops the decimals past six significant digits, which would only lengthen the file.
fn shorten(nanoseconds: f64) -> f64 {
    let scale = 10f64.powi(5 - nanoseconds.log10().clamp(0.0, 5.0) as i32);
    (nanoseconds * scale).round() / scale
}
