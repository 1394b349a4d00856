//! The workloads `idle` and `solo`: phases that do nothing but count the workers who reply.

use crate::{Error, team::Team};

/// A step is about this many replies, so that reading the clock is a small part of it.
const REPLIES_PER_STEP: u64 = 256;

/// Runs `rounds` timed phases, and says whether every worker answered each one.
pub(crate) fn run(team: &mut Team, rounds: u64) -> Result<bool, Error> {
    let workers = team.workers();
    let per_step = (REPLIES_PER_STEP / workers as u64).min(rounds / 2).max(1);
    let mut shares = vec![(); workers];
    let mut all_replied = true;
    let mut play = |team: &mut Team, phases: u64| {
        for _ in 0..phases {
            let [replies] = team.phase("Idle", &mut shares, |_, ()| [1.0])?;
            all_replied &= replies == workers as f64;
        }
        Ok(())
    };
    team.steps(2, |team, _| play(team, per_step))?;
    team.timed(|team| {
        team.steps((rounds / per_step) as usize, |team, _| play(team, per_step))?;
        play(team, rounds % per_step)
    })?;
    Ok(all_replied)
}
