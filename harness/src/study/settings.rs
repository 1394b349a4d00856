//! Plans as users write them: built-in plans, TOML files, and the flags that override both.
//!
//! A key and its flag have one name and one check. Resolving fills in every default, so a stored
//! plan means the same on any machine.

use super::values::{Cpus, Grain, Name, Percent, Seconds, Spin, Threads};
use super::variant::{Code, Custom, Own, check_names};
use super::workloads::Catalog;
use super::{FORMAT, Matrix, Method, Placement, Plan};
use crate::group::distinct;
use crate::{io, stats};
use anyhow::{Context, Result, bail, ensure};
use protoll_kernels::{Class, Part, Shape, Topology, Variant, Workload};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

const BUILT_IN: [(&str, &str); 4] = [
    ("quick", include_str!("plans/quick.toml")),
    ("paper", include_str!("plans/paper.toml")),
    ("micro", include_str!("plans/micro.toml")),
    ("monitors", include_str!("plans/monitors.toml")),
];
const MATRIX_LIMIT: usize = 1000;
const GRAINS: [&str; 9] = ["200ns", "500ns", "1us", "2us", "5us", "10us", "20us", "50us", "100us"];
const MIN_RUNS: u32 = 10;

/// The keys of a plan file or of one of its `[[matrix]]` tables. Some are also flags.
#[derive(Clone, Default, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Workloads to run: cg, ft, is, mg, idle, solo, fanout, grain
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    workloads: Option<Vec<String>>,
    /// Classes of the kernels: S, W, A, B, C, or P for the paper's sizes
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    classes: Option<Vec<Name<Class>>>,
    /// How long a worker is busy in a phase of grain [default: 200ns,500ns,1us and so on to 100us]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    grains: Option<Vec<Grain>>,
    /// Thread counts
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    threads: Option<Vec<Threads>>,
    /// Protocols: star, ring, relay
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    protocols: Option<Vec<Name<Shape>>>,
    /// Variants: rayon, baseline, unchecked, monitored, causal, control, delayed, paused, ltl, hml, timed,
    /// recorded, or one that the plan defines
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    variants: Option<Vec<String>>,
    /// Use one method instead of both
    #[arg(long, ignore_case = true)]
    method: Option<Method>,
    /// Time for each cell; it takes longer if it must to get its fewest runs
    #[arg(long, allow_negative_numbers = true)]
    seconds: Option<Seconds>,
    /// How long a waiting thread spins, such as 50us; `default` leaves it to each library [default: 1ms]
    #[arg(long, value_name = "TIME")]
    spin: Option<Spin>,
    /// Overhead that verdicts allow [default: 5]
    #[arg(long, value_name = "PERCENT", allow_negative_numbers = true)]
    budget: Option<Percent>,
    /// CPUs to use, such as 0-7,16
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
    name: Option<String>,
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
    deadline: Option<Seconds>,
    #[arg(skip)]
    variant: BTreeMap<String, Custom>,
    #[arg(skip)]
    own: BTreeMap<String, Own>,
    #[arg(skip)]
    matrix: Vec<Settings>,
    /// Where the paths of specification files start. Without it they are not read.
    #[arg(skip)]
    #[serde(skip)]
    dir: Option<PathBuf>,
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
        let dir = plan.parent().map(Path::to_owned);
        Ok(Settings { dir, ..Settings::parse(&name, &io::read_text(plan)?)? })
    }

    /// A plan with only a name. It measures whatever is declared in it.
    pub fn named(name: &str) -> Settings {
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
                ("placement", inner.placement.is_some()),
                ("variant", !inner.variant.is_empty()),
                ("own", !inner.own.is_empty()),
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
        let mut plan = Plan {
            name: self.name.clone().unwrap_or_default(),
            budget: flags.budget.or(self.budget).map_or(5.0, |budget| budget.0),
            seed: flags.seed.or(self.seed),
            cpus,
            placement: flags.placement.or(self.placement),
            matrices: Vec::new(),
            custom: self.variant.clone(),
            own: self.own.clone(),
            specs: BTreeMap::new(),
        };
        plan.check_definitions()?;
        for table in tables {
            let matrix = matrix([flags, table, self], &plan)?;
            plan.matrices.push(matrix);
        }
        if let Some(wanted) = &flags.workloads {
            let wanted = workloads(wanted, &plan)?;
            choose_workloads(&mut plan.matrices, wanted);
        }
        for matrix in &mut plan.matrices {
            if !matrix.workloads.iter().any(|name| name == Workload::Grain.name()) {
                matrix.grains.clear();
            }
        }
        plan.check()?;
        self.dir.iter().try_for_each(|dir| plan.read_specs(dir))?;
        Ok(plan)
    }
}

