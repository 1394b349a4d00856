//! The two ways to run a workload: whole, or with two variants taking turns.

use crate::team::{self, Report};
use crate::{Config, Error, Interleaved, Outcome, Variant, idle};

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
    config.validate()?;
    execute(config, &[config.variant]).map(|(outcome, _)| outcome)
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
    config.validate()?;
    if let Some(variant) = [config.variant, against].iter().find(|it| !it.interleaves()) {
        return Err(Error::Invalid(format!(
            "the {variant} variant is measured only in whole runs"
        )));
    }
    let (run, report) = execute(config, &[config.variant, against])?;
    let too_short = || Error::Invalid("interleaving needs at least 2 rounds".into());
    let [variant, against] = report.samples.ok_or_else(too_short)?;
    Ok(Interleaved { run, variant, against })
}

fn execute(config: &Config, variants: &[Variant]) -> Result<(Outcome, Report), Error> {
    let placement = config.placement()?;
    let kernel = config.workload.kernel();
    let ((verified, answer), report) =
        team::employ(config, variants, &placement, |team| match &kernel {
            Some(kernel) => {
                (kernel.run)(team, config.class).map(|it| (it.verified, Some(it.answer)))
            }
            None => idle::run(team, config.round_count()).map(|verified| (verified, None)),
        })?;
    let section = &report.section;
    let seconds = section.elapsed.as_secs_f64();
    let operations = kernel.map_or(section.actions as f64, |it| (it.operations)(config.class));
    let outcome = Outcome {
        verified,
        seconds,
        mops: operations / seconds / 1e6,
        answer,
        phases: section.phases,
        actions: section.actions,
        checked: section.checked,
        cpus: report.seats.iter().filter_map(|seat| seat.cpu).collect(),
        pinned: report.seats.iter().all(|seat| seat.pinned),
        oversubscribed: placement.oversubscribed,
        context_switches: section.context_switches,
        serial_fraction: section.in_phases.map(|it| 1.0 - it.as_secs_f64() / seconds),
    };
    Ok((outcome, report))
}
