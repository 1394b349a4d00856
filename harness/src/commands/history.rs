//! `protoll history`: the monitor's cost across studies or commits, and its drift from the first.

use crate::gate::{self, Options, Repository};
use crate::io::{self, Exit};
use crate::regression::history::History;
use crate::regression::{Rules, Side};
use anyhow::{Result, ensure};
use std::path::PathBuf;

#[derive(clap::Args)]
#[command(mut_group("measuring", |group| group.requires("revisions").conflicts_with("dirs")))]
pub struct Args {
    /// The studies, oldest first; the first is pinned as the reference
    #[arg(required_unless_present = "revisions", value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// Build and measure A and each commit after it up to B, instead of reading studies
    #[arg(long, value_name = "A..B", conflicts_with = "dirs")]
    revisions: Option<String>,
    #[command(flatten)]
    rules: Rules,
    /// Where to write history.md, history.html and their figures
    #[arg(long, value_name = "DIR", default_value = "history")]
    out: PathBuf,
    #[command(flatten, next_help_heading = "With --revisions")]
    options: Options,
}

pub fn run(args: Args) -> Result<Exit> {
    let mut rules = args.rules;
    let sides = match &args.revisions {
        Some(range) => {
            rules = args.options.adjust(rules);
            measure(range, &args.options, &rules)?
        }
        None => args.dirs.iter().map(|dir| Side::open(dir)).collect::<Result<_>>()?,
    };
    let tables = History::new(&sides, &rules)?.write(&args.out)?;
    io::print_tables(&tables, &args.out.join("history.html"))?;
    Ok(Exit::Fine)
}

fn measure(range: &str, options: &Options, rules: &Rules) -> Result<Vec<Side>> {
    let repository = Repository::open(options.bench.clone())?;
    let revisions = repository.range(range)?;
    let mut built = Vec::new();
    for (result, revision) in repository.build(&revisions)?.zip(&revisions) {
        match result {
            Ok(it) => built.push((it, repository.work.join("history").join(&revision.commit))),
            Err(error) if built.is_empty() => return Err(error),
            Err(error) => {
                io::warn(format_args!("{error:#}; a rise in it is laid to the next that builds"));
            }
        }
    }
    ensure!(built.len() > 1, "only the first commit of {range} can be built");
    gate::measure(&repository, &built, options, |sides| Ok(History::new(sides, rules)?.can_tell()))
}
