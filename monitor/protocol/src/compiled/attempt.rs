//! An action that its home region's first edge did not settle: it may begin or leave a `par`.
//!
//! The locking rules:
//!
//! - The caller holds the home's lock throughout. The attempt climbs only as far as it must, and
//!   only by `try_lock`; it waits only for the lock of a child whose parent it holds. So there is no
//!   cycle of waits.
//! - A region's state changes under its own lock, except from [`IDLE`]. That changes only under the
//!   lock of the ancestor that begins a `par`, and needs no other: whoever holds an idle region
//!   writes nothing to it. So a round of a star takes one lock more, not one for each worker.
//! - An idle region has only idle descendants, and a state is published after its descendants'.

use super::edge::{IDLE, Key, ParId, ROOT, RegionId, StateId};
use super::tables::Inside;
use super::{Compiled, Lane, Standing, Step};
use crate::terms::LabelId;
use serde_json::Value;

/// From which states an action may be taken. All but the first are for [`Compiled::resync`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Here,
    Ahead,
    Anywhere,
}

pub(super) struct Attempt<'e, 'a> {
    pub engine: &'e Compiled,
    pub lane: &'a Lane,
    pub key: Key,
    pub label: LabelId,
    pub value: Option<&'a Value>,
    /// Has the last word on an action that the protocol allows.
    pub gate: &'a mut dyn FnMut() -> bool,
    pub reach: Reach,
}

/// What one region says to an action. With `None`, another may still take it.
type Answer<'e> = Option<Step<'e>>;

impl<'e> Attempt<'e, '_> {
    /// Offers the action to the home, then to each ancestor. If the root refuses it, calls
    /// `refused` with the whole path still locked.
    #[inline]
    pub fn climb(&mut self, refused: impl FnOnce() -> Step<'e>) -> Step<'e> {
        let (engine, home) = (self.engine, self.lane.home);
        let parent = |region: RegionId| engine.tables.parents[region as usize];
        let mut top = home;
        let step = loop {
            // Each offer starts afresh, since a `par` may have begun before its lock was free.
            let state = engine.state(top);
            if state != IDLE
                && !engine.tables.row(state).defers
                && let Some(step) = self.offer(top)
            {
                break step;
            }
            if top == ROOT {
                if self.reach == Reach::Anywhere {
                    let leaving = engine.tables.row(state).inside.map(|inside| inside.par);
                    if let Some(step) = self.begin(ROOT, engine.tables.start, leaving) {
                        break step;
                    }
                }
                break refused();
            }
            if !engine.region(parent(top)).lock.try_lock() {
                break Step::Busy(Some(engine.region(parent(top))));
            }
            top = parent(top);
        };
        let mut region = home;
        while region != top {
            region = parent(region);
            engine.region(region).lock.unlock();
        }
        step
    }

    /// Offers the action to `region`, which is locked.
    fn offer(&mut self, region: RegionId) -> Answer<'e> {
        let engine = self.engine;
        let state = engine.state(region);
        let Some(Inside { par, then, restarts }) = engine.tables.row(state).inside else {
            return self.begin(region, state, None);
        };
        if restarts && let Some(step) = self.begin(region, then, Some(par)) {
            return Some(step);
        }
        if let Some(child) = engine.tables.toward(region, self.lane.leaf)
            && engine.state(child) != IDLE
        {
            engine.lock(child, self.lane.home);
            let step = self.offer(child);
            engine.unlock(child, self.lane.home);
            if step.is_some() {
                return step;
            }
        }
        self.begin(region, then, Some(par))
    }

    /// As [`Attempt::begin_at`], from the first state within reach that can.
    #[inline]
    fn begin(&mut self, region: RegionId, state: StateId, leaving: Option<ParId>) -> Answer<'e> {
        if self.reach == Reach::Here {
            return self.begin_at(region, state, leaving);
        }
        let mut ahead = self.engine.tables.ahead(state).into_iter();
        ahead.find_map(|state| self.begin_at(region, state, leaving))
    }

    /// Takes the action as the first from `state`, if the `par` that it would be `leaving` may end.
    fn begin_at(&mut self, region: RegionId, state: StateId, leaving: Option<ParId>) -> Answer<'e> {
        let (engine, tables) = (self.engine, &self.engine.tables);
        if let Some(target) = tables.target(state, self.key, self.label) {
            return self.follow(region, target, leaving);
        }
        let child = tables.toward(region, self.lane.leaf)?;
        for entry in tables.entries(state) {
            let branches = tables.branches(entry.par);
            let Ok(own) = branches.binary_search_by_key(&child, |branch| branch.region) else {
                continue;
            };
            let Some(step) = self.begin(child, branches[own].start, leaving) else { continue };
            if let Step::Taken = step {
                for sibling in branches.iter().filter(|branch| branch.region != child) {
                    engine.region(sibling.region).set(sibling.start);
                }
                engine.region(region).set(entry.inside);
            }
            return Some(step);
        }
        None
    }

    #[inline]
    fn follow(&mut self, region: RegionId, target: u32, leaving: Option<ParId>) -> Answer<'e> {
        let (engine, home) = (self.engine, self.lane.home);
        let mut target = match engine.tables.decide(target, |it| engine.holds(it, self.value, &[]))
        {
            Ok(target) => target?,
            Err(fault) => return Some(Step::Fault(fault)),
        };
        let running = leaving.filter(|&par| {
            engine.tables.branches(par).iter().any(|b| engine.state(b.region) != IDLE)
        });
        let mut may_end = running.is_none_or(|par| engine.freeze(par, home));
        if self.reach != Reach::Here {
            (may_end, target) = (true, engine.landing(self.key, target));
        }
        let taken = may_end && (self.gate)();
        if let Some(par) = running {
            engine.thaw(par, home, taken);
        }
        if taken {
            engine.region(region).set(target);
        }
        may_end.then_some(if taken { Step::Taken } else { Step::Vetoed })
    }
}

