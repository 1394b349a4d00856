//! `protoll verify`: checks every run of a MiGo type or of a synchronous program.

use super::options::time;
use crate::chart::{self, Chart};
use crate::io::{self, Exit};
use anyhow::{Result, bail, ensure};
use protoll_monitor::analysis::hiphop::Program;
use protoll_monitor::analysis::migo::{Model, Options};
use std::num::NonZeroUsize;
use std::path::PathBuf;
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
    /// Stop after this long, such as 90 (seconds) or 5m [default: 60]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "MiGo")]
    timeout: Option<Duration>,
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
            let report = Program::parse_named(&name, &io::read_text(&args.file)?)?.verify()?;
            io::print_report(&report, args.json)?;
            Ok(report.verdict.into())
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
    io::print_report(&report, args.json)?;
    if let Some(path) = &args.chart {
        chart::migo::draw(&report, name, path)?;
    }
    Ok(report.verdict.into())
}
