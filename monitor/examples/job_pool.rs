//! A boss hires a new worker for each batch of jobs, and stops it when its batch is done.
//!
//! With `--faulty`, the boss miscounts by one, and so stops a worker that still holds a job.
//! Unchecked, that job's answer could silently be missing from the sum.

use protoll_monitor::{Message, Protocol, Receiver, Sender, Session};
use std::collections::BTreeMap;
use std::thread::{self, Scope};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Job `n` belongs to the batch, and so to the worker, `n / BATCH`.
const BATCH: u64 = 4;
const BATCHES: u64 = 6;
const MOST_WORKERS: usize = 3;

#[derive(Message)]
enum Order {
    Start,
    Job(u64),
    Stop,
}

#[derive(Message)]
struct Done {
    job: u64,
    square: u64,
}

fn worker(orders: Receiver<Order>, results: Sender<Done>) -> Result<()> {
    loop {
        match orders.recv()? {
            Order::Start => {}
            Order::Job(job) => results.send(Done { job, square: job * job })?,
            Order::Stop => return Ok(()),
        }
    }
}

fn boss<'scope>(scope: &'scope Scope<'scope, '_>, session: &Session, faulty: bool) -> Result<u64> {
    let (mailbox, results) = session.unbounded_mailbox::<Done>("boss")?;
    // For each worker, its channel and how many answers it owes.
    let mut hired = BTreeMap::new();
    let (mut batches, mut sum) = (0..BATCHES, 0);
    loop {
        for batch in batches.by_ref().take(MOST_WORKERS - hired.len()) {
            let name = format!("worker[{batch}]");
            let (orders, inbox) = session.unbounded("boss", &name)?;
            let outbox = mailbox.sender(&name)?;
            scope.spawn(|| worker(inbox, outbox));
            orders.send(Order::Start)?;
            for job in batch * BATCH..(batch + 1) * BATCH {
                orders.send(Order::Job(job))?;
            }
            hired.insert(batch, (orders, if faulty { BATCH - 1 } else { BATCH }));
        }
        if hired.is_empty() {
            return Ok(sum);
        }
        let Done { job, square } = results.recv()?;
        sum += square;
        let (orders, owed) = hired.get_mut(&(job / BATCH)).ok_or("nobody holds that job")?;
        *owed -= 1;
        if *owed == 0 {
            orders.send(Order::Stop)?;
            hired.remove(&(job / BATCH));
        }
    }
}

pub(crate) fn run(faulty: bool) -> Result<u64> {
    let text = include_str!("protocols/job_pool.protocol");
    let session = Session::builder(&Protocol::parse_named("job_pool.protocol", text)?).build()?;
    let sum = thread::scope(|scope| boss(scope, &session, faulty));
    session.finish()?;
    sum
}

fn main() -> Result<()> {
    let sum = run(std::env::args().any(|argument| argument == "--faulty"))?;
    println!("the squares add up to {sum}");
    Ok(())
}
