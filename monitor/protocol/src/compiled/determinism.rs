//! Checks that treating each `par` as one symbol loses no run.
//!
//! The engine commits to a `par` at its first action, and leaves it at the first action that is not
//! its own. So no action may begin two rivals, nor both continue a `par` that may end and follow it.
//! The one exception is a `par` whose branches are all optional, which [restarts](Tables::can_restart).

use super::compiler::Compiler;
use super::edge::{ANY_LABEL, IDLE, Key, ParId, StateId};
use super::obstacle::Obstacle;
use super::tables::{Inside, Tables};
use crate::terms::LabelId;
use protoll_core::graph::reachable;
use rustc_hash::FxHashMap;

/// An action, and which rival can take it.
type Claim = (Key, LabelId, u32);

impl Compiler<'_> {
    pub(super) fn check_determinism(&mut self) -> Result<(), Obstacle> {
        let mut claims = Vec::new();
        let mut lingering = FxHashMap::default();
        for state in 0..self.tables.rows.len() as StateId {
            let tables = &self.tables;
            claims.clear();
            let obstacle = if let Some(Inside { par, then, .. }) = tables.row(state).inside {
                claims.extend_from_slice(
                    lingering.entry(par).or_insert_with(|| tables.lingering(par)),
                );
                if !claims.is_empty() {
                    tables.openings(then, &mut |state| tables.claim(state, 1, &mut claims));
                }
                Obstacle::OpenEnded
            } else if tables.entries(state).len() + tables.edges(state).len().min(1) > 1 {
                tables.claim(state, 0, &mut claims);
                for (entry, rival) in tables.entries(state).iter().zip(1..) {
                    for branch in tables.branches(entry.par) {
                        tables.openings(branch.start, &mut |state| {
                            tables.claim(state, rival, &mut claims)
                        });
                    }
                }
                Obstacle::Rivals
            } else {
                continue;
            };
            self.spend(claims.len() / 4)?;
            if !contested(&mut claims) {
                continue;
            }
            let inside = self.tables.row(state).inside;
            let inside =
                inside.filter(|&inside| self.tables.can_restart(inside)).ok_or(obstacle)?;
            self.tables.rows[state as usize].inside = Some(Inside { restarts: true, ..inside });
            for branch in &self.tables.pars[inside.par as usize] {
                self.tables.rows[branch.start as usize].defers = branch.start != IDLE;
            }
        }
        Ok(())
    }
}

fn contested(claims: &mut [Claim]) -> bool {
    claims.sort();
    claims.chunk_by(|a, b| a.0 == b.0).any(|same_key| {
        let (_, last_label, last_rival) = same_key[same_key.len() - 1];
        let against_wildcard =
            last_label == ANY_LABEL && same_key.iter().any(|claim| claim.2 != last_rival);
        against_wildcard
            || same_key.windows(2).any(|pair| pair[0].1 == pair[1].1 && pair[0].2 != pair[1].2)
    })
}

impl Tables {
    fn claim(&self, state: StateId, rival: u32, claims: &mut Vec<Claim>) {
        claims.extend(self.edges(state).iter().map(|edge| (edge.key, edge.label, rival)));
    }

    /// Whether nothing is lost by beginning the next round of a `par` whenever this one may end.
    ///
    /// That holds if the next round is the same `par` with the same sequel, and each branch may end
    /// only at its start and when it is over. The acting branch is then in the same state either
    /// way, and each other one allows in the new round all that it did in the old.
    fn can_restart(&self, Inside { par, then, .. }: Inside) -> bool {
        let sequel = |inside| self.row(inside).inside.map(|next| next.then);
        let repeats = self
            .entries(then)
            .iter()
            .any(|next| next.par == par && sequel(next.inside) == Some(then));
        let is_optional = |start| {
            let is_midway = |state| state != start && !self.edges(state).is_empty();
            let is_plain = |state| {
                self.entries(state).is_empty() && !(self.row(state).may_end && is_midway(state))
            };
            let states = reachable([start], |state| self.successors(state, |_| true));
            self.row(start).may_end && states.into_iter().all(is_plain)
        };
        repeats && self.branches(par).iter().all(|branch| is_optional(branch.start))
    }

    /// The actions that `par` may still take at a point where it may end.
    fn lingering(&self, par: ParId) -> Vec<Claim> {
        let starts = |par| self.branches(par).iter().map(|branch| branch.start);
        let states = reachable(starts(par), |state| {
            let last = self.row(state).inside.filter(|inside| self.row(inside.then).may_end);
            let inner = last.into_iter().flat_map(|inside| starts(inside.par));
            self.successors(state, |_| true).into_iter().chain(inner)
        });
        let mut claims = Vec::new();
        for state in states.into_iter().filter(|&state| self.row(state).may_end) {
            self.openings(state, &mut |state| self.claim(state, 0, &mut claims));
        }
        claims
    }
}
