//! `protoll lint`: finds faults in a protocol itself.

use super::options::Start;
use crate::chart::{self, Chart};
use crate::io::{self, Exit};
use anyhow::Result;
use protoll_monitor::Protocol;
use protoll_monitor::analysis::lint::Linter;
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A .protocol file, or - for standard input
    spec: PathBuf,
    #[command(flatten)]
    start: Start,
    /// How many messages each buffered channel holds
    #[arg(long, value_name = "N", default_value_t = 1)]
    capacity: usize,
    /// This role of a causal protocol has one queue for all its senders; may be repeated
    #[arg(long, value_name = "ROLE")]
    mailbox: Vec<String>,
    /// Stop after this many states
    #[arg(long, value_name = "N", default_value = "200000")]
    max_states: NonZeroUsize,
    /// Print the state graph for Graphviz; the report then goes to standard error
    #[arg(long)]
    dot: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Draw the first fault's run as a message sequence chart
    #[arg(long, value_name = "FILE.svg", value_parser = Chart::target)]
    chart: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    let name = args.spec.display().to_string();
    let protocol = Protocol::parse_named(&name, &io::read_text(&args.spec)?)?;
    let mut linter = Linter::new(&protocol).capacity(args.capacity).dot(args.dot);
    for (name, value) in args.start.params {
        linter = linter.param(&name, value);
    }
    for role in &args.mailbox {
        linter = linter.mailbox(role);
    }
    if let Some(entry) = &args.start.entry {
        linter = linter.entry(entry);
    }
    let report = linter.max_states(args.max_states.get()).run()?;
    match &report.dot {
        Some(dot) if !args.json => {
            io::print(dot)?;
            io::note(&report);
        }
        _ => io::print_report(&report, args.json)?,
    }
    if let Some(path) = &args.chart {
        chart::fault::of_protocol(&report, &name, path)?;
    }
    Ok(report.verdict.into())
}
