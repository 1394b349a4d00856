//! The team of threads that a kernel runs on.
//!
//! A kernel says "run this labelled phase on every worker's share, and add up the results". A *lane*
//! carries the phase: one variant's channels, wired as a star or a ring. An interleaved run has two
//! lanes on the same threads, and each task tells a worker which lane brings the next.
//!
//! Invariants: results are added in worker order on every lane, so answers agree to the bit; and a
//! phase neither returns nor unwinds while a worker holds its share.

mod clocks;
mod deadline;
mod definition;
mod fanout;
mod foreign;
mod job;
mod lane;
mod link;
mod pairs;
mod pool;
mod roles;
mod solo;
#[cfg(test)]
mod tests;
mod threads;
mod waste;
mod watch;
mod wiring;

pub use definition::{Check, Definition, Language, Part, Specification, Transport, Waste};
pub use foreign::{Channels, Link, Parcel};
pub(crate) use {pairs::Pairs, waste::Stopwatch, watch::check_files, wiring::Padding};

use crate::guard::Heartbeat;
use crate::system::Pinning;
use crate::{Config, Error, Outcome, Placement, Sample, Usage};
use clocks::Clocks;
use job::{Job, Sums};
use lane::Lane;
use std::sync::Arc;
use std::time::{Duration, Instant};
use threads::Threads;

/// An interleaved run repeats a kernel's few steps, up to this many. Set-up would otherwise take much
/// of a study's time, and the median of two pairs is no better than their mean.
const STEPS: usize = 24;

/// The workers, as a kernel sees them.
pub(crate) struct Team {
    workers: usize,
    spans_nodes: bool,
    threads: Threads,
    /// Phases so far.
    phases: u64,
    actions_per_phase: u64,
    route: Route,
    /// Present when two lanes take turns, except while `steps` has it.
    pairs: Option<Pairs>,
    /// Time spent inside phases, where that is measured.
    in_phases: Option<Duration>,
    /// Of the timed section.
    outcome: Outcome,
    /// One for each lane.
    stopwatches: Vec<Stopwatch>,
    /// Whether the second lane must be shown the phases outside the steps.
    echoes: bool,
    /// Told of each phase, if the run has a deadline.
    pub heartbeat: Option<Arc<Heartbeat>>,
}

/// The lane of the coming phases, and what their tasks say of the phase after.
#[derive(Clone, Copy)]
struct Route {
    lane: u8,
    /// The number of the last phase that is known to use `lane`.
    until: u64,
    /// The lane after that, if it is known yet.
    then: Option<u8>,
}

impl Route {
    const ONLY_LANE: Route = Route { lane: 0, until: u64::MAX, then: None };
    /// Between steps the first lane carries each phase, and a step may follow any of them.
    const BETWEEN_STEPS: Route = Route { lane: 0, until: 0, then: None };
}

/// Runs `work` on the master's thread of a new team, which has a lane for each of one or two variants.
///
/// It gives what the team measured of the timed section, and a sample for each variant.
pub(crate) fn run<T: Send>(
    config: &Config,
    variants: &[Definition],
    placement: &Placement,
    work: impl FnOnce(&mut Team) -> Result<T, Error> + Send,
) -> Result<(T, Outcome, Vec<Sample>), Error> {
    let spin = config.spin.map(|spin| if placement.oversubscribed { Duration::ZERO } else { spin });
    let config = &Config { spin, ..config.clone() };
    let is_pool = matches!(variants[0].transport, Transport::Pool);
    let lead = || {
        let mut random = fastrand::Rng::with_seed(config.seed);
        let (lanes, cpus) = match is_pool {
            true => (vec![pool::lane()], &[][..]),
            false => (lane::lanes(config, variants, placement, &mut random)?, &placement.cpus[1..]),
        };
        let mut team = Team::new(config, variants, lanes, cpus, random)?;
        team.spans_nodes = placement.spans_nodes;
        let value = work(&mut team)?;
        Ok::<_, Error>((value, team.finish()?))
    };
    let host = if is_pool { pool::host } else { threads::host };
    let (result, mut pinnings) = host(&placement.cpus, lead)?;
    let (value, (mut outcome, samples, workers)) = result?;
    pinnings.extend(workers);
    outcome.cpus = pinnings.iter().filter_map(|it| it.cpu).collect();
    outcome.pinned = pinnings.iter().all(|it| it.held);
    outcome.oversubscribed = placement.oversubscribed;
    // A pool's threads are the team, though it did not start them.
    outcome.background_seconds.take_if(|_| is_pool);
    Ok((value, outcome, samples))
}

