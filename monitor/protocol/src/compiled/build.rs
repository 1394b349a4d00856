//! Builds the tree of regions, or says why a protocol has none.

use super::compiler::{Automata, Built, Compiler};
use super::edge::{LaneId, ParId, ROOT, RegionId, StateId};
use super::lanes::{Lanes, Survey};
use super::obstacle::Obstacle;
use super::tables::{Branch, Row, Tables};
use crate::interner::Interner;
use crate::limit::{Limit, Meter};
use crate::syntax::Combine;
use crate::terms::{ChannelId, Node, TermId, Terms, Viewer};
use protoll_core::graph::components;
use rustc_hash::{FxHashMap, FxHashSet};

const MAX_DEPTH: usize = 32;
/// A `par` of at most so many actions may be multiplied out into one automaton. That has room for
/// any rivalry among them, but puts them under one lock, so it is tried only when regions fail.
const FLAT_SIZES: [usize; 2] = [12, 64];
/// The work that such a second attempt may take, beyond its share for each term.
const FLAT_BUDGET: usize = 100_000;

/// Compiles a strict protocol or a view.
pub fn compile(terms: &mut Terms) -> Result<Tables, Obstacle> {
    if !terms.complete {
        return Err(Obstacle::Unbounded);
    }
    // The survey also expands a view. A plain protocol can do without.
    let is_plain = terms.viewer.is_none() && terms.eaches.is_empty();
    let mut survey = if is_plain { Survey::default() } else { Survey::new(terms)? };
    if terms.has_aliases() {
        return Err(Obstacle::Aliased);
    }
    let mut lanes = Lanes::new(terms, &survey, &FxHashSet::default());
    // One automaton shows when a view is back at its start, so that its role can be forgotten.
    if matches!(terms.viewer, Some(Viewer::Family(_)))
        && let Ok(tables) = Compiler::new(terms, &lanes, usize::MAX).compile(&survey)
    {
        return Ok(tables);
    }
    let mut built = Compiler::new(terms, &lanes, 0).compile(&survey);
    if let Err(Obstacle::Overlap) = built {
        let shared = Compiler::new(terms, &lanes, 0).shared_channels()?;
        survey = Survey::new(terms)?;
        lanes = Lanes::new(terms, &survey, &shared);
        built = Compiler::new(terms, &lanes, 0).compile(&survey);
    }
    use Obstacle::{OpenEnded, Overlap, Regrouped, Rivals};
    if let Err(Overlap | Regrouped | Rivals | OpenEnded) = built {
        let mut flat =
            FLAT_SIZES.iter().map(|&size| Compiler::new(terms, &lanes, size).compile(&survey));
        return flat.find(Result::is_ok).unwrap_or(built);
    }
    built
}

/// The branches that one child region runs, and the lanes that they use.
#[derive(Default)]
struct Group {
    branches: Vec<(ParId, TermId)>,
    lanes: Vec<LaneId>,
}

impl<'a> Compiler<'a> {
    fn new(terms: &'a mut Terms, lanes: &Lanes, flat_size: usize) -> Self {
        let tables = Tables {
            rows: vec![Row { may_end: true, ..Row::default() }, Row::default()],
            leaves: vec![ROOT; lanes.unused as usize + 1],
            parents: vec![ROOT],
            lanes: lanes.clone(),
            ..Tables::default()
        };
        let base = if flat_size == 0 { 500_000 } else { FLAT_BUDGET };
        Compiler {
            budget: Meter::new(Limit::new((base + 32 * terms.nodes.len()).min(8_000_000), "steps")),
            terms,
            tables,
            automata: Automata::default(),
            stacks: Interner::default(),
            products: Interner::default(),
            flat_size,
            flat: 0,
            flat_pars: FxHashMap::default(),
            direct: Vec::new(),
        }
    }

    fn compile(mut self, survey: &Survey) -> Built<Tables> {
        let start = self.region(ROOT, &[self.terms.root], 0)?[0];
        self.check_determinism()?;
        if self.tables.pars.is_empty() {
            self.tables.mark_fresh(start, start..self.tables.rows.len() as StateId);
        }
        self.compile_eaches(survey)?;
        let Compiler { mut tables, direct, .. } = self;
        tables.start = start;
        tables.homes = super::homes::choose(&tables, &direct);
        tables.finish();
        if !self.terms.causal && tables.outermost == 0 {
            tables.travel = tables.plan_travel();
        }
        Ok(tables)
    }

    /// The whole channels that two branches of some `par` use.
    fn shared_channels(&mut self) -> Built<FxHashSet<ChannelId>> {
        let mut shared = FxHashSet::default();
        for term in 0..self.terms.nodes.len() as TermId {
            if let Node::Par(branches) = self.terms.nodes[term].clone() {
                let lanes = self.shared_lanes(&branches)?.0.into_iter();
                shared.extend(lanes.filter_map(|lane| self.tables.lanes.whole(lane)));
            }
        }
        Ok(shared)
    }

    /// The lanes that two of `branches` use, and how many actions all of them have.
    fn shared_lanes(&mut self, branches: &[TermId]) -> Built<(Vec<LaneId>, usize)> {
        let (mut users, mut shared, mut lanes) = (FxHashMap::default(), Vec::new(), Vec::new());
        for (index, &branch) in branches.iter().enumerate() {
            let first = lanes.len();
            self.lanes_of(branch, &mut lanes)?;
            shared.extend(
                lanes[first..].iter().filter(|&&lane| *users.entry(lane).or_insert(index) != index),
            );
        }
        Ok((shared, lanes.len()))
    }

