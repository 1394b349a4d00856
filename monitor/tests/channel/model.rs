//! Random calls, polls, cancellations, drops and panics on every kind of channel, against a plain list.

use crate::{Task, Wakes};
use fastrand::Rng;
use protoll_monitor::{Message, Policy, Protocol, Receiver, RecvError, Select, SelectedOperation};
use protoll_monitor::{SendError, Sender, Session, TryRecvError, Value, select};
use std::cell::Cell;
use std::collections::{BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

thread_local! {
    /// Whether the next label that is asked for panics.
    static PANICS: Cell<bool> = const { Cell::new(false) };
}

/// It counts itself among the living, and how often its value is taken.
#[derive(Debug)]
struct Item(u32, #[allow(dead_code)] Arc<()>, Cell<bool>);

impl Message for Item {
    fn label(&self) -> &'static str {
        if PANICS.take() {
            resume_unwind(Box::new(()));
        }
        "Item"
    }

    fn value(&self) -> Option<Value> {
        assert!(!self.2.replace(true), "a value is taken once");
        Some(self.0.into())
    }
}

/// A session and a channel of a random kind.
fn open(rng: &mut Rng) -> (Session, Sender<Item>, Receiver<Item>) {
    let capacity = [0, 0, 1, 3, usize::MAX][rng.usize(..5)];
    let guard = ["", "(n) if n >= 0"][rng.usize(..2)];
    let order = ["", "causal"][rng.usize(..2)];
    let body = match capacity {
        0 => format!("repeat {{ a <-> b: Item{guard}; }}"),
        _ if rng.u8(..4) == 0 => "each n { a -> b: Item(n); }".to_owned(),
        _ => format!("stream a -> b: Item{guard};"),
    };
    let protocol = Protocol::parse(&format!("{order} protocol main {{ {body} }}")).unwrap();
    let builder = match rng.u8(..8) {
        0 => Session::unchecked(),
        1 => Session::builder(&protocol).policy(Policy::Continue),
        2 => Session::builder(&protocol).reference_engine(),
        _ => Session::builder(&protocol),
    };
    let session = builder.build().unwrap();
    let (tx, rx) = if rng.bool() {
        session.channel("a", "b", capacity).unwrap()
    } else {
        let (mailbox, inbox) = session.mailbox("b", capacity).unwrap();
        (mailbox.sender("a").unwrap(), inbox)
    };
    (session, tx, rx)
}

type Call<'a, T, E> = Task<Box<dyn Future<Output = Result<T, E>> + Unpin + 'a>>;

struct Model<'a> {
    tx: &'a Sender<Item>,
    rx: &'a Receiver<Item>,
    capacity: usize,
    /// What the channel holds. At a rendezvous, what is offered.
    list: VecDeque<u32>,
    sends: Vec<(u32, Call<'a, (), SendError<Item>>)>,
    receives: Vec<Call<'a, Item, RecvError>>,
    /// The sends and the receives that selects have chosen and not completed.
    chosen: [Vec<SelectedOperation<'a>>; 2],
    /// The receivers that were polled as streams, found nothing, and were left.
    streams: Vec<(Receiver<Item>, Arc<Wakes>)>,
    living: Arc<()>,
    made: u32,
}

impl Model<'_> {
    fn item(&mut self) -> Item {
        self.made += 1;
        Item(self.made, self.living.clone(), false.into())
    }

    fn took(&mut self, item: Item) {
        assert_eq!(Some(item.0), self.list.pop_front(), "messages arrive once, in order");
    }

    fn messages(&self) -> usize {
        self.list.len() - self.chosen[1].len()
    }

    /// The room that is neither filled, nor chosen, nor handed to a send that has been woken.
    fn room(&self) -> usize {
        let woken = self.sends.iter().filter(|(_, task)| task.1.is_woken()).count();
        self.capacity.saturating_sub(self.list.len() + self.chosen[0].len() + woken)
    }

    fn poll_send(&mut self, index: usize) {
        let (id, task) = &mut self.sends[index];
        let (id, was_woken) = (*id, task.is_woken());
        let Some(sent) = task.poll() else { return assert!(!was_woken, "it was handed room") };
        assert!(sent.is_ok() && (self.capacity > 0 || !self.list.contains(&id)));
        self.list.extend((self.capacity > 0).then_some(id));
        self.sends.remove(index);
    }

    fn poll_receive(&mut self, index: usize) {
        self.receives[index].is_woken();
        if let Some(item) = self.receives[index].poll() {
            self.receives.remove(index);
            self.took(item.unwrap());
        }
    }

    fn select(&mut self, side: usize) {
        let mut select = Select::new();
        _ = if side == 0 { select.send(self.tx) } else { select.recv(self.rx) };
        let (chosen, units) = (select.try_select().ok(), [self.room(), self.messages()][side]);
        assert_eq!(chosen.is_some(), units > 0);
        self.chosen[side].extend(chosen);
        // At a rendezvous the message has left the list, so the select takes it at once.
        if self.capacity == 0 {
            self.complete(side);
        }
    }

    fn complete(&mut self, side: usize) {
        match self.chosen[side].pop() {
            Some(chosen) if side == 0 => {
                let item = self.item();
                chosen.send(self.tx, item).unwrap();
                self.list.push_back(self.made);
            }
            Some(chosen) => self.took(chosen.recv(self.rx).unwrap()),
            None => {}
        }
    }

    fn step(&mut self, rng: &mut Rng) {
        let (side, index) = (rng.usize(..2), rng.usize(..1000));
        match rng.u8(..15) {
            0 => {
                let (room, item) = (self.room(), self.item());
                assert_eq!(self.tx.try_send(item).is_ok(), room > 0, "nobody overtakes a task");
                self.list.extend((room > 0).then_some(self.made));
            }
            1 => match self.rx.try_recv() {
                Ok(item) => self.took(item),
                Err(error) => assert_eq!((error, self.messages()), (TryRecvError::Empty, 0)),
            },
            2 | 3 => {
                let item = self.item();
                self.sends.push((self.made, Task::new(Box::new(self.tx.send_async(item)))));
                self.list.extend((self.capacity == 0).then_some(self.made));
                self.poll_send(self.sends.len() - 1);
            }
            4 | 5 => {
                self.receives.push(Task::new(Box::new(self.rx.recv_async())));
                self.poll_receive(self.receives.len() - 1);
            }
            6 if !self.sends.is_empty() => self.poll_send(index % self.sends.len()),
            7 if !self.receives.is_empty() => self.poll_receive(index % self.receives.len()),
            8 if !self.sends.is_empty() => {
                let (id, _) = self.sends.remove(index % self.sends.len());
                self.list.retain(|&other| other != id);
            }
            9 if !self.receives.is_empty() => _ = self.receives.remove(index % self.receives.len()),
            10 => self.select(side),
            11 => self.complete(side),
            12 => self.panic(side),
            13 if side == 0 => self.poll_stream(),
            13 => _ = self.streams.pop(),
            _ => self.settle(),
        }
    }

    /// A call whose message panics, if its label is asked for, changes nothing.
    fn panic(&mut self, side: usize) {
        let (chosen, item, tx, rx) = (self.chosen[side].pop(), self.item(), self.tx, self.rx);
        PANICS.set(true);
        let received = catch_unwind(AssertUnwindSafe(|| match (chosen, side) {
            (Some(chosen), 0) => unreachable!("{:?}", chosen.send(tx, item)),
            (None, 0) => unreachable!("{:?}", tx.try_send(item)),
            (Some(chosen), _) => chosen.recv(rx).ok(),
            (None, _) => rx.try_recv().ok(),
        }));
        PANICS.set(false);
        received.into_iter().flatten().for_each(|item| self.took(item));
    }

    fn poll_stream(&mut self) {
        #[cfg(feature = "stream")]
        {
            use futures_core::Stream;
            let mut rx = self.rx.clone();
            let next = |context: &mut std::task::Context<'_>| {
                std::pin::Pin::new(&mut rx).poll_next(context)
            };
            let mut task = Task::new(std::future::poll_fn(next));
            let (polled, wakes) = (task.poll(), task.1);
            match polled {
                Some(item) => self.took(item.unwrap()),
                None => self.streams.push((rx, wakes)),
            }
        }
    }

    /// Runs every task that has been woken, but for the streams. Nobody may then sleep who could go on.
    fn settle(&mut self) {
        loop {
            if let Some(index) = self.sends.iter().position(|(_, task)| task.1.is_woken()) {
                self.poll_send(index);
            } else if let Some(index) = self.receives.iter().position(|task| task.1.is_woken()) {
                self.poll_receive(index);
            } else {
                break;
            }
        }
        assert!(self.sends.is_empty() || self.room() == 0, "a sender sleeps");
        let streams_sleep = self.streams.iter().any(|(_, wakes)| !wakes.is_woken());
        let some_sleep = !self.receives.is_empty() || streams_sleep;
        assert!(!some_sleep || self.messages() == 0, "a receiver sleeps");
        assert_eq!(self.rx.len(), self.list.len().min(self.capacity));
    }
}

