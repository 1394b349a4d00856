//! The monitor's fast engine, for effects in which every `#` has bounds of its own.
//!
//! A state is then a term and the whole nanoseconds that each running clock has counted. Steps and
//! onward paths are worked out on first use and kept as integer tests, so a warm monitor neither
//! allocates nor touches a rational.
//!
//! Invariant: a clock's count is within the upper end of its window.

use super::future::{Futures, Outlook, drop_covered, drop_unfit, remember};
use crate::effect::derivative::First;
use crate::effect::limit::{self, Limit, Limited};
use crate::effect::linear::{Constraint, Form, Region, Relation, Var};
use crate::effect::number::Number;
use crate::effect::solver::Interval;
use crate::effect::term::{Action, Store, Term};
use indexmap::IndexMap;
use itertools::izip;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

/// The nanoseconds, both ends included, that a clock may have counted when it stops.
#[derive(Clone, Copy, Debug, Default)]
struct Window {
    low: i128,
    high: i128,
    /// The choice that starts the clock.
    choice: usize,
}

impl Window {
    /// Whether every future of a clock at `other` is also one of a clock at `count`.
    fn covers(&self, count: u64, other: u64) -> bool {
        let may_stop = i128::from(count) >= self.low;
        match self.high {
            i128::MAX => may_stop || count >= other,
            _ => count == other || (may_stop && count < other),
        }
    }
}

/// `counts · factors + waited × wait <= bound`, in nanoseconds.
#[derive(Clone, Debug)]
struct Test {
    factors: Vec<i128>,
    wait: i128,
    bound: i128,
}

/// A term, with what has been worked out for it.
#[derive(Clone, Debug)]
struct Place {
    term: Term,
    clocks: Vec<u32>,
    endings: Vec<Vec<Action>>,
    paths: Vec<Vec<Test>>,
    /// For each set of signals seen here, an index into [`Fast::moves`].
    moves: FxHashMap<Box<[u64]>, usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct State {
    place: usize,
    /// In the order of the place's clocks.
    counts: SmallVec<[u64; 4]>,
}

#[derive(Clone, Debug, Default)]
struct Clocks {
    windows: Vec<Window>,
    /// The clock of each choice.
    chosen: Vec<usize>,
    /// Working space: the count of every clock.
    counts: Vec<u64>,
}

impl Clocks {
    /// Whether `actions` can be taken from `state`. They leave their result in `self.counts`.
    fn run(&mut self, place: &Place, state: &State, actions: &[Action], nanos: u64) -> bool {
        for (&clock, &count) in place.clocks.iter().zip(&state.counts) {
            self.counts[clock as usize] = count;
        }
        actions.iter().all(|&action| match action {
            Action::Choose(choice) => {
                self.counts[self.chosen[choice as usize]] = 0;
                true
            }
            Action::Elapse(clock) => {
                self.counts[clock as usize] += nanos;
                i128::from(self.counts[clock as usize]) <= self.windows[clock as usize].high
            }
            Action::Stop(clock) => {
                i128::from(self.counts[clock as usize]) >= self.windows[clock as usize].low
            }
        })
    }

    /// Whether every future of `other` is also one of `state`, which is at `place`.
    fn covers(&self, place: &Place, state: &State, other: &State) -> bool {
        let mut counts = izip!(&place.clocks, &state.counts, &other.counts);
        state.place == other.place
            && counts.all(|(&clock, &own, &other)| self.windows[clock as usize].covers(own, other))
    }

