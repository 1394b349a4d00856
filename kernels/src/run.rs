//! The two ways to run a workload: whole, or with two variants taking turns.

use crate::guard::{self, Pulse};
use crate::{Config, Definition, Error, Interleaved, Outcome, Sample, Transport, Variant};
use crate::{idle, team};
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

/// Runs a workload once, with `config.variant` and `against` taking turns on the same threads and data.
///
/// Steps are taken in pairs, one for each variant in random order. The result is one sample for each
/// variant, since where a channel lies in memory biases all steps of a run alike. Give each run its own seed.
///
/// ```
/// use protoll_kernels::{Config, Variant, Workload};
///
/// let paired = protoll_kernels::interleave(&Config::new(Workload::Solo), Variant::Baseline)?;
/// assert_eq!(paired.variant.actions, paired.against.actions);
/// println!("monitored / baseline = {:.2}", paired.ratio());
/// # Ok::<(), protoll_kernels::Error>(())
/// ```
pub fn interleave(config: &Config, against: Variant) -> Result<Interleaved, Error> {
    let (run, samples) = measure(config, &[config.variant, against].map(Variant::definition))?;
    Ok(Interleaved { run, variant: samples[0], against: samples[1] })
}

/// As [`run`] with one variant and [`interleave`] with two, in place of [`Config::variant`]. It
/// gives a sample for each.
///
/// If the run is stuck past its deadline, its threads and their data are left behind.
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
    guard::within(deadline, &[suspect], move |pulse| execute(&config, &variants, Some(pulse)))
}

fn execute(
    config: &Config,
    variants: &[Definition],
    pulse: Option<Arc<Pulse>>,
) -> Result<(Outcome, Vec<Sample>), Error> {
    let placement = config.placement()?;
    let kernel = config.workload.kernel();
    let ((verified, answer), report) = team::employ(config, variants, &placement, |team| {
        team.pulse = pulse;
        match &kernel {
            Some(kernel) => {
                (kernel.run)(team, config.class).map(|it| (it.verified, Some(it.answer)))
            }
            None => idle::run(team, config).map(|verified| (verified, None)),
        }
    })?;
    let section = &report.section;
    let seconds = section.elapsed.as_secs_f64();
    let operations = kernel.map_or(section.actions as f64, |it| (it.operations)(config.class));
    let outcome = Outcome {
        verified,
        seconds,
        cpu_seconds: section.usage.cpu.map(|cpu| cpu.as_secs_f64()),
        background_seconds: section.background.map(|cpu| cpu.as_secs_f64()),
        mops: operations / seconds / 1e6,
        answer,
        phases: section.phases,
        actions: section.actions,
        checked: section.checked,
        cpus: report.seats.iter().filter_map(|seat| seat.cpu).collect(),
        pinned: report.seats.iter().all(|seat| seat.pinned),
        oversubscribed: placement.oversubscribed,
        usage: section.usage,
        context_switches: section.usage.switches,
        serial_fraction: section.in_phases.map(|it| 1.0 - it.as_secs_f64() / seconds),
    };
    let too_short = || Error::Invalid("interleaving needs at least 2 rounds".into());
    let samples = match variants {
        [_] => vec![Sample::whole(seconds, outcome.actions)],
        _ => report.samples.ok_or_else(too_short)?.into(),
    };
    Ok((outcome, samples))
}