impl Compiled {
    /// Whether `region` is on the path that an attempt from `home` has already locked.
    fn on_path(&self, region: RegionId, home: RegionId) -> bool {
        region == home || self.tables.toward(region, home).is_some()
    }

    fn lock(&self, region: RegionId, home: RegionId) {
        if !self.on_path(region, home) {
            self.region(region).lock.lock();
        }
    }

    fn unlock(&self, region: RegionId, home: RegionId) {
        if !self.on_path(region, home) {
            self.region(region).lock.unlock();
        }
    }

    /// Locks every region under `par` that is not idle, and says whether all may end.
    fn freeze(&self, par: ParId, home: RegionId) -> bool {
        let mut may_end = true;
        for region in self.tables.branches(par).iter().map(|branch| branch.region) {
            if self.state(region) == IDLE {
                continue;
            }
            self.lock(region, home);
            let state = self.state(region);
            match self.tables.row(state).inside {
                Some(Inside { par, then, .. }) => {
                    may_end &= self.freeze(par, home) & self.tables.row(then).may_end
                }
                None if state == IDLE => self.unlock(region, home),
                None => may_end &= self.tables.row(state).may_end,
            }
        }
        may_end
    }

    /// Undoes [`Compiled::freeze`], first making every region idle if the `par` is `over`.
    fn thaw(&self, par: ParId, home: RegionId, over: bool) {
        for region in self.tables.branches(par).iter().map(|branch| branch.region) {
            let state = self.state(region);
            if state == IDLE {
                continue;
            }
            if let Some(Inside { par, .. }) = self.tables.row(state).inside {
                self.thaw(par, home, over);
            }
            if over {
                self.region(region).set(IDLE);
            }
            self.unlock(region, home);
        }
    }

    /// Where the run stands at one moment. The path from the root to `home` is locked.
    pub(super) fn snapshot(&self, home: RegionId) -> Standing {
        let running = self.tables.row(self.state(ROOT)).inside.map(|inside| inside.par);
        running.map(|par| self.freeze(par, home));
        let mut standing = Standing::default();
        standing.may_end = self.collect(ROOT, &mut standing);
        running.inspect(|&par| self.thaw(par, home, false));
        standing
    }

    /// Adds what `region` allows, and says whether it may end.
    fn collect(&self, region: RegionId, standing: &mut Standing) -> bool {
        let mut state = self.find(region);
        standing.regions.push((region, state));
        if let Some(Inside { par, then, .. }) = self.tables.row(state).inside {
            let unfinished = self
                .tables
                .branches(par)
                .iter()
                .filter(|branch| !self.collect(branch.region, standing));
            if unfinished.count() > 0 {
                return false;
            }
            state = then;
        }
        self.tables.openings(state, &mut |state| standing.openings.push(state));
        self.tables.row(state).may_end
    }
}
