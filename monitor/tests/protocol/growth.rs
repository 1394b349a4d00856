//! Protocols with many roles or open conversations. Work is counted in bytes allocated, not in time.

use fastrand::Rng;
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{Checker, Protocol, Verdict};

type Trace = Vec<Event<'static>>;

fn message(from: &str, to: &str, label: &'static str, value: usize) -> [Event<'static>; 2] {
    let (from, to) = (from.to_owned(), to.to_owned());
    [Op::send(from.clone(), to.clone(), Some(label.into()), Some(value.into())), Op::recv(from, to)]
        .map(Event::new)
}

/// `k` requests, and then their answers. They go to one role, or to one each.
fn requests(k: usize, is_star: bool) -> Trace {
    let worker = |i| format!("w[{}]", if is_star { i } else { 0 });
    let asks = (0..k).flat_map(|i| message("m", &worker(i), "Ask", i));
    asks.chain((0..k).rev().flat_map(|i| message(&worker(i), "m", "Done", i + 1))).collect()
}

/// The number of the event that is refused, and the verdict.
fn judge(text: &str, k: usize, trace: &[Event<'_>]) -> (Option<usize>, Verdict) {
    let mut monitor = Protocol::parse(text).unwrap().monitor().param("k", k).build().unwrap();
    (trace.iter().position(|event| monitor.step(event).is_break()), monitor.verdict())
}

#[test]
fn ten_times_the_roles_or_conversations_take_about_ten_times_the_work() {
    let plain = "m -> w[i]: Ask; w[i] -> m: Done;";
    let guarded = "m -> w[i]: Ask(n); w[i] -> m: Done(r) if r == n + 1;";
    let nameless = guarded.replace("[i]", "[0]");
    for (text, is_star) in [
        (format!("causal protocol main(k) {{ repeat {{ par i in 0..k {{ {plain} }} }} }}"), true),
        (
            format!(
                "causal protocol main(k) {{ par i in 0..k {{ one(i); }} }} protocol one(i) {{ {plain} }}"
            ),
            true,
        ),
        (format!("protocol main(k) {{ repeat {{ par i in 0..k {{ {guarded} }} }} }}"), true),
        (format!("causal protocol main(k) {{ par i in 0..k {{ {guarded} }} }}"), true),
        (format!("protocol main(k) {{ each {{ {nameless} }} }}"), false),
        (format!("causal protocol main(k) {{ each {{ {nameless} }} }}"), false),
    ] {
        let [few, many] = [100, 1000].map(|k| {
            let trace = requests(k, is_star);
            let judged = || assert_eq!(judge(&text, k, &trace), (None, Verdict::Satisfied));
            allocation_counter::measure(judged).bytes_total
        });
        assert!(many < 18 * few, "{few} bytes and then {many}: {text}");
        let mut wrong = requests(40, is_star);
        wrong.splice(100..100, message(if is_star { "w[39]" } else { "w[0]" }, "m", "Done", 40));
        assert_eq!(judge(&text, 40, &wrong), (Some(100), Verdict::Violated), "{text}");
    }
}

/// A view skips the foreign rounds of a long range, but not of the same range cut into short ones.
/// And a wide `par` on the reference engine is indexed, but one of narrow `par`s in blocks is not.
#[test]
fn a_long_range_means_what_short_ones_do() {
    let mut verdicts = std::collections::HashSet::new();
    for seed in 0..120 {
        let rng = &mut Rng::with_seed(seed);
        let body = [
            "choice { m -> w[i]: Ask(n); w[i] -> m: Done(r) if r == n; } or { }",
            "if i == 7 { loop { m -> w[i]: Ask; } } else { repeat { m -> w[i]: Ask; } }",
            "if i < 3 { m -> w[i % 2]: Ask(n) if n == i; w[i] -> m: Done; }",
            "stream m -> w[i]: Ask(n) if n > 0;",
            "serve(i);",
        ][rng.usize(..5)];
        let (order, how) =
            (["", "causal"][rng.usize(..2)], ["par", "par", "for", "choice"][rng.usize(..4)]);
        let text = |ranges: String| {
            let serve = "choice { m -> w[i]: Ask; serve(i); } or { w[i] -> m: Done; } or { }";
            let last = "choice { w[0] -> w[1]: Done; } or { }";
            format!(
                "{order} protocol main(k) {{ {ranges} {last} }} protocol serve(i) {{ {serve} }}"
            )
        };
        let long = text(format!("{how} i in 0..k {{ {body} }}"));
        // The optional message at the end of each block keeps its `par` from joining the outer one.
        let apart = if how == "par" { "choice { x -> y: Never; } or { }" } else { "" };
        let short =
            text(format!("{how} j in 0..4 {{ {how} i in 5 * j..5 * j + 5 {{ {body} }} {apart} }}"));
        let mut trace = Trace::new();
        for _ in 0..12 {
            let worker = format!("w[{}]", [0, 1, 2, 7, 19][rng.usize(..5)]);
            let length = trace.len();
            trace.extend(match rng.u8(..8) {
                0 => message("w[0]", "w[1]", "Done", 0),
                1..4 => message(&worker, "m", "Done", rng.usize(..3)),
                _ => message("m", &worker, "Ask", rng.usize(..3)),
            });
            let judged = judge(&long, 20, &trace);
            assert_eq!(judged, judge(&short, 20, &trace), "{long} on {trace:#?}");
            verdicts.insert(judged.1);
            if judged.0.is_some() {
                trace.truncate(length);
            }
        }
    }
    assert_eq!(verdicts.len(), 3);
}
