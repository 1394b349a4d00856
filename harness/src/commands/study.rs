//! `protoll study`: measure a plan, or what is left of one, and report.

use crate::io::{self, Exit};
use crate::study::{self, Catalog, Children, Host, Plan, ROUND_VARIABLE};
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

/// `catalog` is what a benchmark's code adds.
pub fn run(args: Args, catalog: &Catalog) -> Result<Exit> {
    let settings = Settings::choose(args.plan.as_deref(), catalog)?;
    let job = Job::new(&args.options, catalog, settings, args.plan.is_some())?;
    report(job.measure()?.as_deref())
}

/// Reports on the study that was measured, if one was.
pub fn report(measured: Option<&Path>) -> Result<Exit> {
    // The gate reads its rounds together, and drawing each would take longer than measuring it.
    let wanted = measured.filter(|_| std::env::var_os(ROUND_VARIABLE).is_none());
    wanted.map_or(Ok(Exit::Fine), |dir| super::report::show(dir, &[]))
}

/// The newest finished study of this name under `./results`.
pub fn newest_named(name: &str) -> Option<PathBuf> {
    study::newest(Path::new(RESULTS), |study, is_done| is_done && study.plan.name == name)
}

/// A study to begin or to resume.
pub struct Job<'a> {
    options: &'a Options,
    catalog: &'a Catalog,
    pub plan: Plan,
    /// The folder of the plan's file.
    plan_dir: Option<PathBuf>,
    /// The folder of the study that it resumes.
    resumed: Option<PathBuf>,
}

impl<'a> Job<'a> {
    /// Unless the user named these `settings`, a study that is resumed keeps its own plan.
    pub fn new(
        options: &'a Options,
        catalog: &'a Catalog,
        mut settings: Settings,
        is_named: bool,
    ) -> Result<Job<'a>> {
        ensure!(
            options.dry_run || options.flags.cores.is_none(),
            "--cores needs --dry-run: it measures nothing"
        );
        let name = settings.name.as_deref().filter(|_| is_named);
        let resumed = if options.resume { find_stored(options, name)? } else { None };
        if !is_named && let Some(file) = resumed.as_deref().and_then(Study::plan_file) {
            settings = Settings::load(&file)?;
        }
        let plan_dir = settings.dir.clone();
        let plan = settings.declare(catalog)?.resolve(&options.flags)?;
        Ok(Job { options, catalog, plan, plan_dir, resumed })
    }

    /// The study that is asked for, with no samples.
    pub fn study(&self) -> Result<Study> {
        let mut host = Host::here(&self.plan, self.options.shard.unwrap_or(Shard::ONLY))?;
        host.note_source(&self.plan, self.catalog.has_code(), self.plan_dir.as_deref());
        host.usable_cores = self.options.flags.cores.map_or(host.usable_cores, |cores| cores.0);
        Ok(Study::new(self.plan.clone(), vec![host]))
    }

    /// Measures it, and gives its folder unless this is a dry run.
    pub fn measure(&self) -> Result<Option<PathBuf>> {
        let Job { options, catalog, plan, resumed, .. } = self;
        let (asked, runner) = (self.study()?, &mut Children::new(plan));
        let accept = |stored: &Study| {
            check_same(stored, &asked, options.shard).context("cannot resume")?;
            study::check_runnable(&Study::new(plan.clone(), stored.hosts.clone()), catalog)
        };
        if resumed.is_none() {
            study::check_runnable(&asked, catalog)?;
        }
        if options.dry_run {
            let stored = resumed.as_deref().map(Study::open).transpose()?;
            stored.iter().try_for_each(accept)?;
            let study = stored.as_ref().unwrap_or(&asked);
            warn_of_the_plan(study);
            io::print(study::dry_run(study, runner)?)?;
            return Ok(None);
        }

        let dir = match resumed.as_ref().or(options.out.as_ref()) {
            Some(dir) => dir.clone(),
            None => study::fresh_dir(Path::new(RESULTS), plan)?,
        };
        let (mut writer, study) = match resumed {
            Some(_) => Writer::resume(&dir, accept)?,
            None => (Writer::create(&dir, &asked)?, asked.clone()),
        };
        asked.hosts[0].machine.warnings(plan.cpus.as_deref()).into_iter().for_each(io::warn);
        warn_of_the_plan(&study);
        io::note(format_args!(
            "Measuring into {}. If it stops, --resume finishes it.",
            dir.display()
        ));
        match study::measure(&study, &mut writer, runner) {
            Ok(()) => Ok(Some(dir)),
            Err(error) if study::is_failure(&error) => Err(error),
            Err(error) => {
                bail!("{error:#}\nThe samples so far are kept: --resume finishes the study.")
            }
        }
    }
}

/// The folder of the study to resume. With a plan's `name` and an `--out` that holds no study there is
/// none and the study begins, so that a job script can always pass `--resume`.
fn find_stored(options: &Options, name: Option<&str>) -> Result<Option<PathBuf>> {
    if let Some(dir) = &options.out {
        let is_study = Study::plan_file(dir).is_some();
        ensure!(is_study || name.is_some(), "{} holds no study to resume", dir.display());
        return Ok(is_study.then(|| dir.clone()));
    }
    let wanted = |study: &Study, is_done: bool| {
        !is_done
            && name.is_none_or(|name| name == study.plan.name)
            && options.shard.is_none_or(|shard| shard.number == study.hosts[0].shard)
    };
    study::newest(Path::new(RESULTS), wanted).map(Some).with_context(|| {
        format!("./{RESULTS} has no unfinished study to resume: name one with --out")
    })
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
