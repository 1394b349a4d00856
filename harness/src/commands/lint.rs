//! `protoll lint`: finds faults in a protocol itself.

use crate::chart::Chart;
use crate::io::{self, Exit};
use anyhow::Result;
use protoll_monitor::analysis::lint::{FindingKind, Linter, Report};
use protoll_monitor::{Protocol, Value};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A .protocol file, or - for standard input
    spec: PathBuf,
    /// Give a parameter its value, as in k=4; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = super::check::parameter)]
    params: Vec<(String, Value)>,
    /// The protocol to start from [default: main, or the only one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// How many messages each buffered channel holds
    #[arg(long, value_name = "N", default_value_t = 1)]
    capacity: usize,
    /// Stop after this many states [default: 200000]
    #[arg(long, value_name = "N")]
    max_states: Option<NonZeroUsize>,
    /// Print the state graph for Graphviz; the report then goes to standard error
    #[arg(long)]
    dot: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Draw the first fault's run as a message sequence chart
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    Chart::protect(args.chart.as_deref(), &args.spec)?;
    let name = args.spec.display().to_string();
    let protocol = Protocol::parse_named(&name, &io::read_text(&args.spec)?)?;
    let mut linter = Linter::new(&protocol).capacity(args.capacity).dot(args.dot);
    for (name, value) in args.params {
        linter = linter.param(&name, value);
    }
    if let Some(entry) = &args.entry {
        linter = linter.entry(entry);
    }
    if let Some(states) = args.max_states {
        linter = linter.max_states(states.get());
    }
    let report = linter.run()?;
    match &report.dot {
        _ if args.json => io::print_json(&report)?,
        Some(dot) => {
            io::print(dot)?;
            io::note(&report);
        }
        None => io::print(&report)?,
    }
    if let Some(path) = &args.chart {
        draw(&report, &name, path)?;
    }
    Ok(report.verdict.into())
}

fn draw(report: &Report, name: &str, path: &Path) -> Result<()> {
    let mut chart = Chart::default();
    let Some(finding) = report.findings.first() else {
        return chart.write(path, &format!("{name}: no fault to show"), &report.summary());
    };
    finding.run.iter().for_each(|event| chart.push(event));
    if finding.kind != FindingKind::DeadBranch {
        chart.mark_last();
    }
    chart.write(path, &format!("{name}:{}", finding.line), &finding.message)
}
