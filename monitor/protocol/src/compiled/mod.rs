//! The compiled engine: a tree of regions, each a table-driven automaton with a lock of its own.
//!
//! A star of k workers has 5^k states, so no table of global states can work, and one lock over the
//! whole protocol would serialise the program. Here an action takes only its own region's lock.
//! Only beginning or leaving a `par` touches the parent and the siblings, once in a round.
//!
//! The engine runs a strict protocol, or one view of a causal one.

mod attempt;
mod build;
mod compiler;
mod conversations;
mod descent;
mod determinise;
mod determinism;
mod each;
mod edge;
mod homes;
mod hops;
mod lanes;
mod moves;
mod numbered;
mod obstacle;
mod outlook;
mod path;
mod queued;
mod region;
mod resync;
mod round;
mod route;
mod shortcut;
mod tables;
mod travel;

pub use build::compile;
pub use hops::Hopper;
pub use obstacle::Obstacle;
pub use outlook::Standing;
pub use region::{Region, Room};
pub use route::Route;
pub use shortcut::Shortcut;
pub use tables::Tables;

use super::action::{Fault, Kind};
use super::eval::Predicates;
use super::terms::{EachId, LabelId, Terms};
use crate::primitive::atomic::{AtomicU64, Ordering};
use crate::primitive::{Guard, Guarded};
use attempt::{Attempt, Reach};
use conversations::Open;
use crossbeam_utils::CachePadded;
use edge::{COUNTERS, DECISION, FirstEdges, IDLE, Key, LaneId, ROOT, RegionId, StateId};
use region::add;
use round::Round;
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::sync::Arc;

/// The state of one run. The terms and the tables are shared with every other.
#[repr(align(128))]
pub struct Compiled {
    pub terms: Arc<Terms>,
    tables: Arc<Tables>,
    predicates: Predicates,
    travels: bool,
    regions: Box<[Arc<Region>]>,
    children: FxHashMap<RegionId, Arc<[Arc<Region>]>>,
    /// The conversations of each outermost `each`. The home of its lane guards them.
    open: Box<[Arc<CachePadded<Guarded<Open>>>]>,
}

/// A lane's way into the engine: all that most of its actions touch, with the commonest first.
#[derive(Clone)]
#[repr(C)]
pub struct Lane {
    first_edges: Arc<[FirstEdges]>,
    /// Where a send looks for the state first. This and the next are its home, unless states [`travel`].
    source: Arc<Region>,
    /// Whose lock its actions take.
    pub line: Arc<Region>,
    /// Its home.
    region: Arc<Region>,
    /// Whether a receive must say that it leaves messages behind, since a stream may be flowing.
    streams: bool,
    /// Whether a guard may ask for the value of a message.
    pub guarded: bool,
    /// Whether its queue should lie in the cache line of its lock. It should if that is its own, or
    /// if it streams, or if it ends an exchange: whoever begins the next has just taken that line.
    pub is_guest: bool,
    id: LaneId,
    home: RegionId,
    leaf: RegionId,
    /// Its home's, unless that is the root.
    parent: Option<Arc<Region>>,
    /// That parent's children, and which of them its home is.
    siblings: Arc<[Arc<Region>]>,
    sibling: usize,
    rounds: Arc<[Arc<[Round]>]>,
    /// Where its messages in flight are counted, if they are.
    counter: Option<(Arc<Region>, usize)>,
}

/// An engine's answer to an action. Only `Taken` moves it on.
pub enum Step<'a> {
    Taken,
    /// The protocol allows the action, but the caller's gate said no.
    Vetoed,
    /// Another action holds a lock that this one needs. Let go of the home, wait, and start again.
    Busy(Option<&'a Region>),
    /// With where the run stood, if that was known under the same locks.
    Refused(Option<Box<Standing>>),
    Fault(Fault),
}

impl Lane {
    #[inline(always)]
    fn counter(&self) -> Option<&AtomicU64> {
        self.counter.as_ref().map(|(region, place)| &region.in_flight[place % COUNTERS])
    }

    #[inline(always)]
    fn key(&self, kind: Kind) -> Key {
        let many = || self.counter().is_some_and(|count| count.load(Ordering::Relaxed) > 1);
        Key::new(self.id, kind, kind == Kind::Recv && self.streams && many())
    }

    #[inline(always)]
    fn first_edges(&self, place: &Region) -> Option<&FirstEdges> {
        self.first_edges.get(place.state() as usize)
    }

