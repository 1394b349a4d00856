//! Every state of the roles' views and their queues, with the whole protocol following along.

use super::derive::{Action, Derivatives};
use super::parts::{PartId, Parts};
use super::persistent::Threads;
use super::translate;
use crate::lint::graph::{Channels, Graph, Sort, sort};
use crate::lint::letters::Letter;
use crate::protocol::action::{Fault, Kind, Offer};
use crate::protocol::terms::Pattern;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::rc::Rc;

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Situation {
    /// What is left of each role's view.
    pub views: Vec<PartId>,
    /// What is left of the whole protocol, or `None` once it has stopped following.
    pub whole: Option<PartId>,
    /// A message is the letter of its send.
    pub channels: Channels<u32>,
}

/// An action that the views and the queues allow.
pub(super) struct Move {
    pub action: Action,
    by: Vec<Pattern>,
    /// A role takes what arrives, but need not send once its view may end.
    pub is_due: bool,
}

/// An action that its role's view allows, and that fits no run of the whole protocol.
#[derive(Clone, Copy)]
pub(super) struct Stray {
    pub state: usize,
    pub action: Action,
    pub pattern: Pattern,
}

pub(super) struct Explorer {
    pub graph: Graph,
    pub derivatives: Derivatives,
    pub situations: IndexSet<Rc<Situation>, FxBuildHasher>,
    pub strays: Vec<Stray>,
    /// The states in which no action is due.
    pub rests: Vec<usize>,
    /// Whether the whole protocol fell too far behind some run to follow it.
    pub has_lost_track: bool,
    /// For each kind of action on each channel, a letter for each way to match its statements.
    letters: FxHashMap<Sort, Vec<u32>>,
    /// The size past which the whole protocol is no longer followed.
    largest: usize,
    /// `None` if every interleaving is wanted.
    threads: Option<Threads>,
    /// For each state, whether some of its moves were left out.
    is_partial: Vec<bool>,
}

impl Explorer {
    pub fn new(graph: Graph, reduce: bool) -> Explorer {
        Explorer {
            graph,
            derivatives: Derivatives::new(Parts::new()),
            situations: IndexSet::default(),
            strays: Vec::new(),
            rests: Vec::new(),
            has_lost_track: false,
            letters: FxHashMap::default(),
            largest: 0,
            threads: reduce.then(Threads::default),
            is_partial: Vec::new(),
        }
    }

    /// Finds every state. After an error, what was found so far is still true.
    pub fn explore(&mut self) -> Result<(), Fault> {
        self.start()?;
        loop {
            while self.graph.expanded < self.situations.len() {
                self.is_partial.push(false);
                self.expand(self.graph.expanded, true)?;
                self.graph.expanded += 1;
            }
            let neglected = self.neglected()?;
            if neglected.is_empty() {
                return Ok(());
            }
            neglected.into_iter().try_for_each(|state| self.expand(state, false))?;
        }
    }

    fn start(&mut self) -> Result<(), Fault> {
        let Graph { terms, alphabet, letters, .. } = &mut self.graph;
        if !terms.complete {
            return Err(Fault::Limit("the limit on calls with ever new arguments".to_owned()));
        }
        let parts = &mut self.derivatives.parts;
        let whole = translate::whole(terms, parts, &mut alphabet.budget)?;
        let mut views = Vec::new();
        for role in 0..terms.roles.len() as u32 {
            views.push(parts.view(whole, role));
            parts.charge(&mut alphabet.budget)?;
        }
        // Each role that is ahead may leave a copy of a loop behind, and so may each open block.
        self.largest = parts.facts(whole).size.saturating_mul(views.len() + 4).saturating_add(32);

        // The receiver may be elsewhere than the sender, so all statements on a channel count.
        let mut statements = self.derivatives.statements(whole, false);
        statements.sort();
        for group in statements.chunk_by(|a, b| sort(a) == sort(b)) {
            let found = alphabet.letters(terms, group)?.into_iter().map(|it| letters.add(it));
            self.letters.insert(sort(&group[0]), found.collect());
        }
        self.number(Situation { views, whole: Some(whole), channels: Channels::NEW }).map(drop)
    }

    fn expand(&mut self, source: usize, may_reduce: bool) -> Result<(), Fault> {
        let situation = Rc::clone(&self.situations[source]);
        let (mut offers, moves) = self.moves(&situation);
        self.derivatives.parts.steps += offers.len() + moves.len();
        let threads = self.threads.as_mut().filter(|_| may_reduce);
        let chosen = threads
            .and_then(|it| it.choose(&situation, &moves, &mut self.derivatives, &self.graph.terms));
        self.is_partial[source] = chosen.is_some();
        self.graph.is_reduced |= chosen.is_some();
        if !moves.iter().any(|it| it.is_due) {
            self.rests.push(source);
        }
        for it in &moves {
            if chosen.as_ref().is_none_or(|all| all.contains(&(it.action.kind, it.action.channel)))
            {
                self.follow(source, it)?;
            }
        }
        let parts = &mut self.derivatives.parts;
        let may_end = situation.views.iter().all(|&view| parts.facts(view).may_end);
        parts.charge(&mut self.graph.alphabet.budget)?;
        offers.sort();
        self.graph.describe(source, offers, may_end && situation.channels.in_flight.is_empty())
    }

