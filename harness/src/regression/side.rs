//! One side of a comparison: a study, or a folder of rounds of the same study.
//!
//! A side keeps only what its ratios need, and no samples, so that a history can hold hundreds.

use crate::report::select::{Key, distinct};
use crate::report::{setup, words};
use crate::stats::{self, Estimate, PValues};
use crate::study::{Host, Method, Spin, Study, log_ratio, totals};
use anyhow::Result;
use protoll_kernels::Part;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

/// One ratio, as its statistical units.
#[derive(PartialEq)]
pub struct Ratio {
    pub key: Key,
    pub part: Part,
    pub oversubscribed: bool,
    /// Whether a variant works on a thread of its own.
    pub background: bool,
    pub spin: Spin,
    /// In the order of their numbers.
    units: Vec<Unit>,
    is_by_round: bool,
}

/// A run, or a round.
#[derive(PartialEq)]
struct Unit {
    number: u32,
    log_ratio: f64,
    totals: [f64; 2],
}

/// The typical step's figure, and then the total's.
pub type Both<T> = [T; 2];

pub struct Side {
    name: String,
    hosts: Vec<Host>,
    /// Empty for a single study.
    round_names: Vec<OsString>,
    ratios: Vec<Ratio>,
    places: HashMap<Key, usize>,
    is_finished: bool,
}

impl Side {
    pub fn open(dir: &Path) -> Result<Side> {
        Study::open_any(dir).map(Side::new)
    }

    pub fn new(study: Study) -> Side {
        let is_by_round = !study.rounds.is_empty();
        let (mut ratios, mut finished) = (Vec::new(), 0);
        for (task, samples) in study.work() {
            finished += usize::from(task.is_finished(&samples));
            let pairings = task.pairings(&samples).into_iter();
            for pairing in pairings.filter(|it| is_by_round || it.runs.len() >= stats::FEWEST) {
                let [variant, against] =
                    [pairing.variant, pairing.against].map(|it| it.name.clone());
                let units = pairing.runs.iter().map(|run| Unit {
                    number: run[0].run,
                    log_ratio: log_ratio(run),
                    totals: totals(run),
                });
                ratios.push(Ratio {
                    key: Key {
                        cell: task.cell.clone(),
                        variant,
                        against,
                        method: pairing.method(),
                    },
                    part: pairing.variant.part,
                    oversubscribed: task.oversubscribed,
                    background: pairing.background,
                    spin: task.spin,
                    units: units.collect(),
                    is_by_round,
                });
            }
        }
        Side {
            is_finished: finished == study.plan.cells().len(),
            places: ratios.iter().map(|ratio| ratio.key.clone()).zip(0..).collect(),
            ratios,
            name: study.plan.name,
            hosts: study.hosts,
            round_names: study.rounds,
        }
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

    /// How many of our cells have a pair of variants that `other` lacks: it has it by none of our
    /// methods, or only oversubscribed where we had cores enough.
    pub fn cells_missing_from(&self, other: &Side) -> usize {
        let is_shared = |ratio: &Ratio, method| {
            let key = Key { method, ..ratio.key.clone() };
            let fits = |theirs: &Ratio| ratio.oversubscribed || !theirs.oversubscribed;
            self.find(&key).is_some() && other.find(&key).is_some_and(fits)
        };
        let missing = self.ratios.iter().filter(|ratio| {
            !is_shared(ratio, Method::Interleaved) && !is_shared(ratio, Method::Whole)
        });
        distinct(missing.map(|ratio| &ratio.key.cell)).len()
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.hosts.iter()
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn commit(&self) -> String {
        distinct(self.hosts().map(words::commit)).join(" and ")
    }
}

impl Ratio {
    fn logs(&self) -> Vec<f64> {
        self.units.iter().map(|unit| unit.log_ratio).collect()
    }

    fn totals(&self) -> Vec<[f64; 2]> {
        self.units.iter().map(|unit| unit.totals).collect()
    }

    /// The ratio of typical steps. With too few rounds, its interval is unbounded.
    pub fn estimate(&self) -> Estimate {
        let logs = self.logs();
        let unbounded = || Estimate {
            value: stats::middle(&logs).expect("a ratio has a unit"),
            low: f64::NEG_INFINITY,
            high: f64::INFINITY,
        };
        stats::paired(&logs).unwrap_or_else(unbounded).map(f64::exp)
    }

    /// The tests of whether it is `allowed`.
    pub fn test(&self, allowed: f64) -> Both<PValues> {
        [stats::paired_test(&self.logs(), allowed.ln()), stats::total_test(&self.totals(), allowed)]
    }

    /// `self / old`, and the tests of whether that is `allowed`. A round is paired with its namesake.
    pub fn shift_from(&self, old: &Ratio, allowed: f64) -> (Both<Option<Estimate>>, Both<PValues>) {
        let exp = |shift: Option<Estimate>| shift.map(|shift| shift.map(f64::exp));
        if self.units == old.units {
            // The same measurements, not two that happen to agree: there is nothing to estimate.
            let same = Estimate { value: 1.0, low: 1.0, high: 1.0 };
            ([Some(same); 2], [PValues { above: 1.0, below: 0.0 }; 2])
        } else if self.is_by_round {
            let pair = |new: &Unit| {
                let old =
                    &old.units[old.units.binary_search_by_key(&new.number, |it| it.number).ok()?];
                Some((
                    new.log_ratio - old.log_ratio,
                    [new, old].map(|it| it.totals[0] / it.totals[1]),
                ))
            };
            let (steps, totals): (Vec<_>, Vec<_>) = self.units.iter().filter_map(pair).unzip();
            let tests =
                [stats::paired_test(&steps, allowed.ln()), stats::total_test(&totals, allowed)];
            ([exp(stats::paired(&steps)), stats::total(&totals)], tests)
        } else {
            let (logs, totals) = ([self.logs(), old.logs()], [self.totals(), old.totals()]);
            let tests = [
                stats::shift_test(&logs[0], &logs[1], allowed.ln()),
                stats::total_shift_test(&totals[0], &totals[1], allowed),
            ];
            (
                [exp(stats::shift(&logs[0], &logs[1])), stats::total_shift(&totals[0], &totals[1])],
                tests,
            )
        }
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
    let names = setup::describe(&old.hosts[0]).into_iter().map(|(name, _)| name);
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
