//! A soak test: race-free programs on 16 threads, with deadlock detection on. It fails on any
//! violation, suspected deadlock or lost message, if no action happens for a minute, or if memory grows.
//!
//! `cargo run --release -p protoll-monitor --example soak -- [MILLIONS OF ACTIONS, default 100]`

use protoll_monitor::{Protocol, Receiver, Select, Sender, Session};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{error::Error, process, thread};

const THREADS: u64 = 16;
const PROTOCOLS: &str = "
    protocol star(k) { repeat { par i in 1..k { w[0] -> w[i]: u64; w[i] -> w[0]: u64; } } }
    protocol ring(k) { repeat { for i in 0..k { w[i] -> w[(i + 1) % k]: u64; } } }
    protocol pipeline(k) { par i in 1..k { stream w[i - 1] -> w[i]: u64; close w[i - 1] -> w[i]; } }
    protocol server(k) { par i in 1..k { repeat { w[i] <-> w[0]: u64; w[0] -> w[i]: u64(n) if n >= 0; } } }
    protocol stars(k) {
        par s in 0..k / 4 { repeat { par i in 1..4 { w[4 * s] -> w[4 * s + i]: u64; w[4 * s + i] -> w[4 * s]: u64; } } }
    }";

type Failure = Box<dyn Error + Send + Sync>;
type Player = Box<dyn FnOnce() -> Result<(), Failure> + Send>;
type Program = fn(&Session, u64) -> Vec<Player>;

fn open(session: &Session, from: u64, to: u64, capacity: usize) -> (Sender<u64>, Receiver<u64>) {
    session
        .channel(&format!("w[{from}]"), &format!("w[{to}]"), capacity)
        .expect("the protocol has these roles")
}

fn expect(inbox: &Receiver<u64>, wanted: u64) -> Result<(), Failure> {
    let got = inbox.recv()?;
    if got == wanted {
        Ok(())
    } else {
        Err(format!("{inbox:?} gave {got} in place of {wanted}").into())
    }
}

/// Passes on the numbers below `count`, in order.
fn relay(inbox: Receiver<u64>, outbox: Sender<u64>, count: u64, close: bool) -> Player {
    Box::new(move || {
        for number in 0..count {
            expect(&inbox, number)?;
            outbox.send(number)?;
        }
        if close { Ok(outbox.close()?) } else { Ok(()) }
    })
}

fn star_of(session: &Session, hub: u64, size: u64, rounds: u64) -> Vec<Player> {
    let (mut players, mut spokes) = (Vec::new(), Vec::new());
    for worker in hub + 1..hub + size {
        let (task, reply) = (open(session, hub, worker, 1), open(session, worker, hub, 1));
        players.push(relay(task.1, reply.0, rounds, false));
        spokes.push((task.0, reply.1));
    }
    players.push(Box::new(move || {
        (0..rounds).try_for_each(|round| {
            spokes.iter().try_for_each(|(task, _)| task.send(round))?;
            spokes.iter().try_for_each(|(_, reply)| expect(reply, round))
        })
    }));
    players
}

fn star(session: &Session, actions: u64) -> Vec<Player> {
    star_of(session, 0, THREADS, actions.div_ceil(4 * (THREADS - 1)))
}

fn stars(session: &Session, actions: u64) -> Vec<Player> {
    (0..THREADS / 4)
        .flat_map(|star| star_of(session, 4 * star, 4, actions.div_ceil(3 * THREADS)))
        .collect()
}

/// Threads 1 and up, each passing on what the one before sends. Gives the two loose ends too.
fn chain(
    session: &Session,
    last: u64,
    capacity: usize,
    count: u64,
) -> (Sender<u64>, Vec<Player>, Receiver<u64>) {
    let (first, mut inbox) = open(session, 0, 1, capacity);
    let mut players = Vec::new();
    for stage in 1..last {
        let (outbox, next) = open(session, stage, (stage + 1) % THREADS, capacity);
        players.push(relay(std::mem::replace(&mut inbox, next), outbox, count, capacity > 1));
    }
    (first, players, inbox)
}

