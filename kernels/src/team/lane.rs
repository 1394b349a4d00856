//! A lane is one variant's wired channels, with the monitors that watch them.

use super::deadline::Deadline;
use super::link::Plain;
use super::roles::{Carrier, Post};
use super::watch::Watch;
use super::wiring::{Padding, Wiring};
use crate::{Config, Definition, Error, Language, Topology, Transport, system};
use fastrand::Rng;

/// One variant's way of carrying phases.
pub(super) struct Lane {
    pub actions_per_phase: u64,
    pub carrier: Box<dyn Carrier>,
    /// The sides of the workers from 1 up.
    pub posts: Vec<Box<dyn Post>>,
    pub watch: Watch,
}

/// A lane for each variant, made in shuffled order. Only the first records `config.trace`.
///
/// The master, who is pinned to `home`, makes them unpinned. A thread that a monitor starts would
/// otherwise inherit the pin, and compete with the master however many cores are idle.
pub(super) fn lanes(
    config: &Config,
    variants: &[Definition],
    home: usize,
    random: &mut Rng,
) -> Result<Vec<Lane>, Error> {
    let allowed = Topology::detect().cpus().iter().map(|cpu| cpu.id);
    system::unpin(allowed.filter(|id| config.cpus.as_ref().is_none_or(|cpus| cpus.contains(id))));
    let mut order: Vec<usize> = (0..variants.len()).collect();
    random.shuffle(&mut order);
    let mut padding = Padding::default();
    let mut lanes = Vec::new();
    for index in order {
        padding.grow(random, 64 << 10);
        let trace = config.trace.clone().filter(|_| index == 0);
        let config = Config { trace, ..config.clone() };
        lanes.push((index, Lane::new(&config, &variants[index], random, &mut padding)?));
    }
    system::pin(home);
    lanes.sort_by_key(|(index, _)| *index);
    Ok(lanes.into_iter().map(|(_, lane)| lane).collect())
}

impl Lane {
    fn new(
        config: &Config,
        variant: &Definition,
        random: &mut Rng,
        padding: &mut Padding,
    ) -> Result<Lane, Error> {
        let watch = Watch::start(config, variant)?;
        let mut wiring = match (&watch.session, &variant.transport) {
            (Some(session), _) => Wiring::new(session, config, random, padding)?,
            (None, Transport::Foreign(channels)) => (channels.0)(config, random, padding)?,
            (None, _) => Wiring::new(&Plain { spin: config.spin }, config, random, padding)?,
        };
        let mut recording =
            watch.session.clone().filter(|_| variant.record || config.trace.is_some());
        for effect in variant.files(Language::Effect) {
            wiring.carrier = Box::new(Deadline::start(effect, wiring.carrier, recording.take())?);
        }
        Ok(Lane { watch, ..wiring.into() })
    }
}

/// A lane with nothing watching it yet.
impl From<Wiring> for Lane {
    fn from(Wiring { actions_per_phase, carrier, posts }: Wiring) -> Lane {
        Lane { actions_per_phase, carrier, posts, watch: Watch::default() }
    }
}
