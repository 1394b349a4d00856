//! The study folder: reading it, and writing it so that no interruption loses a sample.
//!
//! A writer holds the lock of `samples.csv`. `plan.toml` appears last and all at once, so a folder
//! either is a study or holds no sample.

use super::host::SHARD_LIMIT;
use super::sample_file::{self, HEADER};
use super::{FORMAT, Host, Plan, Sample, Study, check_format, mistakes};
use crate::{io, locked::Locked};
use anyhow::{Context, Result, bail, ensure};
use fs_err::{self as fs, File};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const PLAN: &str = "plan.toml";
const MACHINE: &str = "machine.json";
const SAMPLES: &str = "samples.csv";
const DERIVED: [&str; 4] = ["summary.json", "report.md", "index.html", "figures"];

/// `machine.json`.
#[derive(Serialize, Deserialize)]
struct Machines<H> {
    format: u32,
    hosts: H,
}

impl Study {
    /// Reads and checks a study folder. The study may be unfinished, or still being measured.
    pub fn open(dir: &Path) -> Result<Study> {
        let (study, kept, all) = read(dir)?;
        if kept < all {
            let file = dir.join(SAMPLES);
            io::warn(format_args!("{} ends in part of a run, which is left out", file.display()));
        }
        Ok(study)
    }

    /// Writes the stored files into a folder that holds no study.
    pub fn save(&self, dir: &Path) -> Result<()> {
        let mut writer = Writer::create(dir, self)?;
        writer.append(&self.samples)?;
        writer.sync()
    }

    /// Records how the gate built the program that measured the study in `dir`.
    pub(crate) fn set_build(dir: &Path, commit: &str, one_link_order: bool) -> Result<()> {
        let mut hosts = read_hosts(&dir.join(MACHINE))?;
        for host in &mut hosts {
            (host.source, host.one_link_order) = (Some(commit.to_owned()), one_link_order);
        }
        write_hosts(dir, &hosts)
    }

    /// The plan file of the study in `dir`, if there is one.
    pub(crate) fn plan_file(dir: &Path) -> Option<PathBuf> {
        Some(dir.join(PLAN)).filter(|file| file.exists())
    }
}

/// The study, how many bytes of `samples.csv` hold its samples, and how many it has.
fn read(dir: &Path) -> Result<(Study, usize, usize)> {
    ensure!(dir.is_dir(), "{} is not a study: there is no such folder", dir.display());
    let Some(plan_file) = Study::plan_file(dir) else {
        bail!("{} is not a study: it has no {PLAN}", dir.display())
    };
    let plan = Plan::parse(&plan_file.display().to_string(), &io::read_text(&plan_file)?)?;
    let mut study = Study::new(plan, read_hosts(&dir.join(MACHINE))?);
    let file = dir.join(SAMPLES);
    let bytes = fs::read(&file)?;
    let (samples, kept) = sample_file::parse(&file.display().to_string(), &bytes, &study.tasks())?;
    study.samples = samples;
    Ok((study, kept, bytes.len()))
}

fn read_hosts(file: &Path) -> Result<Vec<Host>> {
    let name = file.display().to_string();
    let text = fs::read_to_string(file)?;
    let text = text.trim_start_matches('\u{feff}');
    let place = |error: serde_json::Error| {
        let earlier = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = earlier.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let message = error.to_string();
        let message = message.rsplit_once(" at line ").map_or(&*message, |(what, _)| what);
        mistakes::at(&name, text, offset, message)
    };
    let header: Machines<Option<serde::de::IgnoredAny>> =
        serde_json::from_str(text).map_err(place)?;
    check_format(header.format, &name)?;
    let Machines::<Vec<Host>> { hosts, .. } = serde_json::from_str(text).map_err(place)?;
    let shards = hosts.first().with_context(|| format!("{name} lists no host"))?.shards;
    ensure!(shards <= SHARD_LIMIT, "{name} has more shards than the limit of {SHARD_LIMIT}");
    let in_range = |host: &Host| host.shards == shards && (1..=shards).contains(&host.shard);
    ensure!(
        hosts.iter().all(in_range) && hosts.is_sorted_by(|a, b| a.shard < b.shard),
        "{name}: expected the hosts' shards to rise from 1 to {shards}"
    );
    Ok(hosts)
}

fn write_hosts(dir: &Path, hosts: &[Host]) -> Result<()> {
    let text = serde_json::to_string_pretty(&Machines { format: FORMAT, hosts })?;
    write_at_once(&dir.join(MACHINE), &(text + "\n"))
}

/// The sole right to add samples to a study.
pub struct Writer(Locked);

