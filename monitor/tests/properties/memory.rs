//! Memory stays flat, and a warm step allocates nothing. The `properties` benchmark runs ten
//! million events; these runs are shorter, and count every byte.

use crate::{Trace, hml::TOKEN, locks::nested, trace};
use protoll_monitor::Checker;
use protoll_monitor::property::{hml::Hml, lock_order::LockOrderMonitor, ltl::Ltl, timed::Effect};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    /// This thread's allocations so far, and the bytes that it holds.
    static USED: Cell<(u64, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        USED.set((USED.get().0 + 1, USED.get().1 + layout.size() as isize));
        // SAFETY: the caller's promises are the ones that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        USED.set((USED.get().0, USED.get().1 - layout.size() as isize));
        // SAFETY: `block` came from `System` with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn feed(checker: &mut dyn Checker, events: &Trace) {
    assert!(events.iter().all(|event| checker.step(event).is_continue()), "{}", checker.explain());
}

/// How many allocations a thousand rounds make, after twenty to warm up.
pub fn allocations_when_warm(mut round: impl FnMut()) -> u64 {
    (0..20).for_each(|_| round());
    let before = USED.get().0;
    (0..1000).for_each(|_| round());
    USED.get().0 - before
}

#[test]
fn a_warm_step_allocates_nothing() {
    let ltl = "a: G (p -> F q); b: forall w: G (send(_, w, _) -> F recv(w, _, Done));";
    let ltl = Ltl::parse(ltl).unwrap();
    let round = trace(
        r#"+p -q; +q -p; send a_role_with_a_long_name s _ ["c",0]; recv a_role_with_a_long_name s;
           send s c Done; recv s c; request t a; acquire t a; acquire t b; release t b; release t a"#,
    );
    let checkers: [&mut dyn Checker; 3] = [
        &mut ltl.monitor(),
        &mut Hml::parse(TOKEN).unwrap().monitor(),
        &mut LockOrderMonitor::new(),
    ];
    for checker in checkers {
        feed(checker, &trace("spawn main s ts:loop 1 1"));
        assert_eq!(allocations_when_warm(|| feed(checker, &round)), 0, "{}", checker.explain());
        assert_eq!(checker.verdict(), protoll_monitor::Verdict::Pending);
    }
}

#[test]
fn a_warm_effect_monitor_allocates_nothing() {
    let mut monitor = Effect::parse("t <= 50 : ({A} . (B?)#t)*").unwrap().monitor().unwrap();
    let mut now = 0;
    let round = || {
        for signal in ["A", "", "", "B"] {
            now += 1000 + now % 7;
            assert!(monitor.instant([signal], now).is_continue());
        }
    };
    assert_eq!(allocations_when_warm(round), 0);
}

/// Asserts that the second half of the rounds needs no more memory than the first, within a quarter,
/// since a peak depends on where the sweeps fall. A leak would double it.
#[track_caller]
fn stays_flat(mut checker: impl Checker, rounds: usize, round: impl Fn(usize) -> String) {
    let start = USED.get().1;
    let mut peak = |range: std::ops::Range<usize>| {
        let used = |i| {
            feed(&mut checker, &trace(&round(i)));
            USED.get().1 - start
        };
        range.map(used).max().unwrap()
    };
    let (first, second) = (peak(0..rounds / 2), peak(rounds / 2..rounds));
    assert!(second <= first + first / 4, "{first} bytes grew to {second}");
}

#[test]
fn ltl_is_flat_when_every_event_has_a_new_proposition() {
    let monitor = Ltl::parse("r: G (p -> F q);").unwrap().monitor();
    stays_flat(monitor, 40_000, |i| format!("+p +n({}) -n({i})", i + 1));
}

#[test]
fn ltl_is_flat_when_jobs_come_and_go() {
    let monitor = Ltl::parse("r: forall job: G (asked(job) -> F done(job));").unwrap().monitor();
    stays_flat(monitor, 16_000, |i| format!("+asked({i}); +done({i}) -asked({i}); -done({i})"));
}

#[test]
fn hml_is_flat_when_replies_are_never_received() {
    let start = |i| if i == 0 { "spawn main s ts:loop -1 0;" } else { "" };
    let monitor = Hml::parse(TOKEN).unwrap().monitor();
    stays_flat(monitor, 24_000, |i| format!("{} sync c s _ [0,0]; send s c _ {i}", start(i)));
}

#[test]
fn lock_order_is_flat_when_threads_come_and_go() {
    let work = |t: &str| format!("acquire {t} a; acquire {t} b; release {t} b; release {t} a;");
    stays_flat(LockOrderMonitor::new(), 8000, |i| {
        let (p, q) = (format!("p{i}"), format!("q{i}"));
        format!(
            "spawn m {p}; spawn m {q}; {}{}{} join m {p}; join m {q}",
            work(&p),
            work(&q),
            work("m")
        )
    });
}

#[test]
fn lock_order_is_flat_when_nobody_joins_the_threads() {
    let work = |i| nested(&format!("t{i}"), "a", "b") + &nested(&format!("t{i}"), "b", "c");
    stays_flat(LockOrderMonitor::new(), 10_000, |i| format!("{} exit t{i}", work(i)));
    stays_flat(LockOrderMonitor::new(), 10_000, |i| {
        format!("spawn m t{i}; {} send t{i} m; exit t{i}; recv t{i} m", work(i))
    });
}

#[test]
fn lock_order_is_flat_when_locks_come_and_go() {
    stays_flat(LockOrderMonitor::new(), 10_000, |i| {
        let (row, request) = (format!("r{i}"), format!("g{i}"));
        let work = nested("p", "table", &row) + &nested("q", &row, "log");
        format!("acquire q {request}; {work} release q {request}; drop p {row}; drop q {request}")
    });
}

#[test]
fn a_protocol_is_flat_when_requests_and_workers_come_and_go() {
    let text = "each w { each id { m -> worker[w]: Ask(id); worker[w] -> m: Answer(id); } }";
    let protocol =
        protoll_monitor::Protocol::parse(&format!("causal protocol main {{ {text} }}")).unwrap();
    // A replay forgets idle roles in sweeps, so each half must see a few of those.
    for (rounds, workers) in [(2000, 1), (20_000, usize::MAX)] {
        stays_flat(protocol.monitor().build().unwrap(), rounds, |i| {
            let w = format!("worker[{}]", i % workers);
            format!("send m {w} Ask {i}; recv m {w}; send {w} m Answer {i}; recv {w} m")
        });
    }
}
