//! The progress bar, or a line for each cell where standard error is not a terminal.
//!
//! It is drawn only between runs. A thread that ticked would add noise to them.

use super::Sample;
use super::cell::{Tally, Task};
use super::forecast::{roughly, seconds_left, slowness};
use crate::{io, stats};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::time::Instant;

const BAR_STEPS: u64 = 1000;
/// How many cells correct the guessed cost of a run, and how many ahead they correct it for.
const WINDOW: usize = 256;

pub struct Progress<'a> {
    bar: ProgressBar,
    start: Instant,
    cores: usize,
    /// Each cell with its tallies at the start, and the seconds that it and all later ones needed.
    cells: Vec<(&'a Task, Vec<Tally>, f64)>,
    /// How much slower than guessed the runs of each finished cell were.
    slowness: Vec<f64>,
    /// The seconds for the cells after the current one.
    later: f64,
}

impl<'a> Progress<'a> {
    pub fn new(work: &'a [(Task, Vec<&Sample>)], cores: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix:30} [{wide_bar}] {msg:20}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        let target = ProgressDrawTarget::stderr_with_hz(4);
        let mut cells: Vec<_> =
            work.iter().map(|(task, samples)| (task, task.tallies(samples), 0.0)).collect();
        let mut sum = 0.0;
        for (task, tallies, from_here) in cells.iter_mut().rev() {
            sum += seconds_left(task, tallies, cores, 1.0);
            *from_here = sum;
        }
        Progress {
            bar: ProgressBar::with_draw_target(Some(BAR_STEPS), target).with_style(style),
            start: Instant::now(),
            cores,
            cells,
            slowness: Vec::new(),
            later: 0.0,
        }
    }

    /// Announces the cell at `index`.
    pub fn begin(&mut self, index: usize, task: &Task, tallies: &[Tally]) {
        let recent = &self.slowness[self.slowness.len().saturating_sub(WINDOW)..];
        let slowness = stats::middle(recent).unwrap_or(1.0);
        let left = |task, tallies| seconds_left(task, tallies, self.cores, slowness);
        let near = self.cells.iter().skip(index + 1).take(WINDOW);
        let far = self.cells.get(index + 1 + WINDOW).map_or(0.0, |(.., from_here)| *from_here);
        self.later = near.map(|(task, tallies, _)| left(task, tallies)).sum::<f64>() + far;
        let title = format!("{}/{} {}", index + 1, self.cells.len(), task.cell);
        let left = self.later + left(task, tallies);
        if self.bar.is_hidden() {
            io::note(format_args!("{title:30} about {} left", roughly(left)));
        }
        self.bar.set_prefix(title);
        self.show(left);
    }

    /// Takes note of a finished run or block.
    pub fn advance(&mut self, task: &Task, tallies: &[Tally]) {
        let slowness = slowness(task, tallies, self.cores);
        if task.pick(tallies).is_none() {
            self.slowness.extend(slowness);
        }
        self.show(self.later + seconds_left(task, tallies, self.cores, slowness.unwrap_or(1.0)));
    }

    fn show(&self, left: f64) {
        let spent = self.start.elapsed().as_secs_f64();
        self.bar.set_message(format!("about {} left", roughly(left)));
        self.bar.set_position((spent / (spent + left) * BAR_STEPS as f64) as u64);
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