    /// Where the first edge of its kind leads from the home's state, if that edge fits.
    #[inline(always)]
    fn first_edge(&self, key: Key, label: LabelId) -> Option<StateId> {
        self.first_edges(&self.region)?.target(key, label)
    }

    /// Takes an action along the first edge that `find` gives, of this round or of the next, if `gate`
    /// then agrees. The caller holds the home's lock. A `false` is no verdict, and changes nothing.
    #[inline(always)]
    fn try_first(
        &self,
        kind: Kind,
        find: impl Fn(&FirstEdges) -> Option<StateId>,
        gate: impl FnOnce() -> bool,
    ) -> bool {
        let taken = match self.region.state() {
            IDLE => self.next_round(find, gate),
            _ => {
                let target = self.first_edges(&self.region).and_then(find);
                target.filter(|_| gate()).map(|target| self.region.set(target)).is_some()
            }
        };
        if taken {
            self.note(kind);
            self.region.count();
        }
        taken
    }

    /// As [`Lane::try_first`], by the number of the label.
    #[inline(always)]
    pub fn try_gated(&self, kind: Kind, label: LabelId, gate: impl FnOnce() -> bool) -> bool {
        let key = self.key(kind);
        self.try_first(kind, |first| first.target(key, label), gate)
    }

    /// Counts the message of an action that happens. The caller holds the home's lock.
    #[inline(always)]
    pub fn note(&self, kind: Kind) {
        if let Some(in_flight) = self.counter() {
            add(in_flight, i64::from(kind == Kind::Send) - i64::from(kind == Kind::Recv));
        }
    }
}

impl Compiled {
    pub fn new(
        terms: Arc<Terms>,
        tables: Arc<Tables>,
        predicates: Predicates,
        travels: bool,
    ) -> Compiled {
        let lines = if travels { tables.travel.lines.len() } else { 0 };
        let regions: Box<[Arc<Region>]> =
            (0..tables.regions + lines).map(|_| Arc::default()).collect();
        regions[ROOT as usize].set(tables.start);
        let open =
            (0..tables.outermost).map(|_| Arc::new(Guarded::new(Open::default()).into())).collect();
        let own = |ids: &[RegionId]| ids.iter().map(|&id| regions[id as usize].clone()).collect();
        let children = tables.children.iter().map(|(&parent, ids)| (parent, own(ids))).collect();
        Compiled { terms, tables, predicates, travels, regions, children, open }
    }

    fn lane(&self, id: LaneId) -> Lane {
        let (tables, index) = (&self.tables, id as usize);
        let (home, stream) = (tables.homes[index], tables.counters.get(&id).copied());
        // A view has no streams, and counts all that its role sends and receives.
        let counter = stream.or(self.terms.causal.then_some((home, 0)));
        let [line, source] = [&tables.travel.lines, &tables.travel.sources]
            .map(|places| places.get(&id).filter(|_| self.travels).map_or(home, |&it| it));
        let parent = (home != ROOT).then(|| tables.parents[home as usize]);
        Lane {
            line: self.regions[line as usize].clone(),
            source: self.regions[source as usize].clone(),
            region: self.regions[home as usize].clone(),
            first_edges: tables.first_edges.clone(),
            parent: parent.map(|it| self.regions[it as usize].clone()),
            siblings: parent.map_or_else(Arc::default, |it| self.children[&it].clone()),
            sibling: parent.map_or(0, |it| tables.children[&it].partition_point(|&id| id < home)),
            counter: counter.map(|(region, place)| (self.regions[region as usize].clone(), place)),
            rounds: tables.rounds.clone(),
            streams: stream.is_some(),
            guarded: tables.guarded[index],
            is_guest: line != home || stream.is_some() || tables.is_last[index],
            id,
            home,
            leaf: tables.leaves[index],
        }
    }

    /// Takes an action if that needs no guard and no wait. The caller holds the lane's lock.
    /// A `false` is no verdict: ask [`Compiled::step`].
    #[inline(always)]
    pub fn try_step(&self, lane: &Lane, kind: Kind, label: LabelId) -> bool {
        let taken = self.at_home(lane, || self.try_key(lane, lane.key(kind), label));
        if taken {
            lane.note(kind);
            lane.line.count();
        }
        taken
    }

