//! The states of a Go program, and the moves between them.
//!
//! A goroutine runs on from one move until it *rests*: at a synchronising operation, at a use of
//! memory that others can reach and that is ever written while they can, or at a test on unknown
//! data. Which memory that is, is learnt during the search, which then starts again.

mod alias;
mod ample;
mod claims;
mod collection;
mod count;
mod ending;
mod escape;
mod execute;
mod log;
mod memory;
mod methods;
mod moves;
mod reduce;
mod run;
mod state;

pub(crate) use count::SAMPLES;
pub(crate) use log::{Event, Log};
pub(crate) use moves::{Action, Move};
pub(crate) use run::{MAX_DEPTH, Run};
pub(crate) use state::{ObjectKind, Rest, State, Thread};

use crate::go::code::{Cause, Entry, FuncId, GlobalId, Op, Pc, Program, Site};
use crate::limit::Limit;
use crate::search::Cutoff;
use crate::threads::{Expansion, Label, Semantics, UNLABELLED};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

const MAX_GOROUTINES: usize = 1024;
/// The most objects and unfinished calls in one state. Sixteen cells count as one more.
const MAX_SIZE: usize = 8192;
/// How many states a search goes on for once it is outdated, to learn more before the next.
const GRACE: usize = 300;
/// Values are counted up to here.
pub(crate) const MANY_VALUES: usize = 64;

/// Cells that are treated alike: where their object was made, and their offset in it.
type Class = (Pc, u16);

#[derive(Clone, Copy)]
pub(crate) struct Machine<'m> {
    pub program: &'m Program,
    pub scope: &'m Scope,
    pub precision: &'m Precision,
    pub notes: &'m Notes,
}

/// What one entry can reach.
pub(crate) struct Scope {
    pub root: FuncId,
    functions: FxHashSet<FuncId>,
    /// Sorted. They are the first objects of every state.
    globals: Vec<GlobalId>,
    pub synchronises: bool,
    /// Whether it has a `select {}`, and some way to exit.
    idles: bool,
    tries_locks: bool,
    pub closes: bool,
    /// Whether it has a counter that passes every integer, as the numbers of a sieve do.
    pub counts_for_ever: bool,
    /// For a function, the package variables that it may change, and those that it only reads.
    footprints: RefCell<FxHashMap<FuncId, Rc<[Vec<GlobalId>; 2]>>>,
}

/// How closely one search follows the program.
#[derive(Clone, Default)]
pub(crate) struct Precision {
    /// The classes that are written while they are shared.
    pub written: FxHashSet<Class>,
    /// The instructions whose results are not followed. Outside a type, one that is needed is
    /// followed again.
    pub widened: FxHashSet<Pc>,
    /// Whether each goroutine is followed alone, to infer its type.
    pub alone: bool,
    /// The number that stands for every unknown length and count. Such a search can only find faults.
    pub sample: Option<i64>,
    /// Whether unknown data does its worst, and an unread call may never return.
    pub adverse: bool,
}

/// What a search learns on its way.
#[derive(Default)]
pub(crate) struct Notes {
    written: RefCell<FxHashSet<Class>>,
    /// The instructions whose widened results were needed.
    pub needed: RefCell<BTreeSet<Pc>>,
    /// For how many states the search has been outdated.
    outdated: Cell<usize>,
    /// The different numbers that each instruction has made, up to a few.
    pub values: RefCell<FxHashMap<Pc, FxHashSet<i64>>>,
    pub most_goroutines: Cell<usize>,
    pub gaps: RefCell<BTreeSet<Gap>>,
    /// Where a panic ends a run, and whether Go raised it, as on a nil pointer.
    pub panics: RefCell<BTreeSet<(Site, bool)>>,
    /// Whether the entry has returned or exited in some run, and whether a test has begun.
    pub entry_ends: Cell<bool>,
    pub test_begins: Cell<bool>,
    /// Whether an uncounted value was needed.
    pub uncounted: Cell<bool>,
    /// Whether unknown data was tested, or an unread call was taken to return.
    pub relies: Cell<bool>,
}

/// A place past which some goroutine could not be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Gap {
    pub site: Site,
    pub cause: Cause,
    /// The instruction that lost track of what is needed there.
    pub origin: Option<Pc>,
}

