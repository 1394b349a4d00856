//! Doing one run of a study for real: finding the code behind its names, and timing it.

use super::plan::MATRIX_LIMIT;
use super::runner::Run;
use super::task::Task;
use super::variant::{Code, Custom, Own, Variant, built_in};
use super::{Cell, Plan, Program, Spin, Study};
use anyhow::{Context, Result, anyhow, ensure};
use protoll_core::source::MAX_BYTES;
use protoll_kernels::{self as kernels, Check, Config, Definition, Language, Part};
use protoll_kernels::{Error::Failed, Specification, Stepper, Subject, Topology, Usage};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::{path::PathBuf, sync::Arc, time::Duration};

/// What a benchmark's code adds to the built-in variants and workloads.
#[derive(Default)]
pub struct Catalog {
    pub variants: Vec<(Code, Definition)>,
    pub workloads: Vec<OwnCode>,
    /// The name of the bench target, if this program is one.
    pub target: Option<String>,
    /// Its plan file, for when the command line names none.
    pub plan: Option<PathBuf>,
}

impl Catalog {
    pub fn has_code(&self) -> bool {
        !self.variants.is_empty() || !self.workloads.is_empty()
    }
}

/// A user's workload.
pub struct OwnCode {
    pub name: String,
    pub own: Own,
    pub set_up: Arc<SetUp>,
    /// The events in a step.
    pub events: Box<dyn Fn(&Case) -> u64>,
}

pub type SetUp = dyn Fn(&Case) -> Stepper + Send + Sync;

/// What to set a [`Workload`](crate::Workload) up as.
#[derive(Clone, Debug)]
pub struct Case {
    /// One of the workload's variants.
    pub variant: String,
    /// How many threads to use; 1 unless the workload is [`threaded`](crate::Workload::threaded).
    pub threads: usize,
    /// One of its [`sizes`](crate::Workload::sizes); 0 if it has none.
    pub size: u64,
    cpus: Vec<usize>,
}

impl Case {
    /// Pins the calling thread to the core of worker `index`, as the kernels' workers are placed, and
    /// says whether it could.
    pub fn pin(&self, index: usize) -> bool {
        kernels::pin(self.cpus[index % self.cpus.len()])
    }
}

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
    program: Option<Program>,
}

impl Request {
    pub fn new(plan: &Plan, task: &Task, variants: &[&Variant], seed: u64) -> Request {
        Request {
            cell: task.cell.clone(),
            variants: variants.iter().map(|variant| variant.name.clone()).collect(),
            seed,
            rounds: task.rounds,
            spin: task.spin,
            deadline: task.deadline(variants),
            cpus: plan.cpus.clone(),
            spread: plan.is_spread(),
            custom: plan.custom.clone(),
            specs: plan.specs.clone(),
            program: plan
                .command(&task.cell.workload, variants.first().map(|it| &*it.name))
                .cloned(),
        }
    }

    /// Does the run in this process, which for a whole run must have done no other.
    pub fn run(&self, catalog: &Catalog) -> Result<Run> {
        let is_whole = self.variants.len() == 1;
        if is_whole {
            Usage::start_counting();
        }
        let stolen_before = stolen();
        let (mut run, cpus) = match self.cell.is_own() {
            true => self.run_users(catalog)?,
            false => self.run_built_in(catalog)?,
        };
        if is_whole && self.program.is_none() {
            run.peak_bytes =
                Usage::peak_bytes(std::process::id()).max(Usage::peak_bytes_of_children());
        }
        let stolen = stolen_before.zip(stolen()).map(|(before, after)| {
            let used = before.iter().zip(after).filter(|((cpu, _), _)| cpus.contains(cpu));
            used.map(|((_, before), (_, after))| after.saturating_sub(*before)).sum()
        });
        Ok(Run { stolen, ..run })
    }

    /// The run, and the CPUs that it used.
    fn run_built_in(&self, catalog: &Catalog) -> Result<(Run, Vec<usize>)> {
        let variants = self.variants.iter().map(|name| self.definition(name, catalog));
        let variants: Vec<_> = variants.collect::<Result<_>>()?;
        let (outcome, samples) = kernels::measure(&self.config()?, &variants)?;
        ensure!(
            outcome.verified,
            Failed("its answer was wrong, so its time is not a sample".into())
        );
        let run = Run {
            samples,
            usage: Some(outcome.usage),
            background: outcome.background_seconds.map(Duration::from_secs_f64),
            is_unpinned: !outcome.pinned,
            ..Run::default()
        };
        Ok((run, outcome.cpus))
    }

