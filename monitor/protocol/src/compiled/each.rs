//! Compiles the body of each `each` to one automaton, which all of its conversations run.
//!
//! Every lane belongs to one `each` or to none, so an action finds its conversation without a
//! search. To the automaton around it, an `each` is like a stream: it sees only that a conversation
//! acted, and whether any is left that may not end.

use super::compiler::{Built, Compiler};
use super::edge::{DECISION, IDLE, LaneId, NOWHERE, StateId};
use super::lanes::Survey;
use super::obstacle::Obstacle;
use super::path::{Body, Path};
use super::tables::Tables;
use crate::digest::Probe;
use crate::expr::Expr;
use crate::terms::{Each, Offer, Pattern};
use rustc_hash::FxHashMap;
use std::{ops::Range, sync::Arc};

impl Compiler<'_> {
    pub(super) fn compile_eaches(&mut self, survey: &Survey) -> Built<()> {
        if survey.eaches.is_empty() {
            return Ok(());
        }
        self.tables.bodies = vec![Body::default(); self.terms.eaches.len()];
        let mut paths = self.paths(survey)?;
        // A conversation has one state and no regions.
        self.flat += 1;
        for (&each, &outer) in &survey.eaches {
            let siblings = match outer {
                Some(outer) => &mut self.tables.bodies[outer as usize].nested,
                None => &mut self.tables.outermost,
            };
            *siblings += 1;
            let place = *siblings - 1;
            let Each { body: term, ref key } = self.terms.eaches[each as usize];
            let is_named = key.is_some();
            let start = self.tables.rows.len() as StateId;
            if self.determinise(&[term])? == [IDLE] {
                self.tables.rows.push(self.tables.row(IDLE).clone());
            }
            let states = start..self.tables.rows.len() as StateId;
            self.tables.mark_fresh(start, states.clone());
            let lingers = |state| self.tables.row(state).may_end && !self.tables.row(state).fresh;
            // Leaving the `each` would have to forget such conversations, in a time that has no bound.
            if survey.repeated.contains(&each) && states.clone().any(lingers) {
                return Err(Obstacle::Lingering);
            }
            if !is_named {
                self.tables.find_sources(states.clone(), &mut paths)?;
            }
            let (lane, body) =
                (self.tables.lanes.of_each(each), &mut self.tables.bodies[each as usize]);
            *body = Body { states, lane, place, nested: body.nested };
        }
        self.flat -= 1;
        for &(label, lane) in self.tables.lanes.split.values().flatten() {
            paths.entry(lane).and_modify(|path| path.hops = self.tables.hops(path, label));
        }
        self.tables.paths = paths.into_iter().map(|(lane, path)| (lane, Arc::new(path))).collect();
        Ok(())
    }

    fn paths(&mut self, survey: &Survey) -> Built<FxHashMap<LaneId, Path>> {
        let (mut owners, mut paths) = (FxHashMap::default(), FxHashMap::<_, Path>::default());
        for &(offer @ Offer { kind, pattern }, within) in &survey.actions {
            let mut eaches: Vec<_> =
                std::iter::successors(within, |each| survey.eaches[each]).collect();
            eaches.reverse();
            let mut parts = Vec::new();
            for keyed in
                eaches.iter().filter_map(|&each| self.terms.eaches[each as usize].key.as_ref())
            {
                self.budget.spend(keyed.namers.len() / 8).map_err(|_| Obstacle::TooLarge)?;
                let own = (pattern.channel, pattern.label, kind == crate::Kind::Close);
                let mut namers =
                    keyed.namers.iter().filter(|it| (it.channel, it.label, it.is_close) == own);
                parts.push(namers.next().and_then(|namer| namer.part.clone()));
                if namers.next().is_some() {
                    return Err(Obstacle::Unnamed);
                }
            }
            let probe = self.probe(pattern, &parts);
            for lane in self.tables.lanes.of(offer) {
                if *owners.entry(lane).or_insert(within) != within {
                    return Err(Obstacle::SharedLabel);
                }
                if within.is_none() {
                    continue;
                }
                let (eaches, sources) = (eaches.clone(), [None; 4]);
                let path = paths.entry(lane).or_insert(Path {
                    lane,
                    eaches,
                    parts: parts.clone(),
                    probe,
                    sources,
                    hops: None,
                });
                if path.parts != parts {
                    return Err(Obstacle::Unnamed);
                }
                path.probe = path.probe.zip(probe).and_then(|(a, b)| a.and(b));
            }
        }
        Ok(paths)
    }

    /// What a digest must know to find the keys in these `parts`, and to decide the guard of `pattern`.
    fn probe(&mut self, pattern: Pattern, parts: &[Option<Expr>]) -> Option<Probe> {
        let Some(guard) = pattern.guard else { return Some(Probe::Nothing) };
        let (mut probe, mut shape) = (Probe::Nothing, None);
        for test in self.terms.guards[guard].conjuncts() {
            probe = probe.and(match test {
                &Expr::Shape { length, exact } => {
                    shape = Some((length, exact));
                    Probe::Length
                }
                Expr::Same(part, key) => match **key {
                    Expr::Key(depth) if parts[depth].as_ref() == Some(part) => Probe::of(part)?,
                    _ => return None,
                },
                _ => return None,
            })?;
        }
        self.tables.shapes.resize(self.terms.guards.len(), None);
        self.tables.shapes[guard as usize] = shape;
        Some(probe)
    }
}

impl Tables {
    /// Marks those of `states` that cannot be told from `start`, since their rows are the same.
    pub(super) fn mark_fresh(&mut self, start: StateId, states: Range<StateId>) {
        for state in states {
            let (ours, theirs) = (self.edges(state), self.edges(start));
            let fresh = self.row(state).may_end == self.row(start).may_end
                && ours.len() == theirs.len()
                && ours.iter().zip(theirs).all(|(a, b)| {
                    (a.key, a.label) == (b.key, b.label) && self.lead_alike(a.target, b.target)
                });
            self.rows[state as usize].fresh = fresh;
        }
    }

    fn lead_alike(&self, a: u32, b: u32) -> bool {
        if a & b & DECISION == 0 || a == NOWHERE || b == NOWHERE {
            return a == b;
        }
        let (a, b) = (self.decision(a), self.decision(b));
        a.guard == b.guard && self.lead_alike(a.yes, b.yes) && self.lead_alike(a.no, b.no)
    }

    /// Runs with no name are only counted, so each action must say in which state its run was.
    fn find_sources(
        &self,
        states: Range<StateId>,
        paths: &mut FxHashMap<LaneId, Path>,
    ) -> Built<()> {
        let start = states.start;
        let is_over = |state| state != start && self.row(state).fresh && self.row(state).may_end;
        for state in states.filter(|&state| !is_over(state)) {
            let restarts = self.successors(state, |_| true).contains(&start);
            for edge in self.edges(state) {
                let path = paths.get_mut(&edge.key.lane()).expect("an `each` owns its lanes");
                let source = path.sources[edge.key.kind_number()].get_or_insert(state);
                if *source != state || (restarts && !self.row(start).may_end) {
                    return Err(Obstacle::Unnamed);
                }
            }
        }
        Ok(())
    }
}
