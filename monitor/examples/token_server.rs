//! A server hands out fresh tokens, and must keep its own a secret (after Aceto et al.).
//!
//! With `--faulty` it starts counting below its own token, so the third reply would give that away.

use protoll_monitor::property::hml::Hml;
use protoll_monitor::{Message, Receiver, SendError, Sender, Session};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const OWN: u64 = 7;

#[derive(Message)]
struct Ask;
#[derive(Message, Debug)]
struct Token(u64);

fn serve(
    first: u64,
    asks: Receiver<Ask>,
    replies: Sender<Token>,
) -> std::result::Result<(), SendError<Token>> {
    asks.iter().zip(first..).try_for_each(|(Ask, token)| replies.send(Token(token)))
}

fn ask(asks: &Sender<Ask>, replies: &Receiver<Token>) -> Result<u64> {
    asks.send(Ask)?;
    Ok(replies.recv()?.0)
}

pub(crate) fn run(faulty: bool) -> Result<Vec<u64>> {
    let hml = Hml::parse_named("token_server.hml", include_str!("properties/token_server.hml"))?;
    let session = Session::unchecked().inline(hml.monitor()).build()?;
    let (asks, asks_rx) = session.channel("client", "server", 1)?;
    let (replies_tx, replies) = session.channel("server", "client", 1)?;

    let first = if faulty { OWN - 2 } else { OWN + 1 };
    let server = session.thread("server").entry("ts:loop").arg(OWN).arg(first);
    let server = server.spawn(move || serve(first, asks_rx, replies_tx))?;
    let tokens = (0..4).map(|_| ask(&asks, &replies)).collect();
    drop(asks);
    let served = server.join().expect("the server does not panic");
    session.finish()?;
    served?;
    tokens
}

fn main() -> Result<()> {
    println!("the tokens are {:?}", run(std::env::args().any(|flag| flag == "--faulty"))?);
    Ok(())
}
