//! Sessions whose checkers are divided among the roles, against the same sessions under one lock.

use crate::custom::custom;
use crate::live::ltl;
use crate::memory::allocations_when_warm;
use fastrand::Rng;
use protoll_monitor::property::{hml::Hml, ltl::Ltl};
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{
    Checker, Error, Message, Policy, Protocol, Session, SessionBuilder, Share, Verdict,
};
use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

#[derive(Debug, Message)]
enum Note {
    Ask(u8),
    Tell(u8),
}

const ROLES: [&str; 3] = ["a", "b", "a_role_with_a_long_name"];

/// A reply never carries 7 more than what was last received.
const HML: &str = "with w:run() check [{_ <- _, w:run()}] max X.([{_:_ ! _}]X and [{_ ? {_, N}}] \
                   max Y.([{_:_ ! {'Tell', M} when M == N + 7}]ff and [{_:_ ! _}]Y and [{_ ? _}]X)).";

/// Any order of messages, with a guard on one channel.
const PROTOCOL: &str =
    "protocol main { par { stream a -> b: _; } and { stream b -> a: Ask(n) if n < 9; } }";

/// A formula about the actions of `w`. Many of them are local.
fn formula(random: &mut Rng) -> String {
    let mut atom = || {
        let peer = ["_", "_", ROLES[random.usize(..3)]][random.usize(..3)];
        let label = ["_", "Ask", "Tell"][random.usize(..3)];
        match random.u8(..9) {
            0..4 => format!("send(w, {peer}, {label})"),
            4..8 => format!("recv({peer}, w, {label})"),
            _ => format!("close(w, {peer})"),
        }
    };
    let (p, q, r) = (atom(), atom(), atom());
    let body = match random.u8(..6) {
        0 => format!("G ({p} -> F {q})"),
        1 => format!("G ({p} -> X (!{q} U {r}))"),
        2 => format!("G ({p} -> X ((!{q} U {r}) || G !{q}))"),
        3 => format!("!{p} U {q}"),
        4 => format!("F ({p} && F {q}) || G !{r}"),
        _ => format!("G ({p} -> X !{q})"),
    };
    format!("rule: forall w: {body}{};", if random.u8(..4) == 0 { " where w != b" } else { "" })
}

/// A user's own divided checker: a role may send `most` messages. A session is divided only if all its
/// checkers are, so what this one's shares have taken, every other checker's have taken too.
pub struct Quota {
    most: u64,
    sent: HashMap<String, u64>,
    returns: (mpsc::Sender<Count>, mpsc::Receiver<Count>),
    /// How many events its shares have taken.
    shared: Arc<AtomicU64>,
}

/// A role, and how many messages it has sent.
type Count = (String, u64);

struct Allowance {
    role: String,
    sent: u64,
    most: u64,
    returns: mpsc::Sender<Count>,
    shared: Arc<AtomicU64>,
}

impl Quota {
    pub fn new(most: u64) -> (Quota, Arc<AtomicU64>) {
        let shared = Arc::<AtomicU64>::default();
        let (sent, returns) = (HashMap::new(), mpsc::channel());
        (Quota { most, sent, returns, shared: shared.clone() }, shared)
    }
}

impl Checker for Quota {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        if let Op::Send { from, .. } = &event.op {
            *self.sent.entry(from.to_string()).or_default() += 1;
        }
        match self.verdict() {
            Verdict::Violated => ControlFlow::Break(Verdict::Violated),
            _ => ControlFlow::Continue(()),
        }
    }

    fn verdict(&self) -> Verdict {
        let is_over = self.sent.values().any(|&sent| sent > self.most);
        if is_over { Verdict::Violated } else { Verdict::Satisfied }
    }

    fn finish(&mut self) -> Verdict {
        self.verdict()
    }

    fn explain(&self) -> String {
        format!("{} sends in all", self.sent.values().sum::<u64>())
    }

    fn is_divisible(&self) -> bool {
        true
    }

    fn lend(&mut self, role: &str) -> Option<Box<dyn Share>> {
        Some(Box::new(Allowance {
            role: role.to_owned(),
            sent: self.sent.remove(role).unwrap_or(0),
            most: self.most,
            returns: self.returns.0.clone(),
            shared: self.shared.clone(),
        }))
    }

    fn reunite(&mut self) {
        self.sent.extend(self.returns.1.try_iter());
    }
}

