//! A user's own workload: a step to repeat, in one variant or in two that take turns.
//!
//! The run's thread is not pinned, because the threads that a set-up starts would inherit the pin.

use crate::guard::{self, Heartbeat};
use crate::team::{Padding, Pairs, Stopwatch};
use crate::{Error, Sample, Usage, Waste};
use fastrand::Rng;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Untimed steps of each variant, or as many as are timed if that is fewer.
const WARM_UP: u64 = 2;
/// The untimed gap before an interleaved step. It outlasts the spinning of most channels and pools.
/// Without it, a variant that takes two steps in a row finds its threads still awake, unless
/// something such as a planted cost came between, and that wake-up would count as overhead.
const GAP: Duration = Duration::from_micros(50);

/// A workload that has been set up in one variant. It does one step, calls its argument to stop the
/// clock, and then says whether the step's answer is right.
pub type Stepper = Box<dyn FnMut(&mut dyn FnMut()) -> bool>;

/// One variant of a user's workload.
#[derive(Clone)]
pub struct Subject {
    /// The name that messages give it.
    pub name: String,
    /// Called anew for each run.
    pub set_up: Arc<dyn Fn() -> Stepper + Send + Sync>,
    /// The cost that is planted in it.
    pub waste: Option<Waste>,
}

/// Runs `steps` steps of one subject, or of each of two in turns, and gives a sample of each.
///
/// A wrong answer, a panic, or a call that outlasts `deadline` is an error that names the subject.
pub fn run_own(
    subjects: &[Subject],
    steps: u64,
    seed: u64,
    deadline: Duration,
) -> Result<(Vec<Sample>, Usage), Error> {
    assert!(matches!(subjects.len(), 1 | 2) && steps > 0, "one or two subjects take a step");
    let names: Vec<&str> = subjects.iter().map(|subject| subject.name.as_str()).collect();
    let subjects = subjects.to_vec();
    guard::within(deadline, &names, move |heartbeat| {
        let mut random = Rng::with_seed(seed);
        let lanes = Padding::default().scatter(
            &mut random,
            subjects.len(),
            64 << 10,
            |lane, random, _| {
                heartbeat.beat(lane);
                let Subject { set_up, waste, .. } = &subjects[lane];
                Ok((ManuallyDrop::new(set_up()), Stopwatch::new(*waste, random)))
            },
        )?;
        let mut run = Run { subjects: &subjects, heartbeat: &heartbeat, lanes };
        for lane in (0..subjects.len()).cycle().take(WARM_UP.min(steps) as usize * subjects.len()) {
            run.step(lane, Stopwatch::step)?;
        }
        run.lanes.iter_mut().for_each(|(_, stopwatch)| stopwatch.end_warm_up());
        let before = Usage::now();
        let samples = match subjects.len() {
            1 => run.whole(steps)?,
            _ => run.interleaved(steps, Pairs::new(random))?,
        };
        let usage = Usage::now().since(before);
        while let Some((stepper, _)) = run.lanes.pop() {
            heartbeat.beat(run.lanes.len());
            drop(ManuallyDrop::into_inner(stepper));
        }
        Ok((samples, usage))
    })
}

struct Run<'a> {
    subjects: &'a [Subject],
    heartbeat: &'a Heartbeat,
    /// After a failure a destructor may wait for ever, or panic in a panic. So none is then run.
    lanes: Vec<(ManuallyDrop<Stepper>, Stopwatch)>,
}

impl Run<'_> {
    fn step(
        &mut self,
        lane: usize,
        stop: fn(&mut Stopwatch, Instant) -> Duration,
    ) -> Result<Duration, Error> {
        self.heartbeat.beat(lane);
        let (stepper, stopwatch) = &mut self.lanes[lane];
        let (mut elapsed, start) = (Duration::ZERO, Instant::now());
        if !stepper(&mut || elapsed = stop(stopwatch, start)) {
            let name = &self.subjects[lane].name;
            return Err(Error::Failed(format!("a step of {name} gave a wrong answer")));
        }
        Ok(elapsed)
    }

    fn whole(&mut self, steps: u64) -> Result<Vec<Sample>, Error> {
        let times = (0..steps).map(|_| self.step(0, |stopwatch, start| stopwatch.run(start)));
        let seconds: Vec<_> =
            times.map(|time| Ok(time?.as_secs_f64())).collect::<Result<_, Error>>()?;
        Ok(vec![Sample::of_steps(&seconds, 0)])
    }

    fn interleaved(&mut self, steps: u64, mut pairs: Pairs) -> Result<Vec<Sample>, Error> {
        // The warm-up stands for the first step, which is never measured.
        pairs.record(0, 0, Duration::ZERO, 0)?;
        pairs.set_recording(true);
        for (index, lane) in pairs.order(2 * steps as usize).into_iter().enumerate() {
            let rested = Instant::now() + GAP;
            while Instant::now() < rested {
                std::hint::spin_loop();
            }
            let elapsed = self.step(lane.into(), Stopwatch::step)?;
            pairs.record(index, lane, elapsed, 0)?;
        }
        Ok(pairs.samples(0).into_iter().flatten().collect())
    }
}