fn ring(session: &Session, actions: u64) -> Vec<Player> {
    let laps = actions.div_ceil(2 * THREADS);
    let (first, mut players, last) = chain(session, THREADS, 1, laps);
    players.push(Box::new(move || {
        (0..laps).try_for_each(|lap| first.send(lap).map(|()| expect(&last, lap))?)
    }));
    players
}

fn pipeline(session: &Session, actions: u64) -> Vec<Player> {
    let count = actions.div_ceil(2 * (THREADS - 1));
    let (first, mut players, last) = chain(session, THREADS - 1, 8, count);
    players.push(Box::new(move || {
        Ok((0..count).try_for_each(|n| first.send(n)).map(|()| first.close())??)
    }));
    players.push(Box::new(move || {
        (0..count).try_for_each(|number| expect(&last, number))?;
        last.recv()
            .map_or(Ok(()), |extra| Err(format!("{extra} came after the last message").into()))
    }));
    players
}

fn server(session: &Session, actions: u64) -> Vec<Player> {
    let calls = actions.div_ceil(3 * (THREADS - 1));
    let (mut players, mut clients) = (Vec::<Player>::new(), Vec::new());
    for client in 1..THREADS {
        let ((ask, asked), (answer, answered)) =
            (open(session, client, 0, 0), open(session, 0, client, 1));
        players.push(Box::new(move || {
            (0..calls).try_for_each(|n| ask.send(n).map(|()| expect(&answered, n))?)
        }));
        clients.push((asked, answer));
    }
    players.push(Box::new(move || {
        let mut select = Select::new();
        for (asked, _) in &clients {
            select.recv(asked);
        }
        let mut connected = clients.len();
        while connected > 0 {
            let operation = select.select();
            let index = operation.index();
            match operation.recv(&clients[index].0) {
                Ok(number) => clients[index].1.send(number)?,
                Err(_) => {
                    select.remove(index);
                    connected -= 1;
                }
            }
        }
        Ok(())
    }));
    players
}

/// The peak resident memory in KiB, where the system tells it.
fn peak_memory() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()
}

/// Runs `players` to their end, and gives the peak memory as it was after the first second.
fn supervise(session: &Session, players: Vec<Player>) -> Result<Option<u64>, Failure> {
    let (report, reports) = mpsc::channel();
    for player in players {
        let report = report.clone();
        thread::spawn(move || report.send(player()));
    }
    drop(report);
    let (mut early_peak, mut progress) = (None, (0, Instant::now()));
    loop {
        match reports.recv_timeout(Duration::from_secs(1)) {
            Ok(ended) => ended?,
            Err(RecvTimeoutError::Disconnected) => return Ok(early_peak),
            Err(RecvTimeoutError::Timeout) if session.checked() > progress.0 => {
                progress = (session.checked(), Instant::now());
                early_peak = early_peak.or_else(peak_memory);
            }
            Err(RecvTimeoutError::Timeout) if progress.1.elapsed().as_secs() > 60 => {
                return Err("hung".into());
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}

fn soak() -> Result<(), Failure> {
    let millions: u64 = std::env::args().nth(1).map_or(Ok(100), |millions| millions.parse())?;
    let protocols = Protocol::parse(PROTOCOLS)?;
    let programs: [(&str, Program); 5] = [
        ("star", star),
        ("stars", stars),
        ("ring", ring),
        ("pipeline", pipeline),
        ("server", server),
    ];
    for (name, program) in programs {
        let session = Session::builder(&protocols)
            .entry(name)
            .param("k", THREADS)
            .fail_suspected_deadlocks()
            .build()?;
        let early =
            supervise(&session, program(&session, millions * 1_000_000 / programs.len() as u64))?;
        session.finish()?;
        // The kernel counts pages loosely, so a later peak can read lower.
        let growth = peak_memory().zip(early).map(|(late, early)| late.saturating_sub(early));
        let shown = growth.map_or("not measured".to_owned(), |growth| format!("{growth} KiB"));
        println!("{name}: {} actions, memory growth {shown}", session.checked());
        if growth > Some(1024) {
            return Err("memory grew by more than 1 MiB".into());
        }
    }
    Ok(())
}

fn main() {
    if let Err(failure) = soak() {
        eprintln!("{failure}");
        process::exit(1);
    }
}
