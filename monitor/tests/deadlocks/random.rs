//! Runs random programs, and holds what the detector says against the simulator.

use crate::simulator::{LOCKS, Op, Program};
use crate::{Task, builder, detecting, eventually, listening, stuck_among};
use fastrand::Rng;
use protoll_monitor::property::ltl::Ltl;
use protoll_monitor::sync::{JoinHandle, Mutex};
use protoll_monitor::{
    ErrorKind, Receiver, RecvError, ReplyReceiver, SendError, Sender, Session, select,
};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Barrier};
use std::task::Poll;

fn role(player: usize) -> String {
    format!("p{player}")
}

/// How far a run has got.
struct Progress {
    steps: Vec<usize>,
    /// The first player whose call failed, and its step.
    failure: Option<(usize, usize)>,
}

enum Child {
    Thread(JoinHandle<()>),
    /// A task on the same executor replies as it ends.
    Task(ReplyReceiver<u8>),
}

struct Player {
    index: usize,
    ops: Vec<Op>,
    is_task: bool,
    /// One for each player. The one to itself is for saying which role it plays.
    outboxes: Vec<Sender<u8>>,
    inboxes: Vec<Receiver<u8>>,
    children: BTreeMap<usize, Child>,
    locks: Arc<[Mutex<()>; LOCKS]>,
    progress: Arc<std::sync::Mutex<Progress>>,
}

fn cast(session: &Session, program: &Program) -> Vec<Player> {
    let count = program.players.len();
    let locks = Arc::new([(); LOCKS].map(|()| Mutex::new(session, "lock", ())));
    let progress =
        Arc::new(std::sync::Mutex::new(Progress { steps: vec![0; count], failure: None }));
    let player = |(index, ops): (usize, &Vec<Op>)| {
        let (outboxes, inboxes, children, is_task) = Default::default();
        let (ops, locks, progress) = (ops.clone(), locks.clone(), progress.clone());
        Player { index, ops, is_task, outboxes, inboxes, children, locks, progress }
    };
    let mut players = Vec::from_iter(program.players.iter().enumerate().map(player));
    for (from, to) in (0..count * count).map(|pair| (pair / count, pair % count)) {
        let capacity = if from == to { 1 } else { program.capacity };
        let (outbox, inbox) = session.channel(&role(from), &role(to), capacity).unwrap();
        players[from].outboxes.push(outbox);
        players[to].inboxes.push(inbox);
    }
    players
}

/// Leaves a task busy with something that the session cannot see.
async fn pause() {
    let mut has_paused = false;
    let pause = poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }
    });
    pause.await
}

impl Player {
    /// Whether the monitor let it happen.
    async fn send(&self, to: usize) -> bool {
        let outbox = &self.outboxes[to];
        let sent = if self.is_task { outbox.send_async(0).await } else { outbox.send(0) };
        !matches!(sent, Err(SendError::Stopped(..)))
    }

    async fn receive(&self, from: &[usize]) -> bool {
        let inboxes = Vec::from_iter(from.iter().map(|&from| &self.inboxes[from]));
        let received = match inboxes[..] {
            [one] if !self.is_task => one.recv(),
            [one, other] if !self.is_task => {
                select! { recv(one) -> got => got, recv(other) -> got => got }
            }
            _ => {
                let mut arms = Vec::from_iter(inboxes.iter().map(|inbox| inbox.recv_async()));
                let first = poll_fn(|context| {
                    let mut polled = arms.iter_mut().map(|arm| Pin::new(arm).poll(context));
                    polled.find(Poll::is_ready).unwrap_or(Poll::Pending)
                });
                first.await
            }
        };
        !matches!(received, Err(RecvError::Stopped(_)))
    }

    #[allow(clippy::await_holding_lock, reason = "that is how a task and a lock meet")]
    async fn play(&mut self) {
        let (locks, mut guards) = (self.locks.clone(), BTreeMap::new());
        for (step, op) in self.ops.clone().into_iter().enumerate() {
            pause().await;
            let succeeds = match op {
                Op::Send(to) => self.send(to).await,
                Op::Recv(from) => self.receive(&[from]).await,
                Op::Select(one, other) => self.receive(&[one, other]).await,
                Op::Lock(lock) => {
                    locks[lock].checked_lock().map(|it| guards.insert(lock, it)).is_ok()
                }
                Op::Unlock(lock) => guards.remove(&lock).is_some(),
                Op::Join(child) => match self.children.remove(&child).unwrap() {
                    Child::Thread(thread) => {
                        catch_unwind(AssertUnwindSafe(|| thread.join())).is_ok()
                    }
                    Child::Task(task) => task.await == Err(RecvError::Disconnected),
                },
            };
            let mut progress = self.progress.lock().unwrap();
            if !succeeds {
                progress.failure.get_or_insert((self.index, step));
                return;
            }
            progress.steps[self.index] += 1;
        }
        self.outboxes.clear();
        self.inboxes.clear();
        self.progress.lock().unwrap().steps[self.index] += 1;
    }
}

fn parent_of(program: &Program, child: usize) -> Option<usize> {
    program.players.iter().position(|ops| ops.contains(&Op::Join(child)))
}

/// How a run ended: it completed, or met a suspected or a certain deadlock.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Completed,
    Suspected,
    Certain,
}

