//! Leaves out interleavings of a `par` that can show no new fault: a partial-order reduction.
//!
//! Branches that share no channel are independent: what one allows does not depend on where the
//! others stand. They meet only at the `par`'s *exits*, the first actions of what follows, which are
//! allowed when all may end. So a fault lies on a step of one branch, in any company, or on a step
//! that opens or shuts the exits, with all the others able to end. These rules reach all of those.
//!
//! 1. The first branch that may not end moves, so the exits are reached if they can be.
//! 2. The second moves too if the first has a last step that the role of an exit would not notice.
//!    Any branch that can race with an exit is thus, in some run, the last to finish.
//! 3. When all may end, or the first might never, each branch moves from each of its own states once.
//!
//! A star of k workers then has about 2k² states for each phase, and not 5^k. Runs are real, but
//! need not be the shortest.

use super::footprint::{Footprint, Footprints};
use crate::interner::Interner;
use crate::lint::graph::{Channels, may_overlap, notices};
use crate::protocol::action::Fault;
use crate::protocol::reference::rewrite::{Index, Offered, Rewrite};
use crate::protocol::reference::state::{self, Sent, State, Todo};
use crate::protocol::terms::{ChannelId, Offer, Terms};
use crate::search::Budget;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use std::sync::Arc;

/// Which of a state's offers the search follows. The default is all.
#[derive(Default)]
pub(super) struct Plan {
    /// The channels of the branches that stand still.
    idle: FxHashSet<ChannelId>,
    exits: Vec<Offer>,
    /// One action may both continue a `par` and follow it. What the protocol allows after that
    /// depends on all branches at once, so the rules do not hold.
    pub is_unsound: bool,
}

impl Plan {
    pub fn follows(&self, offer: &Offer) -> bool {
        !self.idle.contains(&offer.pattern.channel) || self.exits.contains(offer)
    }
}

/// Branches that share channels, and so count as one.
#[derive(Default)]
struct Group {
    /// What the group is in each live state. There are several while a choice in it is open.
    readings: Vec<Vec<State>>,
    footprints: Vec<Rc<Footprint>>,
    may_end: bool,
}

impl Group {
    fn channels(&self) -> impl Iterator<Item = ChannelId> {
        self.footprints.iter().flat_map(|footprint| footprint.channels.iter().copied())
    }
}

/// The groups of a `par`, and the states that follow it.
type Division = (Vec<Group>, Vec<State>);

/// All that the steps of a group depend on.
#[derive(PartialEq, Eq, Hash)]
struct Turn {
    surroundings: u32,
    others_may_end: bool,
    own: Channels<Arc<Sent>>,
    readings: Vec<Vec<State>>,
}

#[derive(Default)]
pub(super) struct Reduction {
    footprints: Footprints,
    offers: FxHashMap<State, Rc<[Offer]>>,
    /// What lies around a `par`: the surroundings of the one that holds it, and some states.
    surroundings: Interner<(Option<u32>, Vec<State>)>,
    /// For rule 3.
    turns: FxHashSet<Turn>,
}

/// The planning of one state.
struct Planner<'a> {
    known: &'a mut Reduction,
    terms: &'a mut Terms,
    budget: &'a mut Budget<'static>,
    channels: &'a Channels<Arc<Sent>>,
    plan: Plan,
}

impl Reduction {
    pub fn plan(
        &mut self,
        alive: &[State],
        channels: &Channels<Arc<Sent>>,
        terms: &mut Terms,
        budget: &mut Budget<'static>,
    ) -> Result<Plan, Fault> {
        let mut planner = Planner { known: self, terms, budget, channels, plan: Plan::default() };
        planner.par(alive, None, &[])?;
        Ok(planner.plan)
    }
}

