//! Every state of the roles' views and their queues, with the whole protocol following along.

use super::derive::{Action, Derivatives};
use super::persistent::Threads;
use super::state::{Move, State};
use super::translate;
use crate::graph::postorder;
use crate::lint::graph::{Channels, Graph, Sort, sort};
use crate::lint::symbols::Symbol;
use crate::protocol::action::{Fault, Kind};
use crate::protocol::terms::{Offer, Pattern};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// An action that its role's view allows, and that fits no run of the whole protocol.
#[derive(Clone, Copy)]
pub(super) struct Stray {
    pub state: usize,
    pub action: Action,
    pub pattern: Pattern,
}

pub(super) struct Explorer {
    pub graph: Graph<State>,
    pub derivatives: Derivatives,
    pub strays: Vec<Stray>,
    /// The states in which no action is due.
    pub rests: Vec<usize>,
    /// Whether the whole protocol fell too far behind some run to follow it.
    pub has_lost_track: bool,
    /// For each role, whether it has a mailbox.
    has_mailbox: Vec<bool>,
    /// For each kind of action on each channel, a symbol for each way to match its statements.
    symbols: FxHashMap<Sort, Vec<u32>>,
    /// The size past which the whole protocol is no longer followed.
    largest: usize,
    /// `None` if every interleaving is wanted.
    threads: Option<Threads>,
    /// For each state, whether some of its moves were left out.
    is_partial: Vec<bool>,
}

impl Explorer {
    pub fn new(graph: Graph<State>, has_mailbox: Vec<bool>, reduce: bool) -> Explorer {
        Explorer {
            graph,
            derivatives: Derivatives::default(),
            strays: Vec::new(),
            rests: Vec::new(),
            has_lost_track: false,
            has_mailbox,
            symbols: FxHashMap::default(),
            largest: 0,
            threads: reduce.then(Threads::default),
            is_partial: Vec::new(),
        }
    }

    /// Finds every state. After an error, what was found so far is still true.
    pub fn explore(&mut self) -> Result<(), Fault> {
        self.start()?;
        loop {
            while let Some(source) = self.graph.search.next_state() {
                self.is_partial.push(false);
                self.expand(source, true)?;
            }
            let neglected = self.neglected()?;
            if neglected.is_empty() {
                return Ok(());
            }
            neglected.into_iter().try_for_each(|state| self.expand(state, false))?;
        }
    }

    fn start(&mut self) -> Result<(), Fault> {
        let Graph { terms, alphabet, symbols, .. } = &mut self.graph;
        if !terms.complete {
            return Err(Fault::Limit("the limit on calls with ever new arguments".to_owned()));
        }
        let parts = &mut self.derivatives.parts;
        let whole = translate::root(terms, parts, &mut alphabet.budget)?;
        let (mut views, mut view) = (Vec::new(), terms.clone());
        for role in 0..terms.roles.len() as u32 {
            view.project(role);
            views.push(translate::root(&mut view, parts, &mut alphabet.budget)?);
            alphabet.budget.spend(view.statements / 4)?;
        }
        // A role that cannot check all of a guard has a shorter one.
        terms.guards = view.guards;
        // Each role that is ahead may leave a copy of a loop behind, and so may each open block.
        self.largest = parts.facts(whole).size.saturating_mul(views.len() + 4).saturating_add(32);

        // The receiver may be elsewhere than the sender, so all statements on a channel count.
        let mut statements = self.derivatives.statements(whole, false);
        for &view in &views {
            statements.extend(self.derivatives.statements(view, false));
        }
        let receives = statements.iter_mut().filter(|offer| offer.kind == Kind::Recv);
        receives.for_each(|offer| offer.kind = Kind::Send);
        statements.sort();
        statements.dedup();
        for group in statements.chunk_by(|a, b| sort(a) == sort(b)) {
            let found = alphabet.symbols(terms, group)?.into_iter().map(|it| symbols.add(it));
            self.symbols.insert(sort(&group[0]), found.collect());
        }
        let (whole, channels, mailboxes) = (Some(whole), Channels::NEW, Channels::NEW);
        self.graph.number(State { views, whole, channels, mailboxes }).map(drop)
    }

    fn expand(&mut self, source: usize, may_reduce: bool) -> Result<(), Fault> {
        let state = Rc::clone(&self.graph.search[source]);
        let (mut offers, moves) = self.moves(&state);
        self.derivatives.parts.steps += offers.len() + moves.len();
        self.note_waiting(&state, &moves);
        let threads = self.threads.as_mut().filter(|_| may_reduce);
        let chosen = threads
            .and_then(|it| it.choose(&state, &moves, &mut self.derivatives, &self.graph.terms));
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
        let may_end = state.views.iter().all(|&view| parts.facts(view).may_end);
        parts.charge(&mut self.graph.alphabet.budget)?;
        offers.sort();
        self.graph.describe(source, offers, may_end && state.channels.in_flight.is_empty())
    }

