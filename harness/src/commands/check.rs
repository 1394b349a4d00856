//! `protoll check`: streams a trace through the monitor of one specification.

use super::judge::TraceArgs;
use super::options::Start;
use crate::io::{self, Exit};
use anyhow::{Result, bail, ensure};
use clap::ValueEnum;
use protoll_monitor::property::{hml::Hml, ltl::Ltl, timed::Effect};
use protoll_monitor::{Checker, Protocol};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A .protocol, .ltl, .hml or .effect file, or - for standard input (with --kind)
    spec: PathBuf,
    #[command(flatten)]
    trace: TraceArgs,
    #[command(flatten)]
    start: Start,
    /// The trace is of a process that plays this role of a causal protocol, and not the rest; may be repeated
    #[arg(long, value_name = "ROLE")]
    plays: Vec<String>,
    /// The trace is the whole run, so whatever is still owed at its end is a violation
    #[arg(long)]
    complete: bool,
    /// The language of SPEC [default: its extension]
    #[arg(long, value_enum, ignore_case = true)]
    kind: Option<Kind>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Protocol,
    Ltl,
    Hml,
    Effect,
}

pub fn run(args: Args) -> Result<Exit> {
    let stdin = Path::new("-");
    ensure!(
        args.spec != stdin || args.trace.trace != stdin,
        "only one of the specification and the trace can be standard input"
    );
    let name = args.spec.display().to_string();
    let extension = args.spec.extension().and_then(|extension| extension.to_str());
    let Some(kind) = args.kind.or_else(|| Kind::from_str(extension?, true).ok()) else {
        bail!(
            "cannot tell what {name} is; expected a .protocol, .ltl, .hml or .effect file \
             before the trace, or --kind"
        );
    };
    ensure!(
        kind == Kind::Protocol || args.start.entry.is_none(),
        "--entry is for protocols, not {name}"
    );
    ensure!(
        kind == Kind::Protocol || args.plays.is_empty(),
        "--plays is for protocols, not {name}"
    );
    let is_logic = matches!(kind, Kind::Ltl | Kind::Hml);
    ensure!(
        !is_logic || args.start.params.is_empty(),
        "--param is for protocols and effects, not {name}"
    );
    let text = io::read_text(&args.spec)?;
    let mut engine = None;
    let mut checker: Box<dyn Checker> = match kind {
        Kind::Ltl => Box::new(Ltl::parse_named(&name, &text)?.monitor()),
        Kind::Hml => Box::new(Hml::parse_named(&name, &text)?.monitor()),
        Kind::Protocol => {
            let monitor = args.start.monitor(&Protocol::parse_named(&name, &text)?);
            let monitor = monitor.plays(&args.plays).build()?;
            engine = Some(monitor.engine());
            Box::new(monitor)
        }
        Kind::Effect => {
            let mut effect = Effect::parse_named(&name, &text)?;
            for (name, value) in &args.start.params {
                effect = effect.param(name, value.as_str().unwrap_or(&value.to_string()))?;
            }
            Box::new(effect.monitor()?)
        }
    };
    let mut judged = args.trace.judge(&mut *checker, is_logic, args.complete)?;
    judged.engine = engine;
    args.trace.report(&judged, &judged)
}
