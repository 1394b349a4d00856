//! The subset construction for one region, with each `par` as a single symbol.

use super::build::{Compiler, Obstacle};
use super::tables::{
    ANY_LABEL, DECISION, Decision, Edge, Entry, IDLE, Inside, Key, NOWHERE, ParId, Row, StateId,
};
use crate::protocol::action::{Kind, Offer};
use crate::protocol::reference::rewrite::closing;
use crate::protocol::terms::{DONE, GuardId, LabelId, Node, Pattern, TermId};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

const MAX_STATES: usize = 1 << 20;
/// Recursion that is not in last place deepens the stack without end.
const MAX_STACK: u16 = 400;
/// The guards on one action in one state. Each doubles the states that may follow.
const MAX_GUARDS: usize = 10;

/// What is still to do: a [`Frame`] on top of another stack, by number.
type Stack = u32;
const EMPTY: Stack = Stack::MAX;
type Stacks = SmallVec<[Stack; 4]>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Frame {
    Term(TermId),
    /// The receive that this send owes.
    Receive(TermId),
    /// This stream, with messages in flight.
    Flowing {
        stream: TermId,
        closed: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Move {
    key: Key,
    label: LabelId,
    guard: Option<GuardId>,
    to: Stack,
}

/// The automata of one region while they are built.
#[derive(Default)]
pub(super) struct Automata {
    numbers: FxHashMap<Stacks, StateId>,
    unexplored: Vec<(StateId, Stacks)>,
    /// The distinct `par`s that its states can begin.
    pub pars: Vec<(TermId, ParId)>,
    par_numbers: FxHashMap<TermId, ParId>,
    // The moves of the state being explored.
    moves: Vec<Move>,
    par_moves: Vec<(TermId, Stacks)>,
}

type Built<T> = Result<T, Obstacle>;

impl Compiler<'_> {
    /// Builds an automaton for each of `terms`, and gives their first states.
    pub(super) fn determinise(
        &mut self,
        automata: &mut Automata,
        terms: &[TermId],
    ) -> Built<Vec<StateId>> {
        let mut starts = Vec::with_capacity(terms.len());
        for &term in terms {
            let stack = self.push_term(term, EMPTY)?;
            starts.push(self.state(automata, smallvec![stack])?);
        }
        while let Some((state, stacks)) = automata.unexplored.pop() {
            self.tables.rows[state as usize] = self.explore(automata, &stacks)?;
        }
        Ok(starts)
    }

    fn state(&mut self, automata: &mut Automata, mut stacks: Stacks) -> Built<StateId> {
        self.spend(stacks.len())?;
        stacks.sort_unstable();
        stacks.dedup();
        if stacks[..] == [EMPTY] {
            return Ok(IDLE);
        }
        Ok(*automata.numbers.entry(stacks).or_insert_with_key(|stacks| {
            let state = self.add_row(Row::default());
            automata.unexplored.push((state, stacks.clone()));
            state
        }))
    }

    fn add_row(&mut self, row: Row) -> StateId {
        self.tables.rows.push(row);
        self.tables.rows.len() as StateId - 1
    }

    fn explore(&mut self, automata: &mut Automata, stacks: &[Stack]) -> Built<Row> {
        if self.tables.rows.len() > MAX_STATES {
            return Err(Obstacle::TooLarge);
        }
        let lengths = |compiler: &Self| {
            let tables = &compiler.tables;
            [tables.edges.len(), tables.entries.len(), tables.offers.len()]
                .map(|length| length as u32)
        };
        let before = lengths(self);
        let mut may_end = false;
        for &stack in stacks {
            may_end |= self.stack_moves(automata, stack)?;
        }
        self.add_edges(automata)?;
        self.add_entries(automata)?;
        let after = lengths(self);
        let [edges, entries, offers] = [0, 1, 2].map(|list| before[list]..after[list]);
        Ok(Row { edges, entries, offers, may_end, inside: None })
    }

    fn add_edges(&mut self, automata: &mut Automata) -> Built<()> {
        let mut moves = std::mem::take(&mut automata.moves);
        moves.sort_unstable();
        for same_key in moves.chunk_by(|a, b| a.key == b.key) {
            let wild = &same_key[same_key.partition_point(|step| step.label != ANY_LABEL)..];
            for same_label in same_key.chunk_by(|a, b| a.label == b.label) {
                let Move { key, label, .. } = same_label[0];
                let mut fitting = SmallVec::<[Move; 4]>::from_slice(same_label);
                fitting.extend_from_slice(if label == ANY_LABEL { &[] } else { wild });
                let mut guards: SmallVec<[GuardId; 4]> =
                    fitting.iter().filter_map(|step| step.guard).collect();
                guards.sort_unstable();
                guards.dedup();
                if guards.len() > MAX_GUARDS {
                    return Err(Obstacle::TooManyGuards);
                }
                let target = self.decide(automata, &fitting, &guards)?;
                self.tables.edges.push(Edge { key, label, target });
            }
        }
        moves.clear();
        automata.moves = moves;
        Ok(())
    }

    /// Where `moves` lead, by which of `guards` hold.
    fn decide(
        &mut self,
        automata: &mut Automata,
        moves: &[Move],
        guards: &[GuardId],
    ) -> Built<u32> {
        let Some((&guard, guards)) = guards.split_first() else {
            return if moves.is_empty() {
                Ok(NOWHERE)
            } else {
                self.state(automata, moves.iter().map(|m| m.to).collect())
            };
        };
        let without: Vec<_> =
            moves.iter().copied().filter(|step| step.guard != Some(guard)).collect();
        let (yes, no) =
            (self.decide(automata, moves, guards)?, self.decide(automata, &without, guards)?);
        self.tables.decisions.push(Decision { guard, yes, no });
        Ok(DECISION | (self.tables.decisions.len() as u32 - 1))
    }

    fn add_entries(&mut self, automata: &mut Automata) -> Built<()> {
        for (term, stacks) in std::mem::take(&mut automata.par_moves) {
            let par = *automata.par_numbers.entry(term).or_insert_with(|| {
                let par = self.tables.pars.len() as ParId;
                self.tables.pars.push(Vec::new());
                automata.pars.push((term, par));
                par
            });
            let then = self.state(automata, stacks)?;
            let inside = self.add_row(Row { inside: Some(Inside { par, then }), ..Row::default() });
            self.tables.entries.push(Entry { par, inside });
        }
        Ok(())
    }

    /// Collects the moves of `stack`, and says whether it may end.
    fn stack_moves(&mut self, automata: &mut Automata, mut stack: Stack) -> Built<bool> {
        while stack != EMPTY {
            let (frame, rest, _) = self.stacks[stack];
            match frame {
                Frame::Term(term) => {
                    self.term_moves(automata, term, rest)?;
                    if self.terms.may_end(term)? {
                        stack = rest;
                        continue;
                    }
                }
                Frame::Receive(send) => {
                    let Node::Send(pattern) = self.terms.nodes[send] else {
                        unreachable!("not a send")
                    };
                    self.add_move(automata, Kind::Recv, pattern, rest);
                }
                Frame::Flowing { stream, closed } => {
                    self.stream_moves(automata, stream, Some(closed), rest)?
                }
            }
            return Ok(false);
        }
        Ok(true)
    }

    fn term_moves(&mut self, automata: &mut Automata, mut term: TermId, rest: Stack) -> Built<()> {
        // This also bounds the depth of the recursion below.
        self.terms.may_end(term)?;
        loop {
            self.spend(1)?;
            match self.terms.nodes[term].clone() {
                Node::Done => {}
                Node::Send(pattern) => {
                    let owing = self.push(Frame::Receive(term), rest)?;
                    self.add_move(automata, Kind::Send, pattern, owing);
                }
                Node::Sync(pattern) => self.add_move(automata, Kind::Sync, pattern, rest),
                Node::Close(pattern) => self.add_move(automata, Kind::Close, pattern, rest),
                Node::Stream(..) => self.stream_moves(automata, term, None, rest)?,
                Node::Sequence(head, tail) => {
                    let after = self.push_term(tail, rest)?;
                    self.term_moves(automata, head, after)?;
                    if self.terms.may_end(head)? {
                        term = tail;
                        continue;
                    }
                }
                Node::Choice(branches) => {
                    branches.iter().try_for_each(|&one| self.term_moves(automata, one, rest))?
                }
                Node::Par(_) => self.add_par_move(automata, term, rest)?,
                Node::Repeat(body) | Node::Loop(body) => {
                    let again = self.push_term(term, rest)?;
                    self.term_moves(automata, body, again)?;
                }
                Node::Call(call) => {
                    term = self.terms.body(call)?;
                    continue;
                }
            }
            return Ok(());
        }
    }

    /// `flowing` is `None` with nothing in flight, and otherwise says whether the stream is closed.
    fn stream_moves(
        &mut self,
        automata: &mut Automata,
        stream: TermId,
        flowing: Option<bool>,
        rest: Stack,
    ) -> Built<()> {
        let Node::Stream(pattern, close) = self.terms.nodes[stream] else {
            unreachable!("not a stream")
        };
        let closed = flowing == Some(true);
        let same = self.push(Frame::Flowing { stream, closed }, rest)?;
        if !closed {
            self.add_move(automata, Kind::Send, pattern, same);
        }
        if flowing.is_some() {
            let drained = if closed { rest } else { self.push_term(stream, rest)? };
            self.add_move(automata, Kind::Recv, pattern, drained);
            let key = Key::new(pattern.channel, Kind::Recv, true);
            automata.moves.push(Move { key, label: ANY_LABEL, guard: None, to: same });
        }
        if let Some(span) = close.filter(|_| !closed) {
            let to = if flowing.is_some() {
                self.push(Frame::Flowing { stream, closed: true }, rest)?
            } else {
                rest
            };
            self.add_move(automata, Kind::Close, closing(pattern, span), to);
        }
        Ok(())
    }

    fn add_move(&mut self, automata: &mut Automata, kind: Kind, pattern: Pattern, to: Stack) {
        // No two branches share a channel, so the message that a receive takes is the one that it owes.
        let (label, guard) =
            if kind == Kind::Recv { (None, None) } else { (pattern.label, pattern.guard) };
        let key = Key::new(pattern.channel, kind, false);
        automata.moves.push(Move { key, label: label.unwrap_or(ANY_LABEL), guard, to });
        self.tables.offers.push(Offer { kind, pattern });
    }

    fn add_par_move(&mut self, automata: &mut Automata, par: TermId, rest: Stack) -> Built<()> {
        for (rival, stacks) in &mut automata.par_moves {
            if self.alike(*rival, par, 0)? {
                stacks.push(rest);
                return Ok(());
            }
        }
        automata.par_moves.push((par, smallvec![rest]));
        Ok(())
    }

    /// Whether two terms are equal but for where they are written. A `false` is always safe.
    fn alike(&mut self, mut left: TermId, mut right: TermId, depth: usize) -> Built<bool> {
        let same = |a: &Pattern, b: &Pattern| {
            (a.channel, a.label, a.guard) == (b.channel, b.label, b.guard)
        };
        while left != right {
            self.spend(1)?;
            (left, right) = match (self.terms.nodes[left].clone(), self.terms.nodes[right].clone())
            {
                _ if depth > 64 => return Ok(false),
                (Node::Send(a), Node::Send(b))
                | (Node::Sync(a), Node::Sync(b))
                | (Node::Close(a), Node::Close(b)) => {
                    return Ok(same(&a, &b));
                }
                (Node::Stream(a, x), Node::Stream(b, y)) => {
                    return Ok(same(&a, &b) && x.is_some() == y.is_some());
                }
                (Node::Choice(a), Node::Choice(b)) | (Node::Par(a), Node::Par(b))
                    if a.len() == b.len() =>
                {
                    return a
                        .iter()
                        .zip(b.iter())
                        .try_fold(true, |all, (&a, &b)| Ok(all && self.alike(a, b, depth + 1)?));
                }
                (Node::Repeat(a), Node::Repeat(b)) | (Node::Loop(a), Node::Loop(b)) => (a, b),
                (Node::Sequence(a, x), Node::Sequence(b, y)) if self.alike(a, b, depth + 1)? => {
                    (x, y)
                }
                _ => return Ok(false),
            };
        }
        Ok(true)
    }

    fn push_term(&mut self, mut term: TermId, rest: Stack) -> Built<Stack> {
        while let Node::Call(call) = self.terms.nodes[term] {
            term = self.terms.body(call)?;
        }
        if term == DONE { Ok(rest) } else { self.push(Frame::Term(term), rest) }
    }

    fn push(&mut self, frame: Frame, rest: Stack) -> Built<Stack> {
        let height = if rest == EMPTY { 1 } else { self.stacks[rest].2 + 1 };
        if height > MAX_STACK {
            Err(Obstacle::Unbounded)
        } else {
            Ok(self.stacks.add((frame, rest, height)))
        }
    }
}
