//! Plans as users write them: built-in plans, TOML files, and the flags that override both.
//!
//! A key and its flag have one name and one check. Resolving fills in every default, so a stored
//! plan means the same on any machine.

use super::cell::{BASELINE, UNCHECKED, observes};
use super::{FORMAT, Matrix, Method, Plan};
use crate::{io, stats};
use anyhow::{Context, Result, anyhow, bail, ensure};
use protoll_kernels::{Class, Shape, Topology, Variant, Workload, parse_cpu_list};
use serde::{Deserialize, Deserializer, de::Error};
use std::{collections::HashSet, fmt::Display, path::Path, str::FromStr};

const BUILT_IN: [(&str, &str); 4] = [
    ("quick", include_str!("plans/quick.toml")),
    ("paper", include_str!("plans/paper.toml")),
    ("micro", include_str!("plans/micro.toml")),
    ("monitors", include_str!("plans/monitors.toml")),
];
const THREAD_LIMIT: usize = 1024;
const SECONDS_LIMIT: f64 = 1e6;
const MATRIX_LIMIT: usize = 1000;
const MIN_RUNS: u32 = 10;

/// The keys of a plan file or of one of its `[[matrix]]` tables. Some are also flags.
#[derive(Clone, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Workloads to run: cg, ft, is, mg, idle, solo
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    workloads: Option<Vec<Name<Workload>>>,
    /// Classes of the kernels: S, W, A, B, C
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    classes: Option<Vec<Name<Class>>>,
    /// Thread counts
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    threads: Option<Vec<Threads>>,
    /// Protocols: star, ring, relay
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    protocols: Option<Vec<Name<Shape>>>,
    /// Variants: rayon, baseline, unchecked, monitored, control, delayed, ltl, hml, timed, recorded
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    variants: Option<Vec<Name<Variant>>>,
    /// Use one method instead of both
    #[arg(long, ignore_case = true)]
    method: Option<Method>,
    /// Time for each cell; it takes longer if it must to get its fewest runs
    #[arg(long, allow_negative_numbers = true)]
    seconds: Option<Seconds>,
    /// Overhead that verdicts allow [default: 5]
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    budget: Option<Percent>,
    /// CPUs to use, such as 0-7,16
    #[arg(long, value_name = "LIST")]
    cpus: Option<Cpus>,
    /// Seed of the order of runs [default: drawn afresh]
    #[arg(long, value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,
    #[arg(skip)]
    format: Option<u32>,
    #[arg(skip)]
    name: Option<String>,
    #[arg(skip)]
    min_runs: Option<u32>,
    #[arg(skip)]
    max_runs: Option<u32>,
    #[arg(skip)]
    rounds: Option<u64>,
    #[arg(skip)]
    brief_when_oversubscribed: Option<bool>,
    #[arg(skip)]
    matrix: Vec<Settings>,
}

impl Plan {
    /// Reads the text of a plan file. `file` names it in errors, and is its default title.
    pub fn parse(file: &str, text: &str) -> Result<Plan> {
        Settings::parse(file, text)?.resolve(&Settings::default()).context(file.to_owned())
    }
}

