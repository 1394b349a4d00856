//! Telling the team's CPU time from that of a monitor's background threads.
//!
//! Workers spin while the clocks are read. So the team's clocks are read outside the process's at both
//! ends, or that time would count as a background thread's.

use crate::Usage;
use std::time::Duration;

/// The team's CPU time and the process's usage, at the start of a timed section.
pub struct Clocks {
    team: Option<Duration>,
    process: Usage,
}

impl Clocks {
    pub fn start(team: impl Fn() -> Option<Duration>, process: impl Fn() -> Usage) -> Clocks {
        let team = team();
        Clocks { team, process: process() }
    }

    /// What the process has used since the start, and how much of its CPU time was outside the team.
    pub fn stop(
        self,
        team: impl Fn() -> Option<Duration>,
        process: impl Fn() -> Usage,
    ) -> (Usage, Option<Duration>) {
        // This reading only brings the process's clock up to date.
        team();
        let usage = process().since(self.process);
        let own = team().zip(self.team).map(|(now, before)| now.saturating_sub(before));
        (usage, usage.cpu.zip(own).map(|(all, own)| all.saturating_sub(own)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    /// The workers work for 100 ms, and spin for 1 ms after each reading of their clocks. The process's
    /// clock lags theirs until then. Its last reading is late by a `stall`, through which they spin.
    fn background(stall: u64, outside: u64) -> u128 {
        let [workers, known, others, delay] = [0; 4].map(Cell::new);
        let team = || {
            known.set(workers.get());
            Some(Duration::from_millis(workers.replace(workers.get() + 1)))
        };
        let process = || {
            workers.set(workers.get() + delay.get());
            let cpu = Duration::from_millis(known.get() + delay.get() + others.get());
            Usage { cpu: Some(cpu), ..Usage::default() }
        };
        let clocks = Clocks::start(team, process);
        workers.set(workers.get() + 100);
        others.set(outside);
        delay.set(stall);
        clocks.stop(team, process).1.unwrap().as_millis()
    }

    #[test]
    fn workers_that_spin_while_the_clocks_are_read_are_no_background_thread() {
        assert_eq!([background(0, 0), background(20, 0)], [0, 0]);
        assert_eq!([background(0, 50), background(20, 50)], [49, 49]);
    }
}
