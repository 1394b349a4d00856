//! `protoll verify` on a `.hh` file.

use crate::io::{self, Exit};
use anyhow::Result;
use protoll_monitor::analysis::hiphop::Program;

pub fn run(name: &str, text: &str, json: bool) -> Result<Exit> {
    let report = Program::parse_named(name, text)?.verify()?;
    if json { io::print_json(&report) } else { io::print(&report) }?;
    Ok(report.verdict.into())
}
