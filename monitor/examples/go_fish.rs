//! Go Fish for three players and a dealer: recursion, indexed roles, a predicate, and `Select`.
//!
//! With `--faulty`, a player who is told to go fish passes the turn on without drawing.

use protoll_monitor::{Message, Protocol, Receiver, Select, Sender, Session, Value};
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const PLAYERS: usize = 3;
const RANKS: usize = 13;
const HAND: usize = 7;

/// A card is just its rank.
#[derive(Message)]
enum Say {
    Hand(Vec<usize>),
    Ready,
    Turn,
    Ask(usize),
    Cards(usize),
    GoFish,
    Draw,
    Card(usize),
    Out,
    Books(usize),
}

/// Both directions between two roles.
struct Line {
    tx: Sender<Say>,
    rx: Receiver<Say>,
}

fn connect(session: &Session, one: &str, other: &str) -> Result<(Line, Line)> {
    let (there, back) = (session.channel(one, other, 1)?, session.channel(other, one, 1)?);
    Ok((Line { tx: there.0, rx: back.1 }, Line { tx: back.0, rx: there.1 }))
}

/// Waits for a message on any of `lines`. There is none once one of them has ended.
fn listen<'l>(lines: impl IntoIterator<Item = &'l Line>) -> Option<(&'l Line, Say)> {
    let lines: Vec<&Line> = lines.into_iter().collect();
    let mut select = Select::new();
    for line in &lines {
        select.recv(&line.rx);
    }
    let ready = select.select();
    let line = lines[ready.index()];
    Some((line, ready.recv(&line.rx).ok()?))
}

/// Returns how many books of four each player made.
fn dealer(players: &[Line]) -> Result<Vec<usize>> {
    let mut pond: Vec<usize> = (0..4 * RANKS).map(|card| card % RANKS).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut pond);
    for player in players {
        player.tx.send(Say::Hand(pond.split_off(pond.len() - HAND)))?;
        player.rx.recv()?;
    }
    players[0].tx.send(Say::Turn)?;
    while let Some((player, Say::Draw)) = listen(players) {
        let Some(card) = pond.pop() else { break };
        player.tx.send(Say::Card(card))?;
    }
    let mut books = Vec::new();
    for player in players {
        player.tx.close()?;
        if let Say::Books(count) = player.rx.recv()? {
            books.push(count);
        }
    }
    Ok(books)
}

fn player(dealer: &Line, others: &[Line], faulty: bool) -> Result<()> {
    // How many cards of each rank. Four are a book, and out of play.
    let mut held = [0; RANKS];
    let (mut asked_rank, mut asks) = (0, 0);
    while let Some((from, message)) = listen(others.iter().chain([dealer])) {
        let asked = &others[asks % others.len()];
        match message {
            Say::Hand(cards) => {
                cards.into_iter().for_each(|rank| held[rank] += 1);
                dealer.tx.send(Say::Ready)?;
            }
            Say::Ask(rank) => from.tx.send(match std::mem::take(&mut held[rank]) {
                0 => Say::GoFish,
                count => Say::Cards(count),
            })?,
            Say::GoFish if faulty => asked.tx.send(Say::Turn)?,
            Say::GoFish => dealer.tx.send(Say::Draw)?,
            Say::Card(rank) => {
                held[rank] += 1;
                asked.tx.send(Say::Turn)?;
            }
            Say::Turn | Say::Cards(_) => {
                if let Say::Cards(count) = message {
                    held[asked_rank] += count;
                }
                let mut ranks = (1..=RANKS).map(|step| (asked_rank + step) % RANKS);
                let Some(rank) = ranks.find(|&rank| (1..4).contains(&held[rank])) else {
                    dealer.tx.send(Say::Out)?;
                    continue;
                };
                (asked_rank, asks) = (rank, asks + 1);
                others[asks % others.len()].tx.send(Say::Ask(rank))?;
            }
            Say::Ready | Say::Draw | Say::Out | Say::Books(_) => {
                unreachable!("only the dealer is told that")
            }
        }
    }
    Ok(dealer.tx.send(Say::Books(held.iter().filter(|&&count| count == 4).count()))?)
}

pub(crate) fn run(faulty: bool) -> Result<Vec<usize>> {
    let protocol =
        Protocol::parse_named("go_fish.protocol", include_str!("protocols/go_fish.protocol"))?;
    let is_rank =
        |arguments: &[Value]| arguments[0].as_u64().is_some_and(|rank| rank < RANKS as u64);
    let session =
        Session::builder(&protocol).param("k", PLAYERS).predicate("is_rank", is_rank).build()?;
    let mut players = Vec::new();
    let mut seats: Vec<(Line, Vec<Line>)> = Vec::new();
    for i in 0..PLAYERS {
        let name = format!("player[{i}]");
        let (to_player, to_dealer) = connect(&session, "dealer", &name)?;
        let mut others = Vec::new();
        for (j, (_, theirs)) in seats.iter_mut().enumerate() {
            let (mine, their) = connect(&session, &name, &format!("player[{j}]"))?;
            others.push(mine);
            theirs.push(their);
        }
        players.push(to_player);
        seats.push((to_dealer, others));
    }
    // The threads borrow their lines, so that only the dealer's close ends one.
    let books = thread::scope(|scope| {
        for (to_dealer, others) in &seats {
            scope.spawn(|| player(to_dealer, others, faulty));
        }
        dealer(&players)
    });
    session.finish()?;
    books
}

fn main() -> Result<()> {
    println!("books made: {:?}", run(std::env::args().any(|argument| argument == "--faulty"))?);
    Ok(())
}