#[test]
fn every_kind_of_channel_agrees_with_a_plain_list() {
    for seed in crate::random::seeds() {
        let rng = &mut Rng::with_seed(seed);
        let ((session, tx, rx), living) = (open(rng), Arc::new(()));
        let (list, sends, receives, chosen, streams, made) = Default::default();
        let (capacity, living_too) = (tx.capacity().unwrap(), living.clone());
        let mut model = Model {
            tx: &tx,
            rx: &rx,
            capacity,
            list,
            sends,
            receives,
            chosen,
            streams,
            living,
            made,
        };
        let run = catch_unwind(AssertUnwindSafe(|| {
            for _ in 0..400 {
                model.step(rng);
                let woken = model.sends.iter().map(|(_, task)| task.1.is_woken());
                assert!(woken.is_sorted_by(|a, b| a >= b), "senders are served in order");
            }
        }));
        (0..800).for_each(|turn| model.complete(turn % 2));
        assert!(run.is_ok(), "seed {seed}");
        let left = std::mem::take(&mut model.list);
        drop(model);
        if rng.bool() {
            drop(tx);
            assert!(
                rx.iter().map(|item| item.0).eq(left.into_iter().take(capacity)),
                "seed {seed}"
            );
            assert_eq!(session.finish(), Ok(()), "seed {seed}");
        }
        drop(rx);
        assert_eq!(Arc::strong_count(&living_too), 1, "seed {seed}: every message is dropped");
    }
}