    /// The time that each clock of `place` may have left, given what it has counted.
    fn remaining(&self, store: &Store, place: &Place, counted: impl Fn(usize) -> Form) -> Region {
        place.clocks.iter().enumerate().fold(Region::default(), |all, (index, &clock)| {
            let whole = store.choices[self.windows[clock as usize].choice].region.clone();
            all.and(&whole.less(Var::Clock(clock), &counted(index)))
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Fast {
    clocks: Clocks,
    places: IndexMap<Term, Place, FxBuildHasher>,
    /// The steps of one place in one instant: their actions, and the places that they lead to.
    moves: Vec<Vec<(Vec<Action>, usize)>>,
    states: Vec<State>,
    next: Vec<State>,
}

impl Fast {
    /// `None` if some clock of the store is tied to another.
    pub fn new(store: &mut Store, start: Term) -> Limited<Option<Fast>> {
        let mut fast = Fast::default();
        fast.clocks.windows.resize(store.clocks.len(), Window::default());
        fast.clocks.counts.resize(store.clocks.len(), 0);
        for (index, choice) in store.choices.iter().enumerate() {
            let [clock] = choice.clocks[..] else { return Ok(None) };
            if choice.region.vars().any(|var| var != Var::Clock(clock)) {
                return Ok(None);
            }
            let Interval { low, high } = Interval::of(&choice.region);
            fast.clocks.chosen.push(clock as usize);
            fast.clocks.windows[clock as usize] = Window {
                low: low.map_or(0, |(ms, strict)| -(-&ms).in_nanos().integer_below(strict)),
                high: high.map_or(i128::MAX, |(ms, strict)| ms.in_nanos().integer_below(strict)),
                choice: index,
            };
        }
        let place = fast.place(store, start)?;
        fast.states.push(State { place, counts: SmallVec::new() });
        Ok(Some(fast))
    }

    fn place(&mut self, store: &mut Store, term: Term) -> Limited<usize> {
        if let Some(place) = self.places.get_index_of(&term) {
            return Ok(place);
        }
        let (clocks, endings) = (store.traits(term).live.clone(), store.endings(term)?);
        let (paths, moves) = Default::default();
        Ok(self.places.insert_full(term, Place { term, clocks, endings, paths, moves }).0)
    }

    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.states.iter().map(|state| self.places[state.place].term)
    }

    pub fn remembered(&self) -> usize {
        self.moves.len()
    }

    /// Forgets all that has been worked out. `terms` replace those of the states, in order.
    pub fn restart(&mut self, store: &mut Store, terms: &[Term]) -> Limited<()> {
        (self.places, self.moves) = Default::default();
        for (index, &term) in terms.iter().enumerate() {
            self.states[index].place = self.place(store, term)?;
        }
        Ok(())
    }

    pub fn outlook(&mut self, futures: &mut Futures, waited: u64) -> Limited<Outlook> {
        self.states.iter().try_fold(Outlook::default(), |all, state| {
            let place = &mut self.places[state.place];
            Ok(all.or(place.outlook(&mut self.clocks, futures, state, waited)?))
        })
    }

    /// Works out the states after an instant, without moving to them.
    pub fn try_instant(
        &mut self,
        futures: &mut Futures,
        signals: &[u64],
        nanos: u64,
    ) -> Limited<Outlook> {
        self.next.clear();
        for index in 0..self.states.len() {
            let place = self.states[index].place;
            let moves = match self.places[place].moves.get(signals) {
                Some(&moves) => moves,
                None => self.learn_moves(&mut futures.store, place, signals)?,
            };
            for (actions, target) in &self.moves[moves] {
                if self.clocks.run(&self.places[place], &self.states[index], actions, nanos) {
                    let clocks = self.places[*target].clocks.iter();
                    let counts = clocks.map(|&clock| self.clocks.counts[clock as usize]).collect();
                    self.next.push(State { place: *target, counts });
                }
            }
            limit::GOALS.check(self.next.len())?;
        }
        if self.next.len() > 1 {
            self.next.sort_unstable();
            drop_covered(&mut self.next, |state, other| {
                Ok(self.clocks.covers(&self.places[state.place], state, other))
            })?;
        }
        drop_unfit(&mut self.next, |state| {
            self.places[state.place].outlook(&mut self.clocks, futures, state, 0)
        })
    }

    pub fn commit(&mut self) {
        std::mem::swap(&mut self.states, &mut self.next);
    }

    #[cold]
    fn learn_moves(&mut self, store: &mut Store, place: usize, signals: &[u64]) -> Limited<usize> {
        let mut moves = Vec::new();
        for step in store.steps(self.places[place].term, First::Exactly(signals))? {
            moves.push((step.actions, self.place(store, step.target)?));
        }
        self.places[place].moves.insert(signals.into(), self.moves.len());
        self.moves.push(moves);
        Ok(self.moves.len() - 1)
    }
}

/// The longest wait that passes `tests`. `None` if even a wait of zero fails them.
fn longest_wait(tests: &[Test], counts: &[u64]) -> Option<u64> {
    tests.iter().try_fold(u64::MAX, |longest, test| {
        let used: i128 = test.factors.iter().zip(counts).map(|(f, &c)| f * i128::from(c)).sum();
        let longest_here = match (test.bound - used, test.wait) {
            (..0, _) => return None,
            (_, 0) => return Some(longest),
            (slack, 1) => slack,
            (slack, wait) => slack / wait,
        };
        Some(longest.min(longest_here.try_into().unwrap_or(u64::MAX)))
    })
}

impl Place {
    fn outlook(
        &mut self,
        clocks: &mut Clocks,
        futures: &mut Futures,
        state: &State,
        waited: u64,
    ) -> Limited<Outlook> {
        let ends = self.endings.iter().any(|ending| clocks.run(self, state, ending, 0));
        let known = self.paths.iter().map(|path| longest_wait(path, &state.counts)).max().flatten();
        let longest_wait = match known.filter(|&longest| longest >= waited) {
            None if self.term != Term::EMP => self.learn_path(clocks, futures, state, waited)?,
            known => known,
        };
        Ok(Outlook { ends, longest_wait })
    }

    #[cold]
    fn learn_path(
        &mut self,
        clocks: &Clocks,
        futures: &mut Futures,
        state: &State,
        waited: u64,
    ) -> Limited<Option<u64>> {
        let counted = |index: usize| Number::from_nanos(state.counts[index]).into();
        let region = clocks.remaining(&futures.store, self, counted);
        let Some(path) = futures.onward_path(self.term, &region, waited)? else { return Ok(None) };
        let count = |index: usize| Var::Past(index as u32);
        let path = path.and(&clocks.remaining(&futures.store, self, |index| count(index).into()));
        let path = futures.store.solver.project(path, |var| !var.is_clock())?;
        let mut tests = Vec::new();
        let inequalities = path.constraints().iter().flat_map(Constraint::inequalities);
        for Constraint { mut form, relation } in inequalities {
            for index in 0..form.terms.len() {
                form = form.times(&form.terms[index].1.denominator());
            }
            let factor = |var| form.coefficient(var).map_or(0, |c| c.integer_below(false));
            let largest = form.vars().map(|var| factor(var).unsigned_abs()).max().unwrap_or(0);
            Limit::new(1 << 30, "for a coefficient")
                .check(largest.try_into().unwrap_or(usize::MAX))?;
            tests.push(Test {
                factors: (0..self.clocks.len()).map(|index| factor(count(index))).collect(),
                wait: factor(Var::Waited),
                bound: (-&form.constant).in_nanos().integer_below(relation == Relation::Less),
            });
        }
        let longest = longest_wait(&tests, &state.counts);
        remember(&mut self.paths, tests);
        Ok(longest)
    }
}
