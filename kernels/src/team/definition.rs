//! What a variant is made of. The built-in variants, a plan's and a user's are all [`Definition`]s.

use super::foreign::Channels;
use crate::{Error, Variant};
use protoll_monitor::Checker;
use std::sync::Arc;

/// A variant's part in a study, which decides what it is compared with and whether it is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// The same work without channels. It cannot be interleaved, and is not judged.
    Reference,
    /// What every other variant is compared with.
    Baseline,
    /// A second baseline. Its ratio is the noise floor, and is not judged.
    Control,
    /// The baseline with a known cost added, which tests the method.
    Planted,
    /// What a monitor runs on. Monitors are compared with it too.
    Unchecked,
    /// Something that checks or records.
    Monitor,
    /// Another way to do the work, which is compared with the baseline alone.
    Alternative,
}

/// What the threads talk through.
#[derive(Clone)]
pub enum Transport {
    /// Nothing: a rayon pool runs each phase.
    Pool,
    /// Crossbeam's channels.
    Plain,
    /// The channels of a session.
    Session,
    /// A user's channels.
    Foreign(Channels),
}

/// A known cost, spent in a busy wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waste {
    /// 2% of every step.
    Even,
    /// 10% of the time, after one step in 32.
    Pauses,
}

/// The language of a specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// A protocol.
    Protocol,
    /// Linear temporal logic.
    Ltl,
    /// maxHML.
    Hml,
    /// A timed effect, of which each phase ends an instant.
    Effect,
}

/// The text of a specification file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Specification {
    /// The name that messages give it.
    pub file: String,
    /// Its language.
    pub language: Language,
    /// Its text.
    pub text: Arc<str>,
}

impl Language {
    /// The language that a file's extension names, in any letter case.
    pub fn of(file: &str) -> Result<Language, Error> {
        match file.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).as_deref() {
            Some("protocol") => Ok(Language::Protocol),
            Some("ltl") => Ok(Language::Ltl),
            Some("hml") => Ok(Language::Hml),
            Some("effect") => Ok(Language::Effect),
            _ => Err(Error::Invalid(format!(
                "cannot tell what {file} is; expected a .protocol, .ltl, .hml or .effect file"
            ))),
        }
    }
}

/// Something that judges a session's actions.
#[derive(Clone)]
pub enum Check {
    /// The workload's own protocol.
    OwnProtocol,
    /// The same, from its causal entry.
    OwnCausalProtocol,
    /// A specification file.
    File(Specification),
    /// The lock-order monitor.
    LockOrder,
    /// A user's checker, made anew for each run.
    Foreign(Arc<dyn Fn() -> Box<dyn Checker> + Send + Sync>),
}

/// One variant. Only the [`Transport::Session`] has checks, and can record.
#[derive(Clone)]
#[non_exhaustive]
pub struct Definition {
    /// The name that messages give it.
    pub name: String,
    /// Its part in a study.
    pub part: Part,
    /// What its threads talk through.
    pub transport: Transport,
    /// The cost that is planted in it.
    pub waste: Option<Waste>,
    /// What judges its actions.
    pub checks: Vec<Check>,
    /// Whether the checks run on threads of their own.
    pub outline: bool,
    /// Whether protocols run on the reference engine.
    pub reference_engine: bool,
    /// Whether every action is written to a trace.
    pub record: bool,
}

impl Definition {
    /// A variant with nothing attached.
    pub fn new(name: &str, part: Part, transport: Transport) -> Definition {
        Definition {
            name: name.to_owned(),
            part,
            transport,
            waste: None,
            checks: Vec::new(),
            outline: false,
            reference_engine: false,
            record: false,
        }
    }

    /// Whether part of its work is on a thread outside the team. That slows both variants of an
    /// interleaved run alike, so only whole runs can show its cost.
    pub fn works_in_background(&self) -> bool {
        self.outline || self.record
    }

    pub(crate) fn has_session(&self) -> bool {
        matches!(self.transport, Transport::Session)
    }

    /// Whether a protocol judges it, which must then see every phase outside the steps.
    pub fn follows_protocol(&self) -> bool {
        let is_own = |check: &Check| matches!(check, Check::OwnProtocol | Check::OwnCausalProtocol);
        self.checks.iter().any(is_own) || self.files(Language::Protocol).next().is_some()
    }

    /// Whether it calls a user's code, which may never return.
    pub(crate) fn is_foreign(&self) -> bool {
        let is_foreign = |check: &Check| matches!(check, Check::Foreign(_));
        matches!(self.transport, Transport::Foreign(_)) || self.checks.iter().any(is_foreign)
    }

    pub(crate) fn files(&self, language: Language) -> impl Iterator<Item = &Specification> {
        self.checks.iter().filter_map(move |check| match check {
            Check::File(file) if file.language == language => Some(file),
            _ => None,
        })
    }
}

impl Variant {
    /// What it is made of.
    pub fn definition(self) -> Definition {
        let new = |part, transport| Definition::new(self.name(), part, transport);
        let planted =
            |waste| Definition { waste: Some(waste), ..new(Part::Planted, Transport::Plain) };
        let monitor =
            |check| Definition { checks: vec![check], ..new(Part::Monitor, Transport::Session) };
        macro_rules! property {
            ($language:ident $file:literal) => {
                monitor(Check::File(Specification {
                    file: $file.into(),
                    language: Language::$language,
                    text: include_str!(concat!("../../properties/", $file)).into(),
                }))
            };
        }
        match self {
            Variant::Rayon => new(Part::Reference, Transport::Pool),
            Variant::Baseline => new(Part::Baseline, Transport::Plain),
            Variant::Unchecked => new(Part::Unchecked, Transport::Session),
            Variant::Monitored => monitor(Check::OwnProtocol),
            Variant::Causal => monitor(Check::OwnCausalProtocol),
            Variant::Control => new(Part::Control, Transport::Plain),
            Variant::Delayed => planted(Waste::Even),
            Variant::Paused => planted(Waste::Pauses),
            Variant::Ltl => property!(Ltl "answered.ltl"),
            Variant::Hml => property!(Hml "numbered.hml"),
            Variant::Recorded => Definition { record: true, ..monitor(Check::OwnProtocol) },
            Variant::Timed => property!(Effect "punctual.effect"),
        }
    }
}
