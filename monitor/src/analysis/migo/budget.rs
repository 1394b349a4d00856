//! The limits on one verification, and its progress reports.

use super::Options;
use super::machine::State;
use std::time::{Duration, Instant};

const MAX_THREADS: usize = 1024;
/// The most channels and unfinished calls in one state.
const MAX_SIZE: usize = 4096;
const MAX_MEBIBYTES: usize = 512;
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// A limit that was reached, in words.
pub(super) struct Limit(pub String);

pub(super) struct Budget<'o> {
    options: &'o Options<'o>,
    started: Instant,
    next_report: Duration,
    /// Work done since the clock was last read.
    unclocked: usize,
    /// How many states have been found, over all searches.
    pub states: usize,
}

impl<'o> Budget<'o> {
    pub fn new(options: &'o Options<'o>) -> Self {
        let started = Instant::now();
        Budget { options, started, next_report: PROGRESS_EVERY, unclocked: 0, states: 0 }
    }

    /// Accounts for having computed `state`, new or not.
    pub fn compute(&mut self, state: &State) -> Result<(), Limit> {
        if state.threads.len() > MAX_THREADS {
            return Err(Limit(format!("the limit of {MAX_THREADS} threads")));
        }
        let size = state.size();
        if size > MAX_SIZE {
            return Err(Limit(format!("the limit of {MAX_SIZE} channels and calls in one state")));
        }
        self.unclocked += 8 + size;
        if self.unclocked < 512 {
            return Ok(());
        }
        self.unclocked = 0;
        let elapsed = self.started.elapsed();
        if elapsed >= self.options.timeout {
            return Err(Limit(format!("the time limit of {:?}", self.options.timeout)));
        }
        if let (Some(report), true) = (self.options.progress, elapsed >= self.next_report) {
            self.next_report = elapsed + PROGRESS_EVERY;
            report(self.states);
        }
        Ok(())
    }

    /// Accounts for one more state, in a search that already holds `states` of them in `bytes`.
    pub fn store(&mut self, states: usize, bytes: usize) -> Result<(), Limit> {
        if states >= self.options.max_states.min(u32::MAX as usize) {
            return Err(Limit(format!("the limit of {} states", self.options.max_states)));
        }
        if bytes >> 20 >= MAX_MEBIBYTES {
            return Err(Limit(format!("the memory limit of {MAX_MEBIBYTES} MiB")));
        }
        self.states += 1;
        Ok(())
    }
}
