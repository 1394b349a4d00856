//! The lint of causal protocols against a notion of its own, on small random ones.
//!
//! Here a protocol is the set of its complete runs, each as one list of actions for each role, and a
//! view is the set of one role's lists. Every run that keeps to the views is tried, with no states and
//! none of the monitor's code.

use super::linter;
use fastrand::Rng;
use protoll_monitor::analysis::lint::FaultKind;
use protoll_monitor::{Checker, Protocol};
use std::collections::BTreeSet;

/// With a `repeat`, runs are tried up to this length, and so need at most as many rounds.
const LONGEST: usize = 5;
const ROLES: [char; 4] = ['a', 'b', 'c', 'd'];

/// `!` sends, `?` receives and `=` is a rendezvous; then the two ends, and the label.
type Action = (char, usize, usize, char);
type Runs = BTreeSet<Histories>;
/// What each role has done.
type Histories = [Vec<Action>; 4];

fn actions(runs: &Runs) -> BTreeSet<Action> {
    runs.iter().flatten().flatten().copied().collect()
}

fn then(first: &Runs, second: &Runs) -> Runs {
    let join = |head: &Histories, tail: &Histories| {
        std::array::from_fn(|role| [&head[role][..], &tail[role]].concat())
    };
    first.iter().flat_map(|head| second.iter().map(move |tail| join(head, tail))).collect()
}

/// Each role interleaves the two in its own way.
fn beside(one: &Histories, other: &Histories) -> Vec<Histories> {
    (0..4).fold(vec![Histories::default()], |all, role| {
        let with = |own: Vec<Action>| {
            all.iter().cloned().map(move |mut histories| {
                histories[role] = own.clone();
                histories
            })
        };
        super::shuffles(&one[role], &other[role]).into_iter().flat_map(with).collect()
    })
}

struct Generator {
    random: Rng,
    /// Mostly the role that last heard something, so that not every protocol is faulty.
    speaker: usize,
    may_loop: bool,
    /// The protocol that stands for a `repeat`, if that is written as a recursion.
    called: String,
    /// Whether two branches of a `par` have the same message.
    has_twins: bool,
}

impl Generator {
    fn block(&mut self, size: usize, in_par: bool) -> (String, Runs) {
        let nothing = Runs::from([Histories::default()]);
        if self.may_loop && !in_par && size <= 2 && self.random.u8(..3) == 0 {
            self.may_loop = false;
            let (text, round) = self.block(size, true);
            let runs =
                (0..LONGEST).fold(nothing.clone(), |rest, _| &then(&round, &rest) | &nothing);
            if self.random.bool() && round.is_disjoint(&nothing) {
                self.called = format!("protocol again {{ choice {{ {text} again(); }} or {{ }} }}");
                return ("again();".to_owned(), runs);
            }
            return (format!("repeat {{ {text} }}"), runs);
        }
        if size == 1 {
            let (text, runs) = self.message();
            return match self.random.u8(..10) {
                0 => (format!("choice {{ {text} }} or {{ }}"), &runs | &nothing),
                _ => (text, runs),
            };
        }
        let (start, left) = (self.speaker, self.random.usize(1..size));
        let kind = self.random.u8(u8::from(in_par)..6);
        let (one, first) = self.block(left, in_par || kind == 0);
        if kind < 3 {
            self.speaker = start;
        }
        let (other, second) = self.block(size - left, in_par || kind == 0);
        match kind {
            0 => {
                self.has_twins |= !actions(&first).is_disjoint(&actions(&second));
                let pairs =
                    first.iter().flat_map(|one| second.iter().map(move |other| (one, other)));
                let runs = pairs.flat_map(|(one, other)| beside(one, other)).collect();
                (format!("par {{ {one} }} and {{ {other} }}"), runs)
            }
            1 | 2 => (format!("choice {{ {one} }} or {{ {other} }}"), &first | &second),
            _ => (format!("{one} {other}"), then(&first, &second)),
        }
    }

    fn message(&mut self) -> (String, Runs) {
        let from = if self.random.u8(..4) == 0 { self.random.usize(..4) } else { self.speaker };
        let (to, label) =
            ((from + self.random.usize(1..4)) % 4, ['X', 'Y'][self.random.usize(..2)]);
        self.speaker = to;
        let (arrow, verbs) = if self.random.u8(..6) == 0 { ("<->", "=") } else { ("->", "!?") };
        let run: Vec<_> = verbs.chars().map(|verb| (verb, from, to, label)).collect();
        (format!("{} {arrow} {}: {label};", ROLES[from], ROLES[to]), Runs::from([histories(&run)]))
    }
}

fn histories(run: &[Action]) -> Histories {
    let acts = |role, &(verb, from, to, _): &Action| {
        role == from && verb != '?' || role == to && verb != '!'
    };
    std::array::from_fn(|role| run.iter().copied().filter(|it| acts(role, it)).collect())
}

struct Search {
    complete: BTreeSet<Histories>,
    actions: BTreeSet<Action>,
    capacity: usize,
    /// Whether every role has a mailbox.
    has_mailboxes: bool,
    longest: usize,
    /// The length of the shortest run with an untold choice, and of the shortest that is stuck.
    shortest: [Option<usize>; 2],
}

