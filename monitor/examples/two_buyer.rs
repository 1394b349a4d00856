//! Two buyers share the price of a book: the classic three-party protocol.
//!
//! With `--faulty`, Bob accepts as soon as he has the quote, before he has heard from Alice.

use protoll_monitor::{Message, Protocol, Receiver, Sender, Session};
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Message)]
struct Title(&'static str);
#[derive(Message)]
struct Quote(u32);
#[derive(Message)]
struct Share(u32);
#[derive(Message)]
enum Decision {
    Accept,
    Decline,
}
#[derive(Message)]
enum ToBob {
    Quote(u32),
    Delivery(&'static str),
}

fn alice(seller: (Sender<Title>, Receiver<Quote>), bob: Sender<Share>) -> Result<()> {
    seller.0.send(Title("Communication and Concurrency"))?;
    let Quote(price) = seller.1.recv()?;
    Ok(bob.send(Share(price / 2))?)
}

fn seller(
    alice: (Sender<Quote>, Receiver<Title>),
    bob: (Sender<ToBob>, Receiver<Decision>),
) -> Result<()> {
    let Title(title) = alice.1.recv()?;
    let price = title.len() as u32;
    alice.0.send(Quote(price))?;
    bob.0.send(ToBob::Quote(price))?;
    if let Decision::Accept = bob.1.recv()? {
        bob.0.send(ToBob::Delivery("Tuesday"))?;
    }
    Ok(())
}

/// Returns the day of delivery, if he buys.
fn bob(
    seller: (Sender<Decision>, Receiver<ToBob>),
    alice: Receiver<Share>,
    faulty: bool,
) -> Result<Option<&'static str>> {
    let ToBob::Quote(price) = seller.1.recv()? else {
        unreachable!("the monitor lets only a quote through")
    };
    let Share(share) = if faulty { Share(price / 2) } else { alice.recv()? };
    if price - share > 20 {
        seller.0.send(Decision::Decline)?;
        return Ok(None);
    }
    seller.0.send(Decision::Accept)?;
    let ToBob::Delivery(day) = seller.1.recv()? else { unreachable!("or, here, a delivery") };
    Ok(Some(day))
}

pub(crate) fn run(faulty: bool) -> Result<Option<&'static str>> {
    let protocol =
        Protocol::parse_named("two_buyer.protocol", include_str!("protocols/two_buyer.protocol"))?;
    let session = Session::builder(&protocol).build()?;
    let (title_tx, title_rx) = session.channel("alice", "seller", 1)?;
    let (quote_tx, quote_rx) = session.channel("seller", "alice", 1)?;
    let (share_tx, share_rx) = session.channel("alice", "bob", 1)?;
    let (to_bob_tx, to_bob_rx) = session.channel("seller", "bob", 1)?;
    let (decision_tx, decision_rx) = session.channel("bob", "seller", 1)?;
    let delivery = thread::scope(|scope| {
        scope.spawn(|| alice((title_tx, quote_rx), share_tx));
        scope.spawn(|| seller((quote_tx, title_rx), (to_bob_tx, decision_rx)));
        bob((decision_tx, to_bob_rx), share_rx, faulty)
    });
    // Whichever thread met an error, the session has its cause.
    session.finish()?;
    delivery
}

fn main() -> Result<()> {
    match run(std::env::args().any(|argument| argument == "--faulty"))? {
        Some(day) => println!("the book comes on {day}"),
        None => println!("the book is too dear"),
    }
    Ok(())
}
