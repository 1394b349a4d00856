//! Whether the monitor's cost stays flat as a program grows: in roles, and in busy cores.
//!
//! Criterion chooses the benchmarks and times one side of each. Every iteration is also one
//! independent run of a paired comparison, whose ratio and 95% interval are printed afterwards.

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode};
use protoll::stats;
use protoll_kernels::{Config, Topology, Variant, Workload};
use protoll_monitor::{Message, Protocol, Session};
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

/// Benchmarks `run(seed)`, which gives a time for criterion and one value for each of `ratios`.
fn paired<const N: usize>(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    ratios: [&str; N],
    run: impl Fn(u64) -> (Duration, [f64; N]),
) {
    let mut runs = Vec::new();
    group.bench_function(name, |bencher| {
        let mut once = || {
            let (time, ratios) = run(runs.len() as u64);
            runs.push(ratios);
            time
        };
        bencher.iter_custom(|count| (0..count).map(|_| once()).sum());
    });
    for (index, label) in ratios.iter().enumerate() {
        let logs: Vec<f64> = runs.iter().map(|ratios| ratios[index].ln()).collect();
        if let Some(estimate) = stats::paired(&logs) {
            let stats::Estimate { value, low, high } = estimate.map(f64::exp);
            println!("{name}: {label} = {value:.3} [{low:.3}, {high:.3}], {} runs\n", logs.len());
        }
    }
}

/// One thread plays a star in shuffled order. The time is that of a thousand monitored actions.
fn shuffled_star(group: &mut BenchmarkGroup<WallTime>) {
    for workers in [2, 16, 256] {
        let name = format!("shuffled-star/{workers}");
        paired(group, &name, ["monitored / baseline"], |seed| {
            let mut config = Config::new(Workload::Solo);
            (config.threads, config.seed) = (workers, seed);
            let variants = [Variant::Monitored, Variant::Baseline].map(Variant::definition);
            let (outcome, samples) = protoll_kernels::measure(&config, &variants).unwrap();
            let (ours, baseline) = (samples[0], samples[1]);
            assert!(outcome.verified && outcome.checked >= ours.actions);
            let seconds = 1000.0 * ours.total_seconds / ours.actions as f64;
            (Duration::from_secs_f64(seconds), [ours.step_seconds / baseline.step_seconds])
        });
    }
}

#[derive(Message)]
enum Ball {
    Ping,
    Pong,
}

/// Builds a star's session, with all its channels.
fn build_time(protocol: &Protocol, workers: usize) -> Duration {
    let names: Vec<String> = (0..workers).map(|index| format!("worker[{index}]")).collect();
    let start = Instant::now();
    let session = Session::builder(protocol).entry("star").param("k", workers).build().unwrap();
    let routes = names.iter().flat_map(|worker| [("master", &**worker), (&**worker, "master")]);
    let _channels: Vec<_> =
        routes.map(|(from, to)| session.channel::<Ball>(from, to, 1).unwrap()).collect();
    start.elapsed()
}

/// If building is linear, the time per worker is the same at every size.
fn session_build(group: &mut BenchmarkGroup<WallTime>) {
    for workload in [Workload::Solo, Workload::Cg] {
        for workers in [64, 256, 1024] {
            let name = format!("build/{workload}/{workers}");
            paired(group, &name, ["time per worker / that at a quarter the size"], |_| {
                let protocol = Protocol::parse(workload.protocol()).unwrap();
                let [quarter, full] =
                    [workers / 4, workers].map(|size| build_time(&protocol, size));
                (full, [full.div_duration_f64(quarter) / 4.0])
            });
        }
    }
}

const PAIRS: &str = "protocol pairs {
    par i in 0..2 { repeat { left[i] -> right[i]: Ping; right[i] -> left[i]: Pong; } }
}";

/// Which of the two pairs play in a slice of time.
const TURNS: [[bool; 2]; 3] = [[true, false], [false, true], [true, true]];

/// Plays both roles of one pair in its slices, and gives their typical time alone and in company.
fn play(session: &Session, pair: usize, slices: &[[bool; 2]], barrier: &Barrier) -> [f64; 2] {
    const EXCHANGES: usize = 25_000;
    let (left, right) = (format!("left[{pair}]"), format!("right[{pair}]"));
    let (serve, served) = session.channel(&left, &right, 1).unwrap();
    let (answer, answered) = session.channel(&right, &left, 1).unwrap();
    let mut seconds = [Vec::new(), Vec::new()];
    for playing in slices {
        barrier.wait();
        if playing[pair] {
            let start = Instant::now();
            for _ in 0..EXCHANGES {
                assert!(serve.send(Ball::Ping).is_ok() && served.recv().is_ok());
                assert!(answer.send(Ball::Pong).is_ok() && answered.recv().is_ok());
            }
            seconds[usize::from(playing[1 - pair])].push(start.elapsed().as_secs_f64());
        }
    }
    seconds.map(|times| stats::typical(&times))
}

/// Two pairs, each on its own core. Gives pair 0's slice in company, and the speed that each keeps.
fn two_pairs(sessions: [&Session; 2], seed: u64) -> (Duration, [f64; 2]) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut slices = TURNS.repeat(5);
    slices.chunks_mut(TURNS.len()).for_each(|block| random.shuffle(block));
    let (cpus, barrier) = (Topology::detect().place(2).cpus, Barrier::new(2));
    let times = thread::scope(|scope| {
        let (cpus, slices, barrier) = (&cpus, &slices, &barrier);
        let start = |pair: usize| {
            scope.spawn(move || {
                protoll_kernels::pin(cpus[pair]);
                play(sessions[pair], pair, slices, barrier)
            })
        };
        [0, 1].map(start).map(|thread| thread.join().unwrap())
    });
    (Duration::from_secs_f64(times[0][1]), times.map(|[alone, together]| alone / together))
}

/// Two sessions share nothing, so they show what the machine itself takes from a second busy core.
fn independent_pairs(group: &mut BenchmarkGroup<WallTime>) {
    if Topology::detect().cores() < 2 {
        return eprintln!("two-pairs needs two cores, and is left out");
    }
    let session = || Session::builder(&Protocol::parse(PAIRS).unwrap()).build().unwrap();
    let kept = ["pair 0's speed in company / alone", "pair 1's speed in company / alone"];
    paired(group, "two-pairs/one-session", kept, |seed| two_pairs([&session(); 2], seed));
    paired(group, "two-pairs/two-sessions", kept, |seed| two_pairs([&session(), &session()], seed));
}

fn scaling(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("scaling");
    group.sampling_mode(SamplingMode::Flat);
    shuffled_star(&mut group);
    session_build(&mut group);
    independent_pairs(&mut group);
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .nresamples(10_000)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(1000))
        .configure_from_args();
    scaling(&mut criterion);
    criterion.final_summary();
}
