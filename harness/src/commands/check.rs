//! `protoll check`: streams a trace through the monitor of one specification.

use crate::chart::Chart;
use crate::io::{self, Exit};
use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use protoll_monitor::property::{hml::Hml, ltl::Ltl, timed::Effect};
use protoll_monitor::trace::Reader;
use protoll_monitor::{Checker, Protocol, Value, Verdict};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// A .protocol, .ltl, .hml or .effect file, or - for standard input (with --kind)
    spec: PathBuf,
    #[command(flatten)]
    trace: TraceArgs,
    /// Give a parameter its value, as in k=4; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    params: Vec<(String, Value)>,
    /// The protocol to start from [default: main, or the only one]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// The trace is the whole run, so whatever is still owed at its end is a violation
    #[arg(long)]
    complete: bool,
    /// The language of SPEC [default: its extension]
    #[arg(long, value_enum, ignore_case = true)]
    kind: Option<Kind>,
}

/// The arguments that `check` and `locks` share.
#[derive(clap::Args)]
pub struct TraceArgs {
    /// A trace in JSON Lines, or - for standard input
    trace: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Draw the last events as a message sequence chart
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Protocol,
    Ltl,
    Hml,
    Effect,
}

/// Reads `NAME=VALUE`. A value that is no JSON number, Boolean or string is a role or a label.
pub fn parameter(text: &str) -> Result<(String, Value)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE, as in k=4")?;
    let value = value.trim();
    Ok((name.trim().to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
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
    ensure!(kind == Kind::Protocol || args.entry.is_none(), "--entry is for protocols, not {name}");
    let is_logic = matches!(kind, Kind::Ltl | Kind::Hml);
    ensure!(
        !is_logic || args.params.is_empty(),
        "--param is for protocols and effects, not {name}"
    );
    args.trace.protect(&args.spec)?;
    let text = io::read_text(&args.spec)?;
    let mut checker: Box<dyn Checker> = match kind {
        Kind::Ltl => Box::new(Ltl::parse_named(&name, &text)?.monitor()),
        Kind::Hml => Box::new(Hml::parse_named(&name, &text)?.monitor()),
        Kind::Protocol => {
            let mut builder = Protocol::parse_named(&name, &text)?.monitor();
            if let Some(entry) = &args.entry {
                builder = builder.entry(entry);
            }
            Box::new(
                args.params
                    .into_iter()
                    .fold(builder, |b, (name, value)| b.param(&name, value))
                    .build()?,
            )
        }
        Kind::Effect => {
            let mut effect = Effect::parse_named(&name, &text)?;
            for (name, value) in &args.params {
                effect = effect.param(name, value.as_str().unwrap_or(&value.to_string()))?;
            }
            Box::new(effect.monitor()?)
        }
    };
    let judged = args.trace.judge(&mut *checker, is_logic, args.complete)?;
    args.trace.report(&judged, &judged)
}

/// The outcome of a trace. Its fields are the keys of `--json`.
#[derive(serde::Serialize)]
pub struct Judged {
    verdict: Verdict,
    /// The event that decided the verdict, if one did.
    event: Option<u64>,
    /// That event's line in the trace.
    line: Option<usize>,
    /// How many events were read.
    events: u64,
    explanation: String,
    #[serde(skip)]
    chart: Option<Chart>,
}

impl TraceArgs {
    /// Refuses a chart that would be written over `input`.
    fn protect(&self, input: &Path) -> Result<()> {
        let chart = self.chart.as_deref().and_then(|chart| chart.canonicalize().ok());
        let same = chart.is_some() && chart == input.canonicalize().ok();
        ensure!(!same, "--chart would overwrite {}", input.display());
        Ok(())
    }

    /// Reads up to the end, or to a final verdict. `says_yes` marks a checker whose `satisfied`
    /// comes at one event; that of a protocol or an effect is a fact about the whole trace.
    pub fn judge(
        &self,
        checker: &mut dyn Checker,
        says_yes: bool,
        complete: bool,
    ) -> Result<Judged> {
        self.protect(&self.trace)?;
        let mut reader = Reader::new(&self.trace.display().to_string(), io::open(&self.trace)?);
        let mut chart = self.chart.as_ref().map(|_| Chart::default());
        let (mut events, mut decided) = (0, None);
        while let Some(event) = reader.read()? {
            events += 1;
            let is_final = checker.step(&event).is_break();
            if let Some(chart) = &mut chart {
                chart.push(&event);
            }
            if is_final {
                decided = Some((events, reader.line()));
                chart.iter_mut().for_each(Chart::mark_last);
                break;
            } else if says_yes && checker.verdict() == Verdict::Satisfied {
                decided.get_or_insert((events, reader.line()));
            } else {
                decided = None;
            }
        }
        if events == 0 {
            io::warn(format_args!("{} has no events", self.trace.display()));
        }
        let verdict = if complete { checker.finish() } else { checker.verdict() };
        let (event, line) = decided.unzip();
        Ok(Judged { verdict, event, line, events, explanation: checker.explain(), chart })
    }

    /// Prints the outcome, as `json` if that was asked for, and draws the chart.
    pub fn report(&self, judged: &Judged, json: &impl serde::Serialize) -> Result<Exit> {
        let Judged { verdict, events, explanation, .. } = judged;
        let headline = match judged.event.zip(judged.line) {
            Some((event, line)) => {
                format!("{verdict} at event {event} ({}:{line})", self.trace.display())
            }
            None => {
                format!("{verdict} after {events} event{}", if *events == 1 { "" } else { "s" })
            }
        };
        if self.json {
            io::print_json(json)?;
        } else {
            io::print(format!("{headline}\n{explanation}").trim_end())?;
        }
        if let Some((chart, path)) = judged.chart.as_ref().zip(self.chart.as_deref()) {
            chart.write(path, &headline, explanation)?;
        }
        Ok((*verdict).into())
    }
}
