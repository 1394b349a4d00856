//! Where a study was measured, and how to read its tables.

use super::document::{ABSENT, Document, Record};
use super::words::{self, optional};
use crate::group::distinct;
use crate::machine::Machine;
use crate::study::{Host, Program, Study, Summary};
use crate::text;
use protoll_kernels::Cpu;
use std::collections::BTreeSet;

const COLUMNS: [&str; 7] = [
    "monitored/baseline is what a program pays to switch from plain crossbeam channels. \
     monitored/unchecked is what the checking alone costs.",
    "An interleaved run changes variant at each step of work, so that drift cancels. Whole runs \
     are a noisier cross-check, and give the times.",
    "A ratio is that of the typical step: the mean over six blocks of time, with Student's 95% interval \
     over those blocks. The ratio of totals also counts a monitor's pauses and the host's stalls.",
    "The noise floor is control/baseline, the ratio of two identical variants.",
    "ns per action is the variant's time, arithmetic included, over its channel actions. Extra ns \
     is the part of that which the other variant does not take. Context switches are per run.",
    "A variant is within the budget if the intervals of both the typical step and the total are. It \
     is over if either, or one from whole runs, lies above the budget. A line takes its worse verdict.",
    "An oversubscribed cell has more threads than cores. It measures the scheduler, says nothing \
     about a machine with that many cores, and gets no verdict.",
];

pub fn opening(document: &mut Document, study: &Study, summary: &Summary) {
    let machines = study
        .hosts
        .iter()
        .map(|host| format!("{} of {}", text::count(host.usable_cores, "core"), host.machine.cpu));
    let mut text = format!(
        "Measured on {}, at commit {}: {} in {}.",
        distinct(machines).join(" and "),
        words::commits(study),
        match study.rounds.len() {
            0 => text::count(study.samples.len(), "sample"),
            rounds => format!("{}, each counted as one run,", text::count(rounds, "round")),
        },
        text::count(summary.cells, "cell"),
    );
    let waits = distinct(summary.comparisons.iter().filter_map(|found| found.spin));
    if !waits.is_empty() {
        let waits = Vec::from_iter(waits.into_iter().map(words::waiting));
        text += &format!(" Waiting threads {}.", waits.join(", or "));
    }
    document.paragraph(text);
    let ratios = summary.comparisons.iter().map(|found| found.oversubscribed);
    if ratios.chain(summary.times.iter().map(|timing| timing.oversubscribed)).any(|is| is) {
        document.paragraph(
            "Warning: this study asks for more threads than the machine has cores. Those cells are \
             marked oversubscribed and shaded, and are no result for a larger machine.",
        );
    }
}

pub fn section(document: &mut Document, study: &Study) {
    if !study.plan.commands.is_empty() {
        document.heading("Commands");
        document.table(study.plan.commands.iter().map(
            |Program { workload, name, run, .. }| {
                let row = Record::of("workload", workload.as_deref().unwrap_or(ABSENT));
                row.name("variant", name).name("command", run)
            },
        ));
    }
    document.heading(if study.hosts.len() > 1 { "Machines" } else { "Machine" });
    for host in &study.hosts {
        if host.shards > 1 {
            document.subheading(format!("Shard {} of {}", host.shard, host.shards));
        }
        let ours = host.source.as_ref().and(host.machine.commit.as_deref());
        let run = [
            ("commit", optional(host.commit(), str::to_owned)),
            ("protoll's commit", optional(ours, str::to_owned)),
            ("started", host.started.clone()),
            ("seed", host.seed.to_string()),
        ];
        let properties = describe(&host.machine, host.usable_cores).into_iter().chain(run);
        let known = properties.filter(|(_, value)| value != ABSENT && !value.is_empty());
        document.table(known.map(|(name, it)| Record::of("property", name).name("value", it)));
        document.table(placements(study, host));
        let warnings = host.machine.warnings(study.plan.cpus.as_deref());
        document.list(warnings.iter().map(|warning| format!("Warning: {warning}")));
    }
    document.heading("Reading the tables");
    document.list(COLUMNS);
}

/// For each number of threads that a host ran, the parts of its machine that they used.
fn placements(study: &Study, host: &Host) -> Vec<Record> {
    let find = |id: &usize| host.machine.topology.iter().find(|cpu| cpu.id == *id);
    // The first two releases stored only the order of all CPUs, and placed threads by other rules than ours.
    let cpus: Vec<&Cpu> = match &host.cpus[..] {
        [] if study.plan.cpus.is_some() || study.plan.is_spread() => return Vec::new(),
        [] => host.machine.topology.iter().collect(),
        ids => ids.iter().filter_map(find).collect(),
    };
    let tasks =
        study.tasks().into_iter().filter(|task| task.shard == host.shard && !task.cell.is_own());
    let row = |threads: usize| {
        let used = |part: fn(&Cpu) -> Option<usize>| {
            words::list(BTreeSet::from_iter(cpus.iter().copied().take(threads).filter_map(part)))
        };
        Record::of("threads", threads)
            .name("CPUs", used(|cpu| Some(cpu.id)))
            .name("sockets", used(|cpu| Some(cpu.package)))
            .name("NUMA nodes", used(|cpu| cpu.node))
            .name("shared caches", used(|cpu| cpu.cache))
    };
    BTreeSet::from_iter(tasks.map(|task| task.cell.real_threads())).into_iter().map(row).collect()
}

/// What two hosts must share for their ratios to be comparable.
pub fn describe(machine: &Machine, usable_cores: usize) -> Vec<(&'static str, String)> {
    let yes_or_no = |is| if is { "yes" } else { "no" }.to_owned();
    vec![
        ("processor", machine.cpu.clone()),
        ("cores", cores(machine, usable_cores)),
        ("hardware threads", machine.topology.len().to_string()),
        ("memory", memory(machine)),
        ("virtual machine", yes_or_no(machine.virtualised)),
        ("governor", optional(machine.governor.clone(), |governor| governor)),
        ("turbo", optional(machine.turbo, yes_or_no)),
        ("huge pages", optional(machine.huge_pages.clone(), |mode| mode)),
        ("system", format!("{} {}", machine.os, machine.kernel)),
        ("compiler", machine.compiler.clone()),
        ("flags", machine.flags.clone()),
        ("profile", machine.profile.clone()),
    ]
}

pub fn cores(machine: &Machine, usable: usize) -> String {
    if machine.cores > usable {
        format!("{usable} of {}", machine.cores)
    } else {
        usable.to_string()
    }
}

pub fn memory(machine: &Machine) -> String {
    optional(machine.memory_bytes, |bytes| format!("{:.0} GiB", bytes as f64 / f64::from(1 << 30)))
}
