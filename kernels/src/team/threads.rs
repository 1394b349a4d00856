//! The threads of a team, from start to join.
//!
//! Every failure takes one path: note the first cause, drop the master's channel ends so that each
//! waiting worker wakes, and join all threads. Only then does the phase return, so no worker outlives
//! its share.
//!
//! A worker waits on one lane at a time. When its last task could not say which lane comes next, as
//! between the steps of an interleaved run, it waits to be told on a side channel.

use super::job::Sums;
use super::lane::Lane;
use super::link::{Patient, Task, patient_channel};
use super::roles::{Carrier, Leave, Post, Role};
use super::watch::Watch;
use crate::Error;
use crate::guard::{STACK_BYTES, catch};
use crate::system::{Pinning, pinned_to};
use std::panic::resume_unwind;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// The first thing that went wrong. All else follows from it.
type Cause = Arc<OnceLock<Error>>;

pub(super) struct Threads {
    /// One for each lane; none once the workers are joined.
    carriers: Vec<Box<dyn Carrier>>,
    watches: Vec<Watch>,
    /// The lane on which the workers wait. `None` when they wait on their side channels.
    attending: Option<u8>,
    side_channels: Vec<crossbeam_channel::Sender<u8>>,
    handles: Vec<JoinHandle<Pinning>>,
    cause: Cause,
}

fn builder(role: Role) -> thread::Builder {
    thread::Builder::new().name(role.to_string()).stack_size(STACK_BYTES)
}

fn cannot_start(role: Role, error: std::io::Error) -> Error {
    Error::Invalid(format!("cannot start a thread for {role}: {error}"))
}

/// Runs `lead` on a new thread pinned to the first of `cpus`. The caller's own thread is never pinned.
pub(super) fn host<T: Send>(
    cpus: &[usize],
    lead: impl FnOnce() -> T + Send,
) -> Result<(T, Vec<Pinning>), Error> {
    thread::scope(|scope| {
        let master = builder(Role::Master).spawn_scoped(scope, || pinned_to(cpus[0], lead));
        let master = master.map_err(|error| cannot_start(Role::Master, error))?;
        let (result, pinning) = master.join().unwrap_or_else(|panic| resume_unwind(panic));
        Ok((result, vec![pinning]))
    })
}

impl Threads {
    /// Starts the workers from 1 up, one on each of `cpus`.
    pub fn start(
        lanes: Vec<Lane>,
        cpus: &[usize],
        spin: Option<Duration>,
    ) -> Result<Threads, Error> {
        let mut team = Threads {
            carriers: Vec::new(),
            watches: Vec::new(),
            attending: None,
            side_channels: Vec::new(),
            handles: Vec::new(),
            cause: Cause::default(),
        };
        let mut posts_by_lane = Vec::new();
        for lane in lanes {
            team.carriers.push(lane.wiring.carrier);
            team.watches.push(lane.watch);
            posts_by_lane.push(lane.wiring.posts.into_iter());
        }
        for (index, &cpu) in cpus.iter().enumerate() {
            let role = Role::Worker(index + 1);
            let posts = posts_by_lane.iter_mut().map(Iterator::next).collect();
            let (sender, side_channel) = patient_channel(spin);
            let worker = WorkerThread { role, posts, side_channel, cause: team.cause.clone() };
            let thread = builder(role).spawn(move || pinned_to(cpu, || worker.work()).1);
            team.handles.push(thread.map_err(|error| cannot_start(role, error))?);
            team.side_channels.push(sender);
        }
        Ok(team)
    }

    /// The CPU time of the master's thread, which calls this, and of the workers'.
    pub fn cpu_time(&self) -> Option<Duration> {
        crate::usage::cpu_time_with(&self.handles)
    }

    /// The actions that monitors have judged so far.
    pub fn checked(&self) -> u64 {
        self.watches.iter().map(Watch::checked).sum()
    }

    /// Makes sure that the workers wait on this lane.
    #[inline]
    pub fn attend(&mut self, lane: u8) -> Result<(), Error> {
        if self.attending == Some(lane) { Ok(()) } else { self.switch_to(lane) }
    }

    fn switch_to(&mut self, lane: u8) -> Result<(), Error> {
        let opened =
            self.attending.is_none() && self.side_channels.iter().all(|it| it.send(lane).is_ok());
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
    pub fn close(&mut self) -> Result<Vec<Pinning>, Error> {
        while let Some(last) = self.carriers.len().checked_sub(1) {
            self.attend(last as u8)?;
            self.attending = None;
            self.carriers.remove(last).close().map_err(|error| self.fail(error))?;
        }
        let pinnings = self.join_all();
        self.cause.get().cloned().map_or(Ok(()), Err)?;
        Ok(pinnings)
    }

    /// Asks each monitor whether the run may end here.
    pub fn finish_monitors(&self) -> Result<(), Error> {
        self.watches.iter().try_for_each(Watch::finish)
    }

    /// Ends the run, and gives the first cause of failure.
    #[cold]
    fn fail(&mut self, error: Error) -> Error {
        let cause = self.cause.get_or_init(|| error).clone();
        self.join_all();
        cause
    }

    fn join_all(&mut self) -> Vec<Pinning> {
        self.attending = None;
        // Dropping an end may call a user's checker, and nothing may unwind before the join.
        while let Some(carrier) = self.carriers.pop() {
            drop(catch(|| drop(carrier)));
        }
        self.side_channels.clear();
        let joined: Vec<_> = self.handles.drain(..).map(JoinHandle::join).collect();
        joined.into_iter().flatten().collect()
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.cause.get_or_init(|| Error::Failed("the run was abandoned".into()));
        self.join_all();
    }
}

fn panicked(who: &str, text: &str) -> Error {
    Error::Failed(format!("{who} panicked when only its reply Done was allowed: {text}"))
}

/// A worker's thread.
struct WorkerThread {
    role: Role,
    /// One for each lane, until it is closed.
    posts: Vec<Option<Box<dyn Post>>>,
    side_channel: Patient<u8>,
    cause: Cause,
}

impl WorkerThread {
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
        while let Some(lane) = next.or_else(|| self.side_channel.recv()) {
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
