//! `protoll study`: measure a plan, or what is left of one, and report.

use crate::io::{self, Exit};
use crate::study::{self, Catalog, Cell, Children, Failure, Host, Plan, ROUND_VARIABLE};
use crate::study::{Settings, Shard, Study, Writer};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};

/// Where studies go unless `--out` says otherwise.
const RESULTS: &str = "results";

#[derive(clap::Args)]
pub struct Args {
    /// quick, paper, micro, monitors or a TOML file [default: quick]
    plan: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

// The options of every command that measures a study.
#[derive(Default, clap::Args)]
pub struct Options {
    /// The study's folder [default: a new one under ./results]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Finish the study in --out, or the newest unfinished one under ./results
    #[arg(long)]
    pub resume: bool,
    /// Measure only the I-th of every N curves, for `merge` to join
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Print the cells and a time estimate, and store nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten, next_help_heading = "Overriding the plan")]
    pub flags: Settings,
}

/// How a benchmark chooses its plan.
#[derive(Default)]
pub struct Choice<'a> {
    /// The plan for when none is named, and none is resumed.
    pub default: Option<&'a dyn Fn() -> Result<Settings>>,
    /// The cells to measure, if not all.
    pub keeps: Option<&'a dyn Fn(&Cell) -> bool>,
    /// The study's name, if not the plan's.
    pub name: Option<String>,
}

/// `catalog` is what a benchmark's code adds.
pub fn run(args: Args, catalog: &Catalog, default: &dyn Fn() -> Result<Settings>) -> Result<Exit> {
    let named = args.plan.as_deref().map(Settings::load).transpose()?;
    finish(measure(
        &args.options,
        named,
        catalog,
        Choice { default: Some(default), ..Choice::default() },
    ))
}

/// Reports on the study that was measured, if one was, and tells a failed run from bad input.
pub fn finish(measured: Result<Option<PathBuf>>) -> Result<Exit> {
    match measured {
        // The gate reads its rounds together, and drawing each would take longer than measuring it.
        Ok(Some(dir)) if std::env::var_os(ROUND_VARIABLE).is_none() => {
            super::report::show(&dir, &[])
        }
        Ok(_) => Ok(Exit::Fine),
        Err(error) if error.is::<Failure>() => {
            io::note(format_args!("error: {error:#}"));
            Ok(Exit::Failed)
        }
        Err(error) => Err(error),
    }
}

/// The newest finished study of this name under `./results`.
pub fn newest_named(name: &str) -> Option<PathBuf> {
    study::newest(Path::new(RESULTS), |study, is_done| is_done && study.plan.name == name)
}

