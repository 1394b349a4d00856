//! Turns a variant's definition into its session, with the monitors that watch it.

use super::roles::Role;
use crate::{Check, Config, Definition, Error, Language, Specification};
use protoll_monitor::property::{hml::Hml, lock_order::LockOrderMonitor, ltl::Ltl, timed::Effect};
use protoll_monitor::trace::Op;
use protoll_monitor::{Checker, Protocol, Session, SessionBuilder, SourceError};
use tempfile::{NamedTempFile, TempPath};

/// A lane's session, if it has one.
#[derive(Default)]
pub(super) struct Watch {
    pub session: Option<Session>,
    /// The trace of a run that nobody asked to keep. It is deleted on drop.
    _scratch: Option<TempPath>,
}

impl Watch {
    pub fn start(config: &Config, variant: &Definition) -> Result<Watch, Error> {
        if !variant.has_session() {
            return Ok(Watch::default());
        }
        let scratch = (variant.record && config.trace.is_none())
            .then(|| NamedTempFile::with_prefix("protoll-").map(NamedTempFile::into_temp_path))
            .transpose()
            .map_err(|error| Error::Invalid(format!("cannot make a temporary trace: {error}")))?;
        let mut builder = monitors(config, variant)?;
        if let Some(path) = config.trace.as_deref().or(scratch.as_deref()) {
            builder = builder.record(path);
        }
        if let Some(spin) = config.spin {
            builder = builder.spin(spin);
        }
        let session = builder.build().map_err(Error::from_session)?;
        // A maxHML monitor starts at its role's spawn, in a live session and in a trace.
        if variant.files(Language::Hml).next().is_some() {
            let mut spawns = (0..config.threads).map(spawn);
            spawns.try_for_each(|op| session.emit(op)).map_err(Error::from_session)?;
        }
        Ok(Watch { session: Some(session), _scratch: scratch })
    }

    /// The actions judged so far.
    pub fn checked(&self) -> u64 {
        self.session.as_ref().map_or(0, Session::checked)
    }

    /// An error unless the monitors allow the run to end here.
    pub fn finish(&self) -> Result<(), Error> {
        self.session.as_ref().map_or(Ok(()), |it| it.finish().map_err(Error::from_session))
    }
}

fn spawn(worker: usize) -> Op<'static> {
    let [parent, child] = [Role::Master, Role::Worker(worker)].map(|role| role.to_string());
    Op::spawn(parent, child, Some("team:worker".into()), Vec::new())
}

/// Refuses a specification that cannot be read, or started for this run.
pub(crate) fn check_files(config: &Config, variant: &Definition) -> Result<(), Error> {
    for check in &variant.checks {
        let Check::File(file) = check else { continue };
        match file.language {
            Language::Protocol => drop(Start::of_file(config, file)?),
            Language::Ltl => drop(Ltl::parse_named(&file.file, &file.text)?),
            Language::Hml => drop(Hml::parse_named(&file.file, &file.text)?),
            Language::Effect => drop(Effect::parse_named(&file.file, &file.text)?.monitor()?),
        }
    }
    Ok(())
}

fn monitors(config: &Config, variant: &Definition) -> Result<SessionBuilder, SourceError> {
    let mut protocols = Vec::new();
    let mut checkers: Vec<Box<dyn Checker>> = Vec::new();
    for check in &variant.checks {
        match check {
            Check::OwnProtocol => protocols.push(Start::of_workload(config, "")?),
            Check::OwnCausalProtocol => protocols.push(Start::of_workload(config, "causal_")?),
            Check::File(found @ Specification { file, language, text }) => match language {
                Language::Protocol => protocols.push(Start::of_file(config, found)?),
                Language::Ltl => checkers.push(Box::new(Ltl::parse_named(file, text)?.monitor())),
                Language::Hml => checkers.push(Box::new(Hml::parse_named(file, text)?.monitor())),
                // An effect watches the lane's phases, and no action.
                Language::Effect => {}
            },
            Check::LockOrder => checkers.push(Box::new(LockOrderMonitor::new())),
            Check::Foreign(make) => checkers.push(make()),
        }
    }
    // A session runs one protocol itself, inline and on the fastest engine. Any other is a checker.
    let mut protocols = protocols.into_iter();
    let own = if variant.outline || variant.reference_engine { None } else { protocols.next() };
    for start in protocols {
        checkers.push(start.checker(variant.reference_engine)?);
    }
    let builder = own.map_or_else(Session::unchecked, |start| start.session());
    let attach = if variant.outline { SessionBuilder::outline } else { SessionBuilder::inline };
    Ok(checkers.into_iter().fold(builder, attach))
}

/// A protocol, where it starts, and its parameter.
struct Start {
    protocol: Protocol,
    entry: Option<String>,
    k: Option<usize>,
}

impl Start {
    /// At the entry that is named by `prefix` and the shape.
    fn of_workload(config: &Config, prefix: &str) -> Result<Start, SourceError> {
        let (file, text) = config.workload.protocol_file();
        Ok(Start {
            protocol: Protocol::parse_named(file, text)?,
            entry: Some(format!("{prefix}{}", config.protocol)),
            k: Some(config.threads),
        })
    }

    /// A user's file need not have an entry for each shape, nor the parameter `k`.
    fn of_file(config: &Config, file: &Specification) -> Result<Start, SourceError> {
        let protocol = Protocol::parse_named(&file.file, &file.text)?;
        let (all, shape) = (&protocol.file.definitions, config.protocol.to_string());
        let named = |name: &str| all.iter().find(|it| it.name == name);
        let first = named(&shape).or(named("main")).or(all.first());
        let k = first.is_some_and(|it| it.params.contains(&"k".into())).then_some(config.threads);
        let start = Start { entry: named(&shape).map(|it| it.name.clone()), k, protocol };
        start.checker(true).map(|_| start)
    }

    fn session(&self) -> SessionBuilder {
        let builder = Session::builder(&self.protocol);
        let builder = self.entry.iter().fold(builder, |it, entry| it.entry(entry));
        self.k.iter().fold(builder, |it, &k| it.param("k", k))
    }

    fn checker(&self, reference_engine: bool) -> Result<Box<dyn Checker>, SourceError> {
        let builder = self.protocol.monitor();
        let builder = self.entry.iter().fold(builder, |it, entry| it.entry(entry));
        let builder = self.k.iter().fold(builder, |it, &k| it.param("k", k));
        Ok(Box::new(if reference_engine { builder.reference_engine() } else { builder }.build()?))
    }
}