impl Planner<'_> {
    /// Applies the rules, if all of `alive` stand in one `par`. `beyond` follows when they end.
    fn par(&mut self, alive: &[State], outer: Option<u32>, beyond: &[Offer]) -> Result<(), Fault> {
        let Some((groups, rests)) = self.divide(alive)? else { return Ok(()) };
        let mut exits = Vec::new();
        for rest in &rests {
            exits.extend_from_slice(&self.offers(rest)?);
        }
        let mut owing = (0..groups.len()).filter(|&index| !groups[index].may_end);
        let (first, second) = (owing.next(), owing.next());
        if first.is_none() {
            self.open(&groups, &exits)?;
        }
        if state::any_may_end(self.terms, &rests)? {
            exits.extend_from_slice(beyond);
        }
        let leading = || first.iter().flat_map(|&first| &groups[first].footprints);
        let holds_first = leading().flat_map(|it| &it.last).any(|&last| {
            exits.iter().any(|exit| !notices(self.terms, (exit.kind, exit.pattern.channel), last))
        });
        let takes_turns = first.is_none() || leading().any(|it| it.may_hang);
        let surroundings = self.surroundings(outer, rests)?;
        for (index, group) in groups.iter().enumerate() {
            let moves = Some(index) == first
                || Some(index) == second && holds_first
                || takes_turns && self.is_new_turn(group, surroundings, first.is_none())?;
            if !moves {
                self.plan.idle.extend(group.channels());
            } else if let Some(inner) = only_branches(group) {
                let others = groups.iter().filter(|other| !std::ptr::eq(*other, group));
                let others = others.flat_map(|other| other.readings.iter().flatten()).cloned();
                let surroundings = self.surroundings(Some(surroundings), others.collect())?;
                self.par(&inner, Some(surroundings), &exits)?;
            }
        }
        Ok(())
    }

    /// The groups, in order of channel, and what follows them. `None` unless the live states are
    /// every combination of those, which is what makes the groups independent.
    fn divide(&mut self, alive: &[State]) -> Result<Option<Division>, Fault> {
        let (mut pars, mut rests) = (Vec::new(), Vec::new());
        for state in alive {
            let Some((Todo::Par(branches, _), rest)) = state.split() else { return Ok(None) };
            pars.push(branches);
            rests.push(rest.clone());
        }
        rests.sort_by_key(State::digest);
        rests.dedup();

        // Each branch is named by a channel of its own, and channels that go together share a root.
        let mut parents = FxHashMap::default();
        let mut branches = Vec::new();
        for (reading, par) in pars.iter().enumerate() {
            for branch in par.iter() {
                let footprint = self.known.footprints.of(branch, self.terms, self.budget)?;
                self.budget.spend(1 + footprint.channels.len() / 4)?;
                for pair in footprint.channels.windows(2) {
                    let (one, other) = (root(&mut parents, pair[0]), root(&mut parents, pair[1]));
                    parents.insert(one.max(other), one.min(other));
                }
                let channel = footprint.channels.first().copied().unwrap_or(ChannelId::MAX);
                branches.push((channel, reading, branch, footprint));
            }
        }
        branches.iter_mut().for_each(|(channel, ..)| *channel = root(&mut parents, *channel));
        branches.sort_by_key(|(channel, ..)| *channel);

        let (mut groups, mut combinations) = (Vec::new(), rests.len());
        for members in branches.chunk_by(|a, b| a.0 == b.0) {
            let mut readings = vec![(Vec::new(), true); alive.len()];
            let mut group = Group::default();
            for (_, reading, branch, footprint) in members {
                readings[*reading].0.push(State::clone(branch));
                readings[*reading].1 &= footprint.may_end;
                group.footprints.push(Rc::clone(footprint));
            }
            group.may_end = readings.iter().any(|(_, may_end)| *may_end);
            group.readings = readings.into_iter().map(|(branches, _)| branches).collect();
            group
                .readings
                .sort_by(|a, b| a.iter().map(State::digest).cmp(b.iter().map(State::digest)));
            group.readings.dedup();
            combinations = combinations.saturating_mul(group.readings.len());
            groups.push(group);
        }
        Ok((combinations == alive.len()).then_some((groups, rests)))
    }

    /// All groups may end, so the search follows the exits.
    fn open(&mut self, groups: &[Group], exits: &[Offer]) -> Result<(), Fault> {
        for branch in groups.iter().flat_map(|group| group.readings.iter().flatten()) {
            for offer in self.offers(branch)?.iter() {
                self.budget.spend(exits.len() / 16)?;
                self.plan.is_unsound |= exits.iter().any(|exit| may_overlap(offer, exit));
            }
        }
        self.plan.exits.extend_from_slice(exits);
        Ok(())
    }

    fn is_new_turn(
        &mut self,
        group: &Group,
        surroundings: u32,
        others_may_end: bool,
    ) -> Result<bool, Fault> {
        let own = self.channels.only(|channel| group.channels().any(|own| own == channel));
        let bytes = 2 * size_of::<Turn>() + own.bytes() + 64 * group.footprints.len();
        let turn = Turn { surroundings, others_may_end, own, readings: group.readings.clone() };
        let is_new = self.known.turns.insert(turn);
        self.budget.store(if is_new { bytes } else { 0 })?;
        Ok(is_new)
    }

    fn surroundings(&mut self, outer: Option<u32>, states: Vec<State>) -> Result<u32, Fault> {
        let key = (outer, states);
        if let Some(known) = self.known.surroundings.find(&key) {
            return Ok(known);
        }
        self.budget.store(128 + 16 * key.1.len())?;
        Ok(self.known.surroundings.add(key))
    }

    fn offers(&mut self, state: &State) -> Result<Rc<[Offer]>, Fault> {
        if let Some(known) = self.known.offers.get(state) {
            return Ok(Rc::clone(known));
        }
        let mut offers = Vec::new();
        let mut note = |Offered { offer, .. }: Offered<'_>| {
            offers.push(offer);
            Ok(false)
        };
        Rewrite::new(self.terms, &mut Index::default(), &mut note)
            .after(std::slice::from_ref(state))?;
        self.budget.store(64 + size_of_val(&*offers))?;
        Ok(Rc::clone(self.known.offers.entry(state.clone()).or_insert(offers.into())))
    }
}

/// The live states of a group that is one branch, if that stands in a `par` of its own.
fn only_branches(group: &Group) -> Option<Vec<State>> {
    let only = |reading: &Vec<State>| match &reading[..] {
        [branch] if matches!(branch.split(), Some((Todo::Par(..), _))) => Some(branch.clone()),
        _ => None,
    };
    group.readings.iter().map(only).collect()
}

/// The find of a union-find, which halves paths.
fn root(parents: &mut FxHashMap<ChannelId, ChannelId>, mut channel: ChannelId) -> ChannelId {
    while let Some(&parent) = parents.get(&channel).filter(|&&parent| parent != channel) {
        let grandparent = parents.get(&parent).copied().unwrap_or(parent);
        parents.insert(channel, grandparent);
        channel = grandparent;
    }
    channel
}
