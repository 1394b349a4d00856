//! Plans as users write them: built-in plans, TOML files, and the flags that override both.
//!
//! A key and its flag have one name and one check.

mod resolve;

pub use resolve::MOST_THREADS;
#[cfg(test)]
pub(super) use resolve::default_threads;

use super::plan::MATRIX_LIMIT;
use super::values::{Allowance, Cpus, Grain, Percent, Seconds, Spin, Threads};
use super::variant::{Custom, Own, check_names};
use super::workloads::Catalog;
use super::{FORMAT, Method, Metric, Placement, Plan, Program, mistakes};
use crate::io;
use anyhow::{Result, ensure};
use protoll_kernels::{Class, Config, Shape};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use toml::de::{DeTable, DeValue};

const BUILT_IN: [(&str, &str); 4] = [
    ("quick", include_str!("../plans/quick.toml")),
    ("paper", include_str!("../plans/paper.toml")),
    ("micro", include_str!("../plans/micro.toml")),
    ("monitors", include_str!("../plans/monitors.toml")),
];

/// The keys that a `[[matrix]]` table cannot have.
const WHOLE_PLAN: &str =
    "name format budget budgets command seed cpus placement variant own matrix";

/// The keys of a plan file or of one of its `[[matrix]]` tables. Some are also flags.
#[derive(Clone, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Workloads to run: cg, ft, is, mg, idle, solo, fanout, grain [default: the first four]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    workloads: Option<Vec<String>>,
    /// Classes of the kernels: S, W, A, B, C, or P for the paper's sizes [default: S]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    classes: Option<Vec<Class>>,
    /// How long a worker is busy in a phase of grain [default: 200ns,500ns,1us and so on to 100us]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    grains: Option<Vec<Grain>>,
    /// Sizes of your own workloads [default: the workload's]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    sizes: Option<Vec<u64>>,
    /// Thread counts [default: 1,2,4 and so on, up to the cores or 16]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    threads: Option<Vec<Threads>>,
    /// Protocols: star, ring, relay [default: star,ring]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    protocols: Option<Vec<Shape>>,
    /// Variants: rayon, baseline, unchecked, monitored, causal, control, delayed, paused, ltl, hml, timed,
    /// recorded, or one that the plan defines [default: baseline,unchecked,monitored,control and all
    /// that it defines]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    variants: Option<Vec<String>>,
    /// Use one method instead of both
    #[arg(long, ignore_case = true)]
    method: Option<Method>,
    /// Time for each cell, set-up included; it takes longer if it must to get its fewest runs [default: 2]
    #[arg(long, allow_negative_numbers = true)]
    seconds: Option<Seconds>,
    /// How long a waiting thread spins, such as 50us; `default` leaves it to each library [default: 1ms]
    #[arg(long, value_name = "TIME")]
    spin: Option<Spin>,
    /// Overhead that verdicts allow in time, or in memory, p99, longest, cpu, instructions or cycles, as
    /// in memory=50; a negative one demands a lead; may be repeated [default: 5 for time]
    #[arg(long = "budget", value_name = "[FIGURE=]PERCENT", allow_negative_numbers = true)]
    #[serde(skip)]
    allowances: Vec<Allowance>,
    /// How long a run may go without ending a step, or a command without ending [default: 10s; 2m for
    /// classes A to C and for the trial of your own workload, and then at least ten times that trial]
    #[arg(long, value_name = "TIME", allow_negative_numbers = true)]
    deadline: Option<Seconds>,
    /// CPUs to use, such as 0-7,16 [default: all that are allowed]
    #[arg(long, value_name = "LIST")]
    cpus: Option<Cpus>,
    /// Where threads go on a machine with several sockets or caches [default: packed]
    #[arg(long, ignore_case = true)]
    placement: Option<Placement>,
    /// With --dry-run, plan for a machine with this many cores
    #[arg(long, value_name = "N")]
    #[serde(skip)]
    pub cores: Option<Threads>,
    /// Seed of the order of runs [default: drawn afresh]
    #[arg(long, value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
    #[arg(skip)]
    format: Option<u32>,
    #[arg(skip)]
    pub name: Option<String>,
    #[arg(skip)]
    min_runs: Option<u32>,
    #[arg(skip)]
    max_runs: Option<u32>,
    #[arg(skip)]
    min_timed: Option<Seconds>,
    #[arg(skip)]
    rounds: Option<u64>,
    #[arg(skip)]
    brief_when_oversubscribed: Option<bool>,
    #[arg(skip)]
    only_threads_that_fit: Option<bool>,
    #[arg(skip)]
    budget: Option<Percent>,
    #[arg(skip)]
    budgets: BTreeMap<Metric, Percent>,
    #[arg(skip)]
    command: Vec<Program>,
    #[arg(skip)]
    variant: BTreeMap<String, Custom>,
    #[arg(skip)]
    own: BTreeMap<String, Own>,
    #[arg(skip)]
    matrix: Vec<Settings>,
    /// The name and text of its file, to show where a mistake is.
    #[arg(skip)]
    #[serde(skip)]
    source: Option<(String, String)>,
    /// Where the paths of specification files start. Without it they are not read.
    #[arg(skip)]
    #[serde(skip)]
    pub dir: Option<PathBuf>,
}