impl Writer {
    /// Starts `study` in `dir`, without its samples. Nothing that is there is overwritten.
    pub fn create(dir: &Path, study: &Study) -> Result<Writer> {
        fs::create_dir_all(dir)?;
        // An empty samples.csv with no plan is what a start that was cut short leaves.
        let restart = || fs::metadata(dir.join(SAMPLES)).is_ok_and(|file| file.len() == 0);
        let refuse_to_overwrite = || {
            ensure!(
                Study::plan_file(dir).is_none(),
                "{} already holds a study: choose another --out, or finish that one with --resume",
                dir.display()
            );
            let begun =
                [MACHINE, SAMPLES].into_iter().chain(study.plan.specs.keys().map(String::as_str));
            for file in begun.filter(|_| !restart()).chain(DERIVED).map(|name| dir.join(name)) {
                ensure!(!file.exists(), "{} already exists: choose another --out", file.display());
            }
            Ok(())
        };
        refuse_to_overwrite()?;
        let mut writer = Writer::lock(dir, true)?;
        // Another process may have got in first, and finished.
        refuse_to_overwrite()?;
        write_hosts(dir, &study.hosts)?;
        study.plan.specs.iter().try_for_each(|(file, text)| io::save(&dir.join(file), text))?;
        write_at_once(&dir.join(PLAN), &study.plan.to_toml()?)?;
        writer.write(HEADER)?;
        Ok(writer)
    }

    /// Opens the study in `dir` to go on with it, if `accept` agrees. Only then is a cut end removed.
    pub fn resume(dir: &Path, accept: impl Fn(&Study) -> Result<()>) -> Result<(Writer, Study)> {
        let mut writer = Writer::lock(dir, false)?;
        let (study, kept, _) = read(dir)?;
        accept(&study)?;
        let bytes = fs::read(writer.0.file.path())?;
        let text = String::from_utf8_lossy(&bytes[..kept]);
        ensure!(
            kept == 0
                || text.trim_start_matches('\u{feff}').lines().next() == HEADER.lines().next(),
            "cannot add to {}: its columns have been changed",
            writer.0.file.path().display()
        );
        writer.0.file.set_len(kept as u64)?;
        match text.chars().last() {
            None => writer.write(HEADER)?,
            Some('\n') => {}
            Some(_) => writer.write("\n")?,
        }
        Ok((writer, study))
    }

    fn lock(dir: &Path, create: bool) -> Result<Writer> {
        let file = File::options().append(true).create(create).open(dir.join(SAMPLES))?;
        Locked::new(file).map(Writer)
    }

    /// Hands the samples to the system in one write, so that they outlive this process.
    pub fn append(&mut self, samples: &[Sample]) -> Result<()> {
        self.write(&sample_file::rows(samples)?)
    }

    /// Waits until they are on the disk, so that it is not written during a later run.
    pub fn sync(&mut self) -> Result<()> {
        Ok(self.0.file.sync_data()?)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        Ok(self.0.file.write_all(text.as_bytes())?)
    }
}

fn write_at_once(path: &Path, text: &str) -> Result<()> {
    let mut partial = File::create(path.with_extension("partial"))?;
    partial.write_all(text.as_bytes())?;
    partial.sync_data()?;
    Ok(fs::rename(partial.into_path(), path)?)
}

/// Makes a new folder in `root`, named after the plan and the time.
pub fn fresh_dir(root: &Path, plan: &Plan) -> Result<PathBuf> {
    let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    let time = time.replace([':', '-', 'Z'], "").replace('T', "-");
    let words = plan.name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let name: String = words.collect::<Vec<_>>().join("-").chars().take(40).collect();
    let name = if name.is_empty() { "study" } else { &name };
    fs::create_dir_all(root)?;
    let (mut dir, mut attempt) = (root.join(format!("{name}-{time}")), 1);
    while let Err(error) = fs::create_dir(&dir) {
        ensure!(error.kind() == ErrorKind::AlreadyExists, error);
        attempt += 1;
        dir = root.join(format!("{name}-{time}-{attempt}"));
    }
    Ok(dir)
}

/// The study in `root` that was last written to, of those that `wanted` picks. It is also told whether
/// the study has all its samples and its report.
pub fn newest(root: &Path, wanted: impl Fn(&Study, bool) -> bool) -> Option<PathBuf> {
    let dirs = root.read_dir().ok()?.flatten().map(|entry| entry.path());
    let written = |dir: &PathBuf| fs::metadata(dir.join(SAMPLES)).and_then(|it| it.modified()).ok();
    dirs.sorted_by_cached_key(written).rfind(|dir| {
        let reported = DERIVED.iter().all(|name| dir.join(name).exists());
        read(dir).is_ok_and(|(study, ..)| wanted(&study, study.is_finished() && reported))
    })
}
