//! A server divides numbers, each on a thread of its own, so its answers come in any order.
//!
//! With `--faulty`, it reports a division by zero and then answers that request a second time.

use protoll_monitor::{Message, Protocol, Receiver, Sender, Session};
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const DIVISORS: [u64; 5] = [2, 3, 0, 5, 6];

#[derive(Message)]
enum Request {
    Hello,
    Divide { id: usize, dividend: u64, divisor: u64 },
    Note(String),
    Bye,
}

#[derive(Message)]
enum Response {
    Welcome,
    Quotient { id: usize, value: u64 },
    Failure { id: usize, why: String },
}

fn server(requests: Receiver<Request>, responses: &Sender<Response>, faulty: bool) -> Result<()> {
    let divide = |id, dividend: u64, divisor| {
        let quotient = dividend.checked_div(divisor);
        if quotient.is_none() {
            responses.send(Response::Failure { id, why: "division by zero".into() })?;
            if !faulty {
                return Ok(());
            }
        }
        responses.send(Response::Quotient { id, value: quotient.unwrap_or(0) })
    };
    thread::scope(|scope| {
        loop {
            match requests.recv()? {
                Request::Hello => responses.send(Response::Welcome)?,
                // This needs no thread.
                Request::Divide { id, dividend, divisor: 0 } => divide(id, dividend, 0)?,
                Request::Divide { id, dividend, divisor } => {
                    scope.spawn(move || divide(id, dividend, divisor));
                }
                Request::Note(_) => {}
                Request::Bye => return Ok(()),
            }
        }
    })
}

fn client(requests: Sender<Request>, responses: &Receiver<Response>) -> Result<Vec<Option<u64>>> {
    requests.send(Request::Hello)?;
    responses.recv()?;
    for (id, divisor) in DIVISORS.into_iter().enumerate() {
        requests.send(Request::Divide { id, dividend: 60, divisor })?;
    }
    requests.send(Request::Note("no hurry".into()))?;
    let mut quotients = vec![None; DIVISORS.len()];
    for _ in DIVISORS {
        if let Response::Quotient { id, value } = responses.recv()? {
            quotients[id] = Some(value);
        }
    }
    requests.send(Request::Bye)?;
    Ok(quotients)
}

pub(crate) fn run(faulty: bool) -> Result<Vec<Option<u64>>> {
    let text = include_str!("protocols/request_server.protocol");
    let session =
        Session::builder(&Protocol::parse_named("request_server.protocol", text)?).build()?;
    let (request_tx, request_rx) = session.unbounded("client", "server")?;
    let (response_tx, response_rx) = session.unbounded("server", "client")?;
    let quotients = thread::scope(|scope| {
        scope.spawn(|| server(request_rx, &response_tx, faulty));
        client(request_tx, &response_rx)
    });
    session.finish()?;
    quotients
}

fn main() -> Result<()> {
    let quotients = run(std::env::args().any(|argument| argument == "--faulty"))?;
    println!("60 divided by each of {DIVISORS:?} is {quotients:?}");
    Ok(())
}