impl Search {
    fn note(&mut self, fault: usize, length: usize) {
        self.shortest[fault] = Some(self.shortest[fault].map_or(length, |known| known.min(length)));
    }

    /// Tries all that can follow `run`, and gives the channels on which any of that receives.
    fn visit(&mut self, run: &[Action]) -> BTreeSet<(usize, usize)> {
        let done = histories(run);
        let queue = |from, to| {
            let on = |verb| run.iter().filter(move |it| (it.0, it.1, it.2) == (verb, from, to));
            on('!').skip(on('?').count()).map(|it| it.3).collect::<Vec<char>>()
        };
        // The senders of the messages in the mailbox of `to`.
        let mail = |to| {
            let on = |verb| run.iter().filter(move |it| (it.0, it.2) == (verb, to));
            on('!').skip(on('?').count()).map(|it| it.1).collect::<Vec<usize>>()
        };
        let may_end =
            [0, 1, 2, 3].map(|role| self.complete.iter().any(|it| it[role] == done[role]));
        let (mut received, mut is_at_rest) = (BTreeSet::new(), true);
        for action @ (verb, from, to, label) in self.actions.clone() {
            let longer = [run, &[action]].concat();
            let next = histories(&longer);
            let in_view =
                |role: usize| self.complete.iter().any(|it| it[role].starts_with(&next[role]));
            let is_possible = match verb {
                '!' if self.has_mailboxes => mail(to).len() < self.capacity,
                '?' if self.has_mailboxes && mail(to).first() != Some(&from) => false,
                '!' => queue(from, to).len() < self.capacity,
                '?' => queue(from, to).first() == Some(&label),
                _ => true,
            };
            if is_possible && in_view(from) && in_view(to) {
                is_at_rest &= verb != '?' && may_end[from];
                received.extend((verb == '?').then_some((from, to)));
                if run.len() < self.longest {
                    received.extend(self.visit(&longer));
                }
            }
        }
        let channels = self.actions.iter().map(|&(_, from, to, _)| (from, to));
        let busy: BTreeSet<_> =
            channels.filter(|&(from, to)| !queue(from, to).is_empty()).collect();
        let is_over = may_end == [true; 4] && busy.is_empty();
        let fits = |whole: &Histories| (0..4).all(|role| whole[role].starts_with(&done[role]));
        if !self.complete.iter().any(fits) || is_over && !self.complete.contains(&done) {
            self.note(0, run.len());
        }
        let is_oldest = |&&(from, to): &&(usize, usize)| !self.has_mailboxes || mail(to)[0] == from;
        if is_at_rest && !is_over || busy.difference(&received).any(|it| is_oldest(&it)) {
            self.note(1, run.len());
        }
        received
    }
}

#[test]
fn the_lint_finds_the_same_faults_at_the_same_distance() {
    let (mut clean, mut faulty) = (0, [0; 2]);
    for seed in 0..super::seeds(600) {
        let mut random = Rng::with_seed(seed);
        let (size, capacity, may_loop) = (random.usize(2..=4), random.usize(1..=2), seed % 3 == 0);
        let mut generator =
            Generator { random, speaker: 0, may_loop, called: String::new(), has_twins: false };
        let (body, runs) = generator.block(size, false);
        let text = format!("causal protocol main {{ {body} }} {}", generator.called);
        let has_loop = may_loop && !generator.may_loop;
        let mut search = Search {
            actions: actions(&runs),
            complete: runs,
            capacity,
            has_mailboxes: seed % 4 == 1,
            longest: if has_loop { LONGEST } else { usize::MAX },
            shortest: [None; 2],
        };
        search.visit(&[]);

        let receivers =
            search.actions.iter().filter(|_| search.has_mailboxes).map(|it| ROLES[it.2]);
        let linter = receivers.fold(linter(&text), |it, role| it.mailbox(&role.to_string()));
        let report = linter.capacity(capacity).run().unwrap();
        let shortest = [FaultKind::UntoldChoice, FaultKind::Stuck].map(|kind| {
            let lengths = report.faults.iter().filter(|it| it.kind == kind).map(|it| it.run.len());
            lengths.min().filter(|&length| length <= search.longest)
        });
        // Runs that are cut short cannot show that a message is never received.
        let known = if has_loop { 1 } else { 2 };
        let context = format!("seed {seed}, capacity {capacity}: {text}\n{report}");
        // A receiver may take a message for its twin. The lint sees that, and the lists do not.
        if generator.has_twins {
            search.shortest[0] = search.shortest[0].into_iter().chain(shortest[0]).min();
        }
        assert_eq!(shortest[..known], search.shortest[..known], "{context}");
        assert!(report.limit.is_none(), "{context}");
        // Lint runs the views with other code than the monitor, which must allow the same runs.
        for fault in &report.faults {
            let mut monitor = Protocol::parse(&text).unwrap().monitor().build().unwrap();
            assert!(fault.run.iter().all(|event| monitor.step(event).is_continue()), "{context}");
        }
        clean += usize::from(report.faults.is_empty());
        (0..2).for_each(|kind| faulty[kind] += usize::from(shortest[kind].is_some()));
    }
    assert!(clean >= 100 && faulty.iter().all(|&count| count >= 50), "{clean} {faulty:?}");
}
