//! The workloads with no arithmetic. Their phases count the workers who reply, who in `grain` are
//! busy for a time first.

use crate::{Config, Error, Solution, team::Team};
use std::time::{Duration, Instant};

/// A step is about this many replies, so that reading the clock is a small part of it.
const REPLIES_PER_STEP: u64 = 256;
/// Or this much work, if that is fewer phases.
const WORK_PER_STEP: Duration = Duration::from_micros(200);

/// Runs the timed phases, and verifies that every worker answered each one.
pub(crate) fn run(team: &mut Team, config: &Config) -> Result<Solution, Error> {
    let (workers, rounds, work) = (team.workers(), config.round_count(), config.work());
    let per_step = (REPLIES_PER_STEP / workers as u64).min(config.phases_in(WORK_PER_STEP));
    let per_step = per_step.min(rounds / 2).max(1);
    let mut shares = vec![(); workers];
    let mut all_replied = true;
    let mut play = |team: &mut Team, phases: u64| {
        for _ in 0..phases {
            let [replies] = match work.is_zero() {
                true => team.phase("Idle", &mut shares, |_, ()| [1.0])?,
                false => team.phase("Idle", &mut shares, move |_, ()| {
                    let start = Instant::now();
                    while start.elapsed() < work {}
                    [1.0]
                })?,
            };
            all_replied &= replies == workers as f64;
        }
        Ok(())
    };
    team.steps(2, |team, _| play(team, per_step))?;
    team.timed(|team| {
        team.steps((rounds / per_step) as usize, |team, _| play(team, per_step))?;
        play(team, rounds % per_step)
    })?;
    Ok(Solution { answer: None, verified: all_replied })
}
