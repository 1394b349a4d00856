//! Programs that run for days, in which threads, locks and jobs come and go.
//!
//! Each run is made once. It gives the time and memory of its first half and of the whole, and then
//! must find a fault that is planted at its very end. `PROTOLL_ROUNDS=10` makes it ten times as long.

use super::{Memory, ltl, scaled};
use criterion::Criterion;
use protoll_monitor::property::lock_order::LockOrderMonitor;
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{Checker, Verdict};
use std::time::Instant;

struct Run(Box<dyn Checker>);

impl Run {
    fn step(&mut self, op: Op<'_>) {
        let _ = self.0.step(&Event::new(op));
    }

    fn nest(&mut self, by: &str, locks: &[&str]) {
        locks.iter().for_each(|&lock| self.step(Op::acquire(by, lock, false, false)));
        locks.iter().rev().for_each(|&lock| self.step(Op::release(by, lock, false)));
    }

    fn props(&mut self, set: &[&str], release: &[&str]) {
        let [set, release] =
            [set, release].map(|texts| texts.iter().map(|&text| text.into()).collect());
        self.step(Op::props(set, release));
    }
}

struct Program {
    name: &'static str,
    rounds: u64,
    monitor: fn() -> Box<dyn Checker>,
    round: fn(&mut Run, u64),
    fault: fn(&mut Run),
    /// False if it has more to remember the longer it runs.
    is_flat: bool,
}

const THREADS: Program = Program {
    name: "threads-of-std",
    rounds: 100_000,
    monitor: || Box::new(LockOrderMonitor::new()),
    round: |run, number| {
        let thread = &format!("thread#{number}");
        run.nest(thread, &["table", "log"]);
        run.step(Op::exit(thread, None));
    },
    fault: |run| run.nest("stranger", &["log", "table"]),
    is_flat: true,
};

fn spawned(run: &mut Run, number: u64) -> String {
    let thread = format!("worker[{number}]");
    run.step(Op::spawn("main", &thread, None, vec![]));
    run.nest(&thread, &["table", "log"]);
    thread
}

fn transfer(run: &mut Run, number: u64) {
    let mut random = fastrand::Rng::with_seed(number);
    let (teller, from) = (["p", "q", "r", "s"][random.usize(..4)], random.usize(..1000));
    let [from, to] =
        [from, (from + random.usize(1..1000)) % 1000].map(|at| format!("account#{at}"));
    run.nest(teller, &["bank", &from, &to]);
}

const PROGRAMS: [Program; 8] = [
    THREADS,
    Program {
        name: "threads-joined",
        round: |run, number| {
            let thread = &spawned(run, number);
            run.step(Op::exit(thread, None));
            run.step(Op::join("main", thread));
        },
        ..THREADS
    },
    Program {
        name: "threads-that-reply",
        round: |run, number| {
            let thread = &spawned(run, number);
            run.step(Op::send(thread, "main", None, None));
            run.step(Op::exit(thread, None));
            run.step(Op::recv(thread, "main"));
        },
        ..THREADS
    },
    Program {
        name: "row-locks",
        rounds: 500_000,
        round: |run, number| {
            let row = &format!("row#{number}");
            run.nest("main", &["table", row]);
            run.step(Op::drop("main", row));
        },
        fault: |run| {
            run.nest("main", &["table", "row"]);
            run.nest("stranger", &["row", "table"]);
        },
        ..THREADS
    },
    Program {
        name: "row-locks-handed-on",
        round: |run, number| {
            let row = &format!("row#{number}");
            run.nest("reader", &["table", row]);
            run.nest("writer", &[row, "log"]);
            run.step(Op::drop("writer", row));
        },
        ..THREADS
    },
    Program {
        name: "accounts-under-a-gate",
        rounds: 50_000,
        round: transfer,
        fault: |run| {
            run.nest("p", &["bank", "account#1", "account#2"]);
            run.nest("stranger", &["account#2", "account#1"]);
        },
        is_flat: false,
        ..THREADS
    },
    Program {
        name: "accounts-in-order",
        rounds: 50_000,
        round: |run, number| {
            let mut random = fastrand::Rng::with_seed(number);
            let from = random.usize(..999);
            let [from, to] = [from, random.usize(from + 1..1000)].map(|at| format!("account#{at}"));
            run.nest(["p", "q", "r", "s"][random.usize(..4)], &[&from, &to]);
        },
        fault: |run| run.nest("stranger", &["account#999", "account#998"]),
        is_flat: false,
        ..THREADS
    },
    Program {
        name: "jobs",
        rounds: 500_000,
        monitor: || ltl("answered: forall job: G (asked(job) -> F done(job));"),
        round: |run, number| {
            let (asked, done) = (&format!("asked({number})"), &format!("done({number})"));
            run.props(&[asked], &[]);
            run.props(&[done], &[asked]);
            run.props(&[], &[done]);
        },
        fault: |run| run.props(&["asked(7)"], &[]),
        is_flat: true,
    },
];

fn measure(program: &Program) {
    let mut memory = Memory::default();
    let (mut run, start) = (Run(memory.during(program.monitor)), Instant::now());
    let all = scaled(program.rounds);
    let [early, late] = [0..all / 2, all / 2..all].map(|rounds| {
        let end = rounds.end;
        for number in rounds {
            memory.during(|| (program.round)(&mut run, number));
        }
        let (seconds, peak) = (start.elapsed().as_secs_f64(), memory.peak);
        println!("  {end:>8} rounds: {seconds:6.2} s, {:>7} KiB at most", peak / 1024);
        peak
    });
    assert_eq!(run.0.verdict(), Verdict::Pending, "{}", run.0.explain());
    assert!(!program.is_flat || late <= early + early / 4, "memory grew");
    (program.fault)(&mut run);
    assert_eq!(run.0.finish(), Verdict::Violated);
}

/// Criterion times making a monitor. If its filter chooses that, the long run is made.
pub fn all(criterion: &mut Criterion) {
    for program in &PROGRAMS {
        let mut chosen = false;
        criterion.bench_function(&format!("properties/long-run/{}", program.name), |bencher| {
            chosen = true;
            bencher.iter(program.monitor);
        });
        if chosen {
            measure(program);
        }
    }
}
