//! A producer streams numbers through a buffer, and the consumer answers with their total.
//!
//! With `--faulty`, the producer drops its sender where it should close it. The consumer cannot
//! tell that from the real end, just as it could not if the producer had failed half way.

use protoll_monitor::{Message, Protocol, Receiver, Sender, Session};
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Message)]
struct Item(u64);
#[derive(Message)]
struct Total(u64);

fn producer(items: Sender<Item>, total: Receiver<Total>, faulty: bool) -> Result<u64> {
    for number in 1..=1000 {
        items.send(Item(number))?;
    }
    if faulty {
        drop(items);
    } else {
        items.close()?;
    }
    Ok(total.recv()?.0)
}

fn consumer(items: Receiver<Item>, total: Sender<Total>) -> Result<()> {
    let sum = items.iter().map(|Item(number)| number).sum();
    Ok(total.send(Total(sum))?)
}

pub(crate) fn run(faulty: bool) -> Result<u64> {
    let text = include_str!("protocols/producer_consumer.protocol");
    let session =
        Session::builder(&Protocol::parse_named("producer_consumer.protocol", text)?).build()?;
    let (items_tx, items_rx) = session.channel("producer", "consumer", 64)?;
    let (total_tx, total_rx) = session.channel("consumer", "producer", 1)?;
    let total = thread::scope(|scope| {
        scope.spawn(|| consumer(items_rx, total_tx));
        producer(items_tx, total_rx, faulty)
    });
    session.finish()?;
    total
}

fn main() -> Result<()> {
    println!("the total is {}", run(std::env::args().any(|argument| argument == "--faulty"))?);
    Ok(())
}
