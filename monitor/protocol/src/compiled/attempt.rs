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

use super::edge::{DECISION, IDLE, Key, NOWHERE, ParId, ROOT, RegionId, StateId};
use super::tables::Inside;
use super::{Compiled, Lane, Standing};
use crate::action::Fault;
use crate::terms::LabelId;
use serde_json::Value;

/// How an attempt ended, short of a refusal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Taken,
    Vetoed,
    /// It met a guard that it was not to evaluate, or one that failed.
    Undecided,
}

pub(super) enum Climb<R> {
    Settled(Outcome),
    /// Another action holds this ancestor.
    Busy(RegionId),
    Refused(R),
}

/// From which states an action may be taken. All but the first are for [`Compiled::resync`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Here,
    Ahead,
    Anywhere,
}

/// What decides the guards and has the last word on an action that the protocol allows.
pub(super) trait Referee {
    fn holds(&mut self, engine: &Compiled, guard: u32) -> Option<bool>;
    fn admits(&mut self) -> bool;

    fn reach(&self) -> Reach {
        Reach::Here
    }
}

/// For an action whose message has not been looked at.
pub(super) struct Plain;

impl Referee for Plain {
    fn holds(&mut self, _: &Compiled, _: u32) -> Option<bool> {
        None
    }

    fn admits(&mut self) -> bool {
        true
    }
}

pub(super) struct Full<'a> {
    pub value: Option<&'a Value>,
    pub gate: &'a mut dyn FnMut() -> bool,
    pub fault: Option<Fault>,
    pub reach: Reach,
}

impl Referee for &mut Full<'_> {
    fn holds(&mut self, engine: &Compiled, guard: u32) -> Option<bool> {
        engine.holds(guard, self.value, &[]).map_err(|fault| self.fault = Some(fault)).ok()
    }

    fn admits(&mut self) -> bool {
        (self.gate)()
    }

    fn reach(&self) -> Reach {
        self.reach
    }
}

pub(super) struct Attempt<'a, R> {
    pub engine: &'a Compiled,
    pub lane: &'a Lane,
    pub key: Key,
    pub label: LabelId,
    pub referee: R,
}

impl<R: Referee> Attempt<'_, R> {
    /// Offers the action to the home, then to each ancestor. If the root refuses it, calls
    /// `refused` with the whole path still locked.
    #[inline]
    pub fn climb<T>(&mut self, refused: impl FnOnce() -> T) -> Climb<T> {
        let (engine, home) = (self.engine, self.lane.home);
        let parent = |region: RegionId| engine.tables.parents[region as usize];
        let mut top = home;
        let climb = loop {
            // Each offer starts afresh, since a `par` may have begun before its lock was free.
            let state = engine.state(top);
            if state != IDLE
                && !engine.tables.row(state).defers
                && let Some(outcome) = self.offer(top)
            {
                break Climb::Settled(outcome);
            }
            if top == ROOT {
                if self.referee.reach() == Reach::Anywhere {
                    let leaving = engine.tables.row(state).inside.map(|inside| inside.par);
                    if let Some(outcome) = self.begin(ROOT, engine.tables.start, leaving) {
                        break Climb::Settled(outcome);
                    }
                }
                break Climb::Refused(refused());
            }
            if !engine.region(parent(top)).lock.try_lock() {
                break Climb::Busy(parent(top));
            }
            top = parent(top);
        };
        let mut region = home;
        while region != top {
            region = parent(region);
            engine.region(region).lock.unlock();
        }
        climb
    }

    /// Offers the action to `region`, which is locked.
    fn offer(&mut self, region: RegionId) -> Option<Outcome> {
        let engine = self.engine;
        let state = engine.state(region);
        let Some(Inside { par, then, restarts }) = engine.tables.row(state).inside else {
            return self.begin(region, state, None);
        };
        if restarts && let Some(outcome) = self.begin(region, then, Some(par)) {
            return Some(outcome);
        }
        if let Some(child) = engine.tables.toward(region, self.lane.leaf)
            && engine.state(child) != IDLE
        {
            engine.lock(child, self.lane.home);
            let outcome = self.offer(child);
            engine.unlock(child, self.lane.home);
            if outcome.is_some() {
                return outcome;
            }
        }
        self.begin(region, then, Some(par))
    }

    /// As [`Attempt::begin_at`], from the first state within reach that can.
    #[inline]
    fn begin(
        &mut self,
        region: RegionId,
        state: StateId,
        leaving: Option<ParId>,
    ) -> Option<Outcome> {
        if self.referee.reach() == Reach::Here {
            return self.begin_at(region, state, leaving);
        }
        let mut ahead = self.engine.tables.ahead(state).into_iter();
        ahead.find_map(|state| self.begin_at(region, state, leaving))
    }

    /// Takes the action as the first from `state`, if the `par` that it would be `leaving` may end.
    fn begin_at(
        &mut self,
        region: RegionId,
        state: StateId,
        leaving: Option<ParId>,
    ) -> Option<Outcome> {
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
            let Some(outcome) = self.begin(child, branches[own].start, leaving) else { continue };
            if outcome == Outcome::Taken {
                for sibling in branches.iter().filter(|branch| branch.region != child) {
                    engine.region(sibling.region).set(sibling.start);
                }
                engine.region(region).set(entry.inside);
            }
            return Some(outcome);
        }
        None
    }

    #[inline]
    fn follow(
        &mut self,
        region: RegionId,
        mut target: u32,
        leaving: Option<ParId>,
    ) -> Option<Outcome> {
        let (engine, home) = (self.engine, self.lane.home);
        while target & DECISION != 0 {
            if target == NOWHERE {
                return None;
            }
            let decision = engine.tables.decision(target);
            let Some(holds) = self.referee.holds(engine, decision.guard) else {
                return Some(Outcome::Undecided);
            };
            target = if holds { decision.yes } else { decision.no };
        }
        let running = leaving.filter(|&par| {
            engine.tables.branches(par).iter().any(|b| engine.state(b.region) != IDLE)
        });
        let mut may_end = running.is_none_or(|par| engine.freeze(par, home));
        if self.referee.reach() != Reach::Here {
            (may_end, target) = (true, engine.landing(self.key, target));
        }
        let taken = may_end && self.referee.admits();
        if let Some(par) = running {
            engine.thaw(par, home, taken);
        }
        if taken {
            engine.region(region).set(target);
        }
        may_end.then_some(if taken { Outcome::Taken } else { Outcome::Vetoed })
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
        let mut state = self.state(region);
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
