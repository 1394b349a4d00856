//! The team of threads that a kernel runs on.
//!
//! A kernel says "run this labelled phase on every worker's share, and add up the results". A *lane*
//! carries the phase: one variant's channels, wired as a star or a ring. An interleaved run has two
//! lanes on the same threads, and each task tells a worker which lane brings the next.
//!
//! Invariants: results are added in worker order on every lane, so answers agree to the bit; and a
//! phase neither returns nor unwinds while a worker holds its share.

mod clocks;
mod crew;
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
mod waste;
mod watch;
mod wiring;

pub use definition::{Check, Definition, Language, Part, Specification, Transport, Waste};
pub use foreign::{Channels, Link, Parcel};
pub(crate) use {pairs::Pairs, waste::Stopwatch, watch::check_files, wiring::Padding};

use crate::guard::Pulse;
use crate::system::Seat;
use crate::{Config, Error, Placement, Sample, Usage};
use clocks::Clocks;
use crew::Crew;
use job::{Job, Sums};
use lane::Lane;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An interleaved run repeats a kernel's few steps, up to this many. Set-up would otherwise take much
/// of a study's time, and the median of two pairs is no better than their mean.
const STEPS: usize = 24;

/// The workers, as a kernel sees them.
pub(crate) struct Team {
    workers: usize,
    spans_nodes: bool,
    crew: Crew,
    /// Phases so far.
    phases: u64,
    actions_per_phase: u64,
    route: Route,
    /// Present when two lanes take turns, except while `steps` has it.
    pairs: Option<Pairs>,
    /// Time spent inside phases, where that is measured.
    in_phases: Option<Duration>,
    section: Section,
    /// One for each lane.
    stopwatches: Vec<Stopwatch>,
    /// Whether the second lane must be shown the phases outside the steps.
    echoes: bool,
    /// Told of each phase, if the run has a deadline.
    pub pulse: Option<Arc<Pulse>>,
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

/// What happened in the timed section.
#[derive(Clone, Copy, Default)]
pub(crate) struct Section {
    pub elapsed: Duration,
    pub in_phases: Option<Duration>,
    pub phases: u64,
    pub actions: u64,
    pub checked: u64,
    pub usage: Usage,
    /// The CPU time of the threads outside the team.
    pub background: Option<Duration>,
}

/// What the team measured.
pub(crate) struct Report {
    pub section: Section,
    pub seats: Vec<Seat>,
    /// One for each lane, if two took turns.
    pub samples: Option<[Sample; 2]>,
}

/// Runs `work` on the master's thread of a new team, which has a lane for each of one or two variants.
pub(crate) fn employ<T: Send>(
    config: &Config,
    variants: &[Definition],
    placement: &Placement,
    work: impl FnOnce(&mut Team) -> Result<T, Error> + Send,
) -> Result<(T, Report), Error> {
    let mut random = fastrand::Rng::with_seed(config.seed);
    let work = |team: &mut Team| {
        team.spans_nodes = placement.spans_nodes;
        work(team)
    };
    if let Transport::Pool = variants[0].transport {
        let lead = || Team::new(config, variants, vec![pool::lane()], &[], random)?.carry_out(work);
        let (result, seats) = pool::host(&placement.cpus, lead)?;
        let (value, report) = result?;
        // The pool's threads are not the crew's, but they are the team.
        let section = Section { background: None, ..report.section };
        return Ok((value, Report { seats, section, ..report }));
    }
    let spin = config.spin.map(|spin| if placement.oversubscribed { Duration::ZERO } else { spin });
    let config = &Config { spin, ..config.clone() };
    let (result, seat) = crew::host(placement.cpus[0], || {
        let lanes = lane::lanes(config, variants, placement.cpus[0], &mut random)?;
        Team::new(config, variants, lanes, &placement.cpus[1..], random)?.carry_out(work)
    })?;
    let (value, mut report) = result?;
    report.seats.insert(0, seat);
    Ok((value, report))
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
            pulse: None,
            actions_per_phase: lanes[0].actions_per_phase,
            route: if interleaved { Route::BETWEEN_STEPS } else { Route::ONLY_LANE },
            pairs: interleaved.then(|| Pairs::new(random)),
            // Two more readings of the clock would be much of an empty phase.
            in_phases: (config.workload.has_class() && !interleaved).then_some(Duration::ZERO),
            section: Section::default(),
            crew: Crew::start(lanes, cpus, config.spin)?,
        })
    }

    fn carry_out<T>(
        mut self,
        work: impl FnOnce(&mut Team) -> Result<T, Error>,
    ) -> Result<(T, Report), Error> {
        let value = work(&mut self)?;
        let seats = self.crew.close()?;
        let (before, start) = (Usage::now(), Instant::now());
        self.crew.finish_monitors()?;
        // A monitor that puts its work off until the end has not saved it.
        if self.pairs.is_none() {
            self.section.elapsed += start.elapsed();
            self.section.usage = self.section.usage.plus(Usage::now().since(before));
        }
        let samples = self.pairs.and_then(|pairs| pairs.samples(self.actions_per_phase));
        Ok((value, Report { section: self.section, seats, samples }))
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
        if let Some(pulse) = &self.pulse {
            pulse.beat(0);
        }
        self.phases += 1;
        let Route { lane, until, then } = self.route;
        let next = if self.phases < until { Some(lane) } else { then };
        let task = link::Task { label, job, number: self.phases as u32, next };
        let Some(in_phases) = &mut self.in_phases else { return self.crew.phase(lane, task) };
        let start = Instant::now();
        let sums = self.crew.phase(lane, task);
        *in_phases += start.elapsed();
        sums
    }

    /// Shows the second lane's protocol a phase outside the steps, as a phase with no work.
    #[cold]
    fn echo(&mut self, label: &'static str) -> Result<Sums, Error> {
        self.phases += 1;
        let task = |job| link::Task { label, job, number: self.phases as u32, next: None };
        job::lend(&mut vec![(); self.workers], |_, ()| [], |job| self.crew.phase(1, task(job)))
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
            self.crew.attend(lane)?;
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
        let (phases, checked) = (self.phases, self.crew.checked());
        self.in_phases = self.in_phases.map(|_| Duration::ZERO);
        self.pairs.iter_mut().for_each(|pairs| pairs.set_recording(true));
        self.stopwatches.iter_mut().for_each(Stopwatch::end_warm_up);
        let clocks = Clocks::start(|| self.crew.cpu_time(), Usage::now);
        let start = Instant::now();
        let value = section(self)?;
        // An interleaved run was delayed step by step.
        let elapsed =
            if self.pairs.is_some() { start.elapsed() } else { self.stopwatches[0].run(start) };
        let (usage, background) = clocks.stop(|| self.crew.cpu_time(), Usage::now);
        self.section = Section {
            elapsed,
            usage,
            background,
            in_phases: self.in_phases,
            phases: self.phases - phases,
            actions: (self.phases - phases) * self.actions_per_phase,
            checked: self.crew.checked() - checked,
        };
        self.pairs.iter_mut().for_each(|pairs| pairs.set_recording(false));
        Ok(value)
    }
}
