//! The lock-order checker, by example. Its own tests compare it with a search of every cycle.

use crate::{judge, trace};
use protoll_monitor::property::lock_order::{Deadlock, LockOrderMonitor};
use protoll_monitor::{Checker, Verdict};

pub fn nested(thread: &str, outer: &str, inner: &str) -> String {
    format!(
        "acquire {thread} {outer}; acquire {thread} {inner}; release {thread} {inner}; release {thread} {outer};"
    )
}

fn found(events: &str) -> Option<(Deadlock, usize)> {
    let mut locks = LockOrderMonitor::new();
    assert_ne!(judge(&mut locks, &trace(events)).0, Verdict::Unknown);
    locks.deadlock().map(|deadlock| (deadlock, locks.cycle().len()))
}

#[test]
fn actual_means_that_every_thread_is_waiting() {
    let holding = "acquire p a; acquire q b; acquire r c; request p b; request q c;";
    assert_eq!(found(&format!("{holding} request r a")), Some((Deadlock::Actual, 3)));
    assert_eq!(
        found(&(nested("p", "a", "b") + "acquire q b; request q a")),
        Some((Deadlock::Possible, 2))
    );
    let earlier = nested("r", "a", "b") + "acquire p a; acquire q b; request p b; request q a";
    assert_eq!(found(&earlier), Some((Deadlock::Actual, 2)));
}

#[test]
fn a_thread_can_block_itself() {
    assert_eq!(found("acquire p a shared; request p a"), Some((Deadlock::Actual, 1)));
    assert_eq!(found("acquire p a; acquire p a shared"), Some((Deadlock::Actual, 1)));
    assert_eq!(found("acquire p a shared; acquire p a shared; request p a try"), None);
}

#[test]
fn a_shared_gate_and_a_tried_first_lock_protect_nothing() {
    let gated = format!(
        "acquire p g shared; acquire q g shared; {}{}",
        nested("p", "a", "b"),
        nested("q", "b", "a")
    );
    assert_eq!(found(&gated), Some((Deadlock::Possible, 2)));
    assert_eq!(
        found(&(nested("p", "a try", "b") + &nested("q", "b", "a"))),
        Some((Deadlock::Possible, 2))
    );
}

#[test]
fn the_report_has_the_place_of_every_acquisition() {
    let mut events = trace(&(nested("p", "a", "b") + &nested("q", "b", "a shared")));
    (1..)
        .zip(&mut events)
        .for_each(|(line, event)| event.at = Some(format!("bank.rs:{line}").into()));
    let mut locks = LockOrderMonitor::new();
    judge(&mut locks, &events);
    let lines: Vec<_> = locks.cycle().iter().map(ToString::to_string).collect();
    assert_eq!(
        lines,
        [
            "event 2: p holds a (bank.rs:1) and requests b (bank.rs:2)",
            "event 6: q holds b (bank.rs:5) and requests a for reading (bank.rs:6)",
        ]
    );
    assert!(
        locks.explain().starts_with("possible deadlock") && locks.explain().contains(&lines[0])
    );
}

#[test]
fn a_cycle_may_be_long() {
    let table = |n: usize| -> String {
        (0..n)
            .map(|i| nested(&format!("p{i}"), &format!("f{i}"), &format!("f{}", (i + 1) % n)))
            .collect()
    };
    assert_eq!(found(&table(1000)), Some((Deadlock::Possible, 1000)));
}

#[test]
fn a_gate_needs_only_one_writer() {
    let under = |thread: &str, mode: &str, outer, inner| {
        format!("acquire {thread} g {mode}; {} release {thread} g;", nested(thread, outer, inner))
    };
    assert_eq!(found(&(under("p", "shared", "a", "b") + &under("q", "", "b", "a"))), None);
    assert_eq!(found(&(under("p", "", "a", "b") + &under("q", "shared", "b", "a"))), None);
}

