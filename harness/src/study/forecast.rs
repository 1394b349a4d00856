//! How long a study will take, for `--dry-run` and the progress bar.
//!
//! A series takes its share of the cell's time, unless its fewest runs take longer or its most runs
//! less. So the forecast needs only a rough cost of one run, which a real run replaces.

use super::cell::{Tally, Task};
use super::{Cell, Series, Study};
use crate::text::count;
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

/// A guess at the seconds for one run.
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

/// The seconds that a cell still needs, if runs take `slowness` times as long as guessed.
pub fn seconds_left(task: &Task, tallies: &[Tally], cores: usize, slowness: f64) -> f64 {
    let left = |(series, &tally): (&Series, &Tally)| {
        let each = match tally.runs {
            0 => guess_run(task, cores) * slowness * runs_in_block(task, series),
            runs => tally.seconds() / f64::from(runs),
        };
        let runs_left = |runs: u32| f64::from(runs.saturating_sub(tally.runs)) * each;
        (task.share - tally.seconds()).min(runs_left(task.max_runs)).max(runs_left(task.min_runs))
    };
    task.series.iter().zip(tallies).map(left).sum()
}

/// How many times as long as guessed a cell's runs took, if it has any.
pub fn slowness(task: &Task, tallies: &[Tally], cores: usize) -> Option<f64> {
    let both = task.series.iter().zip(tallies);
    let runs: f64 = both.map(|(series, t)| f64::from(t.runs) * runs_in_block(task, series)).sum();
    let seconds: f64 = tallies.iter().map(|tally| tally.seconds()).sum();
    (runs > 0.0 && seconds > 0.0).then(|| seconds / runs / guess_run(task, cores))
}

fn runs_in_block(task: &Task, series: &Series) -> f64 {
    // An interleaved run of FT or MG goes through its few steps several times.
    let has_few_steps = matches!(task.cell.class.as_deref(), Some("S" | "W" | "A"));
    match (series, task.cell.workload.as_str()) {
        (Series::Whole, _) => task.variants.len() as f64,
        (_, "ft") if has_few_steps => 3.0,
        (_, "mg") if has_few_steps => 4.0,
        _ => 1.0,
    }
}

/// A time to the second, or from ten minutes on to the minute.
pub fn roughly(seconds: f64) -> String {
    let unit = if seconds < 600.0 { 1.0 } else { 60.0 };
    let seconds = ((seconds / unit).round() * unit).max(1.0) as u64;
    humantime::format_duration(Duration::from_secs(seconds)).to_string()
}

/// The cells that are left to measure, and the time that they should take.
pub fn dry_run(study: &Study) -> String {
    let mut text = format!("{:<22}{:>9}  series\n", "cell", "seconds");
    let (mut cells, mut crowded, mut total) = (0, 0, 0.0);
    for (task, samples) in study.work().iter().filter(|(task, samples)| !task.is_finished(samples))
    {
        let seconds = seconds_left(task, &task.tallies(samples), study.hosts[0].usable_cores, 1.0);
        let describe = |series: &Series| match series {
            Series::Whole => format!("whole({})", task.names().join(",")),
            Series::Interleaved { .. } => series.to_string(),
        };
        let series: Vec<String> = task.series.iter().map(describe).collect();
        let mark = if task.oversubscribed { "  oversubscribed" } else { "" };
        let _ = writeln!(text, "{:<22}{seconds:>9.1}  {}{mark}", task.cell, series.join(" "));
        cells += 1;
        crowded += usize::from(task.oversubscribed);
        total += seconds;
    }
    let cells = count(cells, "cell");
    format!("{text}\n{cells}, {crowded} oversubscribed: about {}", roughly(total))
}
