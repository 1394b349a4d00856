//! Taking the samples that a study still lacks.
//!
//! Runs come from a [`Runner`], which also says how long they took, so tests never sleep. The order
//! of variants and each run's seed follow from the study's seed and the run's place, and so are the
//! same whether or not the study was interrupted.

use super::cell::{RAYON, Tally, Task};
use super::progress::Progress;
use super::{Cell, Sample, Series, Study, Writer};
use anyhow::{Context, Result, ensure};
use protoll_kernels::{self as kernels, Config, Variant};
use sha2::{Digest, Sha256};
use std::{fmt, time::Instant};

/// What one run gave.
pub struct Run {
    pub verified: bool,
    /// The configured variant's part, and in an interleaved run the other's after it.
    pub parts: Vec<Part>,
    pub switches: Option<u64>,
    /// From the start of set-up to the end of verification.
    pub wall_seconds: f64,
}

/// One variant's part in a run.
pub struct Part {
    pub total_seconds: f64,
    pub step_seconds: f64,
    pub steps: u64,
    pub actions: u64,
}

/// Something that runs workloads.
pub trait Runner {
    /// One run: whole, or interleaved `against` another variant.
    fn run(&mut self, config: &Config, against: Option<Variant>) -> Result<Run>;
}

/// A wrong answer or a refused action, as opposed to bad input.
#[derive(Debug)]
pub struct Failure(String);

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}

/// The real workloads, on real threads.
#[derive(Default)]
pub struct Kernels {
    warned_of_pinning: bool,
}

impl Runner for Kernels {
    fn run(&mut self, config: &Config, against: Option<Variant>) -> Result<Run> {
        let classify = |error: kernels::Error| match error {
            kernels::Error::Invalid(_) => anyhow::Error::new(error),
            _ => Failure(error.to_string()).into(),
        };
        let start = Instant::now();
        let (outcome, parts) = match against {
            None => {
                let outcome = kernels::run(config).map_err(classify)?;
                let (seconds, actions) = (outcome.seconds, outcome.actions);
                let all = Part { total_seconds: seconds, step_seconds: seconds, steps: 1, actions };
                (outcome, vec![all])
            }
            Some(against) => {
                let both = kernels::interleave(config, against).map_err(classify)?;
                let parts = [both.variant, both.against].map(|part| Part {
                    total_seconds: part.total_seconds,
                    step_seconds: part.step_seconds,
                    steps: part.steps,
                    actions: part.actions,
                });
                (both.run, parts.into())
            }
        };
        let wall_seconds = start.elapsed().as_secs_f64();
        if !outcome.pinned && !std::mem::replace(&mut self.warned_of_pinning, true) {
            crate::io::warn("threads could not be pinned, so the system moves them: expect noise");
        }
        Ok(Run {
            verified: outcome.verified,
            parts,
            switches: Some(outcome.context_switches),
            wall_seconds,
        })
    }
}

/// Refuses, before any work, a study with a cell that this machine cannot run.
pub fn check_runnable(study: &Study) -> Result<()> {
    for task in study.tasks() {
        let Task { cell, variants, .. } = &task;
        ensure!(
            !task.series.is_empty(),
            "`{cell}` has nothing to interleave with {}: add a variant, or use --method whole{}",
            variants.join(" and "),
            if variants.iter().any(|name| name == RAYON) { ", which rayon needs" } else { "" }
        );
        for variant in variants {
            let config = config(study, &task, variant, 0)?;
            config.validate().with_context(|| format!("cannot run `{cell}` as {variant}"))?;
        }
    }
    Ok(())
}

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
                turns.retain(|(variant, _)| !block().any(|old| old.variant == *variant));
            }
            for (variant, seed) in turns {
                let config = config(study, task, variant, seed)?;
                let samples = take(runner, &config, task, series, run)
                    .with_context(|| format!("`{}` failed as {variant}", task.cell))?;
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

/// The variant and seed of each run in the next block, in the order to run them.
fn turns<'a>(task: &'a Task, series: &'a Series, rng: &mut fastrand::Rng) -> Vec<(&'a str, u64)> {
    let mut variants = task.variants_of(series);
    match series {
        Series::Whole => rng.shuffle(&mut variants),
        Series::Interleaved { .. } => variants.truncate(1),
    }
    variants.into_iter().map(|variant| (variant, rng.u64(..))).collect()
}

fn rng_for(seed: u64, cell: &Cell, series: &Series, run: u32) -> fastrand::Rng {
    let digest = Sha256::digest(format!("{seed} {cell} {series} {run}"));
    fastrand::Rng::with_seed(digest.iter().fold(0, |seed, &byte| seed << 8 | u64::from(byte)))
}

fn config(study: &Study, task: &Task, variant: &str, seed: u64) -> Result<Config> {
    let mut config = Config::new(task.cell.workload.parse()?);
    match &task.cell.class {
        Some(class) => config.class = class.parse()?,
        None => config.rounds = task.rounds,
    }
    config.threads = task.cell.threads;
    config.protocol = task.cell.protocol.parse()?;
    config.variant = variant.parse()?;
    config.cpus = study.plan.cpus.clone();
    config.seed = seed;
    Ok(config)
}

/// Does one run, and gives its samples if it verified.
fn take(
    runner: &mut dyn Runner,
    config: &Config,
    task: &Task,
    series: &Series,
    run: u32,
) -> Result<Vec<Sample>> {
    let against = match series {
        Series::Interleaved { against, .. } => Some(against.parse()?),
        Series::Whole => None,
    };
    let Run { verified, parts, switches, wall_seconds } = runner.run(config, against)?;
    ensure!(verified, Failure("its answer was wrong, so its time is not a sample".into()));
    ensure!(
        parts.iter().all(|part| part.steps > 0 && part.step_seconds >= 1e-9),
        "the run is too short to time: give it more `rounds`"
    );
    let wall_us = (wall_seconds * 1e6 / parts.len() as f64).ceil().max(1.0) as u64;
    let variants = [Some(config.variant), against].into_iter().flatten();
    let samples = parts.iter().zip(variants).map(|(part, variant)| Sample {
        cell: task.cell.clone(),
        series: series.clone(),
        run,
        variant: variant.to_string(),
        total_ns: (part.total_seconds * 1e9).round() as u64,
        step_ns: shorten(part.step_seconds * 1e9),
        steps: part.steps,
        actions: part.actions,
        switches,
        wall_us,
    });
    Ok(samples.collect())
}

/// Drops the decimals past six significant digits, which would only lengthen the file.
fn shorten(nanoseconds: f64) -> f64 {
    let scale = 10f64.powi(5 - nanoseconds.log10().clamp(0.0, 5.0) as i32);
    (nanoseconds * scale).round() / scale
}