/// Takes each key from the first of the flags, the `[[matrix]]` table and the file that has it.
/// `plan` has all but its matrices.
fn matrix(layers: [&Settings; 3], plan: &Plan) -> Result<Matrix> {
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
    let cores =
        || layers[0].cores.map_or_else(|| usable_cores(plan.cpus.as_deref()), |it| Ok(it.0));
    let mut threads = match first!(threads) {
        Some(listed) => listed.iter().map(|count| count.0).collect(),
        None => default_threads(cores()?),
    };
    threads.sort_unstable();
    threads.dedup();
    // Whoever lists threads on the command line wants them, whether or not they fit.
    if first!(only_threads_that_fit) == Some(&true) && layers[0].threads.is_none() {
        let cores = cores()?;
        threads.truncate(threads.partition_point(|&count| count <= cores).max(1));
    }
    let variants = variants(first!(variants), plan)?;
    // A user's channels wait in their own way, so by default everyone's do.
    let is_foreign = |name| plan.custom.get(name).is_some_and(|it| it.code == Some(Code::Channels));
    let mut matrix = Matrix {
        workloads: match first!(workloads in layers[1..]) {
            Some(listed) => workloads(listed, plan)?,
            None => default_workloads(plan),
        },
        spin: first!(spin).copied().or(variants.iter().any(is_foreign).then_some(Spin(None))),
        deadline: first!(deadline).map(|seconds| seconds.0),
        classes: or(first!(classes).map(names), &["S"]),
        grains: Vec::new(),
        threads,
        protocols: or(first!(protocols).map(names), &["star", "ring"]),
        variants,
        method: first!(method).copied(),
        seconds: first!(seconds).map_or(2.0, |seconds| seconds.0),
        min_runs: first!(min_runs).copied().unwrap_or(MIN_RUNS),
        // Whoever asks for more time wants more runs, so `--seconds` lifts the plan's cap.
        max_runs: first!(max_runs).copied().filter(|_| layers[0].seconds.is_none()),
        min_timed: first!(min_timed).map(|seconds| seconds.0),
        rounds: first!(rounds).copied(),
        brief_when_oversubscribed: first!(brief_when_oversubscribed) == Some(&true),
    };
    let listed = first!(grains).map(|all| distinct(all.iter().map(Grain::to_string)));
    matrix.grains = or(listed, &GRAINS);
    for (key, count) in [
        ("grains", matrix.grains.len()),
        ("workloads", matrix.workloads.len()),
        ("classes", matrix.classes.len()),
        ("threads", matrix.threads.len()),
        ("protocols", matrix.protocols.len()),
        ("variants", matrix.variants.len()),
    ] {
        ensure!(count > 0, "`{key}` is empty: list at least one, or leave the key out");
    }
    let (least, fewest) = (matrix.min_runs, stats::BLOCKS);
    ensure!(least as usize >= fewest, "`min_runs` is {least}, but an interval needs {fewest} runs");
    ensure!(matrix.max_runs.is_none_or(|most| most >= least), "`max_runs` is less than {least}");
    ensure!(matrix.rounds != Some(0), "`rounds` must be at least 1");
    add_reference(&mut matrix.variants, plan);
    Ok(matrix)
}

/// The kernels, unless a benchmark adds only workloads; and all that it adds.
fn default_workloads(plan: &Plan) -> Vec<String> {
    let has_kernels = plan.own.is_empty() || !plan.custom.is_empty();
    let kernels = Workload::KERNELS.iter().filter(|_| has_kernels).map(Workload::to_string);
    kernels.chain(plan.own.keys().cloned()).collect()
}

fn workloads(listed: &[String], plan: &Plan) -> Result<Vec<String>> {
    let built_in = Workload::ALL.iter().map(|workload| workload.name());
    spell("workload", listed, built_in.chain(plan.own.keys().map(String::as_str)).collect())
}

/// Those that are listed, or else the usual four and all that the plan defines.
fn variants(listed: Option<&Vec<String>>, plan: &Plan) -> Result<Vec<String>> {
    let own = plan.own.values().flat_map(|own| &own.variants);
    let defined = plan.custom.keys().chain(own).map(String::as_str);
    let Some(listed) = listed else {
        let usual = [Variant::Baseline, Variant::Unchecked, Variant::Monitored, Variant::Control];
        return Ok(distinct(
            usual.map(Variant::name).into_iter().chain(defined).map(str::to_owned),
        ));
    };
    spell("variant", listed, Variant::ALL.iter().map(|it| it.name()).chain(defined).collect())
}

/// The listed names as `known` spells them, without repeats.
fn spell(noun: &str, listed: &[String], known: Vec<&str>) -> Result<Vec<String>> {
    let find = |name: &String| {
        let exact = known.iter().find(|known| **known == name.trim());
        let found = exact.or(known.iter().find(|known| known.eq_ignore_ascii_case(name.trim())));
        found.map(|&found| found.to_owned()).with_context(|| {
            let known = distinct(known.iter().copied()).join(", ");
            format!("unknown {noun} `{}`; expected one of {known}", name.escape_debug())
        })
    };
    Ok(distinct(listed.iter().map(find).collect::<Result<Vec<_>>>()?))
}

/// Adds `baseline` if some variant would otherwise have nothing to be compared with.
fn add_reference(variants: &mut Vec<String>, plan: &Plan) {
    let parts: Vec<Part> =
        variants.iter().filter_map(|name| Some(plan.variant(name)?.part)).collect();
    let others_are_monitors =
        parts.iter().all(|part| matches!(part, Part::Unchecked | Part::Monitor));
    let has_own_reference =
        parts.contains(&Part::Unchecked) && parts.len() > 1 && others_are_monitors;
    if !(parts.contains(&Part::Baseline) || has_own_reference) {
        variants.insert(0, Variant::Baseline.to_string());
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
    distinct(listed.into_iter().map(|name| name.0.to_string()))
}
