//! What searches may spend: states, steps, memory and time. Running out is never a verdict.

use super::Options;
use crate::limit::{Limit, Meter};
use crate::protocol::action::{Fault, NEEDS_MORE};
use std::time::{Duration, Instant};

const MEMORY: Limit = Limit::new(512, "MiB of memory");
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// Why a search was cut short. It displays as the name of the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display, derive_more::From)]
pub(crate) enum Cutoff {
    #[from]
    Limit(Limit),
    #[display("the time limit of {_0:?}")]
    Time(Duration),
    #[display("the limit on growth, since its states keep getting larger")]
    Growth,
    /// It has learnt that it must start again.
    #[display("a restart")]
    Restart,
}

pub(crate) struct Budget<'o> {
    pub options: Options<'o>,
    started: Instant,
    next_report: Duration,
    /// Steps since the clock was last read.
    unclocked: usize,
    steps: Meter,
    stored: usize,
    /// How many states have been found, over all searches.
    pub states: usize,
}

impl<'o> Budget<'o> {
    pub fn new(options: Options<'o>) -> Self {
        Budget::with_steps(options, usize::MAX)
    }

    pub fn with_steps(options: Options<'o>, steps: usize) -> Self {
        let (started, steps) = (Instant::now(), Meter::new(Limit::new(steps, "steps")));
        let next_report = PROGRESS_EVERY;
        Budget { options, started, next_report, unclocked: 0, steps, stored: 0, states: 0 }
    }

    /// The options for a further search of at most so many `states`, in the time that is left.
    pub fn rest(&self, states: usize) -> Options<'o> {
        self.options.timeout(self.time_left()).max_states(states.min(self.options.max_states))
    }

    pub fn time_left(&self) -> Duration {
        self.options.timeout.saturating_sub(self.started.elapsed())
    }

    pub fn time_limit(&self) -> Cutoff {
        Cutoff::Time(self.options.timeout)
    }

    /// Runs `search` with room for no more than so many `states` and `steps`.
    pub fn capped<T>(
        &mut self,
        states: usize,
        steps: usize,
        search: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let whole = (self.options.max_states, self.steps.clone());
        self.options.max_states = whole.0.min(states);
        self.steps = Meter::new(Limit::new(steps, "steps"));
        let result = search(self);
        (self.options.max_states, self.steps) = whole;
        result
    }

    /// Starts a new count of steps, so that a search that ran out can still be examined. That
    /// may take a quarter more memory.
    pub fn renew(&mut self) {
        self.steps.reset();
        self.stored = self.stored.min((MEMORY.most << 20) / 4 * 3);
    }

    /// Starts a new count of memory, for another search.
    pub fn free_memory(&mut self) {
        self.stored = 0;
    }

    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<(), Cutoff> {
        self.steps.spend(steps)?;
        self.unclocked += 8 + steps;
        if self.unclocked < 512 { Ok(()) } else { self.read_clock() }
    }

    fn read_clock(&mut self) -> Result<(), Cutoff> {
        self.unclocked = 0;
        let elapsed = self.started.elapsed();
        if elapsed >= self.options.timeout {
            return Err(self.time_limit());
        }
        if let (Some(report), true) = (self.options.progress, elapsed >= self.next_report) {
            self.next_report = elapsed + PROGRESS_EVERY;
            report(self.states);
        }
        Ok(())
    }

    /// Accounts for `bytes` that are kept until the search ends.
    pub fn store(&mut self, bytes: usize) -> Result<(), Cutoff> {
        self.stored = self.stored.saturating_add(bytes);
        Ok(MEMORY.check(self.stored.div_ceil(1 << 20))?)
    }

    /// Accounts for one more state, which brings its search to `count` of them.
    pub(super) fn admit(&mut self, count: usize, bytes: usize) -> Result<(), Cutoff> {
        Limit::new(self.options.max_states, "states").check(count)?;
        self.store(bytes)?;
        self.states += 1;
        Ok(())
    }
}

impl From<Cutoff> for Fault {
    fn from(cutoff: Cutoff) -> Fault {
        Fault::Limit(format!("{NEEDS_MORE}{cutoff}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_runs_out_whatever_the_limit_on_states() {
        let mut budget = Budget::new(Options::new().max_states(usize::MAX));
        assert!(budget.store(512 << 20).is_ok());
        assert_eq!(budget.store(1).unwrap_err().to_string(), "the limit of 512 MiB of memory");
        budget.renew();
        assert!(budget.store(128 << 20).is_ok() && budget.store(1).is_err());
    }
}
