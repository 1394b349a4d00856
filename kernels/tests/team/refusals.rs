//! What cannot run is refused, with its cause.

use crate::{config, interleave};
use protoll_kernels::{Class, Config, Error, Shape, Variant, Workload, run};

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, Error>, cause: &str) {
    assert!(matches!(&result, Err(Error::Invalid(why)) if why.contains(cause)), "{result:?}");
}

fn changed(workload: Workload, change: impl FnOnce(&mut Config)) -> Config {
    let mut config = config(workload, 2, Shape::Star, Variant::Monitored);
    change(&mut config);
    config
}

#[test]
fn impossible_runs() {
    use Workload::{Cg, Idle, Solo};
    refused(run(&changed(Cg, |it| it.threads = 0)), "0 threads");
    refused(run(&changed(Solo, |it| it.threads = 1025)), "limit is 1024");
    refused(run(&changed(Cg, |it| it.cpus = Some(vec![65_000]))), "CPU 65000");
    refused(run(&changed(Cg, |it| it.protocol = Shape::Relay)), "relay");
    refused(run(&changed(Solo, |it| it.variant = Variant::Rayon)), "rayon");
    refused(run(&changed(Idle, |it| it.rounds = Some(0))), "rounds");
    refused(run(&changed(Idle, |it| it.rounds = Some(u64::MAX))), "limit");
    refused(interleave(&changed(Idle, |it| it.rounds = Some(1)), Variant::Baseline), "2 rounds");
    refused(interleave(&changed(Cg, |_| ()), Variant::Rayon), "rayon");
}

#[test]
fn traces_that_cannot_be_written() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = changed(Workload::Idle, |it| it.trace = Some(folder.path().join("no/such")));
    refused(run(&config), "no/such");
    config.variant = Variant::Baseline;
    refused(run(&config), "no session");
}

#[test]
fn names_are_read_in_any_case_and_written_in_one() {
    assert_eq!("w".parse(), Ok(Class::W));
    assert_eq!(serde_json::from_str::<Variant>("\"LTL\"").unwrap(), Variant::Ltl);
    assert_eq!(serde_json::to_string(&(Workload::Mg, Class::A)).unwrap(), r#"["mg","A"]"#);
    refused("D".parse::<Class>(), "unknown class `D`; expected one of S, W, A, B, C");
}