    /// What the views offer, and which of that the queues and the partners allow.
    fn moves(&mut self, situation: &Situation) -> (Vec<Offer>, Vec<Move>) {
        let (mut all, mut moves, graph) = (Vec::new(), Vec::new(), &self.graph);
        for (role, &view) in (0..).zip(&situation.views) {
            let must_act = !self.derivatives.parts.facts(view).may_end;
            for group in self.derivatives.offers(view).chunk_by(|a, b| sort(a) == sort(b)) {
                let (kind, channel) = sort(&group[0]);
                let ((from, to), queue) =
                    (graph.terms.channels[channel], situation.channels.queue(channel));
                let letters = match kind {
                    Kind::Sync if role != from => continue,
                    Kind::Send if queue.len() >= graph.capacity => &[],
                    Kind::Recv => queue.first().map_or(&[][..], |it| std::slice::from_ref(&it.1)),
                    _ => &self.letters[&(kind, channel)],
                };
                all.extend_from_slice(group);
                self.derivatives.parts.steps += letters.len() * group.len() / 4;
                for action in letters.iter().map(|&letter| Action { kind, channel, letter }) {
                    let by = group.iter().filter(|offer| action.fits(offer, graph));
                    let by: Vec<Pattern> = by.map(|offer| offer.pattern).collect();
                    let partner = situation.views[to as usize];
                    let is_unmet = kind == Kind::Sync
                        && self.derivatives.after(partner, action, graph).is_none();
                    if !by.is_empty() && !is_unmet {
                        moves.push(Move { action, by, is_due: must_act || kind == Kind::Recv });
                    }
                }
            }
        }
        (all, moves)
    }

    fn follow(&mut self, source: usize, &Move { action, ref by, .. }: &Move) -> Result<(), Fault> {
        let before = Rc::clone(&self.situations[source]);
        let Action { kind, channel, letter } = action;
        let mut views = before.views.clone();
        for role in action.roles(&self.graph) {
            let left = self.derivatives.after(before.views[role as usize], action, &self.graph);
            views[role as usize] = left.expect("a move is on offer in its roles' views");
        }
        // As for a stream in strict order, a third equal message in a row shows nothing new.
        let is_third = before.channels.has_two(channel, &letter);
        if kind == Kind::Send && is_third && views == before.views {
            return Ok(());
        }
        let mut whole = before.whole.and_then(|it| self.derivatives.after(it, action, &self.graph));
        if before.whole.is_some() && whole.is_none() {
            self.graph.alphabet.budget.store(2 * size_of::<Stray>())?;
            self.strays.push(Stray { state: source, action, pattern: by[0] });
            // A reduced search only has to find some fault, and strays multiply its states.
            if self.threads.is_some() {
                (self.graph.is_reduced, self.is_partial[source]) = (true, false);
                return Ok(());
            }
        }
        if whole.is_some_and(|it| self.derivatives.parts.facts(it).size > self.largest) {
            (whole, self.has_lost_track) = (None, true);
        }
        self.derivatives.parts.steps += views.len() / 4 + before.channels.in_flight.len();
        self.derivatives.parts.charge(&mut self.graph.alphabet.budget)?;
        let target = self.number(Situation {
            views,
            whole,
            channels: before.channels.after((kind, channel), &letter),
        })?;
        let letter = self.letter(action);
        self.graph.connect((source, target), letter, by)
    }

    pub fn letter(&self, action: Action) -> Letter {
        Letter { kind: action.kind, ..self.graph.letters[action.letter].clone() }
    }

    fn number(&mut self, situation: Situation) -> Result<usize, Fault> {
        if let Some(number) = self.situations.get_index_of(&situation) {
            return Ok(number);
        }
        let number = self.graph.add(&situation.channels, 32 + size_of_val(&*situation.views))?;
        self.situations.insert(Rc::new(situation));
        Ok(number)
    }

    /// States to expand in full, so that each state leads to one that is. Otherwise the search
    /// could go round one role's loop for ever, and never let the others act.
    fn neglected(&mut self) -> Result<Vec<usize>, Fault> {
        self.graph.alphabet.budget.spend(self.graph.edges.len())?;
        let incoming = self.graph.incoming();
        let mut is_served = vec![false; self.situations.len()];
        let (mut neglected, states) = (Vec::new(), 0..self.situations.len());
        let full = states.clone().filter(|&state| !self.is_partial[state]);
        for state in full.chain(states.rev()) {
            let mut pending = vec![state];
            neglected.extend((self.is_partial[state] && !is_served[state]).then_some(state));
            while let Some(state) = pending.pop() {
                if !std::mem::replace(&mut is_served[state], true) {
                    pending.extend(incoming[state].iter().map(|edge| edge.source));
                }
            }
        }
        Ok(neglected)
    }
}