    /// Whether the `par` of these `branches` is multiplied out.
    pub fn is_flat(&mut self, par: TermId, branches: &[TermId]) -> Built<bool> {
        let forced = self.flat > 0;
        if self.flat_size == 0 && !forced {
            return Ok(false);
        }
        if let Some(&flat) = self.flat_pars.get(&(par, forced)) {
            return Ok(flat);
        }
        let (shared, size) = self.shared_lanes(branches)?;
        // Branches of a view may compete for a message. But an automaton cannot tell which branch
        // owes a strict receive, nor keep two sets of conversations for one `each`.
        let clash =
            |&lane: &LaneId| !self.terms.causal || self.tables.lanes.each_on(lane).is_some();
        if shared.iter().any(clash) {
            return Err(Obstacle::Overlap);
        }
        self.flat_pars.insert((par, forced), forced || size <= self.flat_size);
        Ok(forced || size <= self.flat_size)
    }

    pub fn spend(&mut self, work: usize) -> Built<()> {
        self.budget.spend(work).map_err(|_| Obstacle::TooLarge)
    }

    /// Builds `region` and its descendants to run each of `terms`, and gives their first states.
    fn region(&mut self, region: RegionId, terms: &[TermId], depth: usize) -> Built<Vec<StateId>> {
        let first_edge = self.tables.edges.len();
        let starts = self.determinise(terms)?;
        let pars = std::mem::take(&mut self.automata.pars);
        if pars.is_empty() {
            return Ok(starts);
        }
        if depth == MAX_DEPTH {
            return Err(Obstacle::Unbounded);
        }
        self.direct
            .extend(self.tables.edges[first_edge..].iter().map(|edge| (edge.key.lane(), region)));
        let groups = self.group(&pars)?;
        for group in &groups {
            let child = self.tables.parents.len() as RegionId;
            self.tables.parents.push(region);
            group.lanes.iter().for_each(|&lane| self.tables.leaves[lane as usize] = child);
            // Branches of one `par` that land in one group are a smaller `par` there.
            let (mut pars, mut terms) = (Vec::new(), Vec::new());
            for together in group.branches.chunk_by(|a, b| a.0 == b.0) {
                pars.push(together[0].0);
                let branches: Vec<_> = together.iter().map(|one| one.1).collect();
                terms.push(match branches[..] {
                    [only] => only,
                    _ if groups.len() == 1 => return Err(Obstacle::Regrouped),
                    _ => self.terms.combine(Combine::Par, &branches),
                });
            }
            for (par, start) in pars.into_iter().zip(self.region(child, &terms, depth + 1)?) {
                self.tables.pars[par as usize].push(Branch { region: child, start });
            }
        }
        Ok(starts)
    }

    /// Divides the branches of `pars` into the most groups that share no lane.
    fn group(&mut self, pars: &[(TermId, ParId)]) -> Built<Vec<Group>> {
        let mut branches = Vec::new();
        // For each branch, others with which it shares a lane.
        let mut sharers: Vec<Vec<usize>> = Vec::new();
        let mut last_user = FxHashMap::<LaneId, usize>::default();
        let mut lanes = Vec::new();
        for &(term, par) in pars {
            let first = branches.len();
            for term in self.terms.nodes[term].parts() {
                self.lanes_of(term, &mut lanes)?;
                if lanes.is_empty() && self.terms.may_end(term)? {
                    continue;
                }
                let branch = branches.len();
                branches.push((par, term));
                sharers.push(Vec::new());
                for lane in lanes.drain(..) {
                    match last_user.insert(lane, branch) {
                        Some(other) if (first..branch).contains(&other) => {
                            return Err(Obstacle::Overlap);
                        }
                        Some(other) => {
                            sharers[branch].push(other);
                            sharers[other].push(branch);
                        }
                        None => {}
                    }
                }
            }
        }
        let leaders = components(&sharers);
        let mut groups: Vec<Group> = branches.iter().map(|_| Group::default()).collect();
        for (index, branch) in branches.into_iter().enumerate() {
            groups[leaders[index]].branches.push(branch);
        }
        for (lane, branch) in last_user {
            groups[leaders[branch]].lanes.push(lane);
        }
        groups.retain(|group| !group.branches.is_empty());
        Ok(groups)
    }

    /// Adds the lane of every action in `term`.
    fn lanes_of(&mut self, term: TermId, lanes: &mut Vec<LaneId>) -> Built<()> {
        let mut unseen = smallvec::SmallVec::<[TermId; 8]>::from_slice(&[term]);
        let mut calls = FxHashSet::default();
        while let Some(term) = unseen.pop() {
            self.spend(1)?;
            let node = &self.terms.nodes[term];
            lanes.extend(node.offers().iter().flat_map(|&offer| self.tables.lanes.of(offer)));
            match *node {
                Node::Each(each) => lanes.push(self.tables.lanes.of_each(each)),
                Node::Bind(..) => return Err(Obstacle::LastingName),
                Node::Call(call) if calls.insert(call) => unseen.push(self.terms.body(call)?),
                _ => unseen.extend(node.parts()),
            }
        }
        Ok(())
    }
}
