//! How far apart two cores are just now. A virtual machine's host moves them, and does not tell.

use super::Topology;
use crate::system::pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

/// Round trips that are timed together, and how many such times the median is taken of.
const TRIPS: u32 = 64;
const TIMES: u32 = 15;
/// On a busy machine the two threads may hardly ever run at once.
const DEADLINE: Duration = Duration::from_millis(20);

/// On a cache line of its own.
#[repr(align(128))]
struct Ball(AtomicU32);

impl Ball {
    /// Waits for the ball to show `count`, and passes it on.
    fn pass(&self, count: u32, start: Instant) -> Option<()> {
        // The clock is read only in a wait far longer than a trip.
        while !(0..10_000).any(|_| self.0.load(Relaxed) == count) {
            (start.elapsed() < DEADLINE).then_some(())?;
        }
        self.0.store(count + 1, Relaxed);
        Some(())
    }
}

impl Topology {
    /// The time for a cache line to go from the first of a run's cores to its last and back. A run on
    /// one thread counts as on two. `None` if there is one core, or threads cannot be pinned or run.
    pub fn round_trip(&self, threads: usize) -> Option<Duration> {
        let last = threads.max(2).min(self.cores).checked_sub(1).filter(|&last| last > 0)?;
        let (ball, start) = (&Ball(AtomicU32::new(0)), Instant::now());
        let play = |side: u32, cpu: usize| {
            pin(cpu).then_some(())?;
            let time = |time: u32| {
                let before = Instant::now();
                let mut trips = time * TRIPS..(time + 1) * TRIPS;
                trips.try_for_each(|trip| ball.pass(2 * trip + side, start))?;
                Some(before.elapsed() / TRIPS)
            };
            let mut times: Vec<Duration> = (0..TIMES).map(time).collect::<Option<_>>()?;
            times.sort();
            Some(times[times.len() / 2])
        };
        thread::scope(|scope| {
            let spawn =
                |side, cpu| thread::Builder::new().spawn_scoped(scope, move || play(side, cpu));
            spawn(1, self.cpus[last].id).ok()?;
            spawn(0, self.cpus[0].id).ok()?.join().ok()?
        })
    }
}
