//! The compiled engine: a tree of regions, each a table-driven automaton with a lock of its own.
//!
//! A star of k workers has 5^k states, so no table of global states can work, and one lock over the
//! whole protocol would serialise the program. Here an action takes only its own region's lock.
//! Only beginning or leaving a `par` touches the parent and the siblings, once in a round.

mod attempt;
mod build;
mod determinise;
mod determinism;
mod homes;
mod labels;
mod round;
mod tables;

pub(crate) use build::compile;
pub(crate) use tables::{Key, OTHER_LABEL, Tables};

use super::action::{Kind, Offer, Standing, Step};
use super::terms::{ChannelId, LabelId, Terms};
use crate::primitive::SpinLock;
use crate::primitive::atomic::{AtomicU32, AtomicU64, Ordering};
use attempt::{Attempt, Climb, Full, Outcome, Plain};
use labels::LabelCache;
use serde_json::Value;
use std::sync::Arc;
use tables::{DECISION, Edge, IDLE, ROOT, RegionId, StateId};

/// A lock and the state that it guards, alone on a pair of cache lines.
#[derive(Debug, Default)]
#[repr(align(128))]
pub(crate) struct Region {
    pub lock: SpinLock,
    state: AtomicU32,
    /// The actions judged under this lock.
    judged: AtomicU64,
    /// The messages in flight on the first channels that are at home here.
    pub(super) in_flight: [AtomicU64; 4],
}

impl Region {
    #[inline]
    fn set(&self, state: StateId) {
        self.state.store(state, Ordering::Release);
    }

    /// Runs `work` under the lock, which a panic frees too.
    #[inline(always)]
    pub fn locked<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Unlock<'a>(&'a SpinLock);
        impl Drop for Unlock<'_> {
            fn drop(&mut self) {
                self.0.unlock();
            }
        }
        self.lock.lock();
        let _unlock = Unlock(&self.lock);
        work()
    }

    /// Counts an action. The caller holds the lock.
    #[inline]
    pub fn count(&self) {
        self.judged.store(self.judged.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
    }

    pub fn judged(&self) -> u64 {
        self.judged.load(Ordering::Relaxed)
    }
}

/// What the runs of a compiled protocol share.
pub(crate) struct Program {
    tables: Arc<Tables>,
    first_edges: Arc<[Edge]>,
    labels: Arc<LabelCache>,
    guarded: Arc<[bool]>,
}

impl Program {
    pub fn new(tables: Tables) -> Arc<Program> {
        let first_edge =
            |state| tables.edges(state).first().filter(|edge| edge.target & DECISION == 0).copied();
        let first_edges = (0..tables.rows.len() as StateId)
            .map(|state| first_edge(state).unwrap_or(Edge::NONE))
            .collect();
        let mut guarded = vec![false; tables.homes.len()];
        for edge in tables.edges.iter().filter(|edge| edge.target & DECISION != 0) {
            guarded[edge.key.channel() as usize] = true;
        }
        let (tables, labels) = (Arc::new(tables), Arc::default());
        Arc::new(Program { tables, first_edges, labels, guarded: guarded.into() })
    }
}

pub(crate) struct Compiled {
    pub terms: Arc<Terms>,
    predicates: super::eval::Predicates,
    tables: Arc<Tables>,
    regions: Vec<Arc<Region>>,
    /// The first edge of each state, unless it has a guard. Most states have no other.
    first_edges: Arc<[Edge]>,
    labels: Arc<LabelCache>,
    guarded: Arc<[bool]>,
}

/// A channel's way into the engine: all that most of its actions touch.
pub(crate) struct Port {
    pub region: Arc<Region>,
    first_edges: Arc<[Edge]>,
    labels: Arc<LabelCache>,
    pub channel: ChannelId,
    home: RegionId,
    leaf: RegionId,
    /// Whether a guard may ask for the value of a message on this channel.
    pub guarded: bool,
}

/// Another action holds a lock that this one needs. Let go of the home, wait, and start again.
pub(crate) struct Busy<'a>(pub Option<&'a Region>);

impl Port {
    /// Takes an action by the first edge of the home's state, if that fits. The caller holds the home's lock.
    #[inline(always)]
    pub fn step(&self, key: Key, label: LabelId) -> bool {
        self.first_edge(key, label).map(|target| self.region.set(target)).is_some()
    }

    #[inline(always)]
    fn first_edge(&self, key: Key, label: LabelId) -> Option<StateId> {
        let edge = self.first_edges.get(self.region.state.load(Ordering::Acquire) as usize)?;
        edge.matches(key, label).then_some(edge.target)
    }

    /// The number of `label`. `engine` is asked only the first time.
    #[inline(always)]
    pub fn label<'a>(&self, label: &'static str, engine: impl Fn() -> &'a Compiled) -> LabelId {
        self.labels.number(label, move || engine().label(Some(label)))
    }
}

