//! The progress bar, or a line now and then where standard error is not a terminal.

use super::Cell;
use super::forecast::{is_timed, roughly, seconds_left};
use super::task::Task;
use crate::io::Ticker;
use indicatif::{ProgressBar, ProgressStyle};
use std::time::Instant;

const BAR_STEPS: u64 = 1000;

pub struct Progress {
    /// It is drawn only between batches, since a thread that drew it would add noise. Dropping clears it.
    bar: ProgressBar,
    pub ticker: Ticker,
    start: Instant,
    cores: usize,
    /// The seconds that each cell still needs, and whether that rests on timing it.
    left: Vec<(f64, bool)>,
    /// Whether the last estimate that was shown rested on timing every cell.
    was_timed: Option<bool>,
}

impl Progress {
    pub fn new(cores: usize) -> Progress {
        let style = ProgressStyle::with_template("{prefix:24} [{wide_bar}] {msg:32}");
        let style = style.expect("the template is valid").progress_chars("=> ");
        Progress {
            bar: ProgressBar::new(BAR_STEPS).with_style(style),
            ticker: Ticker::default(),
            start: Instant::now(),
            cores,
            left: Vec::new(),
            was_timed: None,
        }
    }

    /// Takes note of how far the cell at `index` has come. Cells are first noted in order.
    pub fn update(&mut self, index: usize, task: &Task) {
        self.left.resize(self.left.len().max(index + 1), (0.0, false));
        self.left[index] = (seconds_left(task, self.cores), is_timed(task));
    }

    /// Announces a batch of `cell`.
    pub fn show(&mut self, cell: &Cell) {
        let left: f64 = self.left.iter().map(|(seconds, _)| seconds).sum();
        let is_timed = self.left.iter().all(|(_, is_timed)| *is_timed);
        let guess = if is_timed { "" } else { ", at a guess" };
        let text = format!("about {} left{guess}", roughly(left));
        let spent = self.start.elapsed().as_secs_f64();
        let line = format!("{:.0}%, at {cell}: {text}", 100.0 * spent / (spent + left));
        match self.was_timed.replace(is_timed) != Some(is_timed) && self.bar.is_hidden() {
            true => self.ticker.say(line),
            false => self.ticker.set(line),
        }
        self.bar.set_prefix(cell.to_string());
        self.bar.set_message(text);
        self.bar.set_position((spent / (spent + left) * BAR_STEPS as f64) as u64);
    }
}
