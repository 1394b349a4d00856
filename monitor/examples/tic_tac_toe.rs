//! Tic-tac-toe from the Discourje paper, whose natural implementation has a race.
//!
//! With `--faulty`, each player closes as soon as they see that the game is over. The winner may
//! then close before the loser has received the last move, which the protocol forbids. Without it,
//! the winner first waits for the loser's close.
//!
//! A race shows only under an unlucky schedule, so this program arranges one for both versions: Bob
//! does not look at the last move until Alice can go no further.

use protoll_monitor::{Message, Protocol, Receiver, Sender, Session};
use std::sync::mpsc;
use std::thread;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Message)]
struct Move(usize);

#[derive(Clone, Copy, Default)]
struct Board([Option<char>; 9]);

impl Board {
    fn winner(&self) -> Option<char> {
        let lines = [(0, 1), (3, 1), (6, 1), (0, 3), (1, 3), (2, 3), (0, 4), (2, 2)];
        lines.into_iter().find_map(|(start, step)| {
            self.0[start].filter(|&mark| (1..3).all(|n| self.0[start + n * step] == Some(mark)))
        })
    }

    /// Both players take the first free cell. There is none once the game is over.
    fn next_cell(&self) -> Option<usize> {
        self.0.iter().position(Option::is_none).filter(|_| self.winner().is_none())
    }

    fn turn(&self) -> char {
        if self.0.iter().flatten().count().is_multiple_of(2) { 'x' } else { 'o' }
    }

    fn with(mut self, cell: usize) -> Board {
        self.0[cell] = Some(self.turn());
        self
    }
}

struct Player {
    mark: char,
    outbox: Sender<Move>,
    inbox: Receiver<Move>,
    faulty: bool,
}

impl Player {
    /// `dawdle` runs before the last move is received, and `stand_back` before waiting for a close.
    fn play(self, dawdle: impl Fn(), stand_back: impl FnOnce()) -> Result<Option<char>> {
        let mut board = Board::default();
        while let Some(cell) = board.next_cell() {
            board = if board.turn() == self.mark {
                self.outbox.send(Move(cell))?;
                board.with(cell)
            } else {
                if board.with(cell).next_cell().is_none() {
                    dawdle();
                }
                board.with(self.inbox.recv()?.0)
            };
        }
        let moved_last = board.turn() != self.mark;
        if moved_last && !self.faulty {
            stand_back();
            self.inbox.iter().for_each(drop);
        }
        self.outbox.close()?;
        Ok(board.winner())
    }
}

pub(crate) fn run(faulty: bool) -> Result<Option<char>> {
    let protocol = if faulty {
        Protocol::parse_named(
            "tic_tac_toe_racy.protocol",
            include_str!("protocols/tic_tac_toe_racy.protocol"),
        )?
    } else {
        Protocol::parse_named(
            "tic_tac_toe.protocol",
            include_str!("protocols/tic_tac_toe.protocol"),
        )?
    };
    let session = Session::builder(&protocol).build()?;
    let (to_bob, from_alice) = session.channel("alice", "bob", 1)?;
    let (to_alice, from_bob) = session.channel("bob", "alice", 1)?;
    let alice = Player { mark: 'x', outbox: to_bob, inbox: from_bob, faulty };
    let bob = Player { mark: 'o', outbox: to_alice, inbox: from_alice, faulty };
    // Nothing is sent on this: Bob waits until Alice drops her end.
    let (alice_is_busy, until_alice_stops) = mpsc::channel::<()>();
    let winner = thread::scope(|scope| {
        scope.spawn(move || bob.play(|| until_alice_stops.iter().for_each(drop), || {}));
        alice.play(|| {}, move || drop(alice_is_busy))
    });
    session.finish()?;
    winner
}

fn main() -> Result<()> {
    match run(std::env::args().any(|argument| argument == "--faulty"))? {
        Some(mark) => println!("{mark} wins"),
        None => println!("a draw"),
    }
    Ok(())
}
