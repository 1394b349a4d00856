//! Doing one run of a study for real: finding the code behind its names, and timing it.

use super::cell::Task;
use super::measure::{Failure, Run, Runner};
use super::variant::{Code, Custom, Own, Variant, built_in};
use super::{Plan, Study};
use anyhow::{Context, Result, anyhow, ensure};
use protoll_kernels::{self as kernels, Check, Config, Definition, Language, Part};
use protoll_kernels::{Specification, Stepper, Subject, Topology};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// What a benchmark's code adds to the built-in variants and workloads.
#[derive(Default)]
pub struct Catalog {
    pub variants: Vec<(Code, Definition)>,
    pub workloads: Vec<OwnCode>,
}

/// A user's workload.
pub struct OwnCode {
    pub name: String,
    pub own: Own,
    /// The steps of each variant in a run, unless the plan gives `rounds`.
    pub steps: u64,
    pub set_up: Arc<SetUp>,
}

pub type SetUp = dyn Fn(&str) -> Box<dyn Stepper> + Send + Sync;

/// The real workloads, on real threads.
pub struct Workloads<'a> {
    plan: &'a Plan,
    catalog: &'a Catalog,
    warned_of_pinning: bool,
}

impl Runner for Workloads<'_> {
    fn run(&mut self, task: &Task, variants: &[&Variant], seed: u64) -> Result<Run> {
        let (stolen_before, start) = (stolen(), Instant::now());
        let (run, cpus) = match task.cell.is_own() {
            true => (self.run_own(task, variants, seed)?, Vec::new()),
            false => self.run_built_in(task, variants, seed)?,
        };
        let wall_seconds = start.elapsed().as_secs_f64();
        let all = || Topology::detect().cpus().iter().map(|cpu| cpu.id).collect();
        let cpus: Vec<usize> = if cpus.is_empty() { all() } else { cpus };
        let stolen = stolen_before.zip(stolen()).map(|(before, after)| {
            let used = before.iter().zip(after).filter(|((cpu, _), _)| cpus.contains(cpu));
            used.map(|((_, before), (_, after))| after.saturating_sub(*before)).sum()
        });
        Ok(Run { wall_seconds, stolen, ..run })
    }
}

impl<'a> Workloads<'a> {
    pub fn new(plan: &'a Plan, catalog: &'a Catalog) -> Self {
        Workloads { plan, catalog, warned_of_pinning: false }
    }

    /// The run, and the CPUs that it used.
    fn run_built_in(
        &mut self,
        task: &Task,
        variants: &[&Variant],
        seed: u64,
    ) -> Result<(Run, Vec<usize>)> {
        let variants: Vec<_> =
            variants.iter().map(|variant| self.definition(&variant.name)).collect::<Result<_>>()?;
        let config = self.config(task, seed)?;
        let (outcome, samples) = kernels::measure(&config, &variants).map_err(classify)?;
        if !outcome.pinned && !std::mem::replace(&mut self.warned_of_pinning, true) {
            crate::io::warn("threads could not be pinned, so the system moves them: expect noise");
        }
        let run = Run {
            verified: outcome.verified,
            samples,
            switches: Some(outcome.context_switches),
            cpu: outcome.cpu_seconds.map(Duration::from_secs_f64),
            background: outcome.background_seconds.map(Duration::from_secs_f64),
            ..Run::default()
        };
        Ok((run, outcome.cpus))
    }

    fn run_own(&self, task: &Task, variants: &[&Variant], seed: u64) -> Result<Run> {
        let code = self.own_code(task)?;
        let subject = |variant: &&Variant| {
            // `control` and the planted variants are the baseline, set up a second time.
            let repeated = built_in(&variant.name).filter(|_| variant.custom.is_none());
            let name = if repeated.is_some() { &code.own.variants[0] } else { &variant.name };
            let (set_up, name) = (code.set_up.clone(), name.clone());
            Subject {
                name: variant.name.clone(),
                set_up: Arc::new(move || set_up(&name)),
                waste: repeated.and_then(|found| found.waste),
            }
        };
        let subjects: Vec<_> = variants.iter().map(subject).collect();
        let steps = task.rounds.unwrap_or(code.steps);
        let deadline = task.deadline.unwrap_or(Config::DEADLINE);
        let (samples, usage) =
            kernels::run_own(&subjects, steps, seed, deadline).map_err(classify)?;
        let switches = Some(usage.switches);
        Ok(Run { verified: true, samples, switches, cpu: usage.cpu, ..Run::default() })
    }

