//! A folder of rounds: short studies of one commit, such as the gate takes.
//!
//! They are read as one study in which each round is a single run, in the order of their names. So a
//! block is several rounds, and all that follows treats them as runs.

use super::pairing::{log_ratio, runs};
use super::task::Task;
use super::{Host, Metric, Sample, Study};
use crate::stats;
use anyhow::{Result, ensure};
use protoll_kernels::Part;
use std::ffi::OsString;
use std::path::Path;

/// The gate sets this for each of its rounds, which then draws no report.
pub const ROUND_VARIABLE: &str = "PROTOLL_ROUND";

/// One study in a folder of rounds.
#[derive(Clone, Debug)]
pub struct Round {
    /// The name of its folder.
    pub name: OsString,
    /// Where and when it was measured.
    pub hosts: Vec<Host>,
}

impl Study {
    /// Opens a study, or else every study directly inside `dir` as a round.
    pub fn open_any(dir: &Path) -> Result<Study> {
        // If the folder cannot be listed, opening it as a study says why.
        let entries = dir.read_dir().into_iter().flatten().flatten();
        let studies = entries.filter(|entry| Study::plan_file(&entry.path()).is_some());
        let mut names: Vec<_> = studies.map(|entry| entry.file_name()).collect();
        if Study::plan_file(dir).is_some() || names.is_empty() {
            return Study::open(dir);
        }
        // Without leading zeros, 10 still comes after 9.
        names.sort_by_key(|name| (name.len(), name.clone()));
        let rounds = names.into_iter().map(|name| Ok((Study::open(&dir.join(&name))?, name)));
        Study::from_rounds(&dir.display().to_string(), rounds)
    }

    /// Joins at least one round, each with its name. `folder` is for messages.
    pub(crate) fn from_rounds(
        folder: &str,
        rounds: impl Iterator<Item = Result<(Study, OsString)>>,
    ) -> Result<Study> {
        let mut joined: Option<Study> = None;
        for (round, run) in rounds.zip(1..) {
            let (round, name) = round?;
            let all =
                joined.get_or_insert_with(|| Study::new(round.plan.clone(), round.hosts.clone()));
            // The gate links one commit in several orders, so the binaries may differ.
            ensure!(
                round.hosts.iter().all(|host| host.has_same_code(&all.hosts[0])),
                "the studies in {folder} are not known to be of the same code, so they are not \
                 rounds of one study"
            );
            let shards = |study: &Study| Vec::from_iter(study.hosts.iter().map(|host| host.shard));
            ensure!(
                shards(&round) == shards(all),
                "the studies in {folder} are shards, not rounds: join them with `protoll merge`"
            );
            for matrix in &round.plan.matrices {
                if !all.plan.matrices.contains(matrix) {
                    all.plan.matrices.push(matrix.clone());
                }
            }
            for (task, samples) in round.work() {
                all.samples.extend(as_one_run(&task, &samples, run));
            }
            all.rounds.push(Round { name, hosts: round.hosts });
        }
        let mut all = joined.expect("there is a round");
        // A cell is finished when every round has it.
        for matrix in &mut all.plan.matrices {
            matrix.min_runs = all.rounds.len() as u32;
            (matrix.max_runs, matrix.min_timed) = (Some(matrix.min_runs), None);
        }
        Ok(all)
    }
}

/// For each series with enough runs, one run that has their typical ratios and their mean totals.
fn as_one_run(task: &Task, samples: &[&Sample], run: u32) -> Vec<Sample> {
    let mut all = Vec::new();
    for (series, tally) in task.series.iter().zip(&task.tallies) {
        let complete = tally.runs as usize;
        if complete < stats::BLOCKS {
            continue;
        }
        let of =
            |name: &str| Vec::from_iter(runs(samples, series, name).into_values().take(complete));
        let variants = task.variants_of(series);
        let base =
            variants.iter().min_by_key(|it| !matches!(it.part, Part::Baseline | Part::Unchecked));
        let base = of(&base.expect("a series has a variant").name);
        let level = stats::typical(&Vec::from_iter(base.iter().map(|sample| sample.step_ns)));
        for own in variants.iter().map(|variant| of(&variant.name)) {
            let logs: Vec<_> = own.iter().zip(&base).map(|(a, b)| log_ratio(&[a, b])).collect();
            let mean = |figure: fn(&Sample) -> Option<u64>| {
                let sum: u128 =
                    own.iter().map(|it| figure(it).map(u128::from)).sum::<Option<_>>()?;
                Some(sum.div_ceil(own.len() as u128) as u64)
            };
            all.push(Sample {
                run,
                step_ns: level * stats::typical(&logs).exp(),
                total_ns: mean(|sample| Some(sample.total_ns)).unwrap_or(1),
                switches: mean(|sample| sample.switches),
                cpu_ns: mean(|sample| sample.cpu_ns),
                background_ns: mean(|sample| sample.background_ns),
                stolen_us: mean(|sample| sample.stolen_us),
                peak_bytes: mean(|sample| sample.peak_bytes),
                p99_ns: Metric::P99.over(&own).map(|ns| ns as u64),
                longest_ns: Metric::Longest.over(&own).map(|ns| ns as u64),
                instructions: mean(|sample| sample.instructions),
                cycles: mean(|sample| sample.cycles),
                wall_us: mean(|sample| Some(sample.wall_us)).unwrap_or(1),
                ..own[0].clone()
            });
        }
    }
    all
}
