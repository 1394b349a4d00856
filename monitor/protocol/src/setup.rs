//! The choices that turn a protocol file into something that can run, and the choice of engine.

use super::Protocol;
use super::compiled::Obstacle;
use super::eval::Predicates;
use super::plan::Plan;
use super::reference::Taken;
use super::terms::Terms;
use crate::SourceError;
use rustc_hash::FxHashSet;
use serde_json::Value;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// How a protocol is run. Both engines give the same verdicts.
///
/// ```
/// use protoll_monitor::{Engine, Protocol, Session};
///
/// let overlapping = Protocol::parse("protocol main { par { a -> b: X; } and { a -> b: _; } }")?;
/// assert_eq!(Session::builder(&overlapping).build()?.engine(), Some(Engine::Reference));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Engine {
    /// Tables, with a lock for each branch of a `par` and for each view. An action costs nanoseconds.
    Compiled,
    /// Term rewriting under one lock, or one for each view. It runs every protocol; an action costs microseconds.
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
pub struct Setup {
    pub entry: Option<String>,
    pub params: Vec<(String, Value)>,
    pub predicates: Predicates,
    /// The roles of this process, if it does not play them all.
    pub plays: Vec<String>,
    /// Whether to use the reference engine even if the protocol compiles.
    pub reference: bool,
    /// Whether states may travel with their messages. That pays only if most actions take a shortcut,
    /// and it rules out `resync`.
    pub travels: bool,
    /// Where the reference engine notes the statements that actions match.
    pub witnessed: Option<Witnessed>,
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Setup { entry, params, .. } = self;
        f.debug_struct("Setup")
            .field("entry", entry)
            .field("params", params)
            .finish_non_exhaustive()
    }
}

/// The methods of a builder that has a field `setup`: where to `start`, and how to `run`.
#[doc(hidden)]
#[macro_export]
macro_rules! setup_methods {
    (start) => {
        /// Starts at the protocol called `name`. The default is `main`, or the only one in the file.
        pub fn entry(mut self, name: &str) -> Self {
            self.setup.entry = Some(name.to_owned());
            self
        }

        /// Gives a parameter of the entry its value. A role or a label is given as a string.
        pub fn param(mut self, name: &str, value: impl Into<$crate::Value>) -> Self {
            self.setup.params.push((name.to_owned(), value.into()));
            self
        }
    };
    (start, run) => {
        $crate::setup_methods!(start);

        /// Registers a predicate that guards may call. It may run under a channel's lock, and more
        /// than once for a message, so it should be quick and pure. If it uses the session and so
        /// waits for itself, it panics.
        pub fn predicate(
            mut self,
            name: &str,
            test: impl Fn(&[$crate::Value]) -> bool + Send + Sync + 'static,
        ) -> Self {
            self.setup.predicates.insert(name.to_owned(), std::sync::Arc::new(test));
            self
        }

        /// Runs the protocol on the reference engine even if it compiles, to cross-check or price it.
        pub fn reference_engine(mut self) -> Self {
            self.setup.reference = true;
            self
        }
    };
}

pub type Witnessed = Arc<Mutex<FxHashSet<Taken>>>;

/// The plans that were used last, the latest first, each with its entry and parameters.
#[derive(Default)]
pub(super) struct Plans(Mutex<Vec<(Start, Arc<Plan>)>>);

type Start = (Option<String>, Vec<(String, Value)>);

/// Bounds the memory of a program that gives each session other parameters.
const KEPT_PLANS: usize = 16;

impl Setup {
    /// Expands the entry for a static check. Guards may name predicates that are not registered.
    pub fn unrolled(&self, protocol: &Protocol) -> Result<Terms, SourceError> {
        self.expand(protocol, true)
    }

    /// The terms that a run would have, and why it would use the reference engine, if it would.
    pub fn whole(
        &self,
        protocol: &Protocol,
    ) -> Result<(Arc<Terms>, Option<Obstacle>), SourceError> {
        self.plan(protocol).map(|plan| (plan.whole.terms.clone(), plan.obstacle))
    }

    fn expand(&self, protocol: &Protocol, is_unrolled: bool) -> Result<Terms, SourceError> {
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
        Terms::expand(file.clone(), entry, args.collect::<Result<_, _>>()?, is_unrolled)
    }

    pub(super) fn plan(&self, protocol: &Protocol) -> Result<Arc<Plan>, SourceError> {
        let mut plans = protocol.plans.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = (self.entry.clone(), self.params.clone());
        let plan = match plans.iter().position(|(known, _)| *known == start) {
            Some(index) => plans.remove(index).1,
            None => Arc::new(Plan::new(self.expand(protocol, false)?)?),
        };
        plans.insert(0, (start, plan.clone()));
        plans.truncate(KEPT_PLANS);
        Ok(plan)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_run_with_the_same_parameters_compiles_nothing() {
        let protocol =
            Protocol::parse("protocol p(k) { par i in 0..k { m -> w[i]: X; } }").unwrap();
        let plan = |protocol: &Protocol, k: u32| {
            let setup = Setup { params: vec![("k".into(), k.into())], ..Setup::default() };
            setup.plan(protocol).unwrap()
        };
        let (first, other) = (plan(&protocol, 2), plan(&protocol, 3));
        assert!(Arc::ptr_eq(&first, &plan(&protocol.clone(), 2)));
        assert!(!Arc::ptr_eq(&first, &other));
    }
}
