//! `protoll machine`: the cores, where threads will go, and what will add noise.

use super::options::Threads;
use crate::io::{self, Exit};
use crate::machine::Machine;
use crate::report::{setup, words::optional};
use crate::{group::distinct, text::join};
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
    let packages = distinct(machine.topology.iter().map(|cpu| cpu.package));
    let mark = if placement.oversubscribed { " (oversubscribed)" } else { "" };
    let mut rows = setup::describe(machine, machine.cores);
    rows.insert(1, ("sockets", packages.len().to_string()));
    rows.push(("commit", optional(machine.commit.as_deref(), str::to_owned)));
    rows.push(("placement", format!("CPUs {}{mark}", join(&placement.cpus, ", "))));
    rows.extend(warnings.iter().map(|warning| ("noise", warning.clone())));
    join(rows.iter().map(|(name, value)| format!("{name:<17} {value}").trim_end().to_owned()), "\n")
}