impl Share for Allowance {
    fn prepare(&mut self, event: &Event<'_>) -> bool {
        self.sent < self.most || !matches!(event.op, Op::Send { .. })
    }

    fn commit(&mut self, event: &Event<'_>) {
        self.sent += u64::from(matches!(event.op, Op::Send { .. }));
        self.shared.fetch_add(1, Relaxed);
    }

    fn ignores_repeats(&self) -> bool {
        true
    }

    fn give_back(self: Box<Self>) {
        self.returns.send((self.role, self.sent)).unwrap();
    }
}

#[test]
fn a_users_own_checker_divides_itself_and_says_no_as_a_whole() {
    let (quota, shared) = Quota::new(100);
    let session = Session::unchecked().inline(Box::new(quota)).build().unwrap();
    let channels = ["a", "b", "c"].map(|role| session.unbounded::<u8>(role, "sink").unwrap());
    std::thread::scope(|scope| {
        for (tx, _) in &channels {
            scope.spawn(|| (0..100).for_each(|number| tx.send(number).unwrap()));
        }
    });
    assert_eq!(shared.load(Relaxed), 300);
    let refusal = channels[1].0.send(100).unwrap_err().to_string();
    assert!(refusal.contains("301 sends in all"), "{refusal}");
}

/// One checker that does not divide itself puts the session under one lock.
pub fn serial(builder: SessionBuilder) -> SessionBuilder {
    builder.inline(custom(|_| ControlFlow::Continue(())))
}

