//! The two ways to run a workload: whole, or with two variants taking turns.

use crate::guard::{self, Heartbeat};
use crate::{Config, Definition, Error, Outcome, Sample, Transport, team};
use std::sync::Arc;

/// Runs a workload once, on new pinned threads and new channels. The calling thread only waits.
///
/// ```
/// use protoll_kernels::{Config, Workload};
///
/// let outcome = protoll_kernels::run(&Config::new(Workload::Is))?;
/// assert!(outcome.verified);
/// assert_eq!(outcome.checked, outcome.actions);
/// # Ok::<(), protoll_kernels::Error>(())
/// ```
pub fn run(config: &Config) -> Result<Outcome, Error> {
    measure(config, &[config.variant.definition()]).map(|(outcome, _)| outcome)
}

/// As [`run`], with one variant or two in place of [`Config::variant`]. It gives a sample for each.
///
/// Two variants take turns on the same threads and data. Steps are taken in pairs, one for each
/// variant in random order. Where a channel lies in memory biases all steps of a run alike, so a run
/// is only one sample: give each its own seed.
///
/// If the run is stuck past its deadline, its threads and their data are left behind.
///
/// ```
/// use protoll_kernels::{Config, Variant, Workload};
///
/// let variants = [Variant::Monitored, Variant::Baseline].map(Variant::definition);
/// let (_, samples) = protoll_kernels::measure(&Config::new(Workload::Solo), &variants)?;
/// assert_eq!(samples[0].actions, samples[1].actions);
/// println!("monitored / baseline = {:.2}", samples[0].step_seconds / samples[1].step_seconds);
/// # Ok::<(), protoll_kernels::Error>(())
/// ```
pub fn measure(config: &Config, variants: &[Definition]) -> Result<(Outcome, Vec<Sample>), Error> {
    assert!(matches!(variants.len(), 1 | 2), "a run has one variant or two");
    config.admit(&variants[0])?;
    let pool = variants.iter().find(|variant| matches!(variant.transport, Transport::Pool));
    if let Some(Definition { name, .. }) = pool.filter(|_| variants.len() > 1) {
        return Err(Error::Invalid(format!("the {name} variant is measured only in whole runs")));
    }
    let Some(deadline) = config.deadline else { return execute(config, variants, None) };
    let suspect =
        &variants.iter().find(|variant| variant.is_foreign()).unwrap_or(&variants[0]).name;
    let (config, variants) = (config.clone(), variants.to_vec());
    guard::within(deadline, &[suspect], move |heartbeat| {
        execute(&config, &variants, Some(heartbeat))
    })
}

fn execute(
    config: &Config,
    variants: &[Definition],
    heartbeat: Option<Arc<Heartbeat>>,
) -> Result<(Outcome, Vec<Sample>), Error> {
    let (solution, mut outcome, samples) =
        team::run(config, variants, &config.placement()?, |team| {
            team.heartbeat = heartbeat;
            config.workload.run(team, config)
        })?;
    let kernel = config.workload.describe(config.class, config.threads);
    let operations = kernel.map_or(outcome.actions as f64, |it| it.operations);
    outcome.mops = operations / outcome.seconds / 1e6;
    (outcome.verified, outcome.answer) = (solution.verified, solution.answer);
    Ok((outcome, samples))
}
