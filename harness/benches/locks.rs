//! What the lock-order monitor adds to a nested lock and unlock, against `std` and `tracing-mutex`.
//!
//! Each thread has two locks of its own, so whatever makes two threads slower than one is the
//! checker's. Every round runs each side once, in random order, and a ratio is of the same round's times.

use protoll::stats;
use protoll_monitor::property::lock_order::LockOrderMonitor;
use protoll_monitor::{Session, sync};
use std::sync::Barrier;
use std::time::Instant;

const ROUNDS: usize = 30;
const NESTINGS: u64 = 100_000;

/// Keeps one thread's locks off another's cache lines.
#[repr(align(128))]
struct Pair<L>([L; 2]);

/// Seconds until the last of `$threads` threads has nested its two locks [`NESTINGS`] times.
macro_rules! time {
    ($threads:expr, $lock:expr) => {{
        let pairs: Vec<_> = (0..$threads).map(|_| Pair([$lock, $lock])).collect();
        let ready = &Barrier::new($threads);
        let seconds = std::thread::scope(|scope| {
            let threads = pairs.iter().map(|Pair([outer, inner])| {
                scope.spawn(move || {
                    ready.wait();
                    let start = Instant::now();
                    for _ in 0..NESTINGS {
                        let _outer = outer.lock().unwrap();
                        *inner.lock().unwrap() += 1;
                    }
                    start.elapsed().as_secs_f64()
                })
            });
            let threads: Vec<_> = threads.collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).fold(0.0, f64::max)
        });
        assert!(pairs.iter().all(|Pair([_, inner])| *inner.lock().unwrap() == NESTINGS));
        (seconds, pairs)
    }};
}

fn monitored(threads: usize) -> f64 {
    let session = Session::unchecked().inline(LockOrderMonitor::new()).build().unwrap();
    let (seconds, pairs) = time!(threads, sync::Mutex::new(&session, "account", 0));
    let Pair([outer, inner]) = &pairs[0];
    let _inner = inner.lock();
    assert!(outer.checked_lock().is_err() && session.finish().is_err(), "the monitor was checking");
    seconds
}

fn unobserved(threads: usize) -> f64 {
    let session = Session::unchecked().build().unwrap();
    time!(threads, sync::Mutex::new(&session, "account", 0)).0
}

type Side = (&'static str, fn(usize) -> f64);

const SIDES: [Side; 4] = [
    ("std", |threads| time!(threads, std::sync::Mutex::new(0)).0),
    ("tracing-mutex, checks on", |threads| {
        time!(threads, tracing_mutex::stdsync::tracing::Mutex::new(0)).0
    }),
    ("protoll, no checker", unobserved),
    ("protoll, lock order inline", monitored),
];

fn main() {
    let mut random = fastrand::Rng::new();
    for threads in [1, 2] {
        let mut times = SIDES.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            let mut order = [0, 1, 2, 3];
            random.shuffle(&mut order);
            order.iter().for_each(|&side| times[side].push(SIDES[side].1(threads)));
        }
        println!(
            "\nthreads: {threads:<19}{:>6}   {:<22}÷ tracing-mutex [95%]",
            "ns", "÷ std [95%]"
        );
        for ((name, _), own) in SIDES.iter().zip(&times) {
            let [over_std, over_peer] = [&times[0], &times[1]].map(|other| {
                let logs: Vec<_> =
                    own.iter().zip(other).map(|(own, other)| (own / other).ln()).collect();
                let ratio = stats::paired(&logs).expect("there are enough rounds").map(f64::exp);
                format!("{:.2} [{:.2}, {:.2}]", ratio.value, ratio.low, ratio.high)
            });
            let each = own.iter().sum::<f64>() * 1e9 / (ROUNDS as u64 * NESTINGS) as f64;
            println!("{name:<28}{each:>6.0}   {over_std:<22}{over_peer}");
        }
    }
}
