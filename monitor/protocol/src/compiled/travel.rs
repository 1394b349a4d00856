//! Lets the state of a region travel with the message, so that checking moves no cache line of its own.
//!
//! A lane *owns* a state if nothing but an action on that lane can happen in it. Whoever holds that
//! lane's lock is then the only one who can move the run on, and needs no other lock. So a lane whose
//! messages all pass between owned states has a *line*: a lock and a place for the state, beside its
//! queue. A send takes the state from the line of the last receive, which its own core has just
//! written, and leaves it in its own. The region's state is [`AWAY`] meanwhile.
//!
//! Every other way into the engine first [recalls](Compiled::at_home) a state that its lane owns. To
//! any other lane [`AWAY`] looks like what it stands for: a state that allows it nothing, and may not end.

use super::edge::{AWAY, DECISION, LaneId, RegionId, StateId};
use super::tables::{Tables, Travel};
use super::{Compiled, Lane};
use crate::action::Kind;
use crate::primitive::thread;
use std::sync::Arc;

impl Tables {
    /// Only for a strict protocol with no `each`: in any other, actions take their home's lock alone.
    pub(super) fn plan_travel(&self) -> Travel {
        let states = 0..self.rows.len() as StateId;
        let owners: Vec<_> = states.clone().map(|state| self.owner(state)).collect();
        let owner = |state| if state & DECISION == 0 { owners[state as usize] } else { None };
        // For each lane, the lanes that act next after its receives. `None` if it must keep its home's lock.
        let mut followers = vec![Some(Vec::new()); self.homes.len()];
        for (state, edge) in states.flat_map(|it| self.edges(it).iter().map(move |edge| (it, edge)))
        {
            let (lane, kind, next) = (edge.key.lane(), edge.key.kind_number(), owner(edge.target));
            let home = |lane: LaneId| self.homes[lane as usize];
            match (&mut followers[lane as usize], next.filter(|&next| home(next) == home(lane))) {
                _ if kind == Kind::Close as usize => {}
                (Some(all), Some(next)) if kind == Kind::Recv as usize => all.push(next),
                (_, Some(next)) if kind == Kind::Send as usize && owner(state) == Some(next) => {}
                (all, _) => *all = None,
            }
        }
        let mut travel = Travel { owners, ..Travel::default() };
        for (lane, followers) in (0..).zip(followers) {
            let is_free = |next| !travel.sources.contains_key(next);
            let followers = followers.unwrap_or_default();
            if !followers.is_empty() && followers.iter().all(is_free) {
                let line = (self.regions + travel.lines.len()) as RegionId;
                travel.lines.insert(lane, line);
                travel.sources.extend(followers.iter().map(|&next| (next, line)));
                travel.by_home.entry(self.homes[lane as usize]).or_default().push(line);
            }
        }
        travel
    }

    fn owner(&self, state: StateId) -> Option<LaneId> {
        let (row, edges) = (self.row(state), self.edges(state));
        let lane = self.lanes.whole(edges.first()?.key.lane())?;
        let is_plain = !self.guarded[lane as usize] && !self.counters.contains_key(&lane);
        let is_alone = row.entries.is_empty() && edges.iter().all(|it| it.key.lane() == lane);
        (is_plain && is_alone && !row.may_end && !row.defers).then_some(lane)
    }
}

impl Compiled {
    /// Runs `work` with the home locked, and with its state there if `lane` owns it. The caller holds
    /// the lane's lock.
    #[inline(always)]
    pub(super) fn at_home<T>(&self, lane: &Lane, work: impl FnOnce() -> T) -> T {
        let has_line = !Arc::ptr_eq(&lane.line, &lane.region);
        let _held = has_line.then(|| lane.region.lock.hold());
        if lane.region.state() == AWAY {
            self.recall(lane);
        }
        let result = work();
        if has_line {
            self.send_away(lane);
        }
        result
    }

    #[inline(never)]
    fn recall(&self, lane: &Lane) {
        for place in [&lane.line, &lane.source] {
            let state = place.state();
            if self.tables.travel.owners[state as usize] == Some(lane.id) {
                return place.hand(state, &lane.region);
            }
        }
    }

    /// Puts the home's state in the lane's line, if that is where its owner looks for it.
    #[inline(never)]
    fn send_away(&self, lane: &Lane) {
        let (Travel { owners, lines, sources, .. }, state) =
            (&self.tables.travel, lane.region.state());
        let looks_here = |owner| owner == lane.id || sources.get(&owner) == lines.get(&lane.id);
        if owners[state as usize].is_some_and(looks_here) {
            lane.region.hand(state, &lane.line);
        }
    }

    /// The state of a region that is locked, wherever it is at this moment.
    pub(super) fn find(&self, region: RegionId) -> StateId {
        let mut state = self.state(region);
        while state == AWAY {
            let lines = self.tables.travel.by_home[&region].iter();
            match lines.map(|&line| self.state(line)).find(|&state| state > AWAY) {
                Some(found) => state = found,
                // It is between two lines.
                None => thread::yield_now(),
            }
        }
        state
    }
}
