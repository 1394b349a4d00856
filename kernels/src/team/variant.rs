//! Builds each variant's lane.

use super::lane::{Lane, Padding};
use super::link::Plain;
use crate::{Config, Error, Variant};
use fastrand::Rng;

/// The monitors of a lane.
#[derive(Default)]
pub(super) struct Watch {}

impl Watch {
    pub fn checked(&self) -> u64 {
        0
    }

    pub fn finish(self) -> Result<(), Error> {
        Ok(())
    }

    pub fn explain(self, cause: Error) -> Error {
        cause
    }
}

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
        lanes.push((index, Lane::wire(&Plain { spin: config.spin }, &config, random, &mut padding)?));
    }
    lanes.sort_by_key(|(index, _)| *index);
    Ok(lanes.into_iter().map(|(_, lane)| lane).collect())
}