impl Plan {
    /// Reads the text of a plan file. `file` names it in errors, and is its default title.
    pub fn parse(file: &str, text: &str) -> Result<Plan> {
        Settings::parse(file, text)?.resolve(&Settings::default())
    }
}

impl Settings {
    /// The plan that was `named`, or else the bench target's own, or else `quick`.
    pub fn choose(named: Option<&Path>, catalog: &Catalog) -> Result<Settings> {
        match (named.or(catalog.plan.as_deref()), &catalog.target) {
            (None, Some(target)) => Ok(Settings::named(target)),
            (plan, _) => Settings::load(plan.unwrap_or(Path::new("quick"))),
        }
    }

    /// A built-in plan, or the plan in a file.
    pub fn load(plan: &Path) -> Result<Settings> {
        let name = plan.display().to_string();
        let built_in = BUILT_IN.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name));
        if let Some((known, text)) = built_in {
            return Settings::parse(known, text);
        }
        ensure!(
            name == "-" || plan.exists(),
            "there is no plan `{name}`: expected quick, paper, micro, monitors or a TOML file"
        );
        let dir = plan.parent().map(Path::to_owned);
        Ok(Settings { dir, ..Settings::parse(&name, &io::read_text(plan)?)? })
    }

    /// Whether a word names a plan, as opposed to a filter.
    pub fn is_plan(word: &str) -> bool {
        let is_built_in = BUILT_IN.iter().any(|(known, _)| known.eq_ignore_ascii_case(word));
        is_built_in || word == "-" || word.ends_with(".toml") || Path::new(word).is_file()
    }

    /// A plan of commands. Without `variants` it has a control too.
    pub fn of_commands(
        name: &str,
        command: Vec<Program>,
        variants: Option<Vec<String>>,
    ) -> Settings {
        Settings { command, variants, ..Settings::named(name) }
    }

    /// The flags for exactly so many runs, on the threads and CPUs of `config`.
    pub fn of_runs(config: &Config, runs: u32, deadline: Seconds, seed: u64) -> Settings {
        Settings {
            threads: Some(vec![Threads(config.threads)]),
            cpus: config.cpus.clone().map(Cpus),
            min_runs: Some(runs),
            max_runs: Some(runs),
            deadline: Some(deadline),
            seed: Some(seed),
            ..Settings::default()
        }
    }

    /// A plan with only a name. It measures whatever is declared in it.
    fn named(name: &str) -> Settings {
        Settings { name: Some(name.to_owned()), ..Settings::default() }
    }

    /// Declares what a benchmark's code adds.
    pub fn declare(mut self, catalog: &Catalog) -> Result<Settings> {
        check_names("variant", catalog.variants.iter().map(|(_, it)| &it.name), |_| false)?;
        check_names("workload", catalog.workloads.iter().map(|code| &code.name), |_| false)?;
        for (code, variant) in &catalog.variants {
            self.variant.entry(variant.name.clone()).or_default().code = Some(*code);
        }
        self.own.extend(catalog.workloads.iter().map(|code| (code.name.clone(), code.own.clone())));
        Ok(self)
    }

    fn parse(file: &str, text: &str) -> Result<Settings> {
        let located = |error: toml::de::Error| {
            let offset = error.span().map_or(0, |span| span.start);
            mistakes::at(file, text, offset, &mistakes::suggest(error.message()))
        };
        ensure!(!text.trim().is_empty(), "{file} is empty: expected a plan");
        let mut keys = DeTable::parse(text).map_err(located)?;
        // A newer format may have any keys, so its number is read first and alone.
        let format = keys.get_ref().get("format").and_then(|it| it.get_ref().as_integer());
        let format = format.and_then(|it| u32::from_str_radix(it.as_str(), it.radix()).ok());
        super::check_format(format.unwrap_or(FORMAT), file)?;
        // A single `[matrix]` is read as `[[matrix]]`.
        for (key, value) in keys.get_mut().iter_mut() {
            if matches!(&**key.get_ref(), "matrix" | "command") && value.get_ref().is_table() {
                *value.get_mut() = DeValue::Array([value.clone()].into_iter().collect());
            }
        }
        let tables = keys.get_ref().get("matrix").and_then(|it| it.get_ref().as_array());
        let is_few = tables.is_none_or(|tables| tables.len() <= MATRIX_LIMIT);
        ensure!(is_few, "{file} has more matrices than the limit of {MATRIX_LIMIT}");
        let tables = tables.into_iter().flatten().filter_map(|it| it.get_ref().as_table());
        let mut inner = tables.flat_map(|table| table.keys());
        if let Some(key) = inner.find(|key| WHOLE_PLAN.split(' ').any(|it| it == key.get_ref())) {
            let advice =
                format!("`{key}` is for the whole plan: put it above the first [[matrix]]");
            return Err(mistakes::at(file, text, key.span().start, &advice));
        }
        let mut settings =
            Settings::deserialize(toml::Deserializer::from(keys)).map_err(located)?;
        let stem = Path::new(file).file_stem().filter(|&stem| stem != "-");
        settings.name.get_or_insert(stem.map_or("study".into(), |stem| stem.display().to_string()));
        Ok(Settings { source: Some((file.to_owned(), text.to_owned())), ..settings })
    }
}
