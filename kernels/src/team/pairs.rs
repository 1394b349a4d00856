//! The interleaved method's bookkeeping: which lane takes which step, and what the pairs add up to.
//!
//! Steps 0 and 1 are a pair, steps 2 and 3 the next, and each pair gives its lanes one step each in
//! random order. Slow drift then cancels. An odd last step has no partner, and is not measured.

use crate::{Error, Sample};
use fastrand::Rng;
use std::time::Duration;

pub(crate) struct Pairs {
    random: Rng,
    phases_per_step: Option<u64>,
    recording: bool,
    /// The seconds of the first step of an unfinished pair.
    first: Option<f64>,
    /// The seconds of each pair, by lane.
    seconds: Vec<[f64; 2]>,
}

impl Pairs {
    pub fn new(random: Rng) -> Pairs {
        Pairs { random, phases_per_step: None, recording: false, first: None, seconds: Vec::new() }
    }

    /// Known once a step has run.
    pub fn phases_per_step(&self) -> Option<u64> {
        self.phases_per_step
    }

    pub fn set_recording(&mut self, recording: bool) {
        self.recording = recording;
    }

    /// The lanes of `count` steps in a row.
    pub fn order(&mut self, count: usize) -> Vec<u8> {
        self.seconds.reserve(count / 2);
        let pair = || if self.random.bool() { [0, 1] } else { [1, 0] };
        std::iter::repeat_with(pair).flatten().take(count).collect()
    }

    /// Notes that step `index` of the last [`Pairs::order`] has run.
    pub fn record(
        &mut self,
        index: usize,
        lane: u8,
        elapsed: Duration,
        phases: u64,
    ) -> Result<(), Error> {
        let measured = self.recording && self.phases_per_step.is_some();
        let expected = *self.phases_per_step.get_or_insert(phases);
        if phases != expected {
            let why = format!("a step has {phases} phases, but the first had {expected}");
            return Err(Error::Failed(why));
        }
        // A clock too coarse for the step must not make a ratio infinite.
        let seconds = elapsed.max(Duration::from_nanos(1)).as_secs_f64();
        if index.is_multiple_of(2) {
            self.first = measured.then_some(seconds);
        } else if let Some(first) = self.first {
            self.seconds.push(if lane == 0 { [seconds, first] } else { [first, seconds] });
        }
        Ok(())
    }

    /// One sample for each lane, if there was a pair.
    ///
    /// Each pair splits into a level (the mean of its log-times) and a contrast (half their
    /// difference). A typical step is the median level, plus or minus the median contrast.
    pub fn samples(&self, actions_per_phase: u64) -> Option<[Sample; 2]> {
        let logs = self.seconds.iter().map(|pair| pair.map(f64::ln));
        let level = median(logs.clone().map(|[ours, theirs]| (ours + theirs) / 2.0).collect())?;
        let contrast = median(logs.map(|[ours, theirs]| (ours - theirs) / 2.0).collect())?;
        let steps = self.seconds.len() as u64;
        let actions = steps * self.phases_per_step? * actions_per_phase;
        Some([(0, level + contrast), (1, level - contrast)].map(|(lane, typical)| Sample {
            step_seconds: typical.exp(),
            ..Sample::of_steps(&Vec::from_iter(self.seconds.iter().map(|pair| pair[lane])), actions)
        }))
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some((values[last / 2] + values[last.div_ceil(2)]) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays a warm-up step and `count` timed ones, whose microseconds `time(index, lane)` gives.
    fn play(count: usize, time: impl Fn(usize, u8) -> f64) -> Option<[Sample; 2]> {
        let mut pairs = Pairs::new(Rng::with_seed(7));
        pairs.record(0, 0, Duration::from_secs(9), 3).unwrap();
        pairs.set_recording(true);
        for (index, lane) in pairs.order(count).into_iter().enumerate() {
            pairs.record(index, lane, Duration::from_secs_f64(time(index, lane) / 1e6), 3).unwrap();
        }
        pairs.samples(8)
    }

    #[test]
    fn every_pair_has_both_lanes_in_either_order() {
        let order = Pairs::new(Rng::with_seed(1)).order(201);
        assert_eq!(order.len(), 201);
        assert!(order.chunks_exact(2).all(|pair| pair[0] + pair[1] == 1));
        assert!((35..=65).contains(&order.chunks_exact(2).filter(|pair| pair[0] == 0).count()));
    }

    #[test]
    fn stalls_and_drift_move_the_totals_but_not_the_ratio() {
        let [ours, theirs] = play(25, |index, lane| {
            let stall = if lane == 1 && index < 4 { 50_000.0 } else { 0.0 };
            (1000.0 + 100.0 * (index / 2) as f64) * if lane == 0 { 1.02 } else { 1.0 } + stall
        })
        .unwrap();
        assert!((ours.step_seconds / theirs.step_seconds - 1.02).abs() < 1e-5);
        assert!((ours.total_seconds - 0.0186 * 1.02).abs() < 1e-7);
        assert!((theirs.total_seconds - 0.1186).abs() < 1e-7);
        assert_eq!(
            [ours, theirs].map(|it| (1e4 * it.longest_seconds.unwrap()).round()),
            [21.0, 511.0]
        );
        assert_eq!((ours.steps, ours.actions), (12, 12 * 3 * 8));
    }

    #[test]
    fn one_step_is_no_pair() {
        assert_eq!(play(1, |_, _| 1.0), None);
    }

    #[test]
    fn unequal_steps_are_refused() {
        let mut pairs = Pairs::new(Rng::with_seed(1));
        pairs.record(0, 0, Duration::ZERO, 3).unwrap();
        assert!(pairs.record(1, 1, Duration::ZERO, 2).is_err());
    }
}