    /// The same for a command or a benchmark's workload. What it starts inherits this thread's CPUs.
    fn run_users(&self, catalog: &Catalog) -> Result<(Run, Vec<usize>)> {
        let chosen = Topology::detect().choose(self.cpus.as_deref(), self.spread)?;
        let worker_cpus = chosen.place(self.cell.threads).cpus;
        let all = chosen.cpus().iter().map(|cpu| cpu.id).collect();
        let cpus = if self.cell.protocol == "pinned" { worker_cpus.clone() } else { all };
        kernels::unpin(cpus.iter().copied());
        let run = match &self.program {
            Some(program) => program.time_once(self.cell.threads, self.deadline)?,
            None => self.run_own(catalog, worker_cpus)?,
        };
        Ok((run, cpus))
    }

    fn run_own(&self, catalog: &Catalog, cpus: Vec<usize>) -> Result<Run> {
        let code = self.own_code(catalog)?;
        let size = self.cell.class.as_deref().map_or(Ok(0), str::parse)?;
        let baseline =
            Case { variant: code.own.variants[0].clone(), threads: self.cell.threads, size, cpus };
        let subject = |variant: &String| {
            // `control` and the planted variants are the baseline, set up a second time.
            let repeated = built_in(variant).filter(|_| !code.own.variants.contains(variant));
            let name = if repeated.is_some() { &baseline.variant } else { variant };
            let (set_up, case) =
                (code.set_up.clone(), Case { variant: name.clone(), ..baseline.clone() });
            Subject {
                name: variant.clone(),
                set_up: Arc::new(move || set_up(&case)),
                waste: repeated.and_then(|found| found.waste),
            }
        };
        let subjects: Vec<_> = self.variants.iter().map(subject).collect();
        let steps = self.rounds.context("the run has not been given its steps")?;
        let (mut samples, usage) = kernels::run_own(&subjects, steps, self.seed, self.deadline)?;
        let events = (code.events)(&baseline).saturating_mul(steps);
        samples.iter_mut().for_each(|sample| sample.actions = events);
        Ok(Run { samples, usage: Some(usage), ..Run::default() })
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
        let Custom { code, check, outline, reference_engine, record, lock_order, .. } = custom;
        let mut variant = match code {
            Some(_) => {
                let found = catalog.variants.iter().find(|(_, found)| found.name == name);
                found.ok_or_else(|| not_here("variant", name))?.1.clone()
            }
            None => self.definition(custom.base(), catalog)?,
        };
        for file in check {
            let text = self.specs.get(file).with_context(|| format!("{file} is not read"))?;
            let (file, language) = (file.clone(), Language::of(file)?);
            variant.checks.push(Check::File(Specification {
                file,
                language,
                text: text.as_str().into(),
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
    // With its defaults filled in or its cells filtered, a plan may outgrow what can be read back.
    let is_small =
        study.plan.matrices.len() <= MATRIX_LIMIT && study.plan.to_toml()?.len() <= MAX_BYTES;
    ensure!(is_small, "the plan is too large to store: measure fewer cells in one study");
    for task in study.tasks() {
        let Task { cell, variants, .. } = &task;
        let is_apart = |variant: &Variant| variant.part == Part::Reference || variant.is_wrapped;
        ensure!(
            !task.series.is_empty(),
            "`{cell}` has nothing to interleave with {}: add a variant, or use --method whole{}",
            task.names().join(" and "),
            if task.is_command || variants.iter().any(is_apart) {
                ", which rayon, wrappers and commands need"
            } else {
                ""
            }
        );
        let request = Request::new(&study.plan, &task, &[], 0);
        if task.is_command {
            continue;
        }
        if cell.is_own() {
            request.own_code(catalog)?;
            let is_few = task.rounds.is_none_or(|steps| steps <= super::STEP_LIMIT);
            ensure!(is_few, "`{cell}` has more rounds than the limit of {}", super::STEP_LIMIT);
            continue;
        }
        let config = request.config()?;
        for name in task.names() {
            let admitted = config.validate(&request.definition(name, catalog)?);
            admitted.with_context(|| format!("cannot run `{cell}` as {name}"))?;
        }
    }
    Ok(())
}
