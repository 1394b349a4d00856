//! The threads of a team, from start to join.
//!
//! Every failure takes one path: note the first cause, drop the master's channel ends so that each
//! waiting worker wakes, and join all threads. Only then does the phase return, so no worker outlives
//! its share.
//!
//! A worker waits on one lane at a time. When its last task could not say which lane comes next, as
//! between the steps of an interleaved run, it waits at its *gate* to be told.

use super::job::Sums;
use super::lane::Lane;
use super::link::{Patient, Task, patient_channel};
use super::roles::{Carrier, Leave, Post, Role};
use super::watch::Watch;
use crate::Error;
use crate::guard::{STACK_BYTES, catch};
use crate::system::{self, Seat};
use std::panic::resume_unwind;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// The first thing that went wrong. All else follows from it.
type Cause = Arc<OnceLock<Error>>;

pub(super) struct Crew {
    /// One for each lane; none once the crew is dismissed.
    carriers: Vec<Box<dyn Carrier>>,
    watches: Vec<Watch>,
    /// The lane on which the workers wait. `None` when they wait at their gates.
    attending: Option<u8>,
    gates: Vec<crossbeam_channel::Sender<u8>>,
    threads: Vec<JoinHandle<Seat>>,
    cause: Cause,
}

fn builder(role: Role) -> thread::Builder {
    thread::Builder::new().name(role.to_string()).stack_size(STACK_BYTES)
}

fn cannot_start(role: Role, error: std::io::Error) -> Error {
    Error::Invalid(format!("cannot start a thread for {role}: {error}"))
}

/// Runs `lead` on a new thread pinned to `cpu`, so that the caller's own thread is never pinned.
pub(super) fn host<T: Send>(
    cpu: usize,
    lead: impl FnOnce() -> T + Send,
) -> Result<(T, Seat), Error> {
    thread::scope(|scope| {
        let master = builder(Role::Master).spawn_scoped(scope, || system::pinned_to(cpu, lead));
        let master = master.map_err(|error| cannot_start(Role::Master, error))?;
        Ok(master.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

impl Crew {
    /// Starts the workers from 1 up, one on each of `cpus`.
    pub fn start(lanes: Vec<Lane>, cpus: &[usize], spin: Option<Duration>) -> Result<Crew, Error> {
        let mut crew = Crew {
            carriers: Vec::new(),
            watches: Vec::new(),
            attending: None,
            gates: Vec::new(),
            threads: Vec::new(),
            cause: Cause::default(),
        };
        let mut posts_by_lane = Vec::new();
        for lane in lanes {
            crew.carriers.push(lane.carrier);
            crew.watches.push(lane.watch);
            posts_by_lane.push(lane.posts.into_iter());
        }
        for (index, &cpu) in cpus.iter().enumerate() {
            let role = Role::Worker(index + 1);
            let posts = posts_by_lane.iter_mut().map(Iterator::next).collect();
            let (opener, gate) = patient_channel(spin);
            let hand = Hand { role, posts, gate, cause: crew.cause.clone() };
            let thread = builder(role).spawn(move || system::pinned_to(cpu, || hand.work()).1);
            crew.threads.push(thread.map_err(|error| cannot_start(role, error))?);
            crew.gates.push(opener);
        }
        Ok(crew)
    }

    /// The CPU time of the master's thread, which calls this, and of the workers'.
    pub fn cpu_time(&self) -> Option<Duration> {
        crate::usage::cpu_time_with(&self.threads)
    }

    /// The actions that monitors have judged so far.
    pub fn checked(&self) -> u64 {
        self.watches.iter().map(Watch::checked).sum()
    }

    /// Makes sure that the workers wait on this lane.
    #[inline]
    pub fn attend(&mut self, lane: u8) -> Result<(), Error> {
        if self.attending == Some(lane) { Ok(()) } else { self.open_gates(lane) }
    }

    fn open_gates(&mut self, lane: u8) -> Result<(), Error> {
        let opened = self.attending.is_none() && self.gates.iter().all(|it| it.send(lane).is_ok());
        if !opened || self.carriers.is_empty() {
            return Err(self.fail(Error::Failed("the workers wait on another lane".into())));
        }
        self.attending = Some(lane);
        Ok(())
    }

    /// Carries one phase on a lane. However it ends, no worker is still running its job.
    #[inline]
    pub fn phase(&mut self, lane: u8, task: Task) -> Result<Sums, Error> {
        self.attend(lane)?;
        self.attending = task.next;
        let carrier = &mut self.carriers[usize::from(lane)];
        catch(|| carrier.phase(task))
            .unwrap_or_else(|text| Err(panicked(&carrier.host(), &text)))
            .map_err(|error| self.fail(error))
    }

    /// Closes every lane, and joins the workers.
    pub fn close(&mut self) -> Result<Vec<Seat>, Error> {
        while let Some(last) = self.carriers.len().checked_sub(1) {
            self.attend(last as u8)?;
            self.attending = None;
            self.carriers.remove(last).close().map_err(|error| self.fail(error))?;
        }
        let seats = self.dismiss();
        self.cause.get().cloned().map_or(Ok(()), Err)?;
        Ok(seats)
    }

    /// Asks each monitor whether the run may end here.
    pub fn finish_monitors(&self) -> Result<(), Error> {
        self.watches.iter().try_for_each(Watch::finish)
    }

    /// Ends the run, and gives the first cause of failure.
    #[cold]
    fn fail(&mut self, error: Error) -> Error {
        let cause = self.cause.get_or_init(|| error).clone();
        self.dismiss();
        cause
    }

    fn dismiss(&mut self) -> Vec<Seat> {
        self.attending = None;
        // Dropping an end may call a user's checker, and nothing may unwind before the join.
        while let Some(carrier) = self.carriers.pop() {
            drop(catch(|| drop(carrier)));
        }
        self.gates.clear();
        let joined: Vec<_> = self.threads.drain(..).map(JoinHandle::join).collect();
        joined.into_iter().flatten().collect()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.cause.get_or_init(|| Error::Failed("the run was abandoned".into()));
        self.dismiss();
    }
}

fn panicked(who: &str, text: &str) -> Error {
    Error::Failed(format!("{who} panicked when only its reply Done was allowed: {text}"))
}

/// A worker's thread.
struct Hand {
    role: Role,
    /// One for each lane, until it is closed.
    posts: Vec<Option<Box<dyn Post>>>,
    gate: Patient<u8>,
    cause: Cause,
}

impl Hand {
    /// Notes a failure before its channel ends drop, so that the hang-up is not taken for the cause.
    fn work(mut self) {
        let served = catch(|| self.serve())
            .unwrap_or_else(|text| Err(panicked(&self.role.to_string(), &text)));
        if let Err(error) = served {
            self.cause.get_or_init(|| error);
        }
    }

    fn serve(&mut self) -> Result<(), Error> {
        let mut next = None;
        while let Some(lane) = next.or_else(|| self.gate.recv()) {
            let slot = &mut self.posts[usize::from(lane)];
            next = match slot.as_mut().expect("the lane is open").serve(lane)? {
                Leave::For(lane) => lane,
                // After a failure the inbox was dropped, and a close would be a second violation.
                Leave::Closed if self.cause.get().is_some() => break,
                Leave::Closed => slot.take().map_or(Ok(()), Post::close).map(|()| None)?,
            };
        }
        Ok(())
    }
}
