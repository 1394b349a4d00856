//! Joining the shards of a study. Each keeps its host, and so each cell its machine.

use super::{Host, Study};
use crate::io;
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use std::path::PathBuf;

/// Opens the shards and joins them. Every shard must be there once, and finished; the error lists
/// all that are not.
pub fn merge(dirs: &[PathBuf]) -> Result<Study> {
    let studies: Vec<Study> = dirs.iter().map(|dir| Study::open(dir)).collect::<Result<_>>()?;
    let first = studies.first().context("there are no shards to merge")?;
    let (first_dir, shards) = (dirs[0].display(), first.hosts[0].shards);
    let (mut places, mut faults) = (Vec::new(), Vec::new());
    for (study, dir) in studies.iter().zip(dirs) {
        let dir = dir.display();
        if let Some((ours, theirs)) = first.plan.difference(&study.plan)? {
            bail!("the plans differ: {first_dir} has {ours}, and {dir} has {theirs}");
        }
        if let Some(file) = first.hosts[0].spec_difference(&study.hosts[0]) {
            bail!("{first_dir} and {dir} were measured with different versions of {file}");
        }
        let split = study.hosts[0].shards;
        ensure!(split == shards, "{first_dir} is one of {shards} shards, but {dir} of {split}");
        ensure!(
            study.hosts[0].by_curve == first.hosts[0].by_curve,
            "{first_dir} and {dir} are from releases that deal cells to shards differently"
        );
        if !study.is_finished() {
            faults.push(format!("{dir} is unfinished: go on with `protoll study --resume --out`"));
        }
        places.extend(study.hosts.iter().map(|host| (host.shard, dir.to_string())));
    }
    let places = places.into_iter().into_group_map();
    for shard in 1..=shards {
        match places.get(&shard).map(Vec::as_slice) {
            None => faults.push(format!("shard {shard}/{shards} is missing")),
            Some([_]) => {}
            Some(dirs) => {
                faults.push(format!("shard {shard}/{shards} is repeated: {}", dirs.join(", ")));
            }
        }
    }
    ensure!(faults.is_empty(), "cannot merge:\n  {}", faults.join("\n  "));

    let mut merged = Study::new(first.plan.clone(), Vec::new());
    merged.plan.read_specs(&dirs[0])?;
    ensure!(
        merged.plan.spec_digests() == first.hosts[0].specs,
        "the specification files in {first_dir} have changed since it was measured"
    );
    for study in studies.into_iter().sorted_by_key(|study| study.hosts[0].shard) {
        merged.hosts.extend(study.hosts);
        merged.samples.extend(study.samples);
    }
    merged.hosts.sort_by_key(|host| host.shard);
    warn_of_differences(&merged.hosts);
    Ok(merged)
}

fn warn_of_differences(hosts: &[Host]) {
    let first = &hosts[0];
    if let Some(other) = hosts.iter().find(|host| host.binary != first.binary) {
        io::warn(format_args!("shards 1 and {} were measured by different binaries", other.shard));
    }
    let differing =
        hosts.iter().find_map(|host| Some((host.shard, first.machine_difference(host)?)));
    if let Some((shard, what)) = differing {
        io::warn(format_args!(
            "the machines of shards 1 and {shard} differ in their {what}: compare times \
             only within a shard"
        ));
    }
}
