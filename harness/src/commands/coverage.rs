//! `protoll coverage`: marks the statements of a protocol that no trace took.

use super::judge::TraceArgs;
use super::options::Start;
use crate::io::{self, Exit};
use crate::text::count;
use anyhow::{Result, ensure};
use protoll_monitor::analysis::coverage::{Coverage, Report};
use protoll_monitor::{Protocol, Verdict};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A .protocol file, or - for standard input
    spec: PathBuf,
    /// Traces in JSON Lines, each of one run, or - for standard input
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    #[command(flatten)]
    start: Start,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Its fields are the keys of `--json`.
#[derive(serde::Serialize, derive_more::Display)]
#[display("{report} ({}, {})", count(*traces, "trace"), count(*events as usize, "event"))]
struct Outcome {
    /// The worst of the traces' verdicts.
    verdict: Verdict,
    traces: usize,
    events: u64,
    #[serde(flatten)]
    report: Report,
}

pub fn run(args: Args) -> Result<Exit> {
    let piped = args.traces.iter().chain([&args.spec]).filter(|path| *path == Path::new("-"));
    ensure!(piped.count() <= 1, "only one of the files can be standard input");
    let name = args.spec.display().to_string();
    let extension = args.spec.extension().and_then(|extension| extension.to_str());
    ensure!(
        !matches!(extension, Some("ltl" | "hml" | "effect" | "jsonl")),
        "coverage is for protocols, not {name}; expected a .protocol file before the traces"
    );
    let protocol = Protocol::parse_named(&name, &io::read_text(&args.spec)?)?;
    let mut coverage = Coverage::new(args.start.monitor(&protocol))?;
    let (traces, mut events, mut verdicts) = (args.traces.len(), 0, Vec::new());
    for trace in args.traces {
        let trace = TraceArgs { trace, json: false, chart: None };
        let judged = trace.judge(&mut coverage.run()?, false, false)?;
        if Exit::from(judged.verdict) != Exit::Fine {
            let headline = trace.headline(&judged);
            io::warn(format_args!("{headline}; the rest is not counted\n{}\n", judged.explanation));
        }
        events += judged.events;
        verdicts.push(judged.verdict);
    }
    let mut worst_first = [Verdict::Violated, Verdict::Unknown, Verdict::Pending].into_iter();
    let verdict = worst_first.find(|it| verdicts.contains(it)).unwrap_or(Verdict::Satisfied);
    io::print_report(&Outcome { verdict, traces, events, report: coverage.report() }, args.json)?;
    Ok(verdict.into())
}
