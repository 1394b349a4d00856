//! The workloads' protocol files: fast to check, free of races, and strict about order.

use crate::{config, judge, record};
use protoll_kernels::{Shape, Variant, Workload};
use protoll_monitor::{Engine, Protocol, Verdict};

/// Every file with each of its entries.
fn entries() -> impl Iterator<Item = (Workload, Shape, Protocol)> {
    let files = Workload::ALL
        .iter()
        .filter(|workload| workload.has_class() || **workload == Workload::Idle);
    let entries =
        files.flat_map(|&workload| Shape::ALL.iter().map(move |&shape| (workload, shape)));
    entries
        .filter(|(workload, shape)| *shape != Shape::Relay || !workload.has_class())
        .map(|(workload, shape)| (workload, shape, Protocol::parse(workload.protocol()).unwrap()))
}

#[test]
fn every_protocol_runs_on_the_compiled_engine() {
    for (workload, shape, protocol) in entries() {
        for (k, prefix) in [1, 2, 3, 16].into_iter().flat_map(|k| [(k, ""), (k, "causal_")]) {
            let entry = format!("{prefix}{shape}");
            let monitor = protocol.monitor().entry(&entry).param("k", k).build().unwrap();
            assert_ne!(monitor.engine(), Engine::Reference, "{workload} {entry} {k}");
        }
    }
}

#[test]
fn the_files_agree_on_what_a_phase_is() {
    let shared = |workload: Workload| workload.protocol().split_once("// From here on").unwrap().1;
    for &workload in Workload::KERNELS {
        assert_eq!(shared(workload), shared(Workload::Idle), "{workload}");
    }
}

#[test]
fn a_recorded_run_satisfies_its_file_until_a_phase_goes_missing() {
    for (workload, shape, protocol) in entries() {
        let monitor = || protocol.monitor().entry(shape.name()).param("k", 2).build().unwrap();
        let (outcome, trace) = record(config(workload, 2, shape, Variant::Monitored));
        assert_eq!(judge(monitor(), &trace), Verdict::Satisfied, "{workload} {shape}");
        if workload.has_class() {
            // The first line is the header, and the first phase follows it.
            let phase = (outcome.actions / outcome.phases) as usize;
            let rest: Vec<&str> = trace.lines().skip(1 + phase).collect();
            assert_eq!(judge(monitor(), &rest.join("\n")), Verdict::Violated, "{workload}");
        }
    }
}