    fn own_code(&self, task: &Task) -> Result<&OwnCode> {
        let name = &task.cell.workload;
        let code = self.catalog.workloads.iter().find(|code| code.name == *name);
        code.ok_or_else(|| not_here("workload", name))
    }

    fn config(&self, task: &Task, seed: u64) -> Result<Config> {
        let mut config = Config::new(task.cell.workload.parse()?);
        match &task.cell.class {
            Some(class) if task.cell.is_kernel() => config.class = class.parse()?,
            _ => config.rounds = task.rounds,
        }
        config.grain = task.cell.grain().unwrap_or_default();
        config.spread = self.plan.is_spread();
        config.threads = task.cell.threads;
        config.protocol = task.cell.protocol.parse()?;
        config.cpus = self.plan.cpus.clone();
        (config.seed, config.spin, config.deadline) = (seed, task.spin.0, task.deadline);
        Ok(config)
    }

    fn definition(&self, name: &str) -> Result<Definition> {
        let Some(custom) = self.plan.custom.get(name) else {
            return built_in(name).with_context(|| format!("unknown variant `{name}`"));
        };
        let Custom { code, base, check, outline, reference_engine, record, lock_order } = custom;
        let mut variant = match code {
            Some(_) => {
                let found = self.catalog.variants.iter().find(|(_, found)| found.name == name);
                found.ok_or_else(|| not_here("variant", name))?.1.clone()
            }
            None => self.definition(base.as_deref().unwrap_or("unchecked"))?,
        };
        for file in check {
            let text = self.plan.specs.get(file).with_context(|| format!("{file} is not read"))?;
            let (file, language) = (file.clone(), Language::of(file)?);
            variant.checks.push(Check::File(Specification { file, language, text: text.clone() }));
        }
        variant.checks.extend(lock_order.then_some(Check::LockOrder));
        // The reference engine needs a protocol to run.
        if *reference_engine && !variant.follows_protocol() {
            variant.checks.push(Check::OwnProtocol);
        }
        variant.name = name.to_owned();
        variant.outline |= outline;
        variant.reference_engine |= reference_engine;
        variant.record |= record;
        Ok(variant)
    }
}

fn not_here(noun: &str, name: &str) -> anyhow::Error {
    anyhow!(
        "the code of the {noun} `{name}` is not in this program: run the benchmark that adds it"
    )
}

fn classify(error: kernels::Error) -> anyhow::Error {
    match error {
        kernels::Error::Invalid(_) => anyhow::Error::new(error),
        _ => Failure(error.to_string()).into(),
    }
}

/// For each CPU, how long the host of this virtual machine has kept it from running.
fn stolen() -> Option<Vec<(usize, Duration)>> {
    /// The unit of `/proc/stat`.
    const TICK_MS: u64 = 10;
    let text = std::fs::read_to_string("/proc/stat").ok()?;
    let read = |line: &str| {
        let (cpu, counts) = line.strip_prefix("cpu")?.split_once(' ')?;
        let ticks: u64 = counts.split_whitespace().nth(7)?.parse().ok()?;
        Some((cpu.parse().ok()?, Duration::from_millis(ticks * TICK_MS)))
    };
    Some(text.lines().filter_map(read).collect())
}

/// Refuses, before any work, a study with a cell that this program or machine cannot run.
pub fn check_runnable(study: &Study, catalog: &Catalog) -> Result<()> {
    let workloads = Workloads::new(&study.plan, catalog);
    for task in study.tasks() {
        let Task { cell, variants, .. } = &task;
        let has_pool = variants.iter().any(|variant| variant.part == Part::Reference);
        ensure!(
            !task.series.is_empty(),
            "`{cell}` has nothing to interleave with {}: add a variant, or use --method whole{}",
            task.names().join(" and "),
            if has_pool { ", which rayon needs" } else { "" }
        );
        if cell.is_own() {
            workloads.own_code(&task)?;
            let is_few = task.rounds.is_none_or(|steps| steps <= super::STEP_LIMIT);
            ensure!(is_few, "`{cell}` has more rounds than the limit of {}", super::STEP_LIMIT);
            continue;
        }
        let config = workloads.config(&task, 0)?;
        for name in task.names() {
            let admitted = config.validate_as(&workloads.definition(name)?);
            admitted.with_context(|| format!("cannot run `{cell}` as {name}"))?;
        }
    }
    Ok(())
}
