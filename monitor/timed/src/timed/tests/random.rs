//! The monitors and the prover against brute force. `PROTOLL_ROUNDS` multiplies the number of seeds.

use super::model::{Instant, Model, QUARTER, SIGNALS};
use super::{effect, judge};
use crate::effect::limit::{self, Limit};
use crate::timed::{EffectMonitor, Entailment};
use crate::{Checker, Verdict};
use fastrand::Rng;

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("PROTOLL_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap())
}

fn monitor(model: &Model, parameter: i64, general: bool) -> EffectMonitor {
    let effect = effect(&model.to_string());
    effect.param("d", format!("{parameter}/4")).unwrap_or(effect).monitor_on(general).unwrap()
}

fn names(signals: u8) -> impl Iterator<Item = &'static str> {
    (0..2).filter(move |bit| signals >> bit & 1 == 1).map(|bit| SIGNALS[bit])
}

/// Every trace of up to `length` instants, each with any signals and one of `durations`.
fn traces(length: usize, durations: &[i64]) -> Vec<Vec<Instant>> {
    let mut all = vec![Vec::new()];
    let mut next = 0;
    while all[next].len() < length {
        for instant in (0..4).flat_map(|signals| durations.iter().map(move |&d| (signals, d))) {
            all.push([&all[next][..], &[instant]].concat());
        }
        next += 1;
    }
    all
}

#[test]
fn both_engines_agree_with_the_definition() {
    let continuations = traces(2, &[0, 2, 4, 8]);
    let mut seen = [0; 3];
    for seed in seeds(600) {
        let rng = &mut Rng::with_seed(seed);
        let (model, parameter) = (Model::random(rng, true), 2 * rng.i64(-1..3));
        let mut monitors = [false, true].map(|general| monitor(&model, parameter, general));
        let (mut trace, mut now) = (Vec::new(), 0);
        for _ in 0..8 {
            let context = format!("seed {seed}: {model} with d = {parameter}/4 on {trace:?}");
            let verdict = monitors[0].verdict();
            assert_eq!(verdict, monitors[1].verdict(), "{context}");
            assert_eq!(verdict == Verdict::Satisfied, model.has(&trace, parameter), "{context}");
            seen[verdict as usize] += 1;
            if verdict == Verdict::Violated {
                let fits = |more: &Vec<Instant>| model.has(&[&trace[..], more].concat(), parameter);
                assert!(!continuations.iter().any(fits), "{context}");
                break;
            }
            // Prefer an instant that fits, to get past the first few.
            let candidates = [(); 3].map(|()| (rng.u8(0..4), 2 * rng.i64(0..5)));
            let end = |instant: Instant| now + instant.1 as u64 * QUARTER;
            let fits = |i: &Instant| monitors[0].clone().instant(names(i.0), end(*i)).is_continue();
            let instant = candidates.into_iter().find(fits).unwrap_or(candidates[0]);
            now = end(instant);
            let overdue = monitors.clone().map(|mut monitor| monitor.elapse(now).is_break());
            assert_eq!(overdue[0], overdue[1], "{context}");
            for monitor in &mut monitors {
                let refused = monitor.instant(names(instant.0), now).is_break();
                assert!(refused || !overdue[0], "{context}: a false alarm at {now}");
            }
            trace.push(instant);
        }
    }
    assert!(seen.iter().all(|&count| count > 200), "{seen:?}");
}

/// The monitor says `violated` as early as it can: whenever it does not, the prover finds a
/// continuation.
#[test]
fn pending_means_that_a_continuation_fits() {
    let mut pending = 0;
    for seed in seeds(500) {
        let rng = &mut Rng::with_seed(seed);
        let model = Model::random(rng, true);
        let (signals, halves) = (rng.u8(0..4), rng.u64(0..5));
        let mut monitor = monitor(&model, 0, false);
        let _ = monitor.instant(names(signals), 2 * halves * QUARTER);
        let literal =
            |bit: usize| ["!", ""][usize::from(signals >> bit & 1)].to_owned() + SIGNALS[bit];
        let first = format!("{{{}, {}, !End}}#{}", literal(0), literal(1), halves as f64 / 2.0);
        // `End` follows the effect and is not in the first instant, so the effect has that instant.
        let ended = |es: String| format!("{es} . {{End}} || {first}");
        let mut both = model.to_string();
        for (_, es) in &model.0 {
            both = both.replacen(&format!(" : {es}"), &format!(" :\n{}", ended(es.to_string())), 1);
        }
        let both = effect(&both);
        let answer = both.param("d", 0).unwrap_or(both).entails(&effect("true : bot"));
        assert_eq!(
            answer.verdict() == Verdict::Violated,
            monitor.verdict() != Verdict::Violated,
            "seed {seed}: {model} after {first}: {answer}"
        );
        pending += usize::from(monitor.verdict() == Verdict::Pending);
    }
    assert!(pending > 30, "{pending}");
}

/// Returns how many inclusions were proved, refuted and left unknown.
fn inclusions(count: u64, timed: bool) -> [u32; 3] {
    let short = if timed { traces(2, &[0, 2, 4, 8, 14]) } else { traces(4, &[0]) };
    let mut tally = [0; 3];
    for seed in seeds(count) {
        let rng = &mut Rng::with_seed(seed);
        let left = Model::random(rng, timed);
        let right = if rng.bool() { left.mutated(rng) } else { Model::random(rng, timed) };
        let context = format!("seed {seed}: '{left}' '{right}'");
        let sides = [&left, &right].map(|model| effect(&model.to_string()));
        // A hundredth of the usual work, so that an `unknown` is quick.
        let answer =
            Entailment::decide(&sides[0], &sides[1], Limit::new(limit::WORK.most / 100, "steps"));
        if let Some(witness) = answer.witness() {
            let verdicts = sides.map(|side| judge(&side, witness));
            assert_eq!(verdicts, [Verdict::Satisfied, Verdict::Violated], "{context}: {witness}");
            tally[1] += 1;
        } else if answer.verdict() == Verdict::Satisfied {
            let parameter = 2 * rng.i64(-1..3);
            let longer = (0..100).map(|_| {
                (0..rng.usize(3..6)).map(|_| (rng.u8(0..4), 2 * rng.i64(0..4))).collect::<Vec<_>>()
            });
            for trace in short.iter().cloned().chain(longer) {
                let refutes = left.has(&trace, parameter) && !right.has(&trace, parameter);
                assert!(!refutes, "{context}: {trace:?} with d = {parameter}/4");
            }
            tally[0] += 1;
        } else {
            assert!(left.mixes_clocks_and_stars() || right.mixes_clocks_and_stars(), "{context}");
            println!("unknown at {context}");
            tally[2] += 1;
        }
    }
    println!("timed: {timed}; proved, refuted and unknown: {tally:?}");
    tally
}

#[test]
fn inclusions_without_clocks_are_sound_and_decided() {
    let [proved, refuted, unknown] = inclusions(500, false);
    assert!(proved > 100 && refuted > 100 && unknown == 0);
}

#[test]
fn timed_inclusions_are_sound_and_seldom_unknown() {
    let [proved, refuted, unknown] = inclusions(1000, true);
    assert!(proved > 200 && refuted > 200 && unknown * 100 < proved + refuted);
}
