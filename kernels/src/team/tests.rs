//! Tests in which a worker misbehaves. Each run must end, say who did what, and leave no thread behind.

use super::deadline::Deadline;
use super::lane::Lane;
use super::link::{Halt, Medium, Note, Plain, Task};
use super::watch::Watch;
use super::wiring::{Padding, Wiring};
use super::{Team, run};
use crate::{Config, Error, Language, Shape, Specification, Variant, Workload};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

const WORKERS: usize = 3;
const SHAPES: [Shape; 2] = [Shape::Star, Shape::Ring];
const FAULTY_PHASE: u32 = 2;

/// What the culprit does in place of its reply.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    WrongLabel,
    ExtraReply,
    EarlyClose,
    WrongNumber,
}

/// A medium on which one role's sender has a fault.
struct Faulty<M> {
    medium: M,
    culprit: String,
    fault: Fault,
}

struct FaultyTx<T> {
    tx: Mutex<Option<T>>,
    fault: Option<Fault>,
}

impl<M: Medium> Medium for Faulty<M> {
    type Tx = FaultyTx<M::Tx>;
    type Rx = M::Rx;

    fn channel(&self, from: &str, to: &str) -> Result<(Self::Tx, M::Rx), Error> {
        let (tx, rx) = self.medium.channel(from, to)?;
        let fault = (from == self.culprit).then_some(self.fault);
        Ok((FaultyTx { tx: Mutex::new(Some(tx)), fault }, rx))
    }

    fn send(faulty: &Self::Tx, note: Note) -> Result<(), Halt> {
        let mut slot = faulty.tx.lock().unwrap();
        let tx = slot.as_ref().ok_or(Halt::Disconnected)?;
        let due = matches!(note, Note::Done { number: FAULTY_PHASE, .. });
        match faulty.fault.filter(|_| due) {
            None => M::send(tx, note),
            Some(Fault::WrongLabel) => M::send(tx, Note::Task(stray_task())),
            Some(Fault::ExtraReply) => M::send(tx, note).and_then(|()| M::send(tx, note)),
            Some(Fault::WrongNumber) => {
                M::send(tx, Note::Done { number: 77, sums: Default::default() })
            }
            Some(Fault::EarlyClose) => M::close(slot.take().unwrap()),
        }
    }

    fn recv(rx: &M::Rx) -> Result<Note, Halt> {
        M::recv(rx)
    }

    fn close(faulty: Self::Tx) -> Result<(), Halt> {
        faulty.tx.into_inner().unwrap().map_or(Ok(()), M::close)
    }
}

/// It arrives where only `Done` is accepted, so its job is never run.
fn stray_task() -> Task {
    let job = super::job::lend(&mut [()], |_, ()| [], |job| job);
    Task { label: "Stray", job, number: FAULTY_PHASE, next: None }
}

fn config(protocol: Shape, variant: Variant) -> Config {
    Config {
        threads: WORKERS,
        protocol,
        variant,
        spin: Some(Duration::ZERO),
        ..Config::new(Workload::Idle)
    }
}

/// Runs phases until one fails, and checks that nobody is then still at work on a share.
fn work(team: &mut Team, panicking: Option<usize>) -> Result<(), Error> {
    struct Busy<'a>(&'a AtomicUsize);
    impl Drop for Busy<'_> {
        fn drop(&mut self) {
            self.0.fetch_sub(1, SeqCst);
        }
    }
    let busy = AtomicUsize::new(0);
    let mut shares = [0; WORKERS];
    team.steps(4, |team, _| {
        let result = team.phase("Idle", &mut shares, |worker, phases| {
            busy.fetch_add(1, SeqCst);
            let _busy = Busy(&busy);
            *phases += 1;
            if *phases == FAULTY_PHASE {
                assert!(panicking != Some(worker), "share {worker} is bad");
                // The last worker is slow, so that a fault elsewhere finds it still holding its share.
                thread::sleep(Duration::from_millis(if worker == WORKERS - 1 { 20 } else { 0 }));
            }
            []
        });
        assert_eq!(busy.load(SeqCst), 0, "a phase ended while a worker held its share");
        result.map(|[]| ())
    })
}

fn run_with<M: Medium>(medium: Faulty<M>, watch: Watch, config: &Config) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let wiring = Wiring::new(&medium, config, &mut random, &mut Padding::default()).unwrap();
    let cpus = config.placement().unwrap().cpus;
    let mut team = Team::new(
        config,
        &[config.variant.definition()],
        vec![Lane { wiring, watch }],
        &cpus[1..],
        random,
    )
    .unwrap();
    failure(work(&mut team, None).and_then(|()| team.finish()))
}

#[track_caller]
fn failure<T>(result: Result<T, Error>) -> String {
    match result.err() {
        Some(Error::Failed(report)) => report,
        other => panic!("expected a failed run, not {other:?}"),
    }
}

#[track_caller]
fn assert_names(report: &str, words: &[&str]) {
    assert!(words.iter().all(|word| report.contains(word)), "expected {words:?} in:\n{report}");
}

