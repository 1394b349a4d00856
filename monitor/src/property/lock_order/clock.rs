//! The order that `spawn` and `join` put on threads, as vector clocks.
//!
//! A *lane* is a run of threads each of which starts after the one before was joined. A thread takes
//! a lane only when it first nests two locks, so clocks stay short however many threads come and go.
//!
//! Invariant: all moments in one lane are ordered, so one thread's edges are ordered with each other.

use crate::property::limit::{Limit, Limited};
use std::sync::Arc;

const LANES: &Limit = &Limit::new(1024, "threads that nest locks and are not yet joined");

/// For each lane, the latest time known to have passed.
type Times = Arc<[u64]>;

/// A stretch of one thread between two spawns or joins.
#[derive(Clone, Debug)]
pub(super) struct Moment {
    lane: usize,
    known: Times,
}

impl Moment {
    pub fn is_not_after(&self, other: &Moment) -> bool {
        other.known.get(self.lane) >= self.known.get(self.lane)
    }

    pub fn is_concurrent_with(&self, other: &Moment) -> bool {
        !self.is_not_after(other) && !other.is_not_after(self)
    }
}

/// One thread's knowledge of time.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock {
    lane: Option<usize>,
    known: Times,
    /// Whether `known` has a time of the thread's own that no other thread has learnt.
    ticked: bool,
}

impl Clock {
    /// Orders everything that `earlier` has done so far before what this thread does next.
    pub fn follow(&mut self, earlier: &Clock) {
        let time = |times: &Times, lane| times.get(lane).copied().unwrap_or(0);
        let lanes = 0..self.known.len().max(earlier.known.len());
        self.known =
            lanes.map(|lane| time(&self.known, lane).max(time(&earlier.known, lane))).collect();
    }

    pub fn is_blank(&self) -> bool {
        self.known.is_empty()
    }

    /// Ends the current moment, because another thread has learnt of it.
    pub fn publish(&mut self) {
        self.ticked = false;
    }
}

#[derive(Clone, Debug)]
struct Lane {
    time: u64,
    in_use: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Lanes(Vec<Lane>);

impl Lanes {
    /// The moment that the thread with this clock is in.
    pub fn now(&mut self, clock: &mut Clock) -> Limited<Moment> {
        let lane = match clock.lane {
            Some(lane) => lane,
            None => *clock.lane.insert(self.take(&clock.known)?),
        };
        if !std::mem::replace(&mut clock.ticked, true) {
            self.0[lane].time += 1;
            let mut known = clock.known.to_vec();
            known.resize(known.len().max(lane + 1), 0);
            known[lane] = self.0[lane].time;
            clock.known = known.into();
        }
        Ok(Moment { lane, known: clock.known.clone() })
    }

    fn take(&mut self, known: &[u64]) -> Limited<usize> {
        let over = |(lane, &time): (&Lane, &u64)| !lane.in_use && lane.time == time;
        let lane = self.0.iter().zip(known).position(over).unwrap_or(self.0.len());
        if lane == self.0.len() {
            LANES.admit(lane + 1)?;
            self.0.push(Lane { time: 0, in_use: false });
        }
        self.0[lane].in_use = true;
        Ok(lane)
    }

    /// Frees the lane of a thread that has been joined.
    pub fn leave(&mut self, clock: &mut Clock) {
        clock.publish();
        if let Some(lane) = clock.lane.take() {
            self.0[lane].in_use = false;
        }
    }
}
