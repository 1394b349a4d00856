//! Streams a trace through a checker and prints the outcome, for `check` and `locks`.

use crate::chart::Chart;
use crate::io::{self, Exit};
use crate::text::count;
use anyhow::{Result, ensure};
use protoll_monitor::trace::Reader;
use protoll_monitor::{Checker, Engine, Verdict};
use std::path::PathBuf;

// The arguments that `check` and `locks` share.
#[derive(clap::Args)]
pub struct TraceArgs {
    /// A trace in JSON Lines, or - for standard input
    pub trace: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Draw the last events as a message sequence chart
    #[arg(long, value_name = "FILE.svg", value_parser = Chart::target)]
    pub chart: Option<PathBuf>,
}

/// The outcome of a trace. Its fields are the keys of `--json`.
#[derive(serde::Serialize)]
pub struct Judged {
    pub verdict: Verdict,
    /// The event that decided the verdict, if one did.
    event: Option<u64>,
    /// That event's line in the trace.
    line: Option<usize>,
    /// How many events were read.
    pub events: u64,
    /// Whether the trace ends before its run did.
    truncated: bool,
    pub explanation: String,
    /// The engine that ran it, if it is a protocol.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    #[serde(skip)]
    chart: Option<Chart>,
}

impl TraceArgs {
    /// Reads up to the end, or to a final verdict. `says_yes` marks a checker whose `satisfied`
    /// comes at one event; that of a protocol or an effect is a fact about the whole trace.
    pub fn judge(
        &self,
        checker: &mut dyn Checker,
        says_yes: bool,
        complete: bool,
    ) -> Result<Judged> {
        let mut reader = Reader::new(&self.trace.display().to_string(), io::open(&self.trace)?);
        let mut chart = self.chart.as_ref().map(|_| Chart::default());
        let reads = checker.needs().values;
        let (mut events, mut decided, mut unreadable) = (0, None, None);
        while let Some(event) = reader.read().unwrap_or_else(|error| {
            unreadable = Some(error);
            None
        }) {
            events += 1;
            let is_final = checker.step(&event).is_break();
            if let Some(chart) = &mut chart {
                chart.push(&event.showing(&reads));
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
        let (truncated, is_cut) = (reader.is_truncated(), unreadable.is_some());
        if let Some(error) = unreadable {
            let place = format!("{}:{}", self.trace.display(), error.line());
            if !truncated {
                return Err(error.into());
            }
            ensure!(
                !complete,
                "the last line ({place}) is cut short, so this is not a whole run; check it without --complete"
            );
            io::warn(format_args!("the last line ({place}) is cut short, and is left out"));
        }
        // Why whatever the checker has not found may be there all the same.
        let mut doubt = (events == 0)
            .then(|| "the trace has no events".to_owned())
            .or_else(|| checker.vacuity());
        match reader.truncation().filter(|_| !is_cut) {
            Some(why) if complete => doubt = Some(format!("this is not a whole run: {why}")),
            Some(why) => io::warn(format_args!("{}: {why}", self.trace.display())),
            None => {}
        }
        let is_final = matches!(checker.verdict(), Verdict::Violated | Verdict::Unknown);
        let (verdict, explanation) = match doubt.filter(|_| !is_final) {
            Some(why) => {
                decided = None;
                (Verdict::Unknown, format!("no verdict: {why}"))
            }
            None => {
                (if complete { checker.finish() } else { checker.verdict() }, checker.explain())
            }
        };
        let (event, line) = decided.unzip();
        Ok(Judged { verdict, event, line, events, truncated, explanation, engine: None, chart })
    }

    /// The verdict, and where it was reached.
    pub fn headline(&self, judged: &Judged) -> String {
        let place = match judged.event.zip(judged.line) {
            Some((event, line)) => format!("at event {event} ({}:{line})", self.trace.display()),
            None => format!("after {}", count(judged.events as usize, "event")),
        };
        format!("{} {place}", judged.verdict)
    }

    /// Prints the outcome, as `json` if that was asked for, and draws the chart.
    pub fn report(&self, judged: &Judged, json: &impl serde::Serialize) -> Result<Exit> {
        let Judged { verdict, explanation, .. } = judged;
        let headline = self.headline(judged);
        if self.json {
            io::print_json(json)?;
        } else {
            io::print(io::escape_controls(format!("{headline}\n{explanation}").trim_end()))?;
        }
        if let Some(engine) = judged.engine.filter(|_| !self.json) {
            io::print(format!("judged by the {engine} engine"))?;
        }
        if let Some((chart, path)) = judged.chart.as_ref().zip(self.chart.as_deref()) {
            chart.write(path, &headline, explanation)?;
        }
        Ok((*verdict).into())
    }
}