impl Settings {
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
        Settings::parse(&name, &io::read_text(plan)?)
    }

    fn parse(file: &str, text: &str) -> Result<Settings> {
        /// A newer format may have any keys, so its number is read first and alone.
        #[derive(Deserialize)]
        struct Header {
            format: Option<u32>,
        }
        let located = |error: toml::de::Error| {
            let at = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
            let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
            let (line, column) =
                (text[..at].matches('\n').count(), text[start..at].chars().count());
            let shown = text[start..].lines().next().unwrap_or_default();
            super::located(file, line + 1, column + 1, shown, error.message())
        };
        ensure!(!text.trim().is_empty(), "{file} is empty: expected a plan");
        let header: Header = toml::from_str(text).map_err(located)?;
        super::check_format(header.format.unwrap_or(FORMAT), file)?;
        let mut settings: Settings = toml::from_str(text).map_err(located)?;
        let tables = settings.matrix.len();
        ensure!(
            tables <= MATRIX_LIMIT,
            "{file} has more matrices than the limit of {MATRIX_LIMIT}"
        );
        for inner in &settings.matrix {
            let misplaced = [
                ("name", inner.name.is_some()),
                ("format", inner.format.is_some()),
                ("budget", inner.budget.is_some()),
                ("seed", inner.seed.is_some()),
                ("cpus", inner.cpus.is_some()),
                ("matrix", !inner.matrix.is_empty()),
            ];
            if let Some((key, _)) = misplaced.iter().find(|(_, present)| *present) {
                bail!("{file}: `{key}` is for the whole plan: put it above the first [[matrix]]");
            }
        }
        let stem = Path::new(file).file_stem().filter(|&stem| stem != "-");
        settings.name.get_or_insert(stem.map_or("study".into(), |stem| stem.display().to_string()));
        Ok(settings)
    }

    /// Applies the flags and the defaults.
    pub fn resolve(&self, flags: &Settings) -> Result<Plan> {
        let cpus = flags.cpus.as_ref().or(self.cpus.as_ref()).map(|cpus| cpus.0.clone());
        let alone = [Settings::default()];
        let tables = if self.matrix.is_empty() { &alone } else { &self.matrix[..] };
        let mut matrices = Vec::new();
        for table in tables {
            matrices.push(matrix([flags, table, self], cpus.as_deref())?);
        }
        if let Some(wanted) = &flags.workloads {
            choose_workloads(&mut matrices, names(wanted));
        }
        let plan = Plan {
            name: self.name.clone().unwrap_or_default(),
            budget: flags.budget.or(self.budget).map_or(5.0, |budget| budget.0),
            seed: flags.seed.or(self.seed),
            cpus,
            matrices,
        };
        plan.check()?;
        Ok(plan)
    }
}

/// Takes each key from the first of the flags, the `[[matrix]]` table and the file that has it.
fn matrix(layers: [&Settings; 3], cpus: Option<&[usize]>) -> Result<Matrix> {
    macro_rules! first {
        ($key:ident) => {
            first!($key in layers)
        };
        ($key:ident in $layers:expr) => {
            $layers.iter().find_map(|layer| layer.$key.as_ref())
        };
    }
    let or = |listed: Option<Vec<String>>, default: &[&str]| {
        listed.unwrap_or_else(|| default.iter().map(|&name| name.to_owned()).collect())
    };
    let mut threads = match first!(threads) {
        Some(listed) => listed.iter().map(|count| count.0).collect(),
        None => default_threads(usable_cores(cpus)?),
    };
    threads.sort_unstable();
    threads.dedup();
    let mut matrix = Matrix {
        workloads: or(first!(workloads in layers[1..]).map(names), &["cg", "ft", "is", "mg"]),
        classes: or(first!(classes).map(names), &["S"]),
        threads,
        protocols: or(first!(protocols).map(names), &["star", "ring"]),
        variants: or(first!(variants).map(names), &[BASELINE, UNCHECKED, "monitored", "control"]),
        method: first!(method).copied(),
        seconds: first!(seconds).map_or(2.0, |seconds| seconds.0),
        min_runs: first!(min_runs).copied().unwrap_or(MIN_RUNS),
        // Whoever asks for more time wants more runs, so `--seconds` lifts the plan's cap.
        max_runs: first!(max_runs).copied().filter(|_| layers[0].seconds.is_none()),
        rounds: first!(rounds).copied(),
        brief_when_oversubscribed: first!(brief_when_oversubscribed) == Some(&true),
    };
    for (key, count) in [
        ("workloads", matrix.workloads.len()),
        ("classes", matrix.classes.len()),
        ("threads", matrix.threads.len()),
        ("protocols", matrix.protocols.len()),
        ("variants", matrix.variants.len()),
    ] {
        ensure!(count > 0, "`{key}` is empty: list at least one, or leave the key out");
    }
    let (least, fewest) = (matrix.min_runs, stats::FEWEST);
    ensure!(least as usize >= fewest, "`min_runs` is {least}, but an interval needs {fewest} runs");
    ensure!(matrix.max_runs.is_none_or(|most| most >= least), "`max_runs` is less than {least}");
    ensure!(matrix.rounds != Some(0), "`rounds` must be at least 1");
    add_reference(&mut matrix.variants);
    Ok(matrix)
}

/// Adds `baseline` if some variant would otherwise have nothing to be compared with.
fn add_reference(variants: &mut Vec<String>) {
    let has = |wanted: &str| variants.iter().any(|name| name == wanted);
    let others_observe = variants.iter().all(|name| name == UNCHECKED || observes(name));
    if !(has(BASELINE) || has(UNCHECKED) && variants.len() > 1 && others_observe) {
        variants.insert(0, BASELINE.to_owned());
    }
}

