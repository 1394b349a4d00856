//! A lane is one variant's wired channels, with the monitors that watch them.

use super::deadline::Deadline;
use super::link::Plain;
use super::watch::Watch;
use super::wiring::{Padding, Wiring};
use crate::{Config, Definition, Error, Language, Placement, Topology, Transport, system};
use fastrand::Rng;

/// One variant's way of carrying phases.
pub(super) struct Lane {
    pub wiring: Wiring,
    pub watch: Watch,
}

/// A lane for each variant, made in shuffled order. Only the first records `config.trace`.
///
/// The master makes them unpinned. A thread that a monitor starts would otherwise inherit the pin,
/// and compete with the master however many cores are idle.
pub(super) fn lanes(
    config: &Config,
    variants: &[Definition],
    placement: &Placement,
    random: &mut Rng,
) -> Result<Vec<Lane>, Error> {
    let allowed = Topology::detect().cpus().iter().map(|cpu| cpu.id);
    system::unpin(allowed.filter(|id| config.cpus.as_ref().is_none_or(|cpus| cpus.contains(id))));
    let lanes =
        Padding::default().scatter(random, variants.len(), 64 << 10, |index, random, padding| {
            let trace = config.trace.clone().filter(|_| index == 0);
            Lane::new(&Config { trace, ..config.clone() }, &variants[index], random, padding)
        });
    system::pin(placement.cpus[0]);
    lanes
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
        Ok(Lane { wiring, watch })
    }
}
