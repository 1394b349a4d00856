//! The limits on one verification, and its progress reports.

use super::Semantics;
use crate::migo::Options;
use std::time::{Duration, Instant};

const MAX_MEBIBYTES: usize = 512;
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// Why a search was cut short, in words.
pub struct Cutoff(pub String);

pub struct Budget<'o> {
    options: Options<'o>,
    started: Instant,
    next_report: Duration,
    /// Work done since the clock was last read.
    unclocked: usize,
    work: usize,
    /// How many states have been found, over all searches.
    pub states: usize,
}

impl<'o> Budget<'o> {
    pub fn new(options: Options<'o>) -> Self {
        let started = Instant::now();
        Budget {
            options,
            started,
            next_report: PROGRESS_EVERY,
            unclocked: 0,
            work: usize::MAX,
            states: 0,
        }
    }

    /// The options for a further search of at most so many `states`, in the time that is left.
    pub fn rest(&self, states: usize) -> Options<'o> {
        self.options.timeout(self.time_left()).max_states(states.min(self.options.max_states))
    }

    pub fn time_left(&self) -> Duration {
        self.options.timeout.saturating_sub(self.started.elapsed())
    }

    pub fn time_limit(&self) -> Cutoff {
        Cutoff(format!("the time limit of {:?}", self.options.timeout))
    }

    pub fn bound(&self) -> Option<usize> {
        self.options.bound
    }

    /// Runs `search` with room for no more than so many `states`, and so much `work` in their sizes.
    pub fn capped<T>(
        &mut self,
        states: usize,
        work: usize,
        search: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let whole = self.options.max_states;
        (self.options.max_states, self.work) = (whole.min(states), work);
        let result = search(self);
        (self.options.max_states, self.work) = (whole, usize::MAX);
        result
    }

    /// Accounts for having computed `state`, new or not, and returns its size.
    pub fn compute<M: Semantics>(&mut self, machine: M, state: &M::State) -> Result<usize, Cutoff> {
        let size = machine.size(state)?;
        self.work =
            self.work.checked_sub(size).ok_or_else(|| Cutoff("a limit on work".to_owned()))?;
        self.unclocked += 8 + size;
        if self.unclocked < 512 {
            return Ok(size);
        }
        self.unclocked = 0;
        let elapsed = self.started.elapsed();
        if elapsed >= self.options.timeout {
            return Err(self.time_limit());
        }
        if let (Some(report), true) = (self.options.progress, elapsed >= self.next_report) {
            self.next_report = elapsed + PROGRESS_EVERY;
            report(self.states);
        }
        Ok(size)
    }

    /// Accounts for one more state, in a search that already holds `states` of them in `bytes`.
    pub fn store(&mut self, states: usize, bytes: usize) -> Result<(), Cutoff> {
        if states >= self.options.max_states.min(u32::MAX as usize) {
            return Err(Cutoff(format!("the limit of {} states", self.options.max_states)));
        }
        if bytes >> 20 >= MAX_MEBIBYTES {
            return Err(Cutoff(format!("the memory limit of {MAX_MEBIBYTES} MiB")));
        }
        self.states += 1;
        Ok(())
    }
}