/// `--workloads` keeps each workload in the matrices that list it. A new one joins the first matrix
/// that has its kind, kernel or not, or else the first of all.
fn choose_workloads(matrices: &mut Vec<Matrix>, wanted: Vec<String>) {
    let listed: Vec<_> = matrices.iter_mut().map(|m| std::mem::take(&mut m.workloads)).collect();
    let is_kernel = |name: &String| name.parse::<Workload>().is_ok_and(|known| known.has_class());
    for workload in wanted {
        let mut homes: Vec<_> =
            (0..listed.len()).filter(|&i| listed[i].contains(&workload)).collect();
        if homes.is_empty() {
            let alike = |name: &String| is_kernel(name) == is_kernel(&workload);
            homes.push(listed.iter().position(|names| names.iter().any(alike)).unwrap_or(0));
        }
        homes.into_iter().for_each(|home| matrices[home].workloads.push(workload.clone()));
    }
    matrices.retain(|matrix| !matrix.workloads.is_empty());
}

/// How many physical cores these CPUs, or all that are allowed, come to.
pub fn usable_cores(cpus: Option<&[usize]>) -> Result<usize> {
    let topology = Topology::detect();
    Ok(match cpus {
        Some(cpus) => topology.restrict(cpus)?.cores(),
        None => topology.cores(),
    })
}

/// Powers of two, and then all the cores, up to 16.
pub(super) fn default_threads(cores: usize) -> Vec<usize> {
    let most = cores.clamp(1, 16);
    [1, 2, 4, 8].into_iter().filter(|&count| count < most).chain([most]).collect()
}

/// The names in their usual spelling, without repeats.
fn names<'a, T: Display + 'a>(listed: impl IntoIterator<Item = &'a Name<T>>) -> Vec<String> {
    let mut seen = HashSet::new();
    let spelt = listed.into_iter().map(|name| name.0.to_string());
    spelt.filter(|name| seen.insert(name.clone())).collect()
}

/// A name in any letter case.
#[derive(Clone)]
struct Name<T>(T);

impl<T: FromStr> FromStr for Name<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        text.trim().parse().map(Name)
    }
}

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Name<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(D::Error::custom)
    }
}

/// Declares a number that is checked alike in a file and in a flag.
macro_rules! checked {
    ($name:ident($number:ty as $text:literal), $is_valid:expr, $($expected:tt)*) => {
        #[derive(Clone, Copy, Deserialize)]
        #[serde(try_from = $text)]
        struct $name($number);

        impl TryFrom<$number> for $name {
            type Error = anyhow::Error;

            fn try_from(number: $number) -> Result<Self> {
                ensure!($is_valid(number), $($expected)*);
                Ok($name(number))
            }
        }

        impl FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> Result<Self> {
                text.trim().parse::<$number>().map_err(|_| anyhow!($($expected)*))?.try_into()
            }
        }
    };
}

checked!(
    Threads(usize as "usize"),
    |count| (1..=THREAD_LIMIT).contains(&count),
    "expected a number of threads from 1 to the limit of {THREAD_LIMIT}"
);
checked!(
    Seconds(f64 as "f64"),
    |seconds| seconds > 0.0 && seconds <= SECONDS_LIMIT,
    "expected a number of seconds above 0, up to the limit of {SECONDS_LIMIT}"
);
checked!(
    Percent(f64 as "f64"),
    |percent: f64| percent >= 0.0 && percent.is_finite(),
    "expected a percentage of 0 or more, such as 5"
);

/// CPU numbers: `0-3,8`, or in a file also `[0, 1, 2, 3, 8]`.
#[derive(Clone)]
struct Cpus(Vec<usize>);

impl FromStr for Cpus {
    type Err = protoll_kernels::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_cpu_list(text).map(Cpus)
    }
}

impl<'de> Deserialize<'de> for Cpus {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected CPUs, such as \"0-3,8\" or [0, 1]")]
        enum Written {
            Text(String),
            List(Vec<usize>),
        }
        match Written::deserialize(input)? {
            Written::Text(text) => text.parse().map_err(D::Error::custom),
            Written::List(cpus) if cpus.is_empty() => Err(D::Error::custom("expected a CPU")),
            Written::List(cpus) => Ok(Cpus(cpus)),
        }
    }
}