    /// Notes each queue whose oldest message none of `moves` receives.
    fn note_waiting(&mut self, state: &State, moves: &[Move]) {
        let queue = |channel| {
            let (from, to) = self.graph.terms.channels[channel];
            (to, (!self.has_mailbox[to as usize]).then_some(from))
        };
        let receives = moves.iter().filter(|it| it.action.kind == Kind::Recv);
        let served: FxHashSet<_> = receives.map(|it| queue(it.action.channel)).collect();
        let busy = state.channels.in_flight.iter().map(|(channel, _)| queue(*channel));
        self.graph.waiting.extend(busy.filter(|queue| !served.contains(queue)));
    }

    /// What the views offer, and which of that the queues and the partners allow.
    fn moves(&mut self, state: &State) -> (Vec<Offer>, Vec<Move>) {
        let (mut all, mut moves, graph) = (Vec::new(), Vec::new(), &self.graph);
        for (role, &view) in (0..).zip(&state.views) {
            let must_act = !self.derivatives.parts.facts(view).may_end;
            for group in self.derivatives.offers(view).chunk_by(|a, b| sort(a) == sort(b)) {
                let (kind, channel) = sort(&group[0]);
                let ((from, to), queue) =
                    (graph.terms.channels[channel], state.channels.queue(channel));
                let mailbox = state.mailboxes.queue(to);
                let symbols = match kind {
                    Kind::Sync if role != from => continue,
                    Kind::Send if queue.len().max(mailbox.len()) >= graph.capacity => &[],
                    Kind::Recv if mailbox.first().is_some_and(|oldest| oldest.1 != channel) => &[],
                    Kind::Recv => queue.first().map_or(&[][..], |it| std::slice::from_ref(&it.1)),
                    _ => &self.symbols[&(kind, channel)],
                };
                all.extend_from_slice(group);
                self.derivatives.parts.steps += symbols.len() * group.len() / 4;
                for action in symbols.iter().map(|&symbol| Action { kind, channel, symbol }) {
                    let by = group.iter().filter(|offer| action.fits(offer, graph));
                    let by: Vec<Pattern> = by.map(|offer| offer.pattern).collect();
                    let partner = state.views[to as usize];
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
        let before = Rc::clone(&self.graph.search[source]);
        let Action { kind, channel, symbol } = action;
        let mut views = before.views.clone();
        self.derivatives.has_forked = false;
        for role in action.roles(&self.graph) {
            let left = self.derivatives.after(before.views[role as usize], action, &self.graph);
            views[role as usize] = left.expect("a move is on offer in its roles' views");
        }
        self.graph.is_ambiguous |= self.derivatives.has_forked;
        // As for a stream in strict order, a third equal message in a row shows nothing new.
        let (_, to) = self.graph.terms.channels[channel];
        let is_mail = self.has_mailbox[to as usize] && matches!(kind, Kind::Send | Kind::Recv);
        let is_third = before.channels.has_two(channel, &symbol)
            && (!is_mail || before.mailboxes.has_two(to, &channel));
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
        let channels = before.channels.after((kind, channel), &symbol);
        let mailboxes = match is_mail {
            true => before.mailboxes.after((kind, to), &channel),
            false => before.mailboxes.clone(),
        };
        let after = State { views, whole, channels, mailboxes };
        self.graph.connect(source, self.symbol(action), by, after)
    }

    pub fn symbol(&self, action: Action) -> Symbol {
        Symbol { kind: action.kind, ..self.graph.symbols[action.symbol].clone() }
    }

    /// States to expand in full, so that each state leads to one that is. Otherwise the search
    /// could go round one role's loop for ever, and never let the others act.
    fn neglected(&mut self) -> Result<Vec<usize>, Fault> {
        self.graph.alphabet.budget.spend(self.graph.search.edges().len())?;
        let (search, mut served) = (&self.graph.search, FxHashSet::default());
        let sources = |state| search.incoming(state).map(|edge| edge.source);
        postorder((0..search.len()).filter(|&state| !self.is_partial[state]), &mut served, sources);
        // Each that is chosen serves all those that lead to it.
        let is_neglected = |&state: &usize| !postorder([state], &mut served, sources).is_empty();
        Ok((0..search.len()).rev().filter(is_neglected).collect())
    }
}
