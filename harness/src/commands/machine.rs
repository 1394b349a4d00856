//! `protoll machine`: the cores, where threads will go, and what will add noise.

use super::options::Threads;
use crate::io::{self, Exit};
use crate::machine::Machine;
use crate::text::join;
use anyhow::Result;
use protoll_kernels::{Placement, Workload};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    threads: Threads,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Description {
    #[serde(flatten)]
    machine: Machine,
    #[serde(flatten)]
    placement: Placement,
    warnings: Vec<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let config = args.threads.config(Workload::Idle)?;
    let machine = Machine::detect();
    let description = Description {
        placement: config.placement()?,
        warnings: machine.warnings(config.cpus.as_deref()),
        machine,
    };
    if args.json { io::print_json(&description) } else { io::print(table(&description)) }?;
    Ok(Exit::Fine)
}

fn table(Description { machine, placement, warnings }: &Description) -> String {
    let known = |value: Option<String>| value.unwrap_or_else(|| "unknown".into());
    let packages: std::collections::HashSet<_> =
        machine.topology.iter().map(|it| it.package).collect();
    let mark = if placement.oversubscribed { " (oversubscribed)" } else { "" };
    let gibibytes = |bytes: u64| format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30));
    let rows = [
        ("Processor", machine.cpu.clone()),
        ("Packages", packages.len().to_string()),
        ("Cores", format!("{} ({} logical)", machine.cores, machine.topology.len())),
        ("Placement", format!("CPUs {}{mark}", join(&placement.cpus, ", "))),
        ("Memory", known(machine.memory_bytes.map(gibibytes))),
        ("Huge pages", known(machine.huge_pages.clone())),
        ("Governor", known(machine.governor.clone())),
        ("Turbo", known(machine.turbo.map(|on| if on { "on" } else { "off" }.into()))),
        ("System", format!("{} {}", machine.os, machine.kernel)),
        ("Compiler", machine.compiler.clone()),
        ("Build", format!("{} {}", machine.profile, machine.flags)),
        ("Commit", known(machine.commit.clone())),
    ];
    let noise = warnings.iter().map(|warning| ("Noise", warning.clone()));
    let lines =
        rows.into_iter().chain(noise).map(|(name, value)| format!("{name:<11} {}", value.trim()));
    lines.collect::<Vec<_>>().join("\n")
}
