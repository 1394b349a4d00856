//! The shapes that tasks make, on both kinds of tokio runtime, written once for both libraries.

use crate::{Cost, Shape};
use protoll_monitor::{Message, Protocol, Session};
use tokio::runtime::{Builder, Runtime};

const ROOM: usize = 64;
const CLIENTS: u64 = 4;

/// Defines the programs over the channels that are in scope.
macro_rules! programs {
    () => {
        /// One task streams to another.
        pub async fn stream(messages: u64) {
            let session = start("protocol main { stream a -> b: u64; }");
            let (tx, mut rx) = channel(&session, "a", "b", ROOM);
            let sender = tokio::spawn(async move {
                for n in 0..messages {
                    send(&tx, n).await;
                }
            });
            for n in 0..messages {
                assert_eq!(recv(&mut rx).await, n);
            }
            sender.await.unwrap();
            finish(session);
        }

        /// Four tasks stream to one mailbox.
        pub async fn fan_in(messages: u64) {
            let session =
                start("causal protocol main { par i in 0..4 { stream client[i] -> actor: u64; } }");
            let (senders, mut inbox) = mailbox(&session);
            let clients = senders.into_iter().map(|tx| {
                tokio::spawn(async move {
                    for n in 0..messages / CLIENTS {
                        send(&tx, n).await;
                    }
                })
            });
            let (clients, mut sum): (Vec<_>, u64) = (clients.collect(), 0);
            for _ in 0..messages {
                sum += recv(&mut inbox).await;
            }
            assert_eq!(sum, CLIENTS * (0..messages / CLIENTS).sum::<u64>());
            for client in clients {
                client.await.unwrap();
            }
            finish(session);
        }

        /// Two tasks pass one message back and forth.
        pub async fn ping_pong(messages: u64) {
            let session = start("protocol main { repeat { a -> b: u64; b -> a: u64; } }");
            let (ping, mut pinged) = channel(&session, "a", "b", 1);
            let (pong, mut ponged) = channel(&session, "b", "a", 1);
            let other = tokio::spawn(async move {
                for _ in 0..messages / 2 {
                    send(&pong, recv(&mut pinged).await).await;
                }
            });
            for n in 0..messages / 2 {
                send(&ping, n).await;
                assert_eq!(recv(&mut ponged).await, n);
            }
            other.await.unwrap();
            finish(session);
        }

        #[derive(Message)]
        struct Ask(u64, Reply);

        /// Four tasks call one actor, and each call has its own reply channel.
        pub async fn calls(calls: u64) {
            let call = "client[i] -> actor: Ask; actor -> client[i]: u64;";
            let session = start(&format!(
                "causal protocol main {{ par i in 0..4 {{ repeat {{ {call} }} }} }}"
            ));
            let (senders, mut inbox) = mailbox(&session);
            let clients = senders.into_iter().map(|tx| {
                tokio::spawn(async move {
                    for n in 0..calls / CLIENTS {
                        let (reply, answer) = reply_channel(&tx);
                        send(&tx, Ask(n, reply)).await;
                        assert_eq!(answer.await.unwrap(), n + 1);
                    }
                })
            });
            let clients: Vec<_> = clients.collect();
            for _ in 0..calls {
                let Ask(n, reply) = recv(&mut inbox).await;
                reply.send(n + 1).unwrap();
            }
            for client in clients {
                client.await.unwrap();
            }
            finish(session);
        }
    };
}

mod ours {
    use super::*;
    use protoll_monitor::{Receiver, ReplyReceiver, Sender};

    type Reply = protoll_monitor::ReplySender<u64>;

    fn start(text: &str) -> Session {
        Session::builder(&Protocol::parse(text).unwrap()).build().unwrap()
    }

    fn channel(on: &Session, from: &str, to: &str, room: usize) -> (Sender<u64>, Receiver<u64>) {
        on.channel(from, to, room).unwrap()
    }

    fn mailbox<T: Message>(session: &Session) -> (Vec<Sender<T>>, Receiver<T>) {
        let (mailbox, inbox) = session.mailbox("actor", ROOM).unwrap();
        ((0..CLIENTS).map(|i| mailbox.sender(&format!("client[{i}]")).unwrap()).collect(), inbox)
    }

    fn reply_channel<T>(tx: &Sender<T>) -> (Reply, ReplyReceiver<u64>) {
        tx.reply_channel()
    }

    async fn send<T: Message>(tx: &Sender<T>, message: T) {
        tx.send_async(message).await.unwrap();
    }

    async fn recv<T: Message>(rx: &mut Receiver<T>) -> T {
        rx.recv_async().await.unwrap()
    }

    fn finish(session: Session) {
        session.finish().unwrap();
        assert!(session.checked() > 0);
    }

    programs!();
}

mod peer {
    use super::*;
    use tokio::sync::mpsc::{self, Receiver, Sender};
    use tokio::sync::oneshot;

    type Reply = oneshot::Sender<u64>;

    struct Nothing;

    fn start(_: &str) -> Nothing {
        Nothing
    }

    fn channel(_: &Nothing, _: &str, _: &str, room: usize) -> (Sender<u64>, Receiver<u64>) {
        mpsc::channel(room)
    }

    fn mailbox<T>(_: &Nothing) -> (Vec<Sender<T>>, Receiver<T>) {
        let (tx, inbox) = mpsc::channel(ROOM);
        (vec![tx; CLIENTS as usize], inbox)
    }

    fn reply_channel<T>(_: &Sender<T>) -> (Reply, oneshot::Receiver<u64>) {
        oneshot::channel()
    }

    async fn send<T>(tx: &Sender<T>, message: T) {
        tx.send(message).await.unwrap();
    }

    async fn recv<T>(rx: &mut Receiver<T>) -> T {
        rx.recv().await.unwrap()
    }

    fn finish(_: Nothing) {}

    programs!();
}

/// Runs `program` as a task of a fresh runtime. Compiling its protocol is part of the time.
fn run(threads: usize, program: impl Future<Output = ()> + Send + 'static) -> Cost {
    let runtime: Runtime = match threads {
        1 => Builder::new_current_thread().build().unwrap(),
        _ => Builder::new_multi_thread().worker_threads(threads).build().unwrap(),
    };
    Cost::of(|| runtime.block_on(runtime.spawn(program)).unwrap())
}

pub fn shapes() -> Vec<Shape> {
    let mut shapes = Vec::new();
    macro_rules! shapes {
        ($($name:literal: $program:ident),*) => {$(
            shapes.extend([(1, "1 thread"), (2, "2 threads")].map(|(threads, runtime)| Shape {
                name: format!("async {}, {runtime}", $name),
                threads,
                ours: Box::new(move |messages| run(threads, ours::$program(messages))),
                peer: Box::new(move |messages| run(threads, peer::$program(messages))),
            }));
        )*};
    }
    shapes!("stream": stream, "fan-in": fan_in, "ping-pong": ping_pong, "actor calls": calls);
    shapes
}