#[test]
fn a_message_orders_what_came_before_its_send_and_after_its_receive() {
    let (first, second) = (nested("p", "a", "b"), nested("q", "b", "a"));
    for (events, is_safe) in [
        (format!("{first} send p q; recv p q; {second}"), true),
        (format!("{first} send p r; recv p r; send r q; recv r q; {second}"), true),
        (format!("{first} sync q p; {second}"), true),
        (format!("send p q; {first} send p q; recv p q; {second}"), false),
        (format!("{first} send q p; recv q p; {second}"), false),
    ] {
        assert_eq!(found(&events).is_none(), is_safe, "{events}");
    }
}

#[test]
fn a_waiting_writer_blocks_a_second_read() {
    let actual = Some((Deadlock::Actual, 2));
    assert_eq!(found("acquire p a shared; request q a; request p a shared"), actual);
    assert_eq!(found("acquire p a shared; request p a shared; request q a"), actual);
    assert_eq!(found("request q a; acquire p a shared; request p a shared"), actual);
    let twice = nested("p", "a shared", "a shared");
    assert_eq!(found(&format!("{twice} acquire q a")), Some((Deadlock::Possible, 2)));
    assert_eq!(found(&format!("{twice} acquire p a; release p a; acquire q a try")), None);
    let around = "acquire p a shared; acquire q m; request w a; request q a shared; request p m";
    assert_eq!(found(around), Some((Deadlock::Actual, 3)));
}

#[test]
fn a_waiter_must_not_hold_what_its_notifier_needs() {
    let waits = |how| format!("acquire p x; acquire p m; wait p c m {how}; release p m;");
    let needs = nested("q", "x", "m") + "notify q c;";
    let possible = Some((Deadlock::Possible, 2));
    assert_eq!(found(&format!("{needs} {}", waits(""))), possible);
    assert_eq!(found(&format!("{needs} {}", waits("timed"))), None);
    let free = "acquire q m; notify q c; release q m;";
    assert_eq!(found(&format!("{free} {}", waits(""))), None);
    // The mutex is taken again after the wait, now under `x`.
    assert_eq!(
        found("acquire p m; acquire p x; wait p c m; release p m; acquire q m; request q x"),
        possible
    );
    // A wait that is repeated, as a long one is in a trace of version 2, says nothing new.
    assert_eq!(found(&format!("{} request r x; wait p c m; wait p c m", waits(""))), None);
}

/// Enough short threads and locks for the monitor to forget several times.
fn crowd(each: impl Fn(usize) -> String) -> String {
    (0..3000).map(each).collect()
}

#[test]
fn a_fault_is_found_after_its_first_half_is_long_gone() {
    let rows = crowd(|i| {
        format!(
            "{} drop t{i} r{i}; exit t{i};",
            nested(&format!("t{i}"), "table", &format!("r{i}"))
        )
    });
    let ended = nested("p", "a", "b") + "exit p;";
    assert_eq!(
        found(&format!("{ended} {rows} {}", nested("q", "b", "a"))),
        Some((Deadlock::Possible, 2))
    );
    let through = nested("p", "a", "gone") + &nested("q", "gone", "b") + "drop p gone;";
    assert_eq!(
        found(&format!("{through} {rows} {}", nested("r", "b", "a"))),
        Some((Deadlock::Possible, 3))
    );
    assert_eq!(found(&format!("{through} {rows} {}", nested("r", "gone", "a"))), None);
}

#[test]
fn threads_can_be_joined_long_after_they_ended() {
    let work =
        crowd(|i| format!("spawn m t{i}; {} exit t{i};", nested(&format!("t{i}"), "a", "b")));
    let reversal = nested("m", "b", "a");
    assert_eq!(found(&format!("{work} {} {reversal}", crowd(|i| format!("join m t{i};")))), None);
    let all_but_one = crowd(|i| format!("join m t{};", i.min(2998)));
    assert_eq!(found(&format!("{work} {all_but_one} {reversal}")), Some((Deadlock::Possible, 2)));
}

