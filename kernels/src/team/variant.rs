//! What each variant means: which channels its lane has, and which monitors watch them.

use super::deadline::{self, Deadline};
use super::lane::{Lane, Padding};
use super::link::Plain;
use super::roles::Role;
use crate::{Config, Error, Variant, Workload};
use fastrand::Rng;
use protoll_monitor::property::{hml::Hml, ltl::Ltl};
use protoll_monitor::trace::Op;
use protoll_monitor::{Protocol, Session, SessionBuilder, SourceError};
use tempfile::{NamedTempFile, TempPath};

const LTL: &str = include_str!("../../properties/answered.ltl");
const HML: &str = include_str!("../../properties/numbered.hml");

/// A lane for each variant, made in shuffled order. Only the first records `config.trace`.
pub(super) fn lanes(
    config: &Config,
    variants: &[Variant],
    random: &mut Rng,
) -> Result<Vec<Lane>, Error> {
    let mut order: Vec<usize> = (0..variants.len()).collect();
    random.shuffle(&mut order);
    let mut padding = Padding::default();
    let mut lanes = Vec::new();
    for index in order {
        padding.grow(random, 64 << 10);
        let trace = config.trace.clone().filter(|_| index == 0);
        let config = Config { variant: variants[index], trace, ..config.clone() };
        let watch = Watch::start(&config)?;
        let mut lane = match &watch.session {
            Some(session) => Lane::wire(session, &config, random, &mut padding)?,
            None => Lane::wire(&Plain { spin: config.spin }, &config, random, &mut padding)?,
        };
        if config.variant == Variant::Timed {
            let recording = watch.session.clone().filter(|_| config.trace.is_some());
            lane.carrier = Box::new(Deadline::start(deadline::EFFECT, lane.carrier, recording)?);
        }
        lanes.push((index, Lane { watch, ..lane }));
    }
    lanes.sort_by_key(|(index, _)| *index);
    Ok(lanes.into_iter().map(|(_, lane)| lane).collect())
}

/// A lane's session, if it has one.
#[derive(Default)]
pub(super) struct Watch {
    pub session: Option<Session>,
    /// The trace of a `recorded` run that nobody asked to keep. It is deleted on drop.
    _scratch: Option<TempPath>,
}

impl Watch {
    pub fn start(config: &Config) -> Result<Watch, Error> {
        if !config.variant.has_session() {
            return Ok(Watch::default());
        }
        let scratch = (config.variant == Variant::Recorded && config.trace.is_none())
            .then(|| NamedTempFile::with_prefix("protoll-").map(NamedTempFile::into_temp_path))
            .transpose()
            .map_err(|error| Error::Invalid(format!("cannot make a temporary trace: {error}")))?;
        let mut builder = monitors(config).map_err(|error| Error::from_session(error.into()))?;
        if let Some(path) = config.trace.as_deref().or(scratch.as_deref()) {
            builder = builder.record(path);
        }
        let session = builder.spin(config.spin).build().map_err(Error::from_session)?;
        // A maxHML monitor starts at its role's spawn, in a live session and in a trace.
        if config.variant == Variant::Hml {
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
    pub fn finish(self) -> Result<(), Error> {
        self.session.map_or(Ok(()), |session| session.finish().map_err(Error::from_session))
    }
}

fn spawn(worker: usize) -> Op<'static> {
    let [parent, child] = [Role::Master, Role::Worker(worker)].map(|role| role.to_string());
    Op::spawn(parent, child, Some("team:worker".into()), Vec::new())
}

fn monitors(config: &Config) -> Result<SessionBuilder, SourceError> {
    Ok(match config.variant {
        variant if variant.follows_protocol() => {
            let file = if config.workload.has_class() { config.workload } else { Workload::Idle };
            let protocol = Protocol::parse_named(&format!("{file}.protocol"), file.protocol())?;
            Session::builder(&protocol).entry(config.protocol.name()).param("k", config.threads)
        }
        Variant::Ltl => {
            Session::unchecked().inline(Ltl::parse_named("answered.ltl", LTL)?.monitor())
        }
        Variant::Hml => {
            Session::unchecked().inline(Hml::parse_named("numbered.hml", HML)?.monitor())
        }
        _ => Session::unchecked(),
    })
}
