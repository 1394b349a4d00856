//! `protoll gate`: build a revision and the working tree, measure them in turns, and compare.

use super::compare::Judging;
use crate::gate::{self, Options, Repository};
use crate::io::Exit;
use crate::regression::{Outcome, Side, compare};
use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// What to compare the working tree with
    #[arg(default_value = "HEAD")]
    revision: String,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    judging: Judging,
    /// Build both sides for a later run, and measure nothing
    #[arg(long)]
    build_only: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let repository = Repository::open(args.options.bench.clone())?;
    let revisions = [repository.revision(&args.revision)?, repository.working_tree()?];
    let mut sides = Vec::new();
    for (built, name) in repository.build(&revisions)?.zip(["old", "new"]) {
        sides.push((built?, repository.work.join(name)));
    }
    if args.build_only {
        return Ok(Exit::Fine);
    }
    let rules = args.options.adjust(args.judging.rules(true));
    let can_tell = |sides: &[Side]| {
        Ok(compare(&sides[0], &sides[1], &rules)?.verdict != Outcome::Inconclusive)
    };
    let sides = gate::measure(&repository, &sides, &args.options, can_tell)?;
    args.judging.print(&sides[0], &sides[1], &rules)
}
