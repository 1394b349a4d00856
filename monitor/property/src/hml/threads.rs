//! The monitors of the threads that a `with` has matched.

use super::explain;
use super::expr::Scope;
use super::rewrite::{State, owe};
use super::script::{Script, Seen};
use super::term::Term;
use super::watch::{Ended, HISTORY, Watch};
use crate::clauses::is_false;
use crate::limit::Limit;
use crate::name::Name;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// How many monitors that have ended are kept, to explain theirs.
const KEPT: usize = 4;
const THREADS: &Limit = &Limit::new(10_000, "monitored threads at one time");

/// Why a step ends the whole check.
pub(super) enum Stop {
    No(Box<Watch>),
    /// It went past a limit, or met an [obstacle](Script::obstacle).
    Unknown(String),
}

impl From<&'static Limit> for Stop {
    fn from(limit: &'static Limit) -> Stop {
        Stop::Unknown(format!("the monitor went past {limit}"))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Threads {
    pub script: Arc<Script>,
    pub running: FxHashMap<Name, Vec<Watch>>,
    pub ended: Ended,
}

impl Threads {
    /// Starts the monitors of `child`, and gives them its first event.
    pub fn start(&mut self, child: &Name, init: Seen<'_>) -> Result<(), Stop> {
        self.abandon(child);
        let (own, act) = (Term::Text(child.clone()), init.to_act());
        if let [Term::Text(entry), args @ ..] = init.body.terms()
            && self.ended.entries.len() < HISTORY
            && !entry.is("")
        {
            self.ended.entries.insert(format!("{:.60}/{}", entry.to_string(), args.len()));
        }
        for (index, spec) in self.script.specs.iter().enumerate() {
            // Nobody can tell whether an argument that was left out would match.
            if spec.is_about(init.body) {
                self.script.obstacle(init).map_or(Ok(()), |why| Err(Stop::Unknown(why)))?;
            }
            let mut scope = Scope::new(&[], 0);
            if spec.with.bind(&mut scope, &own, &act) && spec.with.allows(&scope) {
                self.ended.matched.insert(index);
                let mut state = State::new();
                owe(&self.script, spec.root, &scope, &mut state);
                let watch =
                    Watch { state, history: Vec::new(), steps: 0, own: own.clone(), spec: index };
                self.running.entry(child.clone()).or_default().push(watch);
            }
            scope.within_limits()?;
        }
        self.deliver(child, init)?;
        Ok(THREADS.admit(self.running.len())?)
    }

    pub fn deliver(&mut self, thread: &Name, act: Seen<'_>) -> Result<(), Stop> {
        let Some(watches) = self.running.get_mut(thread) else { return Ok(()) };
        self.script.obstacle(act).map_or(Ok(()), |why| Err(Stop::Unknown(why)))?;
        let mut any_decided = false;
        for watch in watches {
            any_decided |= watch.prepare(&self.script, act)?;
            watch.commit();
        }
        if any_decided { self.settle(thread) } else { Ok(()) }
    }

    /// Takes away the monitors of `thread` that have decided.
    #[cold]
    fn settle(&mut self, thread: &Name) -> Result<(), Stop> {
        let mut settled = Ok(());
        for watch in self.running.remove(thread).unwrap_or_default() {
            if is_false(&watch.state) {
                settled = settled.and(Err(Stop::No(Box::new(watch))));
            } else if watch.state.is_empty() {
                self.end(watch);
            } else {
                self.running.entry(thread.clone()).or_default().push(watch);
            }
        }
        settled
    }

    /// Ends the monitors of a thread that will see no more events.
    pub fn abandon(&mut self, thread: &Name) {
        for watch in self.running.remove(thread).unwrap_or_default() {
            self.end(watch);
        }
    }

    fn end(&mut self, watch: Watch) {
        if watch.state.is_empty() && !self.script.specs[watch.spec].is_branching {
            self.ended.said_yes += 1;
            self.ended.unmatched += u64::from(explain::is_unmatched(&self.script, &watch));
        } else {
            self.ended.undecided += 1;
        }
        if self.ended.first.len() < KEPT {
            self.ended.first.push(watch);
        }
    }

    /// Whether `act` would bring some monitor of `thread` to a verdict.
    pub fn would_decide(&mut self, thread: &Name, act: Seen<'_>) -> bool {
        let mut watches = self.running.get_mut(thread).into_iter().flatten();
        watches.any(|watch| watch.prepare(&self.script, act) == Ok(true))
    }
}
