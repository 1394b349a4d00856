//! What each variant means: which channels its lane has, and which monitors watch them.

use super::lane::{Lane, Padding};
use super::link::Plain;
use crate::{Config, Error, Variant, Workload};
use fastrand::Rng;
use protoll_monitor::{Protocol, Session, SessionBuilder, SourceError};
use tempfile::{NamedTempFile, TempPath};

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
        let lane = match &watch.session {
            Some(session) => Lane::wire(session, &config, random, &mut padding)?,
            None => Lane::wire(&Plain { spin: config.spin }, &config, random, &mut padding)?,
        };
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

fn monitors(config: &Config) -> Result<SessionBuilder, SourceError> {
    Ok(match config.variant {
        variant if variant.follows_protocol() => {
            let file = if config.workload.has_class() { config.workload } else { Workload::Idle };
            let protocol = Protocol::parse_named(&format!("{file}.protocol"), file.protocol())?;
            Session::builder(&protocol).entry(config.protocol.name()).param("k", config.threads)
        }
        _ => Session::unchecked(),
    })
}
