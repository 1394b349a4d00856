//! The shapes that tasks make, on both kinds of tokio runtime, written once for every library.

use crate::{Cost, Shape};
use protoll_monitor::{Message, Protocol, Session};
use tokio::runtime::{Builder, Runtime};

const ROOM: usize = 128;

#[derive(Message)]
struct Item(u64);

/// Defines the programs over the channels that are in scope.
macro_rules! programs {
    () => {
        /// Tasks stream to one mailbox.
        async fn streams(clients: u64, messages: u64) {
            let session = start("par i in 0..4 { stream client[i] -> actor: Item; }");
            let (senders, mut inbox) = mailbox(&session, clients);
            let each = messages / clients;
            for tx in senders {
                tokio::spawn(async move {
                    for n in 0..each {
                        assert!(send!(tx, Item(n)).is_ok());
                    }
                });
            }
            let mut sum = 0;
            for _ in 0..messages {
                sum += recv!(inbox).0;
            }
            assert_eq!(sum, clients * (0..each).sum::<u64>());
            finish(session);
        }

        /// Two tasks pass one message back and forth.
        async fn ping_pong(rounds: u64) {
            let session = start("repeat { a -> b: Item; b -> a: Item; }");
            let (ping, mut pinged) = channel(&session, "a", "b");
            let (pong, mut ponged) = channel(&session, "b", "a");
            let other = tokio::spawn(async move {
                for _ in 0..rounds {
                    let item: Item = recv!(pinged);
                    assert!(send!(pong, item).is_ok());
                }
            });
            for n in 0..rounds {
                assert!(send!(ping, Item(n)).is_ok() && recv!(ponged).0 == n);
            }
            other.await.unwrap();
            finish(session);
        }

        #[derive(Message)]
        struct Ask(u64, Reply);

        /// Tasks call one actor, and each call has its own reply channel.
        async fn calls(clients: u64, calls: u64) {
            let call = "client[i] -> actor: Ask; actor -> client[i]: u64;";
            let session = start(&format!("par i in 0..4 {{ each {{ {call} }} }}"));
            let (senders, mut inbox) = mailbox(&session, clients);
            let callers = senders.into_iter().map(|tx| {
                tokio::spawn(async move {
                    for n in 0..calls / clients {
                        let (reply, answer) = reply_channel(&tx);
                        assert!(send!(tx, Ask(n, reply)).is_ok() && answer.await == Ok(n + 1));
                    }
                })
            });
            let callers: Vec<_> = callers.collect();
            for _ in 0..calls {
                let Ask(n, reply) = recv!(inbox);
                assert!(reply.send(n + 1).is_ok());
            }
            for caller in callers {
                caller.await.unwrap();
            }
            finish(session);
        }

        pub const PROGRAMS: Programs = [
            ("stream", |threads, n| run(threads, streams(1, n))),
            ("mailbox of 4", |threads, n| run(threads, streams(4, n))),
            ("ping-pong", |threads, n| run(threads, ping_pong(n))),
            ("1 caller", |threads, n| run(threads, calls(1, n))),
            ("4 callers", |threads, n| run(threads, calls(4, n))),
        ];
    };
}