/// Gives each player a thread, on which it may be a task, and lets the system schedule them.
fn run_on_threads(seed: u64, has_tasks: bool) -> Outcome {
    let mut random = Rng::with_seed(seed);
    let program = Program::random(&mut random, true);
    // Breaking this rule stops the session, which sets stuck threads free.
    let (session, heard) =
        listening(builder().inline(Ltl::parse("go: G !stop;").unwrap().monitor()));
    session.release("stop").unwrap();
    let (ends, mut players) = (program.ends(), cast(&session, &program));
    let (progress, start) = (players[0].progress.clone(), Arc::new(Barrier::new(players.len())));
    let mut roots = Vec::new();
    while let Some(mut player) = players.pop() {
        let (index, start, is_named) = (player.index, start.clone(), random.bool());
        player.is_task = has_tasks && random.u8(..4) > 0;
        let mut play = async move || {
            assert!((is_named && !player.is_task) || player.send(index).await);
            start.wait();
            player.play().await
        };
        let name = if is_named { role(index) } else { format!("t{index}") };
        let thread = session.spawn(&name, move || Task::new().run(play())).unwrap();
        match parent_of(&program, index) {
            Some(parent) => _ = players[parent].children.insert(index, Child::Thread(thread)),
            None => roots.push(thread),
        }
    }
    let outcome = eventually(&session, |waits| {
        let Progress { steps, failure } = &*progress.lock().unwrap();
        let mut stuck =
            Vec::from_iter(stuck_among(waits).iter().map(|who| who[1..].parse::<usize>().unwrap()));
        stuck.sort_unstable();
        if let &Some((player, step)) = failure {
            let is_certain = matches!(program.players[player][step], Op::Lock(_) | Op::Join(_));
            assert!(
                is_certain && ends.iter().any(|end| end[player] == step),
                "seed {seed}: {program:?}"
            );
            return Some(Outcome::Certain);
        } else if !ends.contains(steps) || stuck != program.unfinished(steps) {
            return None;
        }
        if stuck.is_empty() {
            return Some(Outcome::Completed);
        }
        // The picture is older than the steps, so the last player may not be waiting yet.
        session.finish().is_err().then_some(Outcome::Suspected)
    });
    let kind = session.finish().err().map(|error| error.kind());
    assert_eq!(kind, (outcome != Outcome::Completed).then_some(ErrorKind::Deadlock), "seed {seed}");
    match outcome {
        // With no grace, a task is suspected between being woken and being polled.
        Outcome::Completed => {
            assert!(has_tasks || heard.try_recv().is_err(), "seed {seed}: {program:?}")
        }
        _ => assert_eq!(heard.recv().unwrap().kind(), ErrorKind::Deadlock),
    }
    let _ = session.set("stop");
    roots.into_iter().for_each(|thread| thread.join().unwrap());
    outcome
}

/// Polls all the players on this thread, in an order that the seed gives.
fn run_on_one_executor(seed: u64) -> Outcome {
    let mut random = Rng::with_seed(seed);
    let (program, session) = (Program::random(&mut random, false), detecting());
    let mut players = cast(&session, &program);
    let (progress, mut tasks) = (players[0].progress.clone(), Vec::new());
    while let Some(mut player) = players.pop() {
        let (index, task) = (player.index, Task::new());
        let alive = parent_of(&program, index).map(|parent| {
            let (alive, ended) = session.reply_channel(&role(index), &role(parent)).unwrap();
            players[parent].children.insert(index, Child::Task(ended));
            alive
        });
        player.is_task = true;
        let mut play = Box::pin(async move {
            player.send(index).await;
            pause().await;
            player.play().await;
            drop(alive);
        });
        assert!(task.poll(&mut play).is_none());
        tasks.push((task, play));
    }
    let mut ever_stuck = Vec::new();
    while let Some(next) =
        random.choice(Vec::from_iter((0..tasks.len()).filter(|&it| tasks[it].0.is_woken())))
    {
        let (task, play) = &mut tasks[next];
        if task.poll(play).is_some() {
            drop(tasks.remove(next));
        }
        let waits = session.waits();
        if !waits.iter().any(|wait| wait.is_woken) {
            ever_stuck.extend(stuck_among(&waits));
        }
    }
    let Progress { steps, failure } = &*progress.lock().unwrap();
    assert!(failure.is_none() && program.ends().contains(steps), "seed {seed}: {program:?}");
    let doomed = Vec::from_iter(program.unfinished(steps).into_iter().map(role));
    assert_eq!(stuck_among(&session.waits()), doomed, "seed {seed}: {program:?}");
    assert!(ever_stuck.iter().all(|who| doomed.contains(who)), "seed {seed}: {program:?}");
    assert_eq!(session.finish().is_ok(), doomed.is_empty(), "seed {seed}");
    if doomed.is_empty() { Outcome::Completed } else { Outcome::Suspected }
}

/// Runs so many seeds, and asserts that they met each of the `kinds` of outcome often enough.
#[track_caller]
fn compare(seeds: u64, run: impl Fn(u64) -> Outcome, kinds: &[Outcome]) {
    let outcomes = Vec::from_iter((0..seeds).map(run));
    let counts =
        Vec::from_iter(kinds.iter().map(|kind| outcomes.iter().filter(|it| *it == kind).count()));
    println!("{counts:?} of {seeds}");
    assert!(counts.iter().all(|count| 100 * count > outcomes.len()), "{counts:?}");
}

const ALL: [Outcome; 3] = [Outcome::Completed, Outcome::Suspected, Outcome::Certain];

#[test]
fn threads_are_reported_exactly_when_they_deadlock() {
    compare(400, |seed| run_on_threads(seed, false), &ALL);
}

#[test]
fn tasks_among_threads_are_reported_exactly_when_they_deadlock() {
    compare(400, |seed| run_on_threads(seed, true), &ALL);
}

#[test]
fn tasks_on_one_executor_are_reported_exactly_when_they_deadlock() {
    compare(400, run_on_one_executor, &ALL[..2]);
}