/// What a report begins with. The steps that a maxHML report then lists are numbered differently.
fn gist(error: impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

/// One thread plays every role at random. Gives the answer to each call, the last verdict, and
/// how many events the shares took.
fn play(seed: u64, arrange: fn(SessionBuilder) -> SessionBuilder) -> (Vec<String>, Verdict, u64) {
    let random = &mut Rng::with_seed(seed);
    let (mut builder, mut pairs) = (Session::unchecked(), vec![(0, 1), (1, 0), (1, 2), (2, 0)]);
    if random.bool() {
        builder = Session::builder(&Protocol::parse(PROTOCOL).unwrap());
        pairs.truncate(2);
    }
    let policies = [Policy::Stop, Policy::Refuse, Policy::Refuse, Policy::Report, Policy::Continue];
    let (quota, shared) = Quota::new(u64::MAX);
    builder = builder.policy(policies[random.usize(..5)]).on_error(|_| {}).inline(quota);
    for _ in 0..random.u8(1..3) {
        builder = match random.u8(..3) {
            0 => builder.inline(Hml::parse(HML).unwrap().monitor()),
            _ => builder.inline(Ltl::parse(&formula(random)).unwrap().monitor()),
        };
    }
    let session = arrange(builder).build().unwrap();
    let channel = |&(from, to): &(usize, usize)| {
        session.channel::<Note>(ROLES[from], ROLES[to], random.usize(1..4)).unwrap()
    };
    let channels: Vec<_> = pairs.iter().map(channel).collect();
    let spawn = |role| session.emit(Op::spawn("main", role, Some("w:run".into()), vec![]));
    let show = |result: Result<(), Error>| format!("{:?}", result.map_err(gist));

    let mut answers: Vec<_> = ROLES[..2].iter().map(|&role| show(spawn(role))).collect();
    for _ in 0..random.usize(..80) {
        let (tx, rx) = &channels[random.usize(..channels.len())];
        let note = [Note::Ask, Note::Ask, Note::Tell][random.usize(..3)](random.u8(..10));
        answers.push(match random.u8(..100) {
            0..45 => format!("{:?}", tx.try_send(note).map_err(gist)),
            45..90 => format!("{:?}", rx.try_recv().map_err(gist)),
            90 => format!("{:?}", tx.close().map_err(gist)),
            91 => show(spawn(ROLES[random.usize(..3)])),
            92 => show(session.emit(Op::exit(ROLES[random.usize(..3)], None))),
            93 => show(session.add_formulas(&Ltl::parse(&formula(random)).unwrap())),
            94 => {
                let global = Ltl::parse("global: G !(p && recv(_, _, Tell));").unwrap();
                show(session.add_formulas(&global))
            }
            95 => show(session.set("p")),
            _ => format!("{:?}", session.verdict()),
        });
    }
    let verdict = session.verdict();
    answers.push(show(session.finish()));
    (answers, verdict, shared.load(Relaxed))
}

#[test]
fn every_call_gets_the_answer_that_it_gets_under_one_lock() {
    let (mut verdicts, mut divided) = (HashSet::new(), 0);
    for seed in 0..3000 {
        let (answers, verdict, shared) = play(seed, |builder| builder);
        assert_eq!((answers, verdict, 0), play(seed, serial), "seed {seed}");
        verdicts.insert(verdict);
        divided += u64::from(shared > 0);
    }
    assert!(divided > 1000, "only {divided} sessions were divided");
    assert!(verdicts.contains(&Verdict::Violated) && verdicts.contains(&Verdict::Pending));
}

#[test]
fn threads_step_their_own_shares_while_another_calls_them_in() {
    const ROUNDS: u64 = 2000;
    let answered = ltl("forall w: G (recv(_, w, Ask) -> X (!recv(_, w, Ask) U send(w, _, Tell)))");
    let builder = Session::unchecked().inline(answered).inline(Hml::parse(HML).unwrap().monitor());
    let (quota, shared) = Quota::new(u64::MAX);
    let session = builder.inline(quota).policy(Policy::Refuse).on_error(|_| {}).build().unwrap();
    std::thread::scope(|scope| {
        for server in ["x", "y", "z"] {
            let (ask, asked) = session.channel(&format!("{server}0"), server, 1).unwrap();
            let (tell, told) = session.channel(server, &format!("{server}0"), 1).unwrap();
            let serve = move || {
                for round in 0..ROUNDS {
                    ask.send(Note::Ask(round as u8 % 100)).unwrap();
                    let Ok(Note::Ask(n)) = asked.recv() else { panic!("a question was sent") };
                    assert!(round % 50 != 0 || tell.send(Note::Tell(n + 7)).is_err());
                    tell.send(Note::Tell(n)).unwrap();
                    told.recv().unwrap();
                }
            };
            session.thread(server).entry("w:run").spawn_scoped(scope, serve).unwrap();
        }
        (0..200).for_each(|_| session.set("noise").unwrap());
    });
    assert_eq!(session.checked(), 3 * (4 * ROUNDS + ROUNDS / 50));
    assert!(shared.load(Relaxed) > 3 * 3 * ROUNDS, "{shared:?}");
}

#[test]
fn a_warm_share_allocates_nothing() {
    let answered = ltl("forall w: G (recv(_, w, Ask) -> F send(w, _, Tell))");
    let builder = Session::unchecked().inline(answered).inline(Hml::parse(HML).unwrap().monitor());
    let (quota, shared) = Quota::new(u64::MAX);
    let session = builder.inline(quota).build().unwrap();
    let (ask, asked) = session.channel("a", "b", 1).unwrap();
    let (tell, told) = session.channel("b", "a", 1).unwrap();
    session.emit(Op::spawn("main", "b", Some("w:run".into()), vec![])).unwrap();
    let round = || {
        for _ in 0..10 {
            ask.send(Note::Ask(1)).unwrap();
            asked.recv().unwrap();
            tell.send(Note::Tell(1)).unwrap();
            told.recv().unwrap();
        }
    };
    assert_eq!(allocations_when_warm(round), 0);
    assert!(shared.load(Relaxed) >= 40 * 1000, "{shared:?}");
}