#[test]
fn the_monitor_names_the_role_the_action_and_what_was_allowed() {
    for shape in SHAPES {
        for worker in 0..WORKERS {
            for (fault, action) in [
                (Fault::WrongLabel, "Stray"),
                (Fault::ExtraReply, "Done"),
                (Fault::EarlyClose, "close"),
            ] {
                // In a star, worker 0's thread is the receiver of its own reply, and would block itself.
                if (fault, shape, worker) == (Fault::ExtraReply, Shape::Star, 0) {
                    continue;
                }
                let config = config(shape, Variant::Monitored);
                let watch = Watch::start(&config, &config.variant.definition()).unwrap();
                let culprit = format!("worker[{worker}]");
                let medium = Faulty {
                    medium: watch.session.clone().unwrap(),
                    culprit: culprit.clone(),
                    fault,
                };
                assert_names(&run_with(medium, watch, &config), &[&culprit, action, "allowed"]);
            }
        }
    }
}

#[test]
fn a_live_hml_monitor_refuses_a_reply_with_the_wrong_number() {
    for shape in SHAPES {
        let config = config(shape, Variant::Hml);
        let watch = Watch::start(&config, &config.variant.definition()).unwrap();
        let medium = watch.session.clone().unwrap();
        let medium = Faulty { medium, culprit: "worker[1]".into(), fault: Fault::WrongNumber };
        assert_names(
            &run_with(medium, watch, &config),
            &["worker[1]", "Answered = 77", "Phase = 2"],
        );
    }
}

#[test]
fn a_late_phase_ends_a_timed_run() {
    let config = config(Shape::Star, Variant::Timed);
    let mut random = fastrand::Rng::with_seed(1);
    let medium = Plain { spin: None };
    let mut wiring = Wiring::new(&medium, &config, &mut random, &mut Padding::default()).unwrap();
    // The slow worker takes twice this long.
    let text = "t < 10 : ({Phase}#t)*".into();
    let effect = Specification { file: "brisk.effect".into(), language: Language::Effect, text };
    wiring.carrier = Box::new(Deadline::start(&effect, wiring.carrier, None).unwrap());
    let cpus = config.placement().unwrap().cpus;
    let mut team = Team::new(
        &config,
        &[config.variant.definition()],
        vec![Lane { wiring, watch: Watch::default() }],
        &cpus[1..],
        random,
    )
    .unwrap();
    assert_names(
        &failure(work(&mut team, None).and_then(|()| team.finish())),
        &["phase Idle was late"],
    );
}

#[test]
fn with_no_monitor_a_fault_still_ends_the_run() {
    for shape in SHAPES {
        for fault in [Fault::WrongLabel, Fault::ExtraReply, Fault::EarlyClose] {
            let medium = Plain { spin: None };
            let medium = Faulty { medium, culprit: "worker[1]".into(), fault };
            let report = run_with(medium, Watch::default(), &config(shape, Variant::Baseline));
            assert_names(&report, &["worker[", "allowed"]);
        }
    }
}

#[test]
fn a_panic_ends_the_run_in_every_variant() {
    use Variant::{Baseline, Monitored, Unchecked};
    for shape in SHAPES {
        for variants in [&[Baseline][..], &[Unchecked], &[Monitored], &[Monitored, Baseline]] {
            for worker in 0..WORKERS {
                let config = config(shape, variants[0]);
                let placement = config.placement().unwrap();
                let variants = &Vec::from_iter(variants.iter().map(|it| it.definition()));
                let report =
                    failure(run(&config, variants, &placement, |team| work(team, Some(worker))));
                let (who, why) =
                    (format!("worker[{worker}] panicked"), format!("share {worker} is bad"));
                assert_names(&report, &[&who, &why, "Done was allowed"]);
            }
        }
    }
    let config = config(Shape::Star, Variant::Rayon);
    let result =
        run(&config, &[Variant::Rayon.definition()], &config.placement().unwrap(), |team| {
            work(team, Some(1))
        });
    assert_names(&failure(result), &["panicked", "share 1 is bad"]);
}

#[test]
fn a_kernel_that_leaves_its_protocol_is_stopped() {
    let variants = |shape| [Variant::Monitored, Variant::Causal].map(|variant| (shape, variant));
    for (shape, variant) in SHAPES.into_iter().flat_map(variants) {
        let config = Config { workload: Workload::Cg, ..config(shape, variant) };
        let attempt = |phases: &[&'static str]| {
            failure(run(
                &config,
                &[config.variant.definition()],
                &config.placement().unwrap(),
                |team| {
                    phases.iter().try_for_each(|label| {
                        team.phase(label, &mut [(); WORKERS], |_, ()| []).map(|[]| ())
                    })
                },
            ))
        };
        assert_names(&attempt(&["Assemble", "Update"]), &["master", "Update", "Start"]);
        assert_names(&attempt(&["Assemble"]), &["master", "close", "Start"]);
    }
}

#[test]
fn sums_are_added_in_worker_order() {
    // Adding the first term last would give 1.
    let terms = [1.0, 1e100, -1e100];
    for &shape in Shape::ALL {
        for variant in [Variant::Rayon, Variant::Baseline, Variant::Monitored] {
            let config = config(shape, variant);
            let add = |team: &mut Team| {
                team.phase("Idle", &mut { terms }, |worker, term| [*term, worker as f64])
            };
            assert_eq!(
                run(&config, &[variant.definition()], &config.placement().unwrap(), add).unwrap().0,
                [0.0, 3.0]
            );
        }
    }
}
