//! The busy waits of `delayed` and `paused`: known costs, which show what a method can see.

use crate::Waste;
use fastrand::Rng;
use std::time::{Duration, Instant};

/// `paused` pauses after one step in this many.
const PERIOD: u32 = 32;

impl Waste {
    fn share(self) -> f64 {
        match self {
            Waste::Even => 0.02,
            Waste::Pauses => 0.10,
        }
    }
}

/// Times one variant's work, and adds its planted cost if it has one.
pub(crate) struct Stopwatch {
    waste: Option<Waste>,
    until_pause: u32,
    /// The steps since the last pause, and their time.
    steps: u32,
    spent: Duration,
}

impl Stopwatch {
    /// The first pause comes at random, so that runs of a few steps also pay 10% on average.
    pub fn new(waste: Option<Waste>, random: &mut Rng) -> Stopwatch {
        Stopwatch { waste, until_pause: random.u32(1..=PERIOD), steps: 0, spent: Duration::ZERO }
    }

    /// Forgets the warm-up, whose steps are no guide to the length of a pause.
    pub fn end_warm_up(&mut self) {
        (self.steps, self.spent) = (0, Duration::ZERO);
    }

    /// The time of the step that began at `start`.
    pub fn step(&mut self, start: Instant) -> Duration {
        let elapsed = start.elapsed();
        wait(start, elapsed, self.owed_after(elapsed))
    }

    /// The time of the whole run that began at `start`, which pays its planted cost at once.
    pub fn run(&self, start: Instant) -> Duration {
        let elapsed = start.elapsed();
        wait(start, elapsed, elapsed.mul_f64(self.waste.map_or(0.0, Waste::share)))
    }

    fn owed_after(&mut self, step: Duration) -> Duration {
        match self.waste {
            None => Duration::ZERO,
            Some(waste @ Waste::Even) => step.mul_f64(waste.share()),
            Some(waste @ Waste::Pauses) => {
                self.steps += 1;
                self.spent += step;
                self.until_pause -= 1;
                if self.until_pause > 0 {
                    return Duration::ZERO;
                }
                let period = self.spent * PERIOD / self.steps;
                (self.until_pause, self.steps, self.spent) = (PERIOD, 0, Duration::ZERO);
                period.mul_f64(waste.share())
            }
        }
    }
}

fn wait(start: Instant, mut elapsed: Duration, owed: Duration) -> Duration {
    let target = elapsed + owed;
    while elapsed < target {
        elapsed = start.elapsed();
    }
    elapsed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_are_rare_and_add_a_tenth_however_short_the_runs() {
        let mut random = Rng::with_seed(1);
        for steps in [2, 180] {
            let mut pauses = Vec::new();
            for _ in 0..200_000 / steps {
                let mut watch = Stopwatch::new(Some(Waste::Pauses), &mut random);
                let owed = (0..steps).map(|_| watch.owed_after(Duration::from_secs(1)));
                pauses.extend(owed.filter(|pause| !pause.is_zero()));
            }
            let share = pauses.iter().sum::<Duration>().as_secs_f64() / 200_000.0;
            assert!((share - 0.1).abs() < 0.005 && pauses.len() < 200_000 / 20, "{share}");
        }
    }
}
