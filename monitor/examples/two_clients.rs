//! Two clients each tell a server `Set`, and then send the value on another channel (after Stolz
//! and Huch). They take turns, so that a command and its value stay together.
//!
//! With `--faulty` they do not, and one client's value can follow the other's command.

use protoll_monitor::property::ltl::Ltl;
use protoll_monitor::{Message, Receiver, Sender, Session};
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const ROUNDS: usize = 40;

#[derive(Message)]
struct Set;

fn request(session: &Session, commands: &Sender<Set>, values: &Sender<u32>, n: u32) -> Result<()> {
    let (set, value) = (format!("set({n})"), format!("value({n})"));
    commands.send(Set)?;
    session.set(&set)?;
    thread::sleep(Duration::from_millis(1)); // The client works its value out.
    values.send(n)?;
    session.set(&value)?;
    Ok(session.props([], [&*set, &*value])?)
}

fn server(commands: Receiver<Set>, values: Receiver<u32>) -> usize {
    commands.iter().map_while(|Set| values.recv().ok()).count()
}

pub(crate) fn run(faulty: bool) -> Result<usize> {
    let ltl = Ltl::parse_named("two_clients.ltl", include_str!("properties/two_clients.ltl"))?;
    let session = Session::unchecked().inline(ltl.monitor()).build()?;
    let (commands, commands_rx) = session.channel("clients", "server.commands", 1)?;
    let (values, values_rx) = session.channel("clients", "server.values", 1)?;
    let server = thread::spawn(|| server(commands_rx, values_rx));

    let (turn, round) = (Mutex::new(()), Barrier::new(2));
    let client = |n| {
        for _ in 0..ROUNDS {
            round.wait();
            let _turn = (!faulty).then(|| turn.lock());
            // After a violation every call fails at once, and `finish` has the report.
            let _ = request(&session, &commands, &values, n);
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| client(42));
        client(0);
    });
    drop(commands);
    let served = server.join().expect("the server does not panic");
    session.finish()?;
    Ok(served)
}

fn main() -> Result<()> {
    println!("{} values were set", run(std::env::args().any(|flag| flag == "--faulty"))?);
    Ok(())
}