impl Scope {
    pub fn of(program: &Program, entry: &Entry) -> Scope {
        let functions = program.reach(&entry.sources);
        let any = |test: fn(&Op) -> bool| {
            functions.iter().flat_map(|&id| program.body(id)).any(|it| test(&it.op))
        };
        let mut sources = entry.sources.iter().map(|&id| program.function(id));
        Scope {
            root: entry.root,
            globals: program.globals_of(&functions, |_| true),
            synchronises: sources.any(|function| function.synchronises)
                || entry.is_test && any(|op| matches!(op, Op::Go(_))),
            idles: any(ending::waits_for_ever) && any(|op| matches!(op, Op::Exit | Op::Panic)),
            tries_locks: any(|op| matches!(op, Op::TryLock(_))),
            closes: any(|op| matches!(op, Op::Close | Op::Fire)),
            counts_for_ever: any(|op| matches!(op, Op::Endless)),
            functions: functions.into_iter().collect(),
            footprints: RefCell::default(),
        }
    }
}

impl Precision {
    /// Takes in what a search has learnt, and says whether that outdates the search.
    pub fn learn(&mut self, notes: &Notes) -> bool {
        self.written.extend(notes.written.borrow().iter());
        self.widened.retain(|pc| self.alone || !notes.needed.borrow().contains(pc));
        notes.is_outdated()
    }
}

impl Notes {
    pub fn is_outdated(&self) -> bool {
        self.outdated.get() > 0
    }

    fn outdate(&self) {
        self.outdated.set(self.outdated.get().max(1));
    }

    /// The instructions that made more than `count` different numbers.
    pub fn busier_than(&self, count: usize) -> FxHashSet<Pc> {
        let values = self.values.borrow();
        values.iter().filter(|(_, made)| made.len() > count).map(|(&pc, _)| pc).collect()
    }
}

impl Semantics for Machine<'_> {
    type State = State;
    type Move = Move;

    fn initial(&self) -> State {
        self.start(None)
    }

    fn expand(&self, state: &State) -> Expansion<Move> {
        let mut offers = self.offers(state);
        self.prune_ending(state, &mut offers);
        offers.ample = self.put_ample_first(state, &mut offers);
        offers
    }

    fn successor(&self, state: &State, step: Move) -> State {
        self.apply(state, step, None)
    }

    fn is_unsafe(&self, state: &State) -> bool {
        !state.is_over && self.unsafe_action(state).is_some()
    }

    fn is_judged(&self, state: &State, waiting: &[bool]) -> bool {
        let mut threads = state.threads.iter().zip(waiting);
        !state.is_over && threads.all(|(thread, &waits)| waits || !thread.flags.dying)
    }

    fn contest(&self, state: &State, step: Move) -> Option<[Label; 2]> {
        let thread = &state.threads[step.thread];
        let Rest::Choice(branches) = thread.rest else { return None };
        let is_fair = thread.instruction(self.program).is_fair();
        (self.precision.adverse && !state.is_over && !is_fair).then_some([thread.label, branches])
    }

    fn size(&self, state: &State) -> Result<usize, Cutoff> {
        let (size, outdated) = (state.size(), self.notes.outdated.get());
        self.notes.outdated.set(outdated + usize::from(outdated > 0));
        self.notes.most_goroutines.update(|most| most.max(state.threads.len()));
        Limit::new(MAX_GOROUTINES, "goroutines").check(state.threads.len())?;
        Limit::new(MAX_SIZE, "objects and calls in one state").check(size)?;
        if outdated > GRACE { Err(Cutoff::Restart) } else { Ok(size) }
    }

    fn labels(state: &State) -> impl ExactSizeIterator<Item = Label> {
        state.threads.iter().map(|thread| thread.label)
    }

    fn restore(state: &mut State) {
        (0..).zip(&mut state.threads).for_each(|(position, thread)| thread.label = position);
        let mut end = 0;
        for object in &mut state.objects {
            (object.start, object.label) = (end, UNLABELLED);
            end += object.len;
        }
    }

    fn watch(&self, state: &mut State, thread: usize) -> bool {
        state.threads[thread].flags.watched = true;
        !self.is_cut_off(state, thread)
    }

    fn watched(state: &State) -> Option<usize> {
        state.threads.iter().position(|thread| thread.flags.watched)
    }

    /// Values travel, so any goroutine may come to help, unless nobody can.
    fn keep_helpers(&self, state: &mut State) {
        if Self::watched(state).is_some_and(|thread| self.is_cut_off(state, thread)) {
            state.threads.retain(|thread| thread.flags.watched);
            self.reduce(state);
        }
    }
}
