//! Doing one run of a study for real: finding the code behind its names, and timing it.

use super::cell::Task;
use super::runner::{Failure, Run};
use super::variant::{Code, Custom, Own, Variant, built_in};
use super::{Cell, Plan, Spin, Study};
use anyhow::{Context, Result, anyhow, ensure};
use protoll_kernels::{self as kernels, Check, Config, Definition, Language, Part};
use protoll_kernels::{Specification, Stepper, Subject, Topology};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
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
    pub set_up: Arc<SetUp>,
}

pub type SetUp = dyn Fn(&str) -> Box<dyn Stepper> + Send + Sync;

/// All that another process needs to know to do one run.
#[derive(Serialize, Deserialize)]
pub struct Request {
    cell: Cell,
    variants: Vec<String>,
    seed: u64,
    rounds: Option<u64>,
    spin: Spin,
    deadline: Duration,
    cpus: Option<Vec<usize>>,
    spread: bool,
    custom: BTreeMap<String, Custom>,
    specs: BTreeMap<String, String>,
}

impl Request {
    pub fn new(plan: &Plan, task: &Task, variants: &[&Variant], seed: u64) -> Request {
        Request {
            cell: task.cell.clone(),
            variants: variants.iter().map(|variant| variant.name.clone()).collect(),
            seed,
            rounds: task.rounds,
            spin: task.spin,
            deadline: task.deadline(),
            cpus: plan.cpus.clone(),
            spread: plan.is_spread(),
            custom: plan.custom.clone(),
            specs: plan.specs.clone(),
        }
    }

    /// Does the run in this process.
    pub fn run(&self, catalog: &Catalog) -> Result<Run> {
        let (stolen_before, start) = (stolen(), Instant::now());
        let (run, cpus) = match self.cell.is_own() {
            true => (self.run_own(catalog)?, Vec::new()),
            false => self.run_built_in(catalog)?,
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

    /// The run, and the CPUs that it used.
    fn run_built_in(&self, catalog: &Catalog) -> Result<(Run, Vec<usize>)> {
        let variants = self.variants.iter().map(|name| self.definition(name, catalog));
        let variants: Vec<_> = variants.collect::<Result<_>>()?;
        let (outcome, samples) = kernels::measure(&self.config()?, &variants).map_err(classify)?;
        let wrong = || Failure("its answer was wrong, so its time is not a sample".into());
        ensure!(outcome.verified, wrong());
        let run = Run {
            samples,
            switches: Some(outcome.context_switches),
            cpu: outcome.cpu_seconds.map(Duration::from_secs_f64),
            background: outcome.background_seconds.map(Duration::from_secs_f64),
            is_unpinned: !outcome.pinned,
            ..Run::default()
        };
        Ok((run, outcome.cpus))
    }

    fn run_own(&self, catalog: &Catalog) -> Result<Run> {
        let code = self.own_code(catalog)?;
        let subject = |variant: &String| {
            // `control` and the planted variants are the baseline, set up a second time.
            let repeated = built_in(variant).filter(|_| !code.own.variants.contains(variant));
            let name = if repeated.is_some() { &code.own.variants[0] } else { variant };
            let (set_up, name) = (code.set_up.clone(), name.clone());
            Subject {
                name: variant.clone(),
                set_up: Arc::new(move || set_up(&name)),
                waste: repeated.and_then(|found| found.waste),
            }
        };
        let subjects: Vec<_> = self.variants.iter().map(subject).collect();
        let steps = self.rounds.context("the run has not been given its steps")?;
        let (samples, usage) =
            kernels::run_own(&subjects, steps, self.seed, self.deadline).map_err(classify)?;
        Ok(Run { samples, switches: Some(usage.switches), cpu: usage.cpu, ..Run::default() })
    }

    fn own_code<'a>(&self, catalog: &'a Catalog) -> Result<&'a OwnCode> {
        let name = &self.cell.workload;
        let code = catalog.workloads.iter().find(|code| code.name == *name);
        code.ok_or_else(|| not_here("workload", name))
    }

    fn config(&self) -> Result<Config> {
        let mut config = Config::new(self.cell.workload.parse()?);
        match &self.cell.class {
            Some(class) if self.cell.is_kernel() => config.class = class.parse()?,
            _ => config.rounds = self.rounds,
        }
        config.grain = self.cell.grain().unwrap_or_default();
        config.spread = self.spread;
        config.threads = self.cell.threads;
        config.protocol = self.cell.protocol.parse()?;
        config.cpus = self.cpus.clone();
        (config.seed, config.spin, config.deadline) = (self.seed, self.spin.0, Some(self.deadline));
        Ok(config)
    }

    fn definition(&self, name: &str, catalog: &Catalog) -> Result<Definition> {
        let Some(custom) = self.custom.get(name) else {
            return built_in(name).with_context(|| format!("unknown variant `{name}`"));
        };
        let Custom { code, base, check, outline, reference_engine, record, lock_order } = custom;
        let mut variant = match code {
            Some(_) => {
                let found = catalog.variants.iter().find(|(_, found)| found.name == name);
                found.ok_or_else(|| not_here("variant", name))?.1.clone()
            }
            None => self.definition(base.as_deref().unwrap_or("unchecked"), catalog)?,
        };
        for file in check {
            let text = self.specs.get(file).with_context(|| format!("{file} is not read"))?;
            let (file, language) = (file.clone(), Language::of(file)?);
            variant.checks.push(Check::File(Specification {
                file,
                language,
                text: (**text).into(),
            }));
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
    for task in study.tasks() {
        let Task { cell, variants, .. } = &task;
        let has_pool = variants.iter().any(|variant| variant.part == Part::Reference);
        ensure!(
            !task.series.is_empty(),
            "`{cell}` has nothing to interleave with {}: add a variant, or use --method whole{}",
            task.names().join(" and "),
            if has_pool { ", which rayon needs" } else { "" }
        );
        let request = Request::new(&study.plan, &task, &[], 0);
        if cell.is_own() {
            request.own_code(catalog)?;
            let is_few = task.rounds.is_none_or(|steps| steps <= super::STEP_LIMIT);
            ensure!(is_few, "`{cell}` has more rounds than the limit of {}", super::STEP_LIMIT);
            continue;
        }
        let config = request.config()?;
        for name in task.names() {
            let admitted = config.validate_as(&request.definition(name, catalog)?);
            admitted.with_context(|| format!("cannot run `{cell}` as {name}"))?;
        }
    }
    Ok(())
}
