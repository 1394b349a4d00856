//! A user's bench target: `protoll study`, with the arguments that cargo and nextest give any benchmark.

use super::compare::Judging;
use super::study::{self, Job, Options};
use crate::io::{self, Exit};
use crate::regression::{Rules, Side};
use crate::study::{Catalog, Cell, Children, Settings};
use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, parser::ValueSource::CommandLine};
use regex_lite::Regex;
use std::path::Path;

/// The arguments that a test runner passes. With no others, and no `--bench`, this is a test.
const FOR_TESTS: [&str; 6] = ["words", "exact", "skip", "ignored", "nocapture", "format"];

/// Measure what this benchmark adds to protoll. The first word may also be any command of protoll's.
#[derive(clap::Parser)]
#[command(mut_group("Rules", |group| group.requires("baseline")))]
struct Args {
    /// A plan, and patterns of which a cell's name must match one
    #[arg(value_name = "PLAN or FILTER")]
    words: Vec<String>,
    /// Match whole names, and no patterns
    #[arg(long)]
    exact: bool,
    /// Leave out the cells whose names match this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// Print the cells' names
    #[arg(long)]
    list: bool,
    /// Run each variant once, and measure nothing
    #[arg(long)]
    test: bool,
    /// Put this name in the study's, so that --baseline finds it
    #[arg(long, short, value_name = "NAME")]
    save_baseline: Option<String>,
    /// Compare with the newest study that was saved under this name, and exit as `compare` does
    #[arg(long, short, value_name = "NAME")]
    baseline: Option<String>,
    #[command(flatten)]
    rules: Rules,
    #[arg(long, hide = true, overrides_with = "bench")]
    bench: bool,
    /// No cell is ignored.
    #[arg(long, hide = true)]
    ignored: bool,
    /// These say how a test runner shows its output.
    #[arg(long, short = 'q', hide = true, aliases = ["no-capture", "quiet", "include-ignored"], overrides_with = "nocapture")]
    nocapture: bool,
    #[arg(long, hide = true, aliases = ["test-threads", "color"])]
    format: Vec<String>,
    #[command(flatten)]
    options: Options,
}

pub fn run(catalog: &Catalog) -> Result<Exit> {
    let mut command = Args::command();
    let given = command.get_matches_mut();
    let mut args = Args::from_arg_matches(&given)?;
    let named = args.words.first().filter(|word| Settings::is_plan(word)).cloned();
    let filters = args.words.split_off(usize::from(named.is_some()));
    let mut flags = command.get_arguments().map(|arg| arg.get_id().as_str());
    let is_for_tests = |id| FOR_TESTS.contains(&id) || given.value_source(id) != Some(CommandLine);
    let is_test = args.test || named.is_none() && flags.all(is_for_tests);

    let target = catalog.target.as_deref().unwrap_or_default();
    let id = |cell: &Cell| format!("{target}/{}", cell.path());
    let pattern = |text: &String| {
        let text =
            if args.exact { format!("^{}$", regex_lite::escape(text)) } else { text.clone() };
        Regex::new(&text)
            .with_context(|| format!("the filter {text:?} is not a regular expression"))
    };
    let wanted: Vec<_> = filters.iter().map(pattern).collect::<Result<_>>()?;
    let skipped: Vec<_> = args.skip.iter().map(pattern).collect::<Result<_>>()?;
    let keeps = |cell: &Cell| {
        let matches = |filter: &Regex| filter.is_match(&id(cell));
        !args.ignored
            && (wanted.is_empty() || wanted.iter().any(matches))
            && !skipped.iter().any(matches)
    };
    let mut settings = Settings::choose(named.as_deref().map(Path::new), catalog)?;
    let plan_name = settings.name.clone().unwrap_or_default();
    let saved_as = |name: &String| format!("{plan_name} {name}");
    settings.name = args.save_baseline.as_ref().map(saved_as).or(settings.name);
    let mut job = Job::new(&args.options, catalog, settings, named.is_some())?;
    job.plan.retain(keeps);

    if args.list {
        for (cell, _) in job.plan.cells() {
            io::print(format_args!("{}: benchmark", id(&cell)))?;
        }
        return Ok(Exit::Fine);
    }
    if job.plan.matrices.is_empty() {
        io::note("No cell matches; --list prints their names.");
        return Ok(Exit::Fine);
    }
    if is_test {
        let study = job.study()?;
        crate::study::check_runnable(&study, catalog)?;
        let passed = |cell: &Cell| io::print(format_args!("test {} ... ok", id(cell)));
        crate::study::try_out(&study, &mut Children::new(&study.plan), passed)?;
        return Ok(Exit::Fine);
    }

    let find = |name| {
        study::newest_named(&saved_as(name))
            .with_context(|| format!("no study was saved as {name}"))
    };
    let old = args.baseline.as_ref().map(find).transpose()?;
    let new = job.measure()?;
    let exit = study::report(new.as_deref())?;
    let Some((old, new)) = old.zip(new) else { return Ok(exit) };
    // A cell that a filter leaves out is not missing.
    let mut old = Side::open(&old)?;
    old.retain(keeps);
    Judging::default().print(&old, &Side::open(&new)?, &args.rules)
}
