//! How long a study will take, for `--dry-run` and the progress bar.
//!
//! A series takes its share of the cell's time, unless its fewest runs take longer or its most runs
//! less. So the forecast needs only a rough cost of one run, which a real run replaces. Nothing is
//! known of a user's workload, so a trial times a step of it first, and its runs are sized by that.

use super::runner::Runner;
use super::task::{DEADLINE, Tally, Task};
use super::{Cell, Sample, Series, Study};
use crate::io::Ticker;
use crate::text::count;
use anyhow::Result;
use std::fmt::Write;
use std::time::Duration;

/// Seconds for a run on one core, set-up included, in classes S, W, A, B, C and P; and the phases in a
/// run of class W. Rounded from runs on an AMD EPYC (Zen 3), and for B and C scaled by operations.
const KERNEL_COSTS: [(&str, [f64; 6], f64); 4] = [
    ("cg", [0.015, 0.1, 0.35, 14.0, 40.0, 0.1], 1170.0),
    ("ft", [0.01, 0.03, 0.7, 7.0, 30.0, 0.03], 21.0),
    ("is", [0.002, 0.02, 0.2, 0.8, 3.5, 0.02], 20.0),
    ("mg", [0.002, 0.065, 0.7, 2.5, 20.0, 0.06], 53.0),
];
/// The replies in a run of `idle` or `solo` with its default rounds, and the seconds for each.
const REPLIES: f64 = 20_000.0;
const REPLY: f64 = 200e-9;

/// The steps that a run of a user's workload may be given. There are few, so that two studies of the
/// same workload mostly choose alike.
const STEPS: [u64; 6] = [50, 20, 10, 5, 2, 1];
/// A variant may always step for this many seconds in a run, however short the study.
const SHORT_RUN: f64 = 0.02;
/// The deadline of a trial, before which nobody knows how long a step takes.
const TRIAL_DEADLINE: Duration = Duration::from_secs(120);

/// The cells that are left to measure, with their samples. Each that is a user's workload, and
/// `may_run`, has had its trial.
pub fn unfinished<'a>(
    study: &'a Study,
    runner: &mut dyn Runner,
    may_run: impl Fn(&Task) -> bool,
    ticker: &Ticker,
) -> Result<Vec<(Task, Vec<&'a Sample>)>> {
    let mut work = study.work();
    work.retain(|(task, _)| !task.is_finished());
    for (task, stored) in work.iter_mut().filter(|(task, _)| task.cell.is_own()) {
        // The runs of a resumed study stay alike.
        task.rounds = task.rounds.or(stored.first().map(|sample| sample.steps));
        if may_run(task) {
            ticker.say(format_args!("Timing a step of {}", task.cell));
            size_by_trial(task, runner)?;
        }
    }
    Ok(work)
}

/// A cell of a user's workload, with runs of one step.
pub fn trial_of(task: &Task) -> Task {
    Task { rounds: Some(1), deadline: task.deadline.or(Some(TRIAL_DEADLINE)), ..task.clone() }
}

/// Times a run of one step in each variant, and gives the task its steps and its deadline.
fn size_by_trial(task: &mut Task, runner: &mut dyn Runner) -> Result<()> {
    let trial = trial_of(task);
    // For each variant, the seconds for a step and for the whole run.
    let mut times = Vec::new();
    for variant in &task.variants {
        let run = runner.run_named(&trial, &[variant], 0)?;
        times.push((run.samples[0].total_seconds, run.wall_seconds));
    }
    // The trial had two steps, one of them to warm up. A longer run warms up with two.
    let runs_of = |steps: u64| {
        let more = (steps + steps.min(2) - 2) as f64;
        Vec::from_iter(times.iter().map(|(step, run)| run + more * step))
    };
    let fits = |&steps: &u64| {
        let task = Task { trial: Some(runs_of(steps)), ..task.clone() };
        let round: f64 = task.series.iter().map(|series| guess(&task, series, 1)).sum();
        round * f64::from(task.min_runs) <= task.seconds() || times[0].0 * steps as f64 <= SHORT_RUN
    };
    let steps = task.rounds.or(STEPS.into_iter().find(fits)).unwrap_or(1);
    let slowest = times.iter().map(|(_, run)| *run).fold(0.0, f64::max);
    task.deadline = task.deadline.or(Some(DEADLINE.max(Duration::from_secs(10 * slowest as u64))));
    (task.rounds, task.trial) = (Some(steps), Some(runs_of(steps)));
    Ok(())
}

