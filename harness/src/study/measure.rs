//! Taking the samples that a study still lacks.
//!
//! The cell that is furthest behind gets the next batch, so every cell's runs are spread over the whole
//! study. Runs come from a [`Runner`], which also says how long they took, so tests never sleep. The
//! order of variants and each run's seed follow from the study's seed and the run's place, and so are
//! the same whether or not the study was interrupted.

use super::forecast;
use super::progress::Progress;
use super::runner::{Run, Runner};
use super::task::{Tally, Task};
use super::variant::Variant;
use super::{Cell, Sample, Series, Study, Writer};
use crate::stats::BLOCKS;
use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

/// A batch lasts this share of its cell's time,
const BATCH_SHARE: f64 = 1.0 / 32.0;
/// but from this many seconds, which are worth starting a process for,
const SHORTEST_BATCH: f64 = 0.02;
/// up to this many.
const LONGEST_BATCH: f64 = 0.25;

/// Measures whatever `study` lacks, and appends each run's samples as soon as it ends.
pub fn measure(study: &Study, writer: &mut Writer, runner: &mut dyn Runner) -> Result<()> {
    let mut progress = Progress::new(study.hosts[0].usable_cores);
    let mut cells = forecast::unfinished(study, runner, |_| true, &progress.ticker)?;
    cells.iter().enumerate().for_each(|(index, (task, _))| progress.update(index, task));
    let mut batch = study.samples.iter().filter_map(|sample| sample.batch).max().unwrap_or(0);
    loop {
        let unfinished = cells.iter().enumerate().filter(|(_, (task, _))| !task.is_finished());
        let shares = unfinished.map(|(index, (task, _))| (index, task.progress()));
        let Some((index, _)) = shares.min_by(|a, b| a.1.total_cmp(&b.1)) else {
            return writer.sync();
        };
        let (task, stored) = &mut cells[index];
        batch = batch.saturating_add(1);
        progress.show(&task.cell);
        take_batch(task, stored, (batch, study.hosts[0].seed), writer, runner)?;
        progress.update(index, task);
    }
}

/// Runs each variant of each cell once, and stores nothing.
pub fn try_out(
    study: &Study,
    runner: &mut dyn Runner,
    passed: impl Fn(&Cell) -> Result<()>,
) -> Result<()> {
    for task in study.tasks() {
        let task = if task.cell.is_own() { forecast::trial_of(&task) } else { task };
        task.variants
            .iter()
            .try_for_each(|variant| runner.run_named(&task, &[variant], 0).map(drop))?;
        passed(&task.cell)?;
    }
    Ok(())
}

/// Takes some runs in a fresh process. Only the clock and their number say how many.
fn take_batch(
    task: &mut Task,
    stored: &[&Sample],
    (batch, seed): (u32, u64),
    writer: &mut Writer,
    runner: &mut dyn Runner,
) -> Result<()> {
    let started = runner.start(task).with_context(|| format!("`{}` failed", task.cell))?;
    // A benchmark whose `main` is slow to start would otherwise spend its time starting.
    let length = (task.seconds() * BATCH_SHARE).clamp(SHORTEST_BATCH, LONGEST_BATCH);
    let length = length.max(4.0 * started.seconds);
    // A cell whose runs are capped ends long before its time, and must still be in every block.
    let enough = task.progress() + 0.5 / BLOCKS as f64;
    let (mut spent, mut unpaid) = (0.0, started.seconds);
    while let Some(next) = task.pick() {
        let (series, mut tally) = (&task.series[next], task.tallies[next]);
        let run = tally.runs + 1;
        let mut turns = turns(task, series, &mut rng_for(seed, &task.cell, series, run));
        if tally.begun {
            let begun = || stored.iter().filter(|old| old.series == *series && old.run == run);
            turns.retain(|(turn, _)| !begun().any(|old| old.variant == turn[0].name));
        }
        for (variants, seed) in &turns {
            let mut ran = runner.run_named(task, variants, *seed)?;
            ensure!(
                ran.samples.iter().all(|part| part.steps > 0 && part.step_seconds >= 1e-9),
                "a run of `{}` is too short to time: give it more `rounds`",
                task.cell
            );
            ran.wall_seconds += std::mem::take(&mut unpaid);
            spent += ran.wall_seconds;
            let place = Sample {
                cell: task.cell.clone(),
                series: series.clone(),
                run,
                batch: Some(batch),
                round_trip_ns: started.round_trip_ns,
                ..Sample::default()
            };
            let samples = samples(&ran, variants, &place);
            samples.iter().for_each(|sample| tally.add_time(sample));
            writer.append(&samples)?;
        }
        task.tallies[next] = Tally { runs: run, begun: false, ..tally };
        if spent >= length || spent >= SHORTEST_BATCH && task.progress() >= enough {
            break;
        }
    }
    Ok(())
}

/// The variants and seed of each run in the next round of a series, in the order to run them.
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

/// One for each variant of a run. `place` says where in the study the run belongs.
fn samples(ran: &Run, variants: &[&Variant], place: &Sample) -> Vec<Sample> {
    let (shares, usage) = (ran.samples.len(), ran.usage.unwrap_or_default());
    let ns = |seconds: f64| (seconds * 1e9).round() as u64;
    let samples = ran.samples.iter().zip(variants).map(|(part, variant)| Sample {
        variant: variant.name.clone(),
        total_ns: ns(part.total_seconds),
        step_ns: shorten(part.step_seconds * 1e9),
        steps: part.steps,
        actions: part.actions,
        switches: ran.usage.map(|usage| usage.switches),
        wall_us: (ran.wall_seconds * 1e6 / shares as f64).ceil().max(1.0) as u64,
        cpu_ns: usage.cpu.map(|time| time.as_nanos() as u64),
        background_ns: ran.background.map(|time| time.as_nanos() as u64),
        stolen_us: ran.stolen.map(|time| time.as_micros() as u64 / shares as u64),
        peak_bytes: ran.peak_bytes,
        p99_ns: part.p99_seconds.map(ns),
        longest_ns: part.longest_seconds.map(ns),
        instructions: usage.instructions,
        cycles: usage.cycles,
        ..place.clone()
    });
    samples.collect()
}

/// Drops the decimals past six significant digits, which would only lengthen the file.
fn shorten(nanoseconds: f64) -> f64 {
    let scale = 10f64.powi(5 - nanoseconds.log10().clamp(0.0, 5.0) as i32);
    (nanoseconds * scale).round() / scale
}