impl Team {
    /// Starts a thread on each of `cpus`, for the workers from 1 up.
    fn new(
        config: &Config,
        variants: &[Definition],
        lanes: Vec<Lane>,
        cpus: &[usize],
        mut random: fastrand::Rng,
    ) -> Result<Team, Error> {
        let interleaved = lanes.len() > 1;
        Ok(Team {
            workers: config.threads,
            spans_nodes: false,
            phases: 0,
            stopwatches: variants.iter().map(|it| Stopwatch::new(it.waste, &mut random)).collect(),
            echoes: variants.get(1).is_some_and(Definition::follows_protocol),
            heartbeat: None,
            actions_per_phase: lanes[0].wiring.actions_per_phase,
            route: if interleaved { Route::BETWEEN_STEPS } else { Route::ONLY_LANE },
            pairs: interleaved.then(|| Pairs::new(random)),
            // Two more readings of the clock would be much of an empty phase.
            in_phases: (config.workload.has_class() && !interleaved).then_some(Duration::ZERO),
            outcome: Outcome::default(),
            threads: Threads::start(lanes, cpus, config.spin)?,
        })
    }

    /// Joins the workers, and asks the monitors for their verdict.
    fn finish(mut self) -> Result<(Outcome, Vec<Sample>, Vec<Pinning>), Error> {
        let (pinnings, mut outcome) = (self.threads.close()?, self.outcome);
        let (before, start) = (Usage::now(), Instant::now());
        self.threads.finish_monitors()?;
        let samples = if let Some(pairs) = self.pairs {
            let too_short = || Error::Invalid("interleaving needs at least 2 rounds".into());
            pairs.samples(self.actions_per_phase).ok_or_else(too_short)?.into()
        } else {
            // A monitor that puts its work off until the end has not saved it.
            outcome.seconds += start.elapsed().as_secs_f64();
            outcome.usage = outcome.usage.plus(Usage::now().since(before));
            vec![Sample::whole(outcome.seconds, outcome.actions)]
        };
        outcome.cpu_seconds = outcome.usage.cpu.map(|cpu| cpu.as_secs_f64());
        outcome.context_switches = outcome.usage.switches;
        Ok((outcome, samples, pinnings))
    }

    /// The number of workers, and so of shares.
    pub fn workers(&self) -> usize {
        self.workers
    }

    /// Whether the workers are on more than one NUMA node.
    pub fn spans_nodes(&self) -> bool {
        self.spans_nodes
    }

    /// How often a kernel with this many steps should go through them, verifying each pass.
    pub fn passes(&self, steps: usize) -> usize {
        if self.pairs.is_some() { (STEPS / steps).max(1) } else { 1 }
    }

    /// Runs `work(worker, &mut shares[worker])` on every worker, and adds the results in worker order.
    ///
    /// `label` is the task's name in the workload's protocol. `N` is at most 3.
    pub fn phase<S: Send, const N: usize>(
        &mut self,
        label: &'static str,
        shares: &mut [S],
        work: impl Fn(usize, &mut S) -> [f64; N] + Sync,
    ) -> Result<[f64; N], Error> {
        assert_eq!(shares.len(), self.workers, "phase {label} needs one share for each worker");
        let sums = job::lend(shares, work, |job| self.dispatch(label, job))?;
        Ok(std::array::from_fn(|index| sums.0[index]))
    }

