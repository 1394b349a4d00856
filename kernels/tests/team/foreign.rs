//! A user's channels, checkers and steps. However they misbehave, the run ends and names them.

use crate::config;
use protoll_kernels::{Channels, Check, Definition, Error, Parcel, Part, Shape, Stepper, Subject};
use protoll_kernels::{Transport, Variant, Workload, measure, run_own};
use protoll_monitor::{Checker, Verdict, trace::Event};
use std::cell::RefCell;
use std::ops::ControlFlow;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const SHORT: Duration = Duration::from_millis(200);
const LONG: Duration = Duration::from_secs(60);

/// IS on three workers against the baseline, so that a stray task would touch real data.
fn attempt(variant: Definition, shape: Shape, deadline: Duration) -> Result<bool, Error> {
    let mut config = config(Workload::Is, 3, shape, Variant::Baseline);
    config.deadline = Some(deadline);
    measure(&config, &[variant, Variant::Baseline.definition()]).map(|(run, _)| run.verified)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    assert!(matches!(&result, Err(Error::Failed(why)) if why.contains(words)), "{result:?}");
}

/// Std's channels, where `deliver` decides what becomes of all that is sent to `worker[1]`.
fn channels<S: Default + Send + 'static>(
    deliver: impl Fn(&mut S, &Sender<Parcel>, Parcel) + Clone + Send + Sync + 'static,
) -> Definition {
    let channels = Channels::new(move |link| {
        let (tx, rx) = mpsc::channel();
        let (is_faulty, deliver) = (link.to == "worker[1]", deliver.clone());
        let state = RefCell::new(S::default());
        let send = move |parcel| {
            match is_faulty {
                true => deliver(&mut state.borrow_mut(), &tx, parcel),
                false => drop(tx.send(parcel)),
            }
            true
        };
        (send, move || rx.recv().ok())
    });
    Definition::new("mine", Part::Alternative, Transport::Foreign(channels))
}

#[test]
fn sound_channels_give_the_right_answer() {
    for shape in [Shape::Star, Shape::Ring] {
        let sound = channels(|(), tx, parcel| drop(tx.send(parcel)));
        assert_eq!(attempt(sound, shape, LONG), Ok(true));
    }
}

#[test]
fn a_message_that_is_dropped_or_held_back_ends_the_run_at_its_deadline() {
    let held = |held: &mut Option<Parcel>, tx: &Sender<Parcel>, parcel| {
        _ = held.replace(parcel).map(|earlier| tx.send(earlier));
    };
    for shape in [Shape::Star, Shape::Ring] {
        for faulty in [channels(|(), _, _| ()), channels(held)] {
            assert_fails(attempt(faulty, shape, SHORT), "mine made no progress");
        }
    }
}

#[test]
fn messages_that_change_places_are_never_run() {
    // Each run gets the first task of the run before, whose data is gone.
    let stash = Arc::new(Mutex::new(None));
    let swapping = channels(move |(), tx, parcel| {
        let stale = stash.lock().unwrap().replace(parcel);
        drop(tx.send(stale.expect("nothing to swap with")));
    });
    assert_fails(attempt(swapping.clone(), Shape::Star, LONG), "nothing to swap with");
    assert_fails(attempt(swapping, Shape::Star, LONG), "delivered a message of another channel");

    // In a ring, the sums would overtake the task if they did not have to wait for it.
    let reversing = channels(|pair: &mut Vec<Parcel>, tx, parcel| {
        pair.push(parcel);
        if pair.len() == 2 {
            pair.drain(..).rev().for_each(|parcel| drop(tx.send(parcel)));
        }
    });
    assert_fails(attempt(reversing, Shape::Ring, SHORT), "mine made no progress");
}

#[derive(Default)]
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("bang");
    }
}

#[test]
fn a_channel_may_panic_anywhere() {
    for shape in [Shape::Star, Shape::Ring] {
        let in_send = channels(|(), _, _| panic!("full"));
        assert_fails(attempt(in_send, shape, LONG), "-> worker[1] panicked: full");
        let in_drop = channels(|Bomb, tx, parcel| drop(tx.send(parcel)));
        assert_fails(attempt(in_drop, shape, LONG), "panicked: bang");
        let in_payload = channels(|(), _, _| std::panic::panic_any(Bomb));
        assert_fails(attempt(in_payload, shape, LONG), "panicked: no message");
    }
}

/// Panics at this event, or at the end.
struct Fragile(u32);

impl Checker for Fragile {
    fn step(&mut self, _: &Event<'_>) -> ControlFlow<Verdict> {
        self.0 = self.0.wrapping_sub(1);
        assert!(self.0 != 0, "cracked");
        ControlFlow::Continue(())
    }

    fn verdict(&self) -> Verdict {
        Verdict::Pending
    }

    fn finish(&mut self) -> Verdict {
        panic!("cracked")
    }

    fn explain(&self) -> String {
        String::new()
    }
}

#[test]
fn a_checker_may_panic_at_any_event() {
    for (event, outline) in (0..14).flat_map(|event| [(event, false), (event, true)]) {
        let mut variant = Definition::new("mine", Part::Monitor, Transport::Session);
        variant.checks.push(Check::Foreign(Arc::new(move || Box::new(Fragile(event)))));
        variant.outline = outline;
        assert_fails(attempt(variant, Shape::ALL[event as usize % 2], LONG), "panicked");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_thread_that_a_monitor_starts_is_not_pinned() {
    let allowed = core_affinity::get_core_ids().unwrap();
    let mut variant = Variant::Unchecked.definition();
    variant.checks.push(Check::Foreign(Arc::new(move || {
        assert_eq!(
            std::thread::spawn(core_affinity::get_core_ids).join().unwrap().unwrap(),
            allowed
        );
        Box::new(protoll_monitor::property::lock_order::LockOrderMonitor::new())
    })));
    let (run, _) =
        measure(&config(Workload::Idle, 1, Shape::Star, Variant::Ltl), &[variant]).unwrap();
    assert!(run.verified && run.pinned);
}

/// Its fifth step does this, and gives it as the answer.
fn on_fifth_step(fifth: fn() -> bool) -> Stepper {
    let mut steps = 0;
    Box::new(move |stop_clock| {
        steps += 1;
        let answer = steps != 5 || fifth();
        stop_clock();
        answer
    })
}

#[test]
fn a_step_that_fails_is_named_whichever_turn_it_has() {
    let subject = |name: &str, fifth: fn() -> bool| Subject {
        name: name.into(),
        set_up: Arc::new(move || on_fifth_step(fifth)),
        waste: None,
    };
    let sound = subject("sound", || true);
    let (samples, _) = run_own(&[sound.clone(), sound.clone()], 7, 1, LONG).unwrap();
    assert_eq!([samples[0].steps, samples[1].steps], [7, 7]);
    let stuck: fn() -> bool = || loop {
        std::thread::park();
    };
    for (fifth, deadline, words) in [
        (stuck, SHORT, "mine made no progress"),
        (|| false, LONG, "a step of mine gave a wrong answer"),
        (|| panic!("tripped"), LONG, "mine panicked: tripped"),
    ] {
        let mine = subject("mine", fifth);
        for subjects in [vec![mine.clone()], vec![sound.clone(), mine]] {
            assert_fails(run_own(&subjects, 7, 1, deadline), words);
        }
    }
}
