//! The subset construction for one region, with each `par` as a single symbol.

use super::compiler::{Automata, Built, Compiler, EMPTY, Move, Stack, Stacks};
use super::edge::{ANY_LABEL, DECISION, Decision, Edge, IDLE, NOWHERE, ParId, StateId};
use super::obstacle::Obstacle;
use super::tables::{Entry, Inside, Row};
use crate::terms::{GuardId, TermId};
use smallvec::{SmallVec, smallvec};

const MAX_STATES: usize = 1 << 20;
/// The guards on one action in one state. Each doubles the states that may follow.
const MAX_GUARDS: usize = 10;

impl Compiler<'_> {
    /// Builds an automaton for each of `terms`, and gives their first states.
    pub(super) fn determinise(&mut self, terms: &[TermId]) -> Built<Vec<StateId>> {
        self.automata = Automata::default();
        let mut starts = Vec::with_capacity(terms.len());
        for &term in terms {
            let stack = self.push_term(term, EMPTY)?;
            starts.push(self.state(smallvec![stack])?);
        }
        while let Some((state, stacks)) = self.automata.unexplored.pop() {
            self.tables.rows[state as usize] = self.explore(&stacks)?;
        }
        Ok(starts)
    }

    fn state(&mut self, mut stacks: Stacks) -> Built<StateId> {
        self.spend(stacks.len())?;
        stacks.sort_unstable();
        stacks.dedup();
        if stacks[..] == [EMPTY] {
            return Ok(IDLE);
        }
        if let Some(&known) = self.automata.numbers.get(&stacks) {
            return Ok(known);
        }
        let state = self.add_row(Row::default());
        self.automata.numbers.insert(stacks.clone(), state);
        self.automata.unexplored.push((state, stacks));
        Ok(state)
    }

    fn add_row(&mut self, row: Row) -> StateId {
        self.tables.rows.push(row);
        self.tables.rows.len() as StateId - 1
    }

    fn explore(&mut self, stacks: &[Stack]) -> Built<Row> {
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
            may_end |= self.stack_moves(stack)?;
        }
        self.add_edges()?;
        self.add_entries()?;
        let after = lengths(self);
        let [edges, entries, offers] = [0, 1, 2].map(|list| before[list]..after[list]);
        Ok(Row { edges, entries, offers, may_end, ..Row::default() })
    }

    fn add_edges(&mut self) -> Built<()> {
        let mut moves = std::mem::take(&mut self.automata.moves);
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
                let target = self.decide(&fitting, &guards)?;
                self.tables.edges.push(Edge { key, label, target });
            }
        }
        moves.clear();
        self.automata.moves = moves;
        Ok(())
    }

    /// Where `moves` lead, by which of `guards` hold.
    fn decide(&mut self, moves: &[Move], guards: &[GuardId]) -> Built<u32> {
        if moves.is_empty() && guards.is_empty() {
            return Ok(NOWHERE);
        }
        let Some((&guard, guards)) = guards.split_first() else {
            return self.state(moves.iter().map(|step| step.to).collect());
        };
        let without: Vec<_> =
            moves.iter().copied().filter(|step| step.guard != Some(guard)).collect();
        let (yes, no) = (self.decide(moves, guards)?, self.decide(&without, guards)?);
        self.tables.decisions.push(Decision { guard, yes, no });
        Ok(DECISION | (self.tables.decisions.len() as u32 - 1))
    }

    fn add_entries(&mut self) -> Built<()> {
        for (term, stacks) in std::mem::take(&mut self.automata.par_moves) {
            let par = *self.automata.par_numbers.entry(term).or_insert_with(|| {
                let par = self.tables.pars.len() as ParId;
                self.tables.pars.push(Vec::new());
                self.automata.pars.push((term, par));
                par
            });
            let then = self.state(stacks)?;
            let inside = self.add_row(Row {
                inside: Some(Inside { par, then, restarts: false }),
                ..Row::default()
            });
            self.tables.entries.push(Entry { par, inside });
        }
        Ok(())
    }
}
