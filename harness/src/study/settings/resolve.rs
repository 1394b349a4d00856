//! From settings to a plan. Every default is filled in, so a stored plan means the same on any machine.

use super::Settings;
use crate::group::distinct;
use crate::study::values::{Allowance, Spin};
use crate::study::{Cell, Code, Matrix, Plan, mistakes, program};
use crate::{io, stats};
use anyhow::{Context, Result, ensure};
use protoll_kernels::{Part, Variant, Workload};
use std::collections::BTreeMap;
use std::fmt::Display;

const GRAINS: [&str; 9] = ["200ns", "500ns", "1us", "2us", "5us", "10us", "20us", "50us", "100us"];
const MIN_RUNS: u32 = 10;
/// The default number of threads stops here.
pub const MOST_THREADS: usize = 16;

impl Settings {
    /// Applies the flags and the defaults.
    pub fn resolve(&self, flags: &Settings) -> Result<Plan> {
        let plan = self.fill(flags).map_err(|error| {
            // A mistake that is there without the flags is the file's.
            let is_same = |other: anyhow::Error| other.to_string() == error.to_string();
            match &self.source {
                Some((file, text)) if self.fill(&Settings::default()).is_err_and(is_same) => {
                    mistakes::locate(file, text, error)
                }
                _ => error,
            }
        })?;
        flags.check_heeded(&plan)?;
        Ok(plan)
    }

    /// Refuses each of these flags that would have no effect on the plan.
    fn check_heeded(&self, plan: &Plan) -> Result<()> {
        let cells = plan.cells();
        // A flag that some cell heeds may still pass over a workload of the user's.
        let check = |flag: &str, is_given: bool, heeds: &dyn Fn(&Cell) -> bool, remedy: &str| {
            let deaf =
                Vec::from_iter(cells.iter().map(|it| &it.0).filter(|it| is_given && !heeds(it)));
            ensure!(deaf.len() < cells.len(), "--{flag} would have no effect: {remedy}");
            let own =
                distinct(deaf.iter().filter(|cell| cell.is_own()).map(|cell| &*cell.workload));
            if !own.is_empty() {
                io::warn(format_args!("--{flag} has no effect on {}: {remedy}", own.join(", ")));
            }
            Ok(())
        };
        let is_built_in = |cell: &Cell| !cell.is_own();
        let takes_threads =
            |cell: &Cell| plan.own.get(&cell.workload).is_none_or(|own| own.threaded);
        let has_size = |cell: &Cell| cell.is_own() && cell.class.is_some();
        let is_placed = |cell: &Cell| is_built_in(cell) || cell.protocol == "pinned";
        let threads =
            "a workload of yours needs `Workload::threaded`, and a command {threads} or pinning";
        check("threads", self.threads.is_some(), &takes_threads, threads)?;
        check("classes", self.classes.is_some(), &Cell::is_kernel, "only kernels have a class")?;
        check("grains", self.grains.is_some(), &|it| it.grain().is_some(), "only grain has one")?;
        check("sizes", self.sizes.is_some(), &has_size, "a workload needs `Workload::sizes`")?;
        check("protocols", self.protocols.is_some(), &is_built_in, "it is for built-in workloads")?;
        check("spin", self.spin.is_some(), &is_built_in, "it is for built-in workloads")?;
        check("placement", self.placement.is_some(), &is_placed, "only pinned threads are placed")?;
        for name in self.variants.iter().flatten().map(|name| name.trim()) {
            let has = |(cell, matrix): &(Cell, &Matrix)| {
                plan.variants_of(matrix, cell).iter().any(|it| it.name.eq_ignore_ascii_case(name))
            };
            let is_had = name.eq_ignore_ascii_case("baseline") || cells.iter().any(has);
            ensure!(
                is_had,
                "--variants {name} would have no effect: no workload of the study has it"
            );
        }
        Ok(())
    }

    fn fill(&self, flags: &Settings) -> Result<Plan> {
        let in_file =
            self.budgets.iter().map(|(&metric, &percent)| Allowance(Some(metric), percent));
        let budgets = Vec::from_iter(in_file.chain(flags.allowances.iter().copied()));
        let time = budgets.iter().rfind(|it| it.0.is_none()).map(|it| it.1).or(self.budget);
        let cpus = flags.cpus.as_ref().or(self.cpus.as_ref()).map(|cpus| cpus.0.clone());
        let alone = [Settings::default()];
        let tables = if self.matrix.is_empty() { &alone } else { &self.matrix[..] };
        let mut plan = Plan {
            name: self.name.clone().unwrap_or_default(),
            budget: time.map_or(5.0, |budget| budget.0),
            budgets: budgets.iter().filter_map(|it| Some((it.0?, it.1.0))).collect(),
            commands: self.command.clone(),
            seed: flags.seed.or(self.seed),
            cpus,
            placement: flags.placement.or(self.placement),
            matrices: Vec::new(),
            custom: self.variant.clone(),
            own: self.own.clone(),
            specs: BTreeMap::new(),
        };
        plan.own.extend(program::resolve(&mut plan.commands)?);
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
    let cores =
        || layers[0].cores.map_or_else(|| plan.topology().map(|it| it.cores()), |it| Ok(it.0));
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
        classes: names(first!(classes), &["S"]),
        grains: names(first!(grains), &GRAINS),
        sizes: distinct(first!(sizes).into_iter().flatten().copied()),
        threads,
        protocols: names(first!(protocols), &["star", "ring"]),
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
            mistakes::suggest(&format!(
                "unknown {noun} `{}`; expected one of {known}",
                name.escape_debug()
            ))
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

/// Powers of two, and then all the cores, up to 16.
pub fn default_threads(cores: usize) -> Vec<usize> {
    let most = cores.clamp(1, MOST_THREADS);
    [1, 2, 4, 8].into_iter().filter(|&count| count < most).chain([most]).collect()
}

/// The listed values in their usual spelling and without repeats, or else the default.
fn names(listed: Option<&Vec<impl Display>>, default: &[&str]) -> Vec<String> {
    match listed {
        Some(listed) => distinct(listed.iter().map(ToString::to_string)),
        None => default.iter().map(ToString::to_string).collect(),
    }
}
