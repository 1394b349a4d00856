//! An engine at work on a strict protocol or on one view, and one channel's end of it.

use super::action::{Fault, Kind};
use super::compiled::{Compiled, Route, Standing, Step};
use super::digest::Digest;
use super::explain::{Deed, Outlook};
use super::plan::Blueprint;
use super::reference::Reference;
use super::setup::{Setup, Witnessed};
use super::terms::Terms;
use crate::primitive::{Mutex, lock};
use std::sync::{Arc, PoisonError};

/// Clones share their state.
#[derive(Clone)]
pub(super) enum Machine {
    Compiled(Arc<Compiled>),
    Reference(Arc<Mutex<Rewriting>>),
}

#[repr(align(128))]
pub(super) struct Rewriting {
    pub engine: Reference,
    judged: u64,
    balance: i64,
    witnessed: Option<Witnessed>,
}

impl Machine {
    pub fn new(Blueprint { terms, tables }: Blueprint, setup: &Setup) -> Machine {
        let (predicates, witnessed) = (setup.predicates.clone(), setup.witnessed.clone());
        match tables.ok().filter(|_| !setup.reference) {
            Some(tables) => {
                Machine::Compiled(Compiled::new(terms, tables, predicates, setup.travels).into())
            }
            None => {
                let engine = Reference::new(Terms { predicates, ..Arc::unwrap_or_clone(terms) });
                let state = Rewriting { engine, judged: 0, balance: 0, witnessed };
                Machine::Reference(Arc::new(Mutex::new(state)))
            }
        }
    }

    /// The actions that it has judged, and how many more messages it has seen sent than received.
    pub fn counts(&self) -> (u64, i64) {
        match self {
            Machine::Compiled(engine) => (engine.judged(), engine.balance()),
            Machine::Reference(state) => {
                let state = lock(state);
                (state.judged, state.balance)
            }
        }
    }

    pub fn is_at_start(&self) -> bool {
        match self {
            Machine::Compiled(engine) => engine.is_at_start(),
            Machine::Reference(state) => lock(state).engine.is_at_start(),
        }
    }

    pub fn may_end(&self) -> Result<bool, Fault> {
        match self {
            Machine::Compiled(engine) => Ok(engine.standing().may_end),
            Machine::Reference(state) => lock(state).engine.may_end(),
        }
    }

    /// What may come next, or `only_owed`: without what could just as well not happen.
    pub fn outlook(&self, only_owed: bool) -> Result<Outlook, Fault> {
        match self {
            Machine::Compiled(engine) => Ok(engine.outlook(&engine.standing(), None, only_owed)),
            Machine::Reference(state) => lock(state).engine.outlook(None, only_owed),
        }
    }
}

/// Where the actions from one role to another reach one machine.
pub(super) enum End {
    Compiled(Arc<Compiled>, Route),
    Reference(Arc<Mutex<Rewriting>>),
}

impl End {
    pub fn new(machine: Machine, from: &str, to: &str) -> End {
        match machine {
            Machine::Compiled(engine) => End::Compiled(engine.clone(), engine.route(from, to)),
            Machine::Reference(state) => End::Reference(state),
        }
    }

    pub fn machine(&self) -> Machine {
        match self {
            End::Compiled(engine, _) => Machine::Compiled(engine.clone()),
            End::Reference(state) => Machine::Reference(state.clone()),
        }
    }

    #[inline]
    pub fn route(&self) -> Option<&Route> {
        if let End::Compiled(_, route) = self { Some(route) } else { None }
    }

    /// Whether the digest is not enough to judge an action.
    pub fn needs_message(&self, kind: Kind, digest: &Digest) -> bool {
        self.route().is_none_or(|route| route.way(kind, digest).needs_value(digest))
    }

    /// Takes `deed` if the machine allows it and then `gate` does. `counts` says whether an outcome
    /// adds to the actions judged.
    pub fn take(
        &self,
        (deed, digest): (Deed<'_>, &Digest),
        counts: fn(&Step<'_>) -> bool,
        gate: &mut dyn FnMut() -> bool,
    ) -> Step<'_> {
        let mut state = match self {
            End::Compiled(engine, route) => {
                return engine.take(&route.action(deed.kind, digest, deed.value), counts, gate);
            }
            End::Reference(state) => lock(state),
        };
        let step = match state.engine.prepare(deed) {
            Err(fault) => Step::Fault(fault),
            Ok(None) => Step::Refused(None),
            Ok(Some(_)) if !gate() => Step::Vetoed,
            Ok(Some(mut successor)) => {
                if let Some(witnessed) = &state.witnessed {
                    let mut witnessed = witnessed.lock().unwrap_or_else(PoisonError::into_inner);
                    witnessed.extend(successor.taken.drain(..));
                }
                state.engine.commit(successor);
                state.balance +=
                    (deed.kind == Kind::Send) as i64 - (deed.kind == Kind::Recv) as i64;
                Step::Taken
            }
        };
        state.judged += counts(&step) as u64;
        step
    }

    /// Forgets the conversation that `deed` belongs to, if it is open. One whose key is a role's
    /// index counts only if `over_roles` do.
    pub fn forget(&self, (deed, digest): (Deed<'_>, &Digest), over_roles: bool) -> Step<'_> {
        match self {
            End::Compiled(engine, route) => {
                engine.forget(&route.action(deed.kind, digest, deed.value), over_roles)
            }
            End::Reference(state) => match lock(state).engine.forget(deed, over_roles) {
                Ok(true) => Step::Taken,
                _ => Step::Refused(None),
            },
        }
    }

    /// Notes a receive that was refused and happens all the same.
    pub fn skip(&self, digest: &Digest) {
        match self {
            End::Compiled(_, route) => route.skip(digest),
            End::Reference(state) => lock(state).balance -= 1,
        }
    }

    /// What was allowed instead of `deed`, and whether only the strict order of receives forbade it.
    pub fn explain(
        &self,
        (deed, digest): (Deed<'_>, &Digest),
        standing: Option<Box<Standing>>,
        is_strict: bool,
    ) -> Result<(Outlook, bool), Fault> {
        let may_await = is_strict && deed.kind != Kind::Recv;
        match self {
            End::Compiled(engine, route) => {
                let standing = standing.map_or_else(|| engine.standing(), |standing| *standing);
                let action = route.action(deed.kind, digest, deed.value);
                let awaits = may_await && engine.awaits_receives(&standing, &action);
                Ok((engine.outlook(&standing, Some(&action), false), awaits))
            }
            End::Reference(state) => {
                let engine = &mut lock(state).engine;
                let outlook = engine.outlook(Some(deed), false)?;
                Ok((outlook, may_await && engine.awaits_receives(deed).unwrap_or(false)))
            }
        }
    }
}