/// Measures the `named` plan or another, and gives its folder unless this is a dry run.
pub fn measure(
    args: &Options,
    named: Option<Settings>,
    catalog: &Catalog,
    choice: Choice,
) -> Result<Option<PathBuf>> {
    ensure!(
        args.dry_run || args.flags.cores.is_none(),
        "--cores needs --dry-run: it measures nothing"
    );
    let resolve = |settings: Settings| -> Result<Plan> {
        let mut plan = settings.declare(catalog)?.resolve(&args.flags)?;
        choice.keeps.into_iter().for_each(|keeps| plan.retain(keeps));
        Ok(Plan { name: choice.name.clone().unwrap_or(plan.name), ..plan })
    };
    let beside = named.as_ref().and_then(|settings| settings.dir.clone());
    let named = named.map(resolve).transpose()?;
    let stored = if args.resume { find_stored(args, named.as_ref())? } else { None };
    let plan = match (named, &stored) {
        (Some(plan), _) => plan,
        (None, Some((_, plan_file))) => resolve(Settings::load(plan_file)?)?,
        (None, None) => resolve(choice.default.context("there is no plan")?()?)?,
    };
    let mut host = Host::here(&plan, args.shard.unwrap_or(Shard::ONLY))?;
    let has_code = !catalog.variants.is_empty() || !catalog.workloads.is_empty();
    host.note_source(&plan, has_code, beside.as_deref());
    host.usable_cores = args.flags.cores.map_or(host.usable_cores, |cores| cores.0);
    let asked = Study::new(plan, vec![host]);
    let accept = |stored: &Study| {
        check_same(stored, &asked, args.shard).context("cannot resume")?;
        study::check_runnable(&Study::new(asked.plan.clone(), stored.hosts.clone()), catalog)
    };
    if stored.is_none() {
        study::check_runnable(&asked, catalog)?;
    }
    if args.dry_run {
        let study = match &stored {
            Some((dir, _)) => &Study::open(dir).and_then(|study| accept(&study).map(|()| study))?,
            None => &asked,
        };
        warn_of_the_plan(study);
        io::print(study::dry_run(study, &mut Children::new(&asked.plan))?)?;
        return Ok(None);
    }

    let dir = match stored.as_ref().map(|(dir, _)| dir).or(args.out.as_ref()) {
        Some(dir) => dir.clone(),
        None => study::fresh_dir(Path::new(RESULTS), &asked.plan)?,
    };
    let (mut writer, study) = match stored {
        Some(_) => Writer::resume(&dir, accept)?,
        None => (Writer::create(&dir, &asked)?, asked.clone()),
    };
    asked.hosts[0].machine.warnings(asked.plan.cpus.as_deref()).into_iter().for_each(io::warn);
    warn_of_the_plan(&study);
    io::note(format_args!("Measuring into {}. If it stops, --resume finishes it.", dir.display()));
    let measured = study::measure(&study, &mut writer, &mut Children::new(&asked.plan));
    match measured {
        Ok(()) => Ok(Some(dir)),
        Err(error) if error.is::<Failure>() => Err(error),
        Err(error) => bail!("{error:#}\nThe samples so far are kept: --resume finishes the study."),
    }
}

/// The folder and plan file of the study to resume. With a plan and an `--out` that holds no study
/// there is none and the study begins, so that a job script can always pass `--resume`.
fn find_stored(args: &Options, named: Option<&Plan>) -> Result<Option<(PathBuf, PathBuf)>> {
    let dir = match &args.out {
        Some(dir) => dir.clone(),
        None => {
            let wanted = |study: &Study, is_done: bool| {
                !is_done
                    && named.is_none_or(|plan| plan.name == study.plan.name)
                    && args.shard.is_none_or(|shard| shard.number == study.hosts[0].shard)
            };
            study::newest(Path::new(RESULTS), wanted).with_context(|| {
                format!("./{RESULTS} has no unfinished study to resume: name one with --out")
            })?
        }
    };
    let plan_file = Study::plan_file(&dir);
    ensure!(plan_file.is_some() || named.is_some(), "{} holds no study to resume", dir.display());
    Ok(plan_file.map(|file| (dir, file)))
}

/// Refuses to mix samples that would not be alike.
fn check_same(stored: &Study, asked: &Study, shard: Option<Shard>) -> Result<()> {
    let ([was], now) = (&stored.hosts[..], &asked.hosts[0]) else {
        bail!("this study was merged from shards, and is finished")
    };
    if let Some((was, now)) = stored.plan.difference(&asked.plan)? {
        bail!("the plan is different: the study has {was}, and this command gives {now}");
    }
    ensure!(
        shard.is_none_or(|shard| (shard.number, shard.of) == (was.shard, was.shards)),
        "the shard is different: the study is shard {}/{}",
        was.shard,
        was.shards
    );
    if let Some(file) = was.spec_difference(now) {
        bail!("the specification has changed: the study was begun with another version of {file}");
    }
    ensure!(was.binary == now.binary, "the study was begun by a different binary");
    if let Some(what) = was.machine_difference(now) {
        bail!("the study was begun on a different machine: they differ in their {what}");
    }
    Ok(())
}

fn warn_of_the_plan(study: &Study) {
    let tasks = study.tasks();
    let crowded = tasks.iter().filter(|task| task.oversubscribed).count();
    if crowded > 0 {
        io::warn(format_args!(
            "{crowded} of {} cells have more threads than there are cores ({}): they are marked \
             oversubscribed, and get no verdict",
            tasks.len(),
            study.hosts[0].usable_cores
        ));
    }
    if study.plan.repeats_cells() {
        io::warn("some cells are in several matrices: each is measured as its first one says");
    }
}
