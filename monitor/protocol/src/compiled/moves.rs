//! The moves of a term, from which [`determinise`](super::determinise) builds states.

use super::compiler::{Built, Compiler, EMPTY, Frame, Move, Stack, Stacks};
use super::edge::{ANY_LABEL, Key, LaneId};
use super::obstacle::Obstacle;
use crate::action::Kind;
use crate::source::Span;
use crate::syntax::Combine;
use crate::terms::{Node, Offer, Pattern, TermId};
use smallvec::smallvec;
use std::mem::discriminant;

/// Recursion that is not in last place deepens the stack without end.
const MAX_STACK: u16 = 400;

impl Move {
    fn new(lane: LaneId, Offer { kind, pattern }: Offer, to: Stack) -> Move {
        let label = pattern.label.unwrap_or(ANY_LABEL);
        Move { key: Key::new(lane, kind, false), label, guard: pattern.guard, to }
    }

    /// A strict receive, or an action of an `each`. See [`Key::new`] for `more`.
    fn receive(lane: LaneId, more: bool, to: Stack) -> Move {
        Move { key: Key::new(lane, Kind::Recv, more), label: ANY_LABEL, guard: None, to }
    }
}

impl Compiler<'_> {
    /// Collects the moves of `stack`, and says whether it may end.
    pub(super) fn stack_moves(&mut self, mut stack: Stack) -> Built<bool> {
        while stack != EMPTY {
            let (frame, rest, _) = self.stacks[stack];
            match frame {
                Frame::Term(term) => {
                    self.term_moves(term, rest)?;
                    if self.terms.may_end(term)? {
                        stack = rest;
                        continue;
                    }
                }
                Frame::Receive(send, lane) => self.add_receive(lane, send, rest),
                Frame::Busy(each) => self.each_moves(each, rest)?,
                Frame::Product(branches) => {
                    if self.product_moves(self.products[branches].clone(), rest)? {
                        stack = rest;
                        continue;
                    }
                }
                Frame::Flowing { stream, closed } => {
                    self.stream_moves(stream, Some(closed), rest)?
                }
            }
            return Ok(false);
        }
        Ok(true)
    }

    fn term_moves(&mut self, mut term: TermId, rest: Stack) -> Built<()> {
        // This also bounds the depth of the recursion below.
        self.terms.may_end(term)?;
        loop {
            self.spend(1)?;
            match self.terms.nodes[term].clone() {
                Node::Done => {}
                Node::Message(offer) => {
                    self.tables.offers.push(offer);
                    for lane in self.tables.lanes.of(offer) {
                        let owing = self.push(Frame::Receive(term, lane), rest)?;
                        self.automata.moves.push(Move::new(lane, offer, owing));
                    }
                }
                Node::Action(offer) => self.add_move(offer, rest),
                Node::Bind(..) => return Err(Obstacle::LastingName),
                Node::Each(_) => self.each_moves(term, rest)?,
                Node::Acting(inner) => {
                    term = inner;
                    continue;
                }
                Node::Stream { .. } => self.stream_moves(term, None, rest)?,
                Node::Sequence(head, tail) => {
                    let after = self.push_term(tail, rest)?;
                    self.term_moves(head, after)?;
                    if self.terms.may_end(head)? {
                        term = tail;
                        continue;
                    }
                }
                Node::Choice(branches) => {
                    branches.iter().try_for_each(|&one| self.term_moves(one, rest))?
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
                        self.product_moves(starts, rest)?;
                    } else {
                        self.add_par_move(term, rest)?
                    }
                }
                Node::Repeat(body) | Node::Loop(body) => {
                    let again = self.push_term(term, rest)?;
                    self.term_moves(body, again)?;
                }
                Node::Call(call) => {
                    term = self.terms.body(call)?;
                    continue;
                }
            }
            return Ok(());
        }
    }

    fn each_moves(&mut self, term: TermId, rest: Stack) -> Built<()> {
        let Node::Each(each) = self.terms.nodes[term] else { unreachable!("not an each") };
        for (more, frame) in [(false, Frame::Term(term)), (true, Frame::Busy(term))] {
            let to = self.push(frame, rest)?;
            self.automata.moves.push(Move::receive(self.tables.lanes.of_each(each), more, to));
        }
        Ok(())
    }

    /// Collects the moves of `branches` side by side, and says whether all of them may end.
    fn product_moves(&mut self, branches: Stacks, rest: Stack) -> Built<bool> {
        let mut may_end = true;
        self.flat += 1;
        for (index, &branch) in branches.iter().enumerate() {
            let first = self.automata.moves.len();
            may_end &= self.stack_moves(branch)?;
            for step in first..self.automata.moves.len() {
                self.spend(branches.len())?;
                let mut after = branches.clone();
                after[index] = self.automata.moves[step].to;
                after.retain(|branch| *branch != EMPTY);
                after.sort_unstable();
                self.automata.moves[step].to = match after.is_empty() {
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
    fn stream_moves(&mut self, stream: TermId, flowing: Option<bool>, rest: Stack) -> Built<()> {
        let (node, closed) = (self.terms.nodes[stream].clone(), flowing == Some(true));
        let same = self.push(Frame::Flowing { stream, closed }, rest)?;
        for &offer in node.offers().iter().filter(|_| !closed) {
            let to = match (offer.kind, flowing) {
                (Kind::Send, _) => same,
                (_, Some(_)) => self.push(Frame::Flowing { stream, closed: true }, rest)?,
                (_, None) => rest,
            };
            self.add_move(offer, to);
        }
        if flowing.is_some() {
            let lane = self.tables.lanes.of(node.offers()[0])[0];
            let drained = if closed { rest } else { self.push_term(stream, rest)? };
            self.add_receive(lane, stream, drained);
            self.automata.moves.push(Move::receive(lane, true, same));
        }
        Ok(())
    }

    fn add_move(&mut self, offer: Offer, to: Stack) {
        let lanes = self.tables.lanes.of(offer);
        self.automata.moves.extend(lanes.into_iter().map(|lane| Move::new(lane, offer, to)));
        self.tables.offers.push(offer);
    }

    /// No two branches share a lane, so the message that a strict receive takes is one that `term` sent.
    fn add_receive(&mut self, lane: LaneId, term: TermId, to: Stack) {
        self.automata.moves.push(Move::receive(lane, false, to));
        let sends = self.terms.nodes[term].offers().iter().filter(|it| it.kind == Kind::Send);
        self.tables.offers.extend(sends.map(|&send| Offer { kind: Kind::Recv, ..send }));
    }

    fn add_par_move(&mut self, par: TermId, rest: Stack) -> Built<()> {
        for index in 0..self.automata.par_moves.len() {
            let rival = self.automata.par_moves[index].0;
            if rival == par || self.alike(rival, par)? {
                self.automata.par_moves[index].1.push(rest);
                return Ok(());
            }
        }
        self.automata.par_moves.push((par, smallvec![rest]));
        Ok(())
    }

    /// Whether two terms are equal but for where they are written. A `false` is always safe.
    fn alike(&mut self, left: TermId, right: TermId) -> Built<bool> {
        let unplaced = |it: &Offer| (it.kind, Pattern { span: Span::default(), ..it.pattern });
        let mut pairs = vec![(left, right)];
        while let Some((left, right)) = pairs.pop() {
            self.spend(1)?;
            let (left, right) = (&self.terms.nodes[left], &self.terms.nodes[right]);
            if matches!(left, Node::Call(_) | Node::Each(_) | Node::Bind(..))
                || discriminant(left) != discriminant(right)
                || left.parts().len() != right.parts().len()
                || !left.offers().iter().map(unplaced).eq(right.offers().iter().map(unplaced))
            {
                return Ok(false);
            }
            pairs.extend(left.parts().into_iter().zip(right.parts()).filter(|(a, b)| a != b));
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
