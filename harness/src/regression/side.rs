//! One side of a comparison: a study, or a folder of rounds of the same study.
//!
//! The runs of one process share its memory layout and its minute on the machine. Rounds remove
//! both: each is a fresh process, counts as one value, and is paired with the other side's round of
//! the same name.

use crate::report::select::distinct;
use crate::report::{setup, words};
use crate::stats::{self, Estimate, PValues};
use crate::study::{Cell, Host, Method, Study};
use anyhow::{Result, ensure};
use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::Path;

/// What makes two ratios comparable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub cell: Cell,
    pub variant: String,
    pub against: String,
    pub method: Method,
}

/// One ratio, as its statistical units.
pub struct Ratio {
    pub key: Key,
    pub oversubscribed: bool,
    /// The log-ratio of each run, or the centre of each round's, by number.
    units: BTreeMap<usize, f64>,
    is_by_round: bool,
}

pub struct Side {
    studies: Vec<Study>,
    /// Empty for a single study.
    round_names: Vec<OsString>,
    ratios: Vec<Ratio>,
    places: HashMap<Key, usize>,
    is_finished: bool,
}

impl Side {
    /// Opens a study, or else every study directly inside `dir` as a round.
    pub fn open(dir: &Path) -> Result<Side> {
        let is_study = |dir: &Path| dir.join("plan.toml").exists();
        // If the folder cannot be listed, opening it as a study says why.
        let entries = dir.read_dir().into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.filter(|entry| is_study(&entry.path())).map(|e| e.file_name()).collect();
        if is_study(dir) || names.is_empty() {
            return Ok(Side::new(vec![Study::open(dir)?], Vec::new()));
        }
        names.sort();
        let studies: Vec<_> =
            names.iter().map(|name| Study::open(&dir.join(name))).collect::<Result<_>>()?;
        let binaries = distinct(studies.iter().flat_map(|study| &study.hosts).map(|h| &h.binary));
        ensure!(
            binaries.len() == 1,
            "the studies in {} are from different binaries, so they are not rounds of one study",
            dir.display()
        );
        Ok(Side::new(studies, names))
    }

    pub fn new(studies: Vec<Study>, round_names: Vec<OsString>) -> Side {
        let is_by_round = !round_names.is_empty();
        let (mut ratios, mut places, mut is_finished) = (Vec::new(), HashMap::new(), true);
        for (round, summary) in studies.iter().map(Study::summary).enumerate() {
            is_finished &= summary.finished_cells == summary.cells;
            for found in summary.comparisons {
                let (variant, against) = (found.variant, found.against);
                let key = Key { cell: found.cell, variant, against, method: found.method };
                let place = *places.entry(key.clone()).or_insert(ratios.len());
                if place == ratios.len() {
                    let units = BTreeMap::new();
                    ratios.push(Ratio { key, oversubscribed: false, units, is_by_round });
                }
                let ratio: &mut Ratio = &mut ratios[place];
                ratio.oversubscribed |= found.oversubscribed;
                if is_by_round {
                    ratio.units.insert(round, found.ratio.ln());
                } else {
                    ratio.units.extend(found.log_ratios.into_iter().enumerate());
                }
            }
        }
        Side { studies, round_names, ratios, places, is_finished }
    }

    pub fn round_names(&self) -> &[OsString] {
        &self.round_names
    }

    pub fn ratios(&self) -> &[Ratio] {
        &self.ratios
    }

    pub fn find(&self, key: &Key) -> Option<&Ratio> {
        self.places.get(key).map(|&place| &self.ratios[place])
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    pub fn has_the_samples_of(&self, other: &Side) -> bool {
        let ours = self.studies.iter().map(|study| &study.samples);
        ours.eq(other.studies.iter().map(|study| &study.samples))
    }

    /// How many of our cells have a pair of variants that `other` has by neither method.
    pub fn cells_missing_from(&self, other: &Side) -> usize {
        let has = |key: &Key, method| other.find(&Key { method, ..key.clone() }).is_some();
        let keys = self.ratios.iter().map(|ratio| &ratio.key);
        let missing = keys.filter(|key| !has(key, Method::Interleaved) && !has(key, Method::Whole));
        distinct(missing.map(|key| &key.cell)).len()
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.studies.iter().flat_map(|study| &study.hosts)
    }

    pub fn name(&self) -> &str {
        &self.studies[0].plan.name
    }

    pub fn commit(&self) -> String {
        distinct(self.hosts().map(words::commit)).join(" and ")
    }
}

impl Ratio {
    pub fn logs(&self) -> Vec<f64> {
        self.units.values().copied().collect()
    }

    /// The ratio. With too few rounds, its interval is unbounded.
    pub fn estimate(&self) -> Estimate {
        let logs = self.logs();
        let unbounded = || Estimate {
            value: stats::middle(&logs).expect("a ratio has a unit"),
            low: f64::NEG_INFINITY,
            high: f64::INFINITY,
        };
        stats::paired(&logs).unwrap_or_else(unbounded).map(f64::exp)
    }

    /// `self / old`, and the test of its logarithm against `allowed`.
    pub fn shift_from(&self, old: &Ratio, allowed: f64) -> (Option<Estimate>, PValues) {
        let (shift, test) = if self.units == old.units {
            // The same measurements, not two that happen to agree: there is nothing to estimate.
            (Some(Estimate { value: 0.0, low: 0.0, high: 0.0 }), PValues { above: 1.0, below: 0.0 })
        } else if self.is_by_round {
            let step = |(round, new): (&usize, &f64)| Some(new - old.units.get(round)?);
            let steps: Vec<f64> = self.units.iter().filter_map(step).collect();
            (stats::paired(&steps), stats::paired_test(&steps, allowed))
        } else {
            let (new, old) = (self.logs(), old.logs());
            (stats::shift(&new, &old), stats::shift_test(&new, &old, allowed))
        };
        (shift.map(|shift| shift.map(f64::exp)), test)
    }
}

/// One warning that names every way in which the two sides' machines and builds differ, if any.
pub fn machine_differences(old: &Side, new: &Side) -> Vec<String> {
    let values = |side: &Side, index: usize| {
        let mut values =
            distinct(side.hosts().map(|host| setup::describe(host).swap_remove(index).1));
        values.sort();
        values.join(" and ")
    };
    let names = setup::describe(&old.studies[0].hosts[0]).into_iter().map(|(name, _)| name);
    let difference = |(index, name)| {
        let (old, new) = (values(old, index), values(new, index));
        (old != new).then(|| format!("{name} was “{old}” and is “{new}”"))
    };
    let differences: Vec<_> = names.enumerate().filter_map(difference).collect();
    let warning = format!(
        "the machines differ, which can move a ratio by itself: {}",
        differences.join("; ")
    );
    Vec::from_iter((!differences.is_empty()).then_some(warning))
}
