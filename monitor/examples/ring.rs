//! A token goes round a ring of workers, and each adds one to it.
//!
//! With `--faulty`, the master waits for the token before it has sent one. No action is wrong, so
//! it is deadlock detection that ends the program after a second, and shows the cycle.

use protoll_monitor::{Message, Protocol, Receiver, Sender, Session};
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const WORKERS: usize = 3;
const LAPS: usize = 10;

#[derive(Message)]
struct Token(u32);

fn worker(inbox: Receiver<Token>, outbox: Sender<Token>) -> Result<()> {
    for Token(count) in &inbox {
        outbox.send(Token(count + 1))?;
    }
    Ok(outbox.close()?)
}

fn master(inbox: Receiver<Token>, outbox: Sender<Token>, faulty: bool) -> Result<u32> {
    let mut token = if faulty { inbox.recv()? } else { Token(0) };
    for _ in 0..LAPS {
        outbox.send(token)?;
        token = inbox.recv()?;
    }
    outbox.close()?;
    Ok(token.0)
}

pub(crate) fn run(faulty: bool) -> Result<u32> {
    let protocol = Protocol::parse_named("ring.protocol", include_str!("protocols/ring.protocol"))?;
    let session =
        Session::builder(&protocol).param("k", WORKERS).fail_suspected_deadlocks().build()?;
    let (first, mut inbox) = session.channel("master", "worker[0]", 1)?;
    let mut workers = Vec::new();
    for i in 0..WORKERS {
        let next = if i + 1 < WORKERS { format!("worker[{}]", i + 1) } else { "master".to_owned() };
        let (outbox, next_inbox) = session.channel(&format!("worker[{i}]"), &next, 1)?;
        workers.push((inbox, outbox));
        inbox = next_inbox;
    }
    let count = thread::scope(|scope| {
        for (inbox, outbox) in workers {
            scope.spawn(|| worker(inbox, outbox));
        }
        master(inbox, first, faulty)
    });
    session.finish()?;
    count
}

fn main() -> Result<()> {
    println!(
        "the token made {} stops",
        run(std::env::args().any(|argument| argument == "--faulty"))?
    );
    Ok(())
}