    #[inline(always)]
    fn try_key(&self, lane: &Lane, key: Key, label: LabelId) -> bool {
        match lane.first_edge(key, label) {
            Some(target) => lane.region.set(target),
            None => return self.try_other_edges(lane, key, label),
        }
        true
    }

    #[inline(never)]
    fn try_other_edges(&self, lane: &Lane, key: Key, label: LabelId) -> bool {
        let state = self.state(lane.home);
        if state == IDLE && lane.next_round(|first| first.target(key, label), || true) {
            return true;
        }
        match self.tables.target(state, key, label) {
            Some(target) if target & DECISION == 0 && !self.tables.row(state).defers => {
                lane.region.set(target);
                true
            }
            _ => self.try_climbing(lane, key, label),
        }
    }

    #[inline(never)]
    fn try_climbing(&self, lane: &Lane, key: Key, label: LabelId) -> bool {
        // A guard would need the message. Only a strict receive is sure to meet none.
        if lane.guarded && (self.terms.causal || key.kind_number() != Kind::Recv as usize) {
            return false;
        }
        let (value, gate, reach) = (None, &mut || true, Reach::Here);
        let mut attempt = Attempt { engine: self, lane, key, label, value, gate, reach };
        matches!(attempt.climb(|| Step::Refused(None)), Step::Taken)
    }

    /// Takes an action if the protocol allows it and then `gate` does. The caller holds the lane's
    /// lock. Other locks are held around `gate`, so it must not unwind.
    #[inline]
    pub fn step(
        &self,
        lane: &Lane,
        kind: Kind,
        label: LabelId,
        value: Option<&Value>,
        gate: &mut dyn FnMut() -> bool,
    ) -> Step<'_> {
        let step = self.at_home(lane, || self.step_key(lane, (lane.key(kind), label), value, gate));
        if let Step::Taken = step {
            lane.note(kind);
        }
        step
    }

    fn step_key(
        &self,
        lane: &Lane,
        (key, label): (Key, LabelId),
        value: Option<&Value>,
        gate: &mut dyn FnMut() -> bool,
    ) -> Step<'_> {
        if let Some(target) = lane.first_edge(key, label) {
            if !gate() {
                return Step::Vetoed;
            }
            lane.region.set(target);
            return Step::Taken;
        }
        let fits = |&state: &StateId| {
            self.tables.target(state, key, label).is_some_and(|target| target & DECISION == 0)
        };
        Attempt { engine: self, lane, key, label, value, gate, reach: Reach::Here }.climb(|| {
            let standing = self.snapshot(lane.home);
            // A sibling finished just after it held the action back. No report should list the refused action as allowed.
            if standing.openings.iter().any(fits) {
                return Step::Busy(None);
            }
            Step::Refused(Some(Box::new(standing)))
        })
    }

    /// Locks the conversations of an outermost `each`, and with them the home of its lane.
    #[inline]
    fn open(&self, each: EachId) -> Guard<'_, Open> {
        let body = &self.tables.bodies[each as usize];
        let lock = &self.region(self.tables.homes[body.lane as usize]).lock;
        lock.lock();
        // SAFETY: the only other way to them is a `Hopper`, and both always take this lock.
        unsafe { self.open[body.place].enter(lock) }
    }

    /// Where the run stands. The caller holds no region's lock.
    pub fn standing(&self) -> Standing {
        self.region(ROOT).locked(|| self.snapshot(ROOT))
    }

    /// Whether a new engine would behave the same. A `false` is always safe.
    pub fn is_at_start(&self) -> bool {
        let mut eaches = self
            .tables
            .edges(self.tables.start)
            .iter()
            .filter_map(|edge| self.tables.lanes.each_on(edge.key.lane()));
        self.tables.row(self.state(ROOT)).fresh && eaches.all(|each| self.open(each).is_empty())
    }

    pub fn judged(&self) -> u64 {
        self.regions.iter().map(|region| region.judged()).sum()
    }

    /// In a view, how many more messages its role has sent than received.
    pub fn balance(&self) -> i64 {
        let get = |count: &AtomicU64| count.load(Ordering::Relaxed) as i64;
        let of = |it: &Arc<Region>| get(&it.in_flight[0]) + get(&it.hops[0]) - get(&it.hops[1]);
        self.regions.iter().map(of).sum()
    }

    #[inline]
    fn region(&self, region: RegionId) -> &Region {
        &self.regions[region as usize]
    }

    #[inline]
    fn state(&self, region: RegionId) -> StateId {
        self.region(region).state()
    }
}
