//! Checked channels, with default settings, against the unchecked ones that they replace.
//!
//! Each shape is run in pairs, in random order, with fresh channels and threads every time. The
//! ratio is of total times, so a stall counts in full. Processor time is given too, since a channel
//! that spins can buy wall time with it. Words on the command line choose shapes.

mod tasks;
mod threads;

use protoll::stats;
use std::time::{Duration, Instant};

const PAIRS: usize = 20;
/// How long the slower side of a pair should take.
const RUN: Duration = Duration::from_millis(25);

/// Passes so many messages, checks that they arrived, and gives what that took.
type Run = Box<dyn Fn(u64) -> Cost>;

struct Shape {
    name: String,
    threads: usize,
    ours: Run,
    peer: Run,
}

/// Seconds on the clock, and on the processors.
#[derive(Clone, Copy)]
struct Cost {
    wall: f64,
    cpu: f64,
}

impl Cost {
    fn of(work: impl FnOnce()) -> Cost {
        let (cpu, start) = (cpu_seconds(), Instant::now());
        work();
        Cost { wall: start.elapsed().as_secs_f64(), cpu: cpu_seconds() - cpu }
    }
}

#[cfg(unix)]
fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

#[cfg(not(unix))]
fn cpu_seconds() -> f64 {
    f64::NAN
}

/// Prints a shape's row, and gives its ratios of wall and processor time.
fn measure(shape: &Shape, random: &mut fastrand::Rng) -> [f64; 2] {
    let slower = |messages| (shape.ours)(messages).wall.max((shape.peer)(messages).wall);
    let mut messages = 256;
    while slower(messages) < RUN.as_secs_f64() * 0.7 {
        messages *= 2;
    }
    let pairs: Vec<[Cost; 2]> = (0..PAIRS)
        .map(|_| match random.bool() {
            true => [(shape.ours)(messages), (shape.peer)(messages)],
            false => {
                let peer = (shape.peer)(messages);
                [(shape.ours)(messages), peer]
            }
        })
        .collect();
    let total = |side: usize, part: fn(Cost) -> f64| -> f64 {
        pairs.iter().map(|pair| part(pair[side])).sum()
    };
    let [ours, peer] = [0, 1].map(|side| total(side, |cost| cost.wall));
    let cpu = total(0, |cost| cost.cpu) / total(1, |cost| cost.cpu);
    let logs: Vec<_> = pairs.iter().map(|[ours, peer]| (ours.wall / peer.wall).ln()).collect();
    let typical = stats::paired(&logs).expect("there are enough pairs").map(f64::exp);
    let each = 1e9 / (messages * PAIRS as u64) as f64;
    let crowded = std::thread::available_parallelism().is_ok_and(|n| shape.threads > n.get());
    println!(
        "{:<36}{:>9.0}{:>9.0}{:>7.2}{cpu:>7.2}   {:.2} [{:.2}, {:.2}]{}",
        shape.name,
        ours * each,
        peer * each,
        ours / peer,
        typical.value,
        typical.low,
        typical.high,
        if crowded { "  oversubscribed" } else { "" },
    );
    [ours / peer, cpu]
}

fn table(peer: &str, mut shapes: Vec<Shape>) {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    shapes.retain(|shape| words.is_empty() || words.iter().any(|word| shape.name.contains(word)));
    if shapes.is_empty() {
        return;
    }
    println!("\nprotoll with a protocol ÷ {peer}");
    println!("{:<36}  ns ours  ns peer  total    CPU   typical run [95%]", "shape");
    let random = &mut fastrand::Rng::new();
    let ratios: Vec<_> = shapes.iter().map(|shape| measure(shape, random)).collect();
    let [wall, cpu] = [0, 1].map(|part| {
        (ratios.iter().map(|ratio| ratio[part].ln()).sum::<f64>() / ratios.len() as f64).exp()
    });
    let worst = ratios.iter().map(|ratio| ratio[0]).fold(0.0, f64::max);
    println!("{:<54}{wall:>7.2}{cpu:>7.2}   worst shape {worst:.2}", "geometric mean");
}

fn main() {
    table("crossbeam-channel", threads::shapes());
    for (library, programs) in tasks::PEERS {
        table(library, tasks::shapes(library, programs));
    }
}
