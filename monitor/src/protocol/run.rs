//! One run of a protocol, whichever engine takes it.

use super::action::{Fault, Standing};
use super::compiled::{Compiled, Region};
use super::port::Port;
use super::reference::Reference;
use super::setup::{Engine, Runner};
use super::terms::Terms;
use crate::primitive::{Mutex, lock};
use rustc_hash::FxHashMap;
use std::sync::Arc;

#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub(super) enum Machine {
    Compiled(Compiled),
    /// With the number of actions that it has judged.
    Reference(Mutex<(Reference, u64)>),
}

/// The state of a protocol while a program or a trace runs through it.
pub(crate) struct Run {
    pub(super) machine: Machine,
    /// How many ports count their messages in each region, by its address.
    tenants: Mutex<FxHashMap<usize, usize>>,
}

#[allow(dead_code)]
impl Run {
    pub(super) fn new(runner: Runner) -> Run {
        let machine = match runner {
            Runner::Compiled(engine) => Machine::Compiled(engine),
            Runner::Reference(engine) => Machine::Reference(Mutex::new((engine, 0))),
        };
        Run { machine, tenants: Mutex::default() }
    }

    pub fn engine(&self) -> Engine {
        match self.machine {
            Machine::Compiled(_) => Engine::Compiled,
            Machine::Reference(_) => Engine::Reference,
        }
    }

    /// Catches a misspelt role where the program names it, and not at its first action.
    pub fn check_role(&self, role: &str) -> Result<(), String> {
        self.with_terms(|terms| {
            let roles = terms.roles.all();
            if !terms.complete || terms.roles.find(role).is_some() {
                return Ok(());
            }
            let more = if roles.len() > 8 { ", …" } else { "" };
            let (file, known) = (terms.file.source.name(), roles[..roles.len().min(8)].join(", "));
            Err(format!("{file} has no role `{role}`; its roles are: {known}{more}"))
        })
    }

    /// The way in for all actions from one role to another.
    pub fn port(self: &Arc<Self>, from: &str, to: &str) -> Port {
        Port::new(self, from, to)
    }

    /// Where a new port whose home is `home` counts its messages in flight.
    pub(super) fn counter(&self, home: &Arc<Region>) -> (Arc<Region>, usize) {
        let mut tenants = lock(&self.tenants);
        let taken = tenants.entry(Arc::as_ptr(home).addr()).or_default();
        *taken += 1;
        if *taken <= home.in_flight.len() { (home.clone(), *taken - 1) } else { Default::default() }
    }

    pub fn may_end(&self) -> Result<bool, Fault> {
        Ok(self.standing()?.may_end)
    }

    /// The report of a run that stops here, unless it may.
    pub fn unfinished(&self, notes: Vec<String>) -> Result<Option<String>, Fault> {
        let standing = self.standing()?;
        Ok((!standing.may_end).then(|| self.with_terms(|terms| standing.unfinished(terms, notes))))
    }

    /// What may come next.
    pub(super) fn pending(&self) -> Result<String, Fault> {
        let standing = self.standing()?;
        Ok(self.with_terms(|terms| standing.pending(terms)))
    }

    /// The actions judged so far, refused ones too.
    pub fn judged(&self) -> u64 {
        match &self.machine {
            Machine::Compiled(engine) => engine.judged(),
            Machine::Reference(engine) => lock(engine).1,
        }
    }

    fn standing(&self) -> Result<Standing, Fault> {
        match &self.machine {
            Machine::Compiled(engine) => Ok(engine.standing()),
            Machine::Reference(engine) => lock(engine).0.standing(),
        }
    }

    pub(super) fn with_terms<T>(&self, work: impl FnOnce(&Terms) -> T) -> T {
        match &self.machine {
            Machine::Compiled(engine) => work(&engine.terms),
            Machine::Reference(engine) => work(&lock(engine).0.terms),
        }
    }
}