/// Each takes a number of threads and of messages.
type Programs = [(&'static str, fn(usize, u64) -> Cost); 5];

#[allow(unused_mut, reason = "only tokio's receiver must be mutable")]
mod ours {
    use super::*;
    use protoll_monitor::{Receiver, ReplyReceiver, Sender};

    type Reply = protoll_monitor::ReplySender<u64>;

    macro_rules! send(($tx:ident, $message:expr) => { $tx.send_async($message).await });
    macro_rules! recv(($rx:ident) => { $rx.recv_async().await.unwrap() });

    fn start(body: &str) -> Session {
        let protocol = Protocol::parse(&format!("causal protocol main {{ {body} }}")).unwrap();
        Session::builder(&protocol).build().unwrap()
    }

    fn channel(on: &Session, from: &str, to: &str) -> (Sender<Item>, Receiver<Item>) {
        on.channel(from, to, 1).unwrap()
    }

    fn mailbox<T: Message>(session: &Session, clients: u64) -> (Vec<Sender<T>>, Receiver<T>) {
        let (mailbox, inbox) = session.mailbox("actor", ROOM).unwrap();
        ((0..clients).map(|i| mailbox.sender(&format!("client[{i}]")).unwrap()).collect(), inbox)
    }

    fn reply_channel<T>(tx: &Sender<T>) -> (Reply, ReplyReceiver<u64>) {
        tx.reply_channel()
    }

    fn finish(session: Session) {
        session.finish().unwrap();
        assert!(session.checked() > 0);
    }

    programs!();
}

/// An unchecked library, with its default settings. All of them reply by tokio's `oneshot`.
macro_rules! peer {
    ($name:ident, $bounded:path, $sender:ty, $receiver:ty) => {
        #[allow(unused_mut)]
        mod $name {
            use super::*;
            use tokio::sync::oneshot;

            type Reply = oneshot::Sender<u64>;
            struct Nothing;

            fn start(_: &str) -> Nothing {
                Nothing
            }

            fn channel<T: Send + Unpin + 'static>(
                _: &Nothing,
                _: &str,
                _: &str,
            ) -> ($sender, $receiver) {
                $bounded(1)
            }

            fn mailbox<T: Send + Unpin + 'static>(
                _: &Nothing,
                clients: u64,
            ) -> (Vec<$sender>, $receiver) {
                let (tx, inbox) = $bounded(ROOM);
                (vec![tx; clients as usize], inbox)
            }

            fn reply_channel<S>(_: &S) -> (Reply, oneshot::Receiver<u64>) {
                oneshot::channel()
            }

            fn finish(_: Nothing) {}

            programs!();
        }
    };
}

macro_rules! send(($tx:ident, $message:expr) => { $tx.send($message).await });
macro_rules! recv(($rx:ident) => { $rx.recv().await.unwrap() });

peer!(
    on_tokio,
    tokio::sync::mpsc::channel,
    tokio::sync::mpsc::Sender<T>,
    tokio::sync::mpsc::Receiver<T>
);
peer!(on_kanal, kanal::bounded_async, kanal::AsyncSender<T>, kanal::AsyncReceiver<T>);
peer!(
    on_crossfire,
    crossfire::mpsc::bounded_async,
    crossfire::MAsyncTx<crossfire::mpsc::Array<T>>,
    crossfire::AsyncRx<crossfire::mpsc::Array<T>>
);

pub const PEERS: [(&str, Programs); 3] = [
    ("tokio", on_tokio::PROGRAMS),
    ("kanal", on_kanal::PROGRAMS),
    ("crossfire", on_crossfire::PROGRAMS),
];

/// Runs `program` as a task of a fresh runtime. Compiling its protocol is part of the time.
fn run(threads: usize, program: impl Future<Output = ()> + Send + 'static) -> Cost {
    let runtime: Runtime = match threads {
        1 => Builder::new_current_thread().build().unwrap(),
        _ => Builder::new_multi_thread().worker_threads(threads).build().unwrap(),
    };
    Cost::of(|| runtime.block_on(runtime.spawn(program)).unwrap())
}

pub fn shapes(library: &str, programs: Programs) -> Vec<Shape> {
    let mut shapes = Vec::new();
    for (threads, runtime) in [(1, "1 thread"), (2, "2 threads")] {
        shapes.extend(ours::PROGRAMS.into_iter().zip(programs).map(|((name, ours), (_, peer))| {
            Shape {
                name: format!("{library}: {name}, {runtime}"),
                threads,
                ours: Box::new(move |messages| ours(threads, messages)),
                peer: Box::new(move |messages| peer(threads, messages)),
            }
        }));
    }
    shapes
}