/// A guess at the seconds for one run of a built-in workload.
fn guess_run(task: &Task, cores: usize) -> f64 {
    let Cell { workload, class, threads, protocol } = &task.cell;
    // A star wakes its sleeping workers together, and the others wake them one after another.
    let wake_up = match (task.oversubscribed, protocol.as_str()) {
        (false, _) => 0.0,
        (true, "star") => 3e-6,
        (true, _) => 9e-6,
    };
    let workers = *threads as f64;
    let costs = KERNEL_COSTS.iter().find(|(name, ..)| name == workload);
    match costs.zip(class.as_ref().and_then(|class| "SWABCP".find(class))) {
        Some(((_, seconds, phases), class)) => {
            seconds[class] / workers.min(cores.max(1) as f64).powf(0.8) + phases * workers * wake_up
        }
        None => {
            let grain = task.cell.grain().unwrap_or_default().as_secs_f64();
            let usual = (REPLIES / workers).min(0.02 / grain).max(32.0);
            task.rounds.map_or(usual, |rounds| rounds as f64)
                * (grain + workers * (REPLY + wake_up))
        }
    }
}

/// The seconds that a cell still needs.
pub fn seconds_left(task: &Task, cores: usize) -> f64 {
    let series = || task.series.iter().zip(&task.tallies);
    // A series that has not run yet is as much slower than guessed as the others were.
    let guessed: f64 =
        series().map(|(it, tally)| f64::from(tally.runs) * guess(task, it, cores)).sum();
    let spent: f64 = task.tallies.iter().map(|tally| tally.seconds()).sum();
    let slowness = if guessed > 0.0 { spent / guessed } else { 1.0 };
    let left = |(series, &tally): (&Series, &Tally)| {
        let each = match tally.runs {
            0 => guess(task, series, cores) * slowness,
            runs => tally.seconds() / f64::from(runs),
        };
        let runs_left = |runs: f64| (runs - f64::from(tally.runs)).max(0.0) * each;
        // Until a run has shown how much of it is timed, all of it is taken to be.
        let most = task.most_runs(tally).max(task.min_timed.unwrap_or(0.0) / each);
        (task.share - tally.seconds()).min(runs_left(most)).max(runs_left(task.min_runs.into()))
    };
    series().map(left).sum()
}

/// Whether [`seconds_left`] rests on timing every variant of the cell.
pub fn is_timed(task: &Task) -> bool {
    task.trial.is_some() || task.tallies.iter().all(|tally| tally.runs > 0)
}

/// The seconds for a series to gain a run, before it has had one.
fn guess(task: &Task, series: &Series, cores: usize) -> f64 {
    if let Some(trial) = &task.trial {
        let (all, wanted) = (task.variants.iter().zip(trial), task.variants_of(series));
        return all.filter(|(variant, _)| wanted.contains(variant)).map(|(_, run)| run).sum();
    }
    // An interleaved run of FT or MG goes through its few steps several times.
    let has_few_steps = matches!(task.cell.class.as_deref(), Some("S" | "W" | "A"));
    let runs = match (series, task.cell.workload.as_str()) {
        (Series::Whole, _) => task.variants.len() as f64,
        (_, "ft") if has_few_steps => 3.0,
        (_, "mg") if has_few_steps => 4.0,
        _ => 1.0,
    };
    runs * guess_run(task, cores)
}

/// A time to the second, or from ten minutes on to the minute.
pub fn roughly(seconds: f64) -> String {
    let unit = if seconds < 600.0 { 1.0 } else { 60.0 };
    let seconds = ((seconds / unit).round() * unit).max(1.0) as u64;
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}

/// The cells that are left to measure, and the time that they should take. It runs no command, since
/// a plan may be anybody's, and so knows nothing of how long one takes.
pub fn dry_run(study: &Study, runner: &mut dyn Runner) -> Result<String> {
    let mut text = format!("{:<22}{:>9}  series\n", "cell", "seconds");
    let (mut total, mut about) = (0.0, "about");
    let work = unfinished(study, runner, |task| !task.is_command, &Ticker::default())?;
    for (task, _) in &work {
        let seconds = seconds_left(task, study.hosts[0].usable_cores);
        if task.variants.iter().any(|it| it.custom.is_some()) && !is_timed(task) {
            about = "at least";
        }
        let describe = |series: &Series| match series {
            Series::Whole => format!("whole({})", task.names().join(",")),
            Series::Interleaved { .. } => series.to_string(),
        };
        let series: Vec<String> = task.series.iter().map(describe).collect();
        let mark = if task.oversubscribed { "  oversubscribed" } else { "" };
        let _ = writeln!(text, "{:<22}{seconds:>9.1}  {}{mark}", task.cell, series.join(" "));
        total += seconds;
    }
    let crowded = work.iter().filter(|(task, _)| task.oversubscribed).count();
    let cells = count(work.len(), "cell");
    Ok(format!("{text}\n{cells}, {crowded} oversubscribed: {about} {}", roughly(total)))
}
