//! Who measured a study: the shard, machine and binary that `machine.json` records.

use super::Plan;
use crate::git;
use crate::machine::Machine;
use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::path::{Path, PathBuf};
use std::{collections::BTreeMap, env, fs::File, str::FromStr, time::SystemTime};

/// The most shards that a study may be split into.
pub const SHARD_LIMIT: usize = 10_000;
/// The commit of sources that are in no checkout.
const UNKNOWN: &str = "unknown";

/// The machine and binary that measured one shard of a study.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Host {
    /// The shard's number, from 1.
    pub shard: usize,
    /// How many shards the study was split into.
    pub shards: usize,
    /// Whether whole curves were dealt to the shards. The first two releases dealt single cells.
    #[serde(default)]
    pub by_curve: bool,
    /// When measuring began, in RFC 3339 form and UTC.
    pub started: String,
    /// The SHA-256 of the measuring binary.
    pub binary: String,
    /// The commit of what was measured, with `-dirty` if the tree differed from it: the user's, if the
    /// study has their code or files, or `unknown` if those are in no checkout. Without it, the
    /// commit is the machine's, which is protoll's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// Whether this is a round of the gate's, whose linker could not shuffle the binary.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_link_order: bool,
    /// The seed of the order of runs.
    pub seed: u64,
    /// How many threads can run without being oversubscribed.
    pub usable_cores: usize,
    /// The CPUs that it used, in the order in which threads got them. The first two releases lack this.
    #[serde(default)]
    pub cpus: Vec<usize>,
    /// The hardware, system and build.
    pub machine: Machine,
    /// The SHA-256 of each specification file that it measured with, by its path in the study.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub specs: BTreeMap<String, String>,
}

/// The `I/N` of `--shard`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub number: usize,
    pub of: usize,
}

impl Shard {
    /// The whole study.
    pub const ONLY: Shard = Shard { number: 1, of: 1 };
}

impl FromStr for Shard {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Shard> {
        let numbers = text.split_once('/').map(|(i, n)| (i.trim().parse(), n.trim().parse()));
        let Some((Ok(number), Ok(of))) = numbers else { bail!("expected I/N, such as 1/4") };
        ensure!((1..=of).contains(&number), "shards are numbered from 1 to N");
        ensure!(of <= SHARD_LIMIT, "there are more shards than the limit of {SHARD_LIMIT}");
        Ok(Shard { number, of })
    }
}

impl Host {
    /// This machine and this binary, about to measure a shard of `plan`.
    pub(crate) fn here(plan: &Plan, shard: Shard) -> Result<Host> {
        let topology = plan.topology()?;
        Ok(Host {
            shard: shard.number,
            shards: shard.of,
            by_curve: true,
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            binary: own_digest().context("cannot read the running binary")?,
            seed: plan.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            usable_cores: topology.cores(),
            cpus: topology.cpus().iter().map(|cpu| cpu.id).collect(),
            machine: Machine::detect(),
            specs: plan.spec_digests(),
            ..Host::default()
        })
    }

    /// Notes whose commit is being measured. `has_code` is whether this is a benchmark, and `plan_dir`
    /// is the folder of the plan's file.
    pub(crate) fn note_source(&mut self, plan: &Plan, has_code: bool, plan_dir: Option<&Path>) {
        let here = Path::new(".");
        // Cargo names the package that it runs a program of.
        let package = env::var_os("CARGO_MANIFEST_DIR").map_or(here.into(), PathBuf::from);
        let users = |dir: &Path| Some(git::commit(dir).unwrap_or_else(|| UNKNOWN.to_owned()));
        self.source = if has_code {
            users(&package)
        } else if !plan.commands.is_empty() {
            users(here)
        } else if !plan.specs.is_empty() {
            users(&here.join(plan_dir.unwrap_or(here)))
        } else {
            // Only in protoll's own checkout can it be seen that the tree is dirty.
            let ours = self.machine.commit.as_deref();
            git::commit(&package)
                .filter(|commit| commit.strip_suffix("-dirty") == ours && ours.is_some())
        };
    }

    /// The commit of what was measured.
    pub fn commit(&self) -> Option<&str> {
        self.source.as_deref().or(self.machine.commit.as_deref())
    }

    /// Whether `other` ran the same code: the same binary, or sources that are known to be the same.
    pub(crate) fn has_same_code(&self, other: &Host) -> bool {
        let is_known = |commit: &str| commit != UNKNOWN && !commit.ends_with("-dirty");
        self.binary == other.binary
            || self.commit() == other.commit() && self.commit().is_some_and(is_known)
    }

    /// The first specification file that `other` has in another version.
    pub(crate) fn spec_difference(&self, other: &Host) -> Option<&str> {
        let differs = |(file, digest): &(&String, &String)| other.specs.get(*file) != Some(digest);
        self.specs.iter().find(differs).map(|(file, _)| file.as_str())
    }

    /// The first way in which `other`'s machine would time things differently. Load is no part of
    /// this, and two nodes of one make and set-up count as the same machine.
    pub(crate) fn machine_difference(&self, other: &Host) -> Option<&'static str> {
        let (ours, theirs) = (&self.machine, &other.machine);
        let differences = [
            ("CPU model", ours.cpu != theirs.cpu),
            ("allowed CPUs", ours.topology != theirs.topology),
            ("usable cores", self.usable_cores != other.usable_cores),
            ("operating system", (&ours.os, &ours.kernel) != (&theirs.os, &theirs.kernel)),
            ("frequency governor", ours.governor != theirs.governor),
            ("turbo setting", ours.turbo != theirs.turbo),
            ("huge-page mode", ours.huge_pages != theirs.huge_pages),
            ("virtualisation", ours.virtualised != theirs.virtualised),
        ];
        differences.into_iter().find_map(|(what, differs)| differs.then_some(what))
    }
}

fn own_digest() -> std::io::Result<String> {
    let mut digest = Sha256::new();
    std::io::copy(&mut File::open(std::env::current_exe()?)?, &mut digest)?;
    Ok(format!("{:x}", digest.finalize()))
}
