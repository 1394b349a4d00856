//! The choices that turn a protocol file into something that can run, and the choice of engine.

use super::Protocol;
use super::compiled::{Compiled, Program};
use super::eval::Predicates;
use super::reference::Reference;
use super::run::Run;
use super::terms::Terms;
use crate::SourceError;
use serde_json::Value;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// How a protocol is run. Both engines give the same verdicts.
///
/// ```
/// use protoll_monitor::{Engine, Protocol, Session};
///
/// let overlapping = Protocol::parse("protocol main { par { a -> b: X; } and { a -> b: Y; } }")?;
/// assert_eq!(Session::builder(&overlapping).build()?.engine(), Some(Engine::Reference));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Engine {
    /// Tables, with a lock for each branch of a `par`. An action costs nanoseconds.
    Compiled,
    /// Term rewriting under one lock. It runs every protocol; an action costs microseconds.
    Reference,
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Engine::Compiled => "compiled",
            Engine::Reference => "reference",
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Setup {
    pub entry: Option<String>,
    pub params: Vec<(String, Value)>,
    pub predicates: Predicates,
    /// Whether to use the reference engine even if the protocol compiles.
    pub reference: bool,
}

/// What the runs of a protocol with one entry and parameters share.
struct Plan {
    entry: Option<String>,
    params: Vec<(String, Value)>,
    terms: Arc<Terms>,
    program: Option<Arc<Program>>,
}

/// The plans that were used last, the latest first.
#[derive(Default)]
pub(super) struct Plans(Mutex<Vec<Arc<Plan>>>);

/// Bounds the memory of a program that gives each session other parameters.
const KEPT_PLANS: usize = 16;

#[allow(clippy::large_enum_variant, reason = "a run has one")]
pub(crate) enum Runner {
    Compiled(Compiled),
    Reference(Reference),
}

impl Setup {
    /// Expands the entry. Guards may name predicates that are not registered.
    pub fn terms(&self, protocol: &Protocol) -> Result<Terms, SourceError> {
        let file = &protocol.file;
        let wanted = self.entry.as_deref().unwrap_or("main");
        let named = file.definitions.iter().position(|definition| definition.name == wanted);
        let Some(entry) =
            named.or((self.entry.is_none() && file.definitions.len() == 1).then_some(0))
        else {
            let names: Vec<_> =
                file.definitions.iter().map(|definition| &*definition.name).collect();
            let message = format!(
                "there is no protocol `{wanted}`; choose an entry from: {}",
                names.join(", ")
            );
            return Err(file.source.error(file.definitions[0].span, message));
        };
        let definition = &file.definitions[entry];
        let error =
            |what| file.source.error(definition.span, format!("`{}` {what}", definition.name));
        if let Some((name, _)) =
            self.params.iter().find(|(name, _)| !definition.params.contains(name))
        {
            return Err(error(format!("has no parameter `{name}`")));
        }
        let args = definition.params.iter().map(|param| {
            let given = self.params.iter().rfind(|(name, _)| name == param);
            given
                .map(|(_, value)| value.clone())
                .ok_or_else(|| error(format!("needs a value for its parameter `{param}`")))
        });
        Terms::expand(file.clone(), entry, args.collect::<Result<_, _>>()?, self.predicates.clone())
    }

    fn plan(&self, protocol: &Protocol) -> Result<Arc<Plan>, SourceError> {
        let mut plans = protocol.plans.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known =
            plans.iter().position(|plan| plan.entry == self.entry && plan.params == self.params);
        let plan = match known {
            Some(index) => plans.remove(index),
            None => {
                let mut terms = self.terms(protocol)?;
                terms.predicates.clear();
                let program = super::compiled::compile(&mut terms).ok().map(Program::new);
                let (entry, params) = (self.entry.clone(), self.params.clone());
                Arc::new(Plan { entry, params, terms: Arc::new(terms), program })
            }
        };
        plans.insert(0, plan.clone());
        plans.truncate(KEPT_PLANS);
        Ok(plan)
    }

    /// Starts a run on the fastest engine that can take the protocol.
    pub fn start(&self, protocol: &Protocol) -> Result<Arc<Run>, SourceError> {
        Ok(Arc::new(Run::new(self.runner(protocol)?)))
    }

    pub fn runner(&self, protocol: &Protocol) -> Result<Runner, SourceError> {
        let plan = self.plan(protocol)?;
        let file = &protocol.file;
        if let Some((name, span)) =
            file.predicates.iter().find(|(name, _)| !self.predicates.contains_key(name))
        {
            let message =
                format!("the predicate `{name}` is not registered; only a program can supply it");
            return Err(file.source.error(*span, message));
        }
        let predicates = self.predicates.clone();
        Ok(match plan.program.clone().filter(|_| !self.reference) {
            Some(program) => {
                Runner::Compiled(Compiled::new(plan.terms.clone(), &program, predicates))
            }
            None => {
                Runner::Reference(Reference::new(Terms { predicates, ..(*plan.terms).clone() }))
            }
        })
    }
}