/// Polls `future` a few times, and then cancels it.
fn briefly<F: Future + Unpin>(future: F, rng: &mut Rng) -> Option<F::Output> {
    let mut task = Task::new(future);
    (0..rng.u8(1..4)).find_map(|_| (task.poll(), std::thread::yield_now()).0)
}

/// Whether it was sent. `None` if it was cancelled, and so may have been.
fn send_somehow(tx: &Sender<Item>, item: Item, rng: &mut Rng) -> Option<bool> {
    let moment = Duration::from_micros(rng.u64(..100));
    Some(match rng.u8(..7) {
        0 => tx.send(item).is_ok(),
        1 => tx.try_send(item).is_ok(),
        2 => tx.send_timeout(item, moment).is_ok(),
        3 => select! { send(tx, item) -> sent => sent.is_ok() },
        4 => select! { send(tx, item) -> sent => sent.is_ok(), default(moment) => false },
        5 => Task::new(tx.send_async(item)).finish().is_ok(),
        _ => briefly(tx.send_async(item), rng)?.is_ok(),
    })
}

fn receive_somehow(rx: &Receiver<Item>, rng: &mut Rng) -> Option<Result<Item, ()>> {
    let moment = Duration::from_micros(rng.u64(..100));
    let received = match rng.u8(..7) {
        0 => rx.recv(),
        1 => return rx.try_recv().ok().map(Ok),
        2 => return rx.recv_timeout(moment).ok().map(Ok),
        3 => select! { recv(rx) -> got => got },
        4 => select! { recv(rx) -> got => got, default(moment) => return None },
        5 => Task::new(rx.recv_async()).finish(),
        _ => briefly(rx.recv_async(), rng)?,
    };
    Some(received.map_err(drop))
}

#[test]
fn threads_and_tasks_that_race_and_give_up_lose_nothing() {
    const EACH: u32 = 60;
    for seed in crate::random::seeds().take(60) {
        let rng = &mut Rng::with_seed(seed);
        let ((session, tx, rx), living) = (open(rng), Arc::new(()));
        let senders = (0..rng.u32(1..4)).map(|sender| {
            let (tx, living, mut rng) = (tx.clone(), living.clone(), rng.fork());
            let ids = sender * EACH..(sender + 1) * EACH;
            let send =
                move |id| (id, send_somehow(&tx, Item(id, living.clone(), false.into()), &mut rng));
            std::thread::spawn(move || ids.map(send).collect::<Vec<_>>())
        });
        let senders: Vec<_> = senders.collect();
        let receivers = (0..rng.u32(1..4)).map(|_| {
            let (rx, mut rng) = (rx.clone(), rng.fork());
            let all = std::iter::repeat_with(move || receive_somehow(&rx, &mut rng)).flatten();
            std::thread::spawn(|| all.map_while(Result::ok).map(|item| item.0).collect::<Vec<_>>())
        });
        let (receivers, mut received): (Vec<_>, _) = (receivers.collect(), BTreeSet::new());
        drop(tx);
        for mut ids in receivers.into_iter().map(|thread| thread.join().unwrap()) {
            ids.sort_by_key(|id| id / EACH);
            assert!(ids.is_sorted(), "seed {seed}: one sender's messages arrive in order");
            assert!(ids.into_iter().all(|id| received.insert(id)), "seed {seed}: none is doubled");
        }
        for (id, is_sent) in senders.into_iter().flat_map(|thread| thread.join().unwrap()) {
            let is_sent = is_sent.or((rx.capacity() != Some(0)).then_some(false));
            assert!(is_sent.is_none_or(|it| it == received.contains(&id)), "seed {seed}: {id}");
        }
        assert_eq!((session.finish(), Arc::strong_count(&living)), (Ok(()), 1), "seed {seed}");
    }
}