#[test]
fn joining_one_old_thread_never_excuses_another() {
    let detached = format!("spawn m d; {} exit d; spawn m u; exit u;", nested("d", "a", "b"));
    let verdict = |others: String, joined: &str| {
        let events =
            format!("{detached} {others} {others} join m {joined}; {}", nested("m", "b", "a"));
        judge(&mut LockOrderMonitor::new(), &trace(&events)).0
    };
    let joined = || crowd(|i| format!("spawn m t{i}; exit t{i}; join m t{i};"));
    assert_eq!(
        [verdict(joined(), "u"), verdict(joined(), "d")],
        [Verdict::Violated, Verdict::Pending]
    );
    // Past the limit, the two cannot be told apart.
    let unjoined = || crowd(|i| format!("spawn m t{i}; exit t{i};"));
    assert_eq!([verdict(unjoined(), "u"), verdict(unjoined(), "d")], [Verdict::Unknown; 2]);
}

#[test]
fn forgetting_raises_no_false_alarm() {
    let rows = crowd(|i| format!("{} drop m r{i};", nested("m", "table", &format!("r{i}"))));
    let verdict = |events: String| judge(&mut LockOrderMonitor::new(), &trace(&events)).0;
    let under = |gate: &str, by: &str, outer, inner| {
        format!("acquire {by} {gate}; {} release {by} {gate};", nested(by, outer, inner))
    };
    for (second_gate, expected) in [("g", Verdict::Unknown), ("h", Verdict::Violated)] {
        let gated = under("g", "p", "a", "b") + &under(second_gate, "q", "b", "c");
        let events = format!("{gated} drop m g; drop m h; {rows} {rows} {}", nested("r", "c", "a"));
        assert_eq!(verdict(events), expected);
    }

    // A thread with no `spawn` is joined long after its end.
    let (first, second) = (nested("p", "a", "b"), nested("q", "b", "a"));
    let strangers: String = (0..10_000).map(|i| format!("exit t{i};")).collect();
    assert_eq!(
        verdict(format!("{first} exit p; {strangers} join q p; {second}")),
        Verdict::Unknown
    );

    // A thread that has only listened acts again after very many others.
    let listeners: String = (0..40_000).map(|i| format!("sync p t{i};")).collect();
    assert_eq!(verdict(format!("{first} sync p q; {listeners} {second}")), Verdict::Unknown);
}

#[test]
fn accounts_may_be_taken_in_any_order_under_a_gate() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut events = String::new();
    for round in 0..5000 {
        let (by, first) = (format!("t{}", round % 4), random.usize(..1000));
        let pair = nested(
            &by,
            &format!("a{first}"),
            &format!("a{}", (first + random.usize(1..1000)) % 1000),
        );
        events += &format!("acquire {by} bank; {pair} release {by} bank;");
    }
    events += &format!("acquire t0 bank; {} release t0 bank;", nested("t0", "a1", "a2"));
    let (events, mut locks) =
        (trace(&(events + "acquire t1 a2; acquire t1 a1")), LockOrderMonitor::new());
    assert_eq!(judge(&mut locks, &events), (Verdict::Violated, events.len()));
}

#[test]
fn a_write_before_the_first_read_is_not_overlooked() {
    use Verdict::{Pending, Unknown, Violated};
    let (write, twice) = ("acquire w m; release w m;", "acquire r m shared; acquire r m shared;");
    let read =
        |by, first, second| format!("acquire {by} {first} shared; acquire {by} {second} shared;");
    let crossed = read("p", "m", "n") + &read("q", "n", "m");
    for (events, verdict) in [
        (format!("{write} {twice}"), Unknown),
        (format!("acquire w g; {write} release w g; {twice}"), Unknown),
        (format!("{write} acquire w n; release w n; {crossed}"), Unknown),
        (format!("{write} {crossed}"), Pending),
        (format!("{write} acquire r g; acquire r m shared"), Pending),
        (format!("{write} drop w m; {twice}"), Pending),
        (format!("acquire w m try; release w m; {twice}"), Pending),
        (format!("request w m shared try; {write} {twice}"), Violated),
        (format!("{write} acquire r m shared; release r m; {write} {twice}"), Violated),
        (format!("request w m; acquire r m shared; release r m; {write} {twice}"), Violated),
    ] {
        assert_eq!(judge(&mut LockOrderMonitor::new(), &trace(&events)).0, verdict, "{events}");
    }
}
