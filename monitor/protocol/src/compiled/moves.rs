//! The moves of a term, from which [`determinise`](super::determinise) builds states.

use super::compiler::{Automata, Built, Compiler, EMPTY, Frame, Move, Stack, Stacks};
use super::edge::{ANY_LABEL, Key, LaneId};
use super::obstacle::Obstacle;
use crate::action::Kind;
use crate::reference::rewrite::closing;
use crate::syntax::Combine;
use crate::terms::{Node, Offer, Pattern, TermId};
use smallvec::smallvec;

/// Recursion that is not in last place deepens the stack without end.
const MAX_STACK: u16 = 400;

impl Move {
    fn new(lane: LaneId, kind: Kind, pattern: Pattern, to: Stack) -> Move {
        let label = pattern.label.unwrap_or(ANY_LABEL);
        Move { key: Key::new(lane, kind, false), label, guard: pattern.guard, to }
    }
}

impl Compiler<'_> {
    /// Collects the moves of `stack`, and says whether it may end.
    pub(super) fn stack_moves(&mut self, automata: &mut Automata, mut stack: Stack) -> Built<bool> {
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
                Frame::Receive(send, lane) => {
                    let Node::Send(pattern) = self.terms.nodes[send] else {
                        unreachable!("not a send")
                    };
                    self.add_receive(automata, lane, &[pattern], rest);
                }
                Frame::Busy(each) => self.each_moves(automata, each, rest)?,
                Frame::Product(branches) => {
                    if self.product_moves(automata, self.products[branches].clone(), rest)? {
                        stack = rest;
                        continue;
                    }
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
                    self.tables.offers.push(Offer { kind: Kind::Send, pattern });
                    for lane in self.tables.lanes.of(Kind::Send, pattern) {
                        let owing = self.push(Frame::Receive(term, lane), rest)?;
                        automata.moves.push(Move::new(lane, Kind::Send, pattern, owing));
                    }
                }
                Node::Half(kind, pattern) => self.add_move(automata, kind, pattern, rest),
                Node::Bind(..) => return Err(Obstacle::LastingName),
                Node::Each(_) => self.each_moves(automata, term, rest)?,
                Node::Acting(inner) => {
                    term = inner;
                    continue;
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
                Node::Par(branches) => {
                    let mut acting = branches.to_vec();
                    acting.retain(|&branch| !self.terms.is_empty(branch));
                    if acting.len() < branches.len() {
                        term = self.terms.combine(Combine::Par, &acting);
                        continue;
                    } else if self.is_flat(term, &branches)? {
                        let starts = branches.iter().map(|&branch| self.push_term(branch, EMPTY));
                        let starts = starts.collect::<Built<_>>()?;
                        self.product_moves(automata, starts, rest)?;
                    } else {
                        self.add_par_move(automata, term, rest)?
                    }
                }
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

    fn each_moves(&mut self, automata: &mut Automata, term: TermId, rest: Stack) -> Built<()> {
        let Node::Each(each) = self.terms.nodes[term] else { unreachable!("not an each") };
        for (more, frame) in [(false, Frame::Term(term)), (true, Frame::Busy(term))] {
            let key = Key::new(self.tables.lanes.of_each(each), Kind::Recv, more);
            automata.moves.push(Move {
                key,
                label: ANY_LABEL,
                guard: None,
                to: self.push(frame, rest)?,
            });
        }
        Ok(())
    }

    /// Collects the moves of `branches` side by side, and says whether all of them may end.
    fn product_moves(
        &mut self,
        automata: &mut Automata,
        branches: Stacks,
        rest: Stack,
    ) -> Built<bool> {
        let mut may_end = true;
        self.flat += 1;
        for (index, &branch) in branches.iter().enumerate() {
            let first = automata.moves.len();
            may_end &= self.stack_moves(automata, branch)?;
            for step in &mut automata.moves[first..] {
                self.spend(branches.len())?;
                let mut after = branches.clone();
                after[index] = step.to;
                after.retain(|branch| *branch != EMPTY);
                after.sort_unstable();
                step.to = match after.is_empty() {
                    true => rest,
                    false => {
                        let product = Frame::Product(self.products.add(after));
                        self.push(product, rest)?
                    }
                };
            }
        }
        self.flat -= 1;
        Ok(may_end)
    }

    /// `flowing` is `None` with nothing in flight, and otherwise says whether the stream is closed.
    fn stream_moves(
        &mut self,
        automata: &mut Automata,
        stream: TermId,
        flowing: Option<bool>,
        rest: Stack,
    ) -> Built<()> {
        let Node::Stream(patterns, close) = self.terms.nodes[stream].clone() else {
            unreachable!("not a stream")
        };
        let lane = self.tables.lanes.of(Kind::Send, patterns[0])[0];
        let closed = flowing == Some(true);
        let same = self.push(Frame::Flowing { stream, closed }, rest)?;
        for &pattern in patterns.iter().filter(|_| !closed) {
            self.add_move(automata, Kind::Send, pattern, same);
        }
        if flowing.is_some() {
            let drained = if closed { rest } else { self.push_term(stream, rest)? };
            self.add_receive(automata, lane, &patterns, drained);
            let key = Key::new(lane, Kind::Recv, true);
            automata.moves.push(Move { key, label: ANY_LABEL, guard: None, to: same });
        }
        if let Some(span) = close.filter(|_| !closed) {
            let to = if flowing.is_some() {
                self.push(Frame::Flowing { stream, closed: true }, rest)?
            } else {
                rest
            };
            self.add_move(automata, Kind::Close, closing(patterns[0], span), to);
        }
        Ok(())
    }

    fn add_move(&mut self, automata: &mut Automata, kind: Kind, pattern: Pattern, to: Stack) {
        let lanes = self.tables.lanes.of(kind, pattern);
        automata.moves.extend(lanes.into_iter().map(|lane| Move::new(lane, kind, pattern, to)));
        self.tables.offers.push(Offer { kind, pattern });
    }

    /// No two branches share a lane, so the message that a strict receive takes is the one that it owes.
    fn add_receive(&mut self, automata: &mut Automata, lane: LaneId, sent: &[Pattern], to: Stack) {
        let key = Key::new(lane, Kind::Recv, false);
        automata.moves.push(Move { key, label: ANY_LABEL, guard: None, to });
        self.tables.offers.extend(sent.iter().map(|&pattern| Offer { kind: Kind::Recv, pattern }));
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
                    let labels =
                        a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| same(a, b));
                    return Ok(labels && x.is_some() == y.is_some());
                }
                (Node::Half(x, a), Node::Half(y, b)) => return Ok(x == y && same(&a, &b)),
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

    pub(super) fn push_term(&mut self, mut term: TermId, rest: Stack) -> Built<Stack> {
        while let Node::Call(call) = self.terms.nodes[term] {
            term = self.terms.body(call)?;
        }
        if self.terms.is_empty(term) { Ok(rest) } else { self.push(Frame::Term(term), rest) }
    }

    fn push(&mut self, frame: Frame, rest: Stack) -> Built<Stack> {
        let below = match frame {
            Frame::Product(branches) => &self.products[branches][..],
            _ => &[],
        };
        let below = below.iter().chain([&rest]).filter(|&&stack| stack != EMPTY);
        let height = below.map(|&stack| self.stacks[stack].2).max().unwrap_or(0) + 1;
        if height > MAX_STACK {
            Err(Obstacle::Unbounded)
        } else {
            Ok(self.stacks.add((frame, rest, height)))
        }
    }
}
