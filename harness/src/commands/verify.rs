//! `protoll verify`: checks every run of a Go program, of a MiGo type or of a synchronous program.

use super::options::time;
use crate::chart::{self, Chart};
use crate::io::{self, Exit};
use anyhow::{Result, bail, ensure};
use protoll_monitor::analysis::hiphop::Program;
use protoll_monitor::analysis::migo::{Model, Options};
use protoll_verify::go::{self, Sources};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
pub struct Args {
    /// Go source (.go, a package's folder, or ./... for every package below), a MiGo type (.migo,
    /// .cgo, or - for standard input) or a synchronous program (.hh)
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Start from this function [default: main, or else each test]
    #[arg(long, value_name = "FUNCTION", help_heading = "Go")]
    entry: Option<String>,
    /// Take unread calls to return, and tests on unknown data to go each way in the end
    #[arg(long, help_heading = "Go")]
    assume_progress: bool,
    /// Hunt for faults among the K oldest channels, in place of the exact search
    #[arg(long, value_name = "K", help_heading = "Go and MiGo")]
    bound: Option<NonZeroUsize>,
    /// Draw the run that leads to a fault as a message sequence chart
    #[arg(long, value_name = "FILE.svg", value_parser = Chart::target, help_heading = "Go and MiGo")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
pub struct Limits {
    /// Stop when a search holds this many states [default: 1000000]
    #[arg(long, value_name = "N", help_heading = "Go and MiGo")]
    max_states: Option<NonZeroUsize>,
    /// Stop after this long, such as 90 (seconds) or 5m [default: 60]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Go and MiGo")]
    timeout: Option<Duration>,
}

impl Limits {
    pub fn options(&self) -> Options<'static> {
        let mut options = Options::new()
            .progress(&|states| io::note(format_args!("searching: {states} states so far")));
        if let Some(states) = self.max_states {
            options = options.max_states(states.get());
        }
        if let Some(timeout) = self.timeout {
            options = options.timeout(timeout);
        }
        options
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let name = args.file.display().to_string();
    let extension = args.file.extension().map(|text| text.to_string_lossy().to_lowercase());
    let is_go = is_go(&args.file) || args.file.ends_with("...");
    ensure!(is_go || args.entry.is_none(), "--entry is for Go source, not for {name}");
    ensure!(is_go || !args.assume_progress, "--assume-progress is for Go source, not for {name}");
    let options = args.limits.options().assume_progress(args.assume_progress);
    let options = args.bound.map_or(options, |k| options.bound(k.get()));
    let (summary, report) = match extension.as_deref() {
        _ if is_go => {
            let report =
                go::verify(Sources::read_all(&args.file)?, args.entry.as_deref(), &options)?;
            io::print_report(&report, args.json)?;
            (report.summary(), report.whole)
        }
        Some("migo" | "cgo" | "cfgo") | None => {
            let report = Model::parse_named(&name, &io::read_text(&args.file)?)?.verify(&options);
            io::print_report(&report, args.json)?;
            (report.summary(), report)
        }
        Some("hh") => return verify_hiphop(&args, &name),
        Some("protocol") => bail!("{name} is a protocol; `protoll lint` finds its faults"),
        Some(_) => bail!("cannot tell what {name} is; expected a .go, .migo, .cgo or .hh file"),
    };
    if let Some(path) = &args.chart {
        chart::fault::of_program(&report, &summary, &name, path)?;
    }
    Ok(report.verdict.into())
}

fn verify_hiphop(args: &Args, name: &str) -> Result<Exit> {
    let Limits { max_states, timeout } = args.limits;
    ensure!(
        args.bound.or(max_states).is_none() && timeout.is_none() && args.chart.is_none(),
        "--bound, --chart, --max-states and --timeout are for Go and MiGo, not for {name}"
    );
    let report = Program::parse_named(name, &io::read_text(&args.file)?)?.verify()?;
    io::print_report(&report, args.json)?;
    Ok(report.verdict.into())
}

pub fn is_go(path: &Path) -> bool {
    path.is_dir() || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("go"))
}
