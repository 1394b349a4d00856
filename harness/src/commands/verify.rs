//! `protoll verify`: checks every run of a MiGo type, or hands a `.hh` file to its own verifier.

use crate::chart::Chart;
use crate::io::{self, Exit};
use anyhow::{Result, bail, ensure};
use protoll_monitor::analysis::migo::{Fault, Model, Options, Report, Step, StepKind};
use protoll_monitor::trace::{Event, Op};
use std::collections::{HashMap, VecDeque};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// A MiGo type (.migo, .cgo, or - for standard input) or a synchronous program (.hh)
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Skip the exact search, and track only the K oldest channels
    #[arg(long, value_name = "K", help_heading = "MiGo")]
    bound: Option<NonZeroUsize>,
    /// Draw the run that leads to a fault as a message sequence chart
    #[arg(long, value_name = "FILE.svg", help_heading = "MiGo")]
    chart: Option<PathBuf>,
    /// Stop when a search holds this many states [default: 1000000]
    #[arg(long, value_name = "N", help_heading = "MiGo")]
    max_states: Option<NonZeroUsize>,
    /// Stop after this long [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "MiGo")]
    timeout: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

pub fn run(args: Args) -> Result<Exit> {
    let name = args.file.display().to_string();
    let extension = args.file.extension().map(|text| text.to_string_lossy().to_lowercase());
    match extension.as_deref() {
        Some("hh") => {
            let searches = args.bound.or(args.max_states).is_some() || args.timeout.is_some();
            ensure!(
                !searches && args.chart.is_none(),
                "--bound, --chart, --max-states and --timeout are for MiGo types, not for {name}"
            );
            super::verify_hiphop::run(&name, &io::read_text(&args.file)?, args.json)
        }
        Some("migo" | "cgo" | "cfgo") | None => verify_migo(&args, &name),
        Some("protocol") => bail!("{name} is a protocol; `protoll lint` finds its faults"),
        Some(_) => bail!("cannot tell what {name} is; expected a .migo, .cgo or .hh file"),
    }
}

fn verify_migo(args: &Args, name: &str) -> Result<Exit> {
    Chart::protect(args.chart.as_deref(), &args.file)?;
    let model = Model::parse_named(name, &io::read_text(&args.file)?)?;
    let progress = |states| io::note(format_args!("searching: {states} states so far"));
    let mut options = Options::new().progress(&progress);
    if let Some(k) = args.bound {
        options = options.bound(k.get());
    }
    if let Some(states) = args.max_states {
        options = options.max_states(states.get());
    }
    if let Some(timeout) = args.timeout {
        options = options.timeout(timeout);
    }
    let report = model.verify(&options);
    if args.json { io::print_json(&report) } else { io::print(&report) }?;
    if let Some(path) = &args.chart {
        draw(&report, name, path)?;
    }
    Ok(report.verdict.into())
}

/// Draws the first fault. With none the chart holds just the verdict, so that an old one never stays.
fn draw(report: &Report, name: &str, path: &Path) -> Result<()> {
    let mut chart = Chart::default();
    let Some(fault) = report.faults.first() else {
        return chart.write(path, &format!("{name}: no fault to show"), &report.summary());
    };
    let partners = buffered_partners(fault);
    for (index, step) in fault.run.iter().enumerate() {
        let at = format!("line {}", step.line);
        match event(step, partners.get(&index).copied()) {
            Some(op) => {
                let mut event = Event::new(op);
                event.at = Some(at.into());
                chart.push(&event);
            }
            None => match (step.kind, &step.channel, &step.partner) {
                (StepKind::Choice, ..) => chart.push_local(&step.thread, &step.statement, &at),
                (StepKind::Let, ..) | (_, None, _) | (_, _, Some(_)) => {}
                (kind, Some(channel), None) => {
                    let text = format!("{kind:?}").to_lowercase() + " " + channel;
                    chart.push_local(&step.thread, &text, &at);
                }
            },
        }
    }
    chart.push_local(&fault.thread, &fault.statement, &format!("line {}", fault.line));
    chart.mark_last();
    chart.write(path, &format!("{name}: {}", fault.message), &report.summary())
}

/// The arrow for `step`, if it has one. `other` is the thread at a buffered message's other end.
fn event<'a>(step: &'a Step, other: Option<&'a str>) -> Option<Op<'a>> {
    let (thread, label) = (step.thread.as_str().into(), step.channel.as_deref().map(Into::into));
    Some(match (step.kind, step.partner.as_deref()) {
        (StepKind::Spawn, Some(child)) => {
            Op::Spawn { parent: thread, child: child.into(), entry: None, args: Vec::new() }
        }
        (StepKind::Send, Some(to)) => Op::Sync { from: thread, to: to.into(), label, value: None },
        (StepKind::Send, None) => Op::Send { from: thread, to: other?.into(), label, value: None },
        (StepKind::Recv, None) => Op::Recv { from: other?.into(), to: thread },
        _ => return None,
    })
}

/// For the steps that send and receive a buffered message, the thread at its other end.
///
/// A chart pairs the messages between two threads in order, whatever their channel. So a message
/// that is received out of that order gets no partner, and is drawn as two boxes.
fn buffered_partners(fault: &Fault) -> HashMap<usize, &str> {
    let mut partners = HashMap::new();
    let mut buffers: HashMap<_, VecDeque<usize>> = HashMap::new();
    let mut last_paired = HashMap::new();
    for (index, step) in fault.run.iter().enumerate().filter(|(_, step)| step.partner.is_none()) {
        let buffer = buffers.entry(&step.channel).or_default();
        if step.kind == StepKind::Send {
            buffer.push_back(index);
        } else if step.kind == StepKind::Recv
            && let Some(send) = buffer.pop_front()
        {
            let (from, to) = (fault.run[send].thread.as_str(), step.thread.as_str());
            let last = last_paired.entry((from, to)).or_insert(send);
            if *last <= send {
                *last = send;
                partners.extend([(send, to), (index, from)]);
            }
        }
    }
    partners
}