impl Compiled {
    pub fn new(
        terms: Arc<Terms>,
        program: &Program,
        predicates: super::eval::Predicates,
    ) -> Compiled {
        let tables = program.tables.clone();
        let regions: Vec<Arc<Region>> = tables.parents.iter().map(|_| Arc::default()).collect();
        regions[ROOT as usize].set(tables.start);
        let (first_edges, labels) = (program.first_edges.clone(), program.labels.clone());
        let guarded = program.guarded.clone();
        Compiled { terms, predicates, tables, regions, first_edges, labels, guarded }
    }

    /// The port of a channel. One that the protocol never uses has a port too, which allows nothing.
    pub fn port(&self, channel: Option<ChannelId>) -> Port {
        let place =
            |regions: &[RegionId]| channel.map_or(ROOT, |channel| regions[channel as usize]);
        let home = place(&self.tables.homes);
        Port {
            region: self.regions[home as usize].clone(),
            first_edges: self.first_edges.clone(),
            labels: self.labels.clone(),
            channel: channel.unwrap_or(self.guarded.len() as ChannelId),
            home,
            leaf: place(&self.tables.leaves),
            guarded: channel.is_some_and(|channel| self.guarded[channel as usize]),
        }
    }

    pub fn label(&self, label: Option<&str>) -> LabelId {
        label.and_then(|label| self.terms.labels.find(label)).unwrap_or(OTHER_LABEL)
    }

    /// Takes an action if that needs no guard and no wait. The caller holds the home's lock.
    /// A `false` is no verdict: ask [`Compiled::step`].
    #[inline(never)]
    pub fn try_step(&self, port: &Port, key: Key, label: LabelId) -> bool {
        let state = self.state(port.home);
        if state == IDLE && self.next_round(port, key, label) {
            return true;
        }
        match self.tables.target(state, key, label) {
            Some(target) if target & DECISION == 0 => {
                port.region.set(target);
                true
            }
            _ => self.try_climbing(port, key, label),
        }
    }

    #[inline(never)]
    fn try_climbing(&self, port: &Port, key: Key, label: LabelId) -> bool {
        let mut attempt = Attempt { engine: self, port, key, label, referee: Plain };
        matches!(attempt.climb(|| ()), Climb::Settled(Outcome::Taken))
    }

    /// Takes an action if the protocol allows it and then `gate` does. The caller holds the home's
    /// lock. Other locks are held around `gate`, so it must not unwind.
    pub fn step(
        &self,
        port: &Port,
        (key, label): (Key, LabelId),
        value: Option<&Value>,
        gate: &mut dyn FnMut() -> bool,
    ) -> Result<Step, Busy<'_>> {
        let mut referee = Full { value, gate, fault: None };
        let climb = Attempt { engine: self, port, key, label, referee: &mut referee }
            .climb(|| self.snapshot(port.home));
        let fits = |offer: &Offer| {
            let pattern = offer.pattern;
            let unconditional =
                pattern.guard.is_none() && pattern.label.is_none_or(|wanted| wanted == label);
            key.is(offer) && (offer.kind == Kind::Recv || unconditional)
        };
        match climb {
            Climb::Settled(Outcome::Taken) => Ok(Step::Taken),
            Climb::Settled(_) => Ok(referee.fault.map_or(Step::Vetoed, Step::Fault)),
            Climb::Busy(region) => Err(Busy(Some(self.region(region)))),
            // A sibling finished just after it held the action back. No report should list the refused action as allowed.
            Climb::Refused(standing) if standing.offers.iter().any(fits) => Err(Busy(None)),
            Climb::Refused(standing) => Ok(Step::Refused(standing)),
        }
    }

    /// [`Compiled::step`] for a caller that holds no region's lock, and keeps other actions out by its own means.
    pub fn step_alone(
        &self,
        port: &Port,
        action: (Key, LabelId),
        value: Option<&Value>,
        gate: &mut dyn FnMut() -> bool,
    ) -> Step {
        if port.first_edge(action.0, action.1).is_some() {
            return if gate() && port.step(action.0, action.1) {
                Step::Taken
            } else {
                Step::Vetoed
            };
        }
        // With nothing to keep out, the home's lock is not taken: an attempt never touches it.
        let step = self.step(port, action, value, gate);
        step.unwrap_or_else(|_| unreachable!("no other action is under way"))
    }

    /// Where the run stands. The caller holds no region's lock.
    pub fn standing(&self) -> Standing {
        self.region(ROOT).locked(|| self.snapshot(ROOT))
    }

    pub fn judged(&self) -> u64 {
        self.regions.iter().map(|region| region.judged()).sum()
    }

    #[inline]
    fn region(&self, region: RegionId) -> &Region {
        &self.regions[region as usize]
    }

    #[inline]
    fn state(&self, region: RegionId) -> StateId {
        self.region(region).state.load(Ordering::Acquire)
    }
}