    /// Not generic and not inlined, so that all kernels and variants pay the same for it.
    #[inline(never)]
    fn dispatch(&mut self, label: &'static str, job: Job) -> Result<Sums, Error> {
        if self.pairs.is_some() && self.echoes {
            self.echo(label)?;
        }
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat.beat(0);
        }
        self.phases += 1;
        let Route { lane, until, then } = self.route;
        let next = if self.phases < until { Some(lane) } else { then };
        let task = link::Task { label, job, number: self.phases as u32, next };
        let Some(in_phases) = &mut self.in_phases else { return self.threads.phase(lane, task) };
        let start = Instant::now();
        let sums = self.threads.phase(lane, task);
        *in_phases += start.elapsed();
        sums
    }

    /// Shows the second lane's protocol a phase outside the steps, as a phase with no work.
    #[cold]
    fn echo(&mut self, label: &'static str) -> Result<Sums, Error> {
        self.phases += 1;
        let task = |job| link::Task { label, job, number: self.phases as u32, next: None };
        job::lend(&mut vec![(); self.workers], |_, ()| [], |job| self.threads.phase(1, task(job)))
    }

    /// Runs `step(team, 0..count)`: equal pieces of work, between which the variant may change.
    ///
    /// All steps of a run have the same number of phases. The first step shows the team how many, and
    /// is never measured, so a kernel's warm-up should have one.
    pub fn steps(
        &mut self,
        count: usize,
        mut step: impl FnMut(&mut Team, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Some(mut pairs) = self.pairs.take() else {
            return (0..count).try_for_each(|index| step(self, index));
        };
        let order = pairs.order(count);
        for (index, &lane) in order.iter().enumerate() {
            let first = self.phases;
            self.route = match pairs.phases_per_step() {
                Some(phases) => {
                    Route { lane, until: first + phases, then: order.get(index + 1).copied() }
                }
                None => Route { lane, ..Route::BETWEEN_STEPS },
            };
            self.threads.attend(lane)?;
            let start = Instant::now();
            step(self, index)?;
            let elapsed = self.stopwatches[usize::from(lane)].step(start);
            pairs.record(index, lane, elapsed, self.phases - first)?;
        }
        self.route = Route::BETWEEN_STEPS;
        self.pairs = Some(pairs);
        Ok(())
    }

    /// Runs the timed section.
    pub fn timed<T>(
        &mut self,
        section: impl FnOnce(&mut Team) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (phases, checked) = (self.phases, self.threads.checked());
        self.in_phases = self.in_phases.map(|_| Duration::ZERO);
        self.pairs.iter_mut().for_each(|pairs| pairs.set_recording(true));
        self.stopwatches.iter_mut().for_each(Stopwatch::end_warm_up);
        let clocks = Clocks::start(|| self.threads.cpu_time(), Usage::now);
        let start = Instant::now();
        let value = section(self)?;
        // An interleaved run was delayed step by step.
        let elapsed =
            if self.pairs.is_some() { start.elapsed() } else { self.stopwatches[0].run(start) };
        let (usage, background) = clocks.stop(|| self.threads.cpu_time(), Usage::now);
        self.outcome = Outcome {
            seconds: elapsed.as_secs_f64(),
            usage,
            background_seconds: background.map(|cpu| cpu.as_secs_f64()),
            serial_fraction: self.in_phases.map(|it| 1.0 - it.div_duration_f64(elapsed)),
            phases: self.phases - phases,
            actions: (self.phases - phases) * self.actions_per_phase,
            checked: self.threads.checked() - checked,
            ..Outcome::default()
        };
        self.pairs.iter_mut().for_each(|pairs| pairs.set_recording(false));
        Ok(value)
    }
}
