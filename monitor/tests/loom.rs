//! The interleavings of small programs, explored by loom:
//!
//! ```text
//! RUSTFLAGS="--cfg protoll_loom" cargo test -p protoll-monitor --release --test loom --target-dir target/loom
//! ```
#![cfg(protoll_loom)]

use loom::{future::block_on, thread};
use protoll_monitor::property::ltl::Ltl;
use protoll_monitor::trace::Reader;
use protoll_monitor::{Checker, Verdict};
use protoll_monitor::{
    ErrorKind, Policy, Protocol, RecvError, SendError, Session, SessionBuilder, select,
};
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

/// Runs `program` in every interleaving with up to three preemptions, and gives all its results.
fn outcomes<T: Ord + Send + 'static>(
    body: &str,
    program: impl Fn(SessionBuilder) -> T + Send + Sync + 'static,
) -> Vec<T> {
    let text = format!("protocol main {{ {body} }}");
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let log = seen.clone();
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(3);
    model.max_branches = 100_000;
    let program = Arc::new(program);
    model.check(move || {
        // A protocol caches what its sessions learn, and loom needs every run to start alike.
        let (program, text) = (program.clone(), text.clone());
        let run = move || program(Session::builder(&Protocol::parse(&text).unwrap()));
        let outcome = spawn(run).join().unwrap();
        log.lock().unwrap().insert(outcome);
    });
    std::mem::take(&mut *seen.lock().unwrap()).into_iter().collect()
}

/// Loom's own stacks are too small to compile a protocol or draw a report on.
fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(1 << 16).spawn(work).unwrap()
}

/// Keeps an end alive without the steps of dropping it, which only multiply the interleavings.
fn keep<T: 'static>(end: T) -> &'static T {
    Box::leak(Box::new(end))
}

#[test]
fn an_action_is_judged_in_one_step_with_its_effect() {
    let received = outcomes("a -> b: u8(n) if n == 1; a -> b: _;", |builder| {
        let session = builder.build().unwrap();
        let (tx, rx) = session.channel("a", "b", 1).unwrap();
        let sender = spawn(move || [1u8, 2].map(|n| tx.send(n).unwrap()));
        let received = [rx.recv().unwrap(), rx.recv().unwrap()];
        sender.join().unwrap();
        session.finish().unwrap();
        received
    });
    assert_eq!(received, [[1, 2]]);
}

#[test]
fn a_refused_message_is_never_seen() {
    let seen = outcomes("a -> b: u16;", |builder| {
        let builder = builder.policy(Policy::Refuse).on_error(|_| {});
        let (tx, rx) = builder.build().unwrap().channel("a", "b", 1).unwrap();
        let sender = spawn(move || tx.send(1u8).is_ok());
        (rx.recv().is_ok(), sender.join().unwrap())
    });
    assert_eq!(seen, [(false, false)]);
}

#[test]
fn leaving_a_par_and_a_late_action_in_it_exclude_each_other() {
    let flat = "par { repeat { a -> b: u8; } } and { close c -> d; } close d -> c;";
    let nested = "par { close b -> a; par { repeat { a -> b: u8; } } and { repeat { b -> c: u8; } } } and { close c -> d; }
                  close d -> c;";
    for body in [flat, nested] {
        let won = outcomes(body, move |builder| {
            let session = builder.policy(Policy::Refuse).build().unwrap();
            let open = |from, to| &keep(session.channel::<u8>(from, to, 1).unwrap()).0;
            let (late, leaving) = (open("a", "b"), open("d", "c"));
            open("c", "d").close().unwrap();
            assert_eq!(open("b", "a").close().is_ok(), body == nested);
            let late = spawn(move || late.send(1).is_ok());
            (leaving.close().is_ok(), late.join().unwrap())
        });
        assert_eq!(won, [(false, true), (true, false)]);
    }
}

#[test]
fn two_branches_may_both_begin_a_par() {
    let finished = outcomes(
        "close c -> a; par { a -> b: u8; } and { c -> d: u8; } close d -> c;",
        |builder| {
            let session = builder.build().unwrap();
            let open = |from, to| keep(session.channel::<u8>(from, to, 1).unwrap());
            let pass = |(tx, rx): &(protoll_monitor::Sender<u8>, protoll_monitor::Receiver<u8>)| {
                tx.send(1).unwrap();
                rx.recv().unwrap()
            };
            let (left, right) = (open("a", "b"), open("c", "d"));
            open("c", "a").0.close().unwrap();
            let other = spawn(move || pass(left));
            pass(right);
            other.join().unwrap();
            open("d", "c").0.close().unwrap();
            session.finish().is_ok()
        },
    );
    assert_eq!(finished, [true]);
}

#[test]
fn one_branch_begins_the_next_round_while_another_ends_the_last() {
    let rounds = outcomes("repeat { par { a -> b: u8; } and { c -> d: u8; } }", |builder| {
        let session = builder.policy(Policy::Refuse).build().unwrap();
        let open = |from, to| keep(session.channel::<u8>(from, to, 1).unwrap());
        let (left, right) = (open("a", "b"), open("c", "d"));
        assert!(left.0.send(1).is_ok() && left.1.recv().is_ok() && right.0.send(1).is_ok());
        let other = spawn(move || right.1.recv().is_ok() && right.0.send(2).is_ok());
        let began = left.0.send(2).is_ok();
        assert!(other.join().unwrap() && (began || left.0.send(2).is_ok()));
        (began, left.1.recv().is_ok() && right.1.recv().is_ok() && session.finish().is_ok())
    });
    assert_eq!(rounds, [(false, true), (true, true)]);
}

#[test]
fn a_state_that_travels_is_taken_once_and_only_in_turn() {
    let body = "a -> b: u8; b -> c: u8; c -> a: u8; close a -> b;";
    let early = outcomes(body, |builder| {
        let session = builder.policy(Policy::Refuse).on_error(|_| {}).build().unwrap();
        let open = |from, to| keep(session.channel::<u8>(from, to, 2).unwrap());
        let (ab, bc, ca) = (open("a", "b"), open("b", "c"), open("c", "a"));
        ab.0.send(1).unwrap();
        let rival = spawn(move || bc.0.send(2).is_ok());
        assert_eq!(ab.1.try_recv(), Ok(1));
        let (own, rival) = (bc.0.send(2).is_ok(), rival.join().unwrap());
        assert!(own != rival && bc.1.try_recv() == Ok(2) && ca.0.send(3).is_ok());
        assert!(ca.1.try_recv() == Ok(3) && ab.0.close().is_ok() && session.finish().is_ok());
        rival
    });
    assert_eq!(early, [false, true]);
}

#[test]
fn a_round_does_not_begin_while_a_state_is_on_its_way() {
    let body = "repeat { par i in 0..2 { m -> w[i]: u8; w[i] -> m: u8; } }";
    let began = outcomes(body, |builder| {
        let session = builder.policy(Policy::Refuse).on_error(|_| {}).build().unwrap();
        let open = |from, to| keep(session.channel::<u8>(from, to, 1).unwrap());
        let pass = |(tx, rx): &(protoll_monitor::Sender<u8>, protoll_monitor::Receiver<u8>)| {
            assert!(tx.send(1).is_ok() && rx.try_recv().is_ok());
        };
        let [first, second] = ["w[0]", "w[1]"].map(|it| [open("m", it), open(it, "m")]);
        first.into_iter().for_each(pass);
        let other = spawn(move || second.into_iter().for_each(pass));
        let began = first[0].0.send(2).is_ok();
        other.join().unwrap();
        assert!(began || first[0].0.send(2).is_ok());
        began
    });
    assert_eq!(began, [false, true]);
}

#[test]
fn a_round_does_not_begin_once_its_rival_has_come_and_gone() {
    let par = |left: &str, right: &str| format!("par {{ {left}: u8; }} and {{ {right}: u8; }}");
    let (ours, theirs) = (par("a -> b", "c -> d"), par("e -> f", "g -> h"));
    let won = outcomes(&format!("{theirs} choice {{ {ours} }} or {{ {theirs} }}"), |builder| {
        let session = builder.policy(Policy::Refuse).on_error(|_| {}).build().unwrap();
        let open = |from, to| keep(session.channel::<u8>(from, to, 1).unwrap());
        let (own, rivals) = (open("a", "b"), [open("e", "f"), open("g", "h")]);
        let round =
            move || rivals.iter().all(|(tx, rx)| tx.send(1).is_ok() && rx.try_recv().is_ok());
        assert!(round());
        let other = spawn(round);
        (own.0.send(2).is_ok(), other.join().unwrap())
    });
    assert_eq!(won, [(false, true), (true, false)]);
}

#[test]
fn rival_pars_begin_one_at_a_time() {
    let body = "choice { par { a -> b: u8; } and { c -> d: u8; } } or { par { a -> b: u16; } and { c -> d: u16; } }";
    let won = outcomes(body, |builder| {
        let session = builder.policy(Policy::Refuse).build().unwrap();
        let (left, right) = (
            keep(session.channel("a", "b", 1).unwrap()),
            keep(session.channel("c", "d", 1).unwrap()),
        );
        let other = spawn(move || left.0.send(1u8).is_ok());
        (right.0.send(1u16).is_ok(), other.join().unwrap())
    });
    assert_eq!(won, [(false, true), (true, false)]);
}

#[test]
fn a_rendezvous_hands_over_only_what_is_allowed() {
    let received = outcomes("a <-> b: u8(n) if n == 2;", |builder| {
        let session = builder.policy(Policy::Refuse).build().unwrap();
        let (tx, rx) = keep(session.channel("a", "b", 0).unwrap());
        let sender = spawn(move || [1u8, 2].map(|n| tx.send(n).is_ok()));
        (rx.recv().unwrap(), sender.join().unwrap(), session.finish().is_ok())
    });
    assert_eq!(received, [(2, [false, true], true)]);
}

#[test]
fn two_selects_agree_on_one_rendezvous() {
    let sent = outcomes("choice { a <-> b: u8; } or { b <-> a: u8; }", |builder| {
        let session = builder.build().unwrap();
        let ((a_out, b_in), (b_out, a_in)) = (
            keep(session.channel("a", "b", 0).unwrap()),
            keep(session.channel("b", "a", 0).unwrap()),
        );
        let play = |out: &protoll_monitor::Sender<u8>, inbox: &protoll_monitor::Receiver<u8>| {
            protoll_monitor::select_biased! {
                send(out, 1) -> sent => sent.is_ok(),
                recv(inbox) -> got => got != Ok(1),
            }
        };
        let other = spawn(move || play(b_out, b_in));
        (play(a_out, a_in), other.join().unwrap(), session.finish().is_ok())
    });
    assert_eq!(sent, [(false, true, true), (true, false, true)]);
}

#[test]
fn a_select_wakes_for_either_channel() {
    let received = outcomes(
        "par { a -> c: u8; } and { choice { b -> c: u8; } or { } }",
        |builder| {
            let session = builder.build().unwrap();
            let (a, b) = (
                keep(session.channel("a", "c", 1).unwrap()),
                keep(session.channel::<u8>("b", "c", 1).unwrap()),
            );
            let sender = spawn(move || a.0.send(1u8).unwrap());
            let received = protoll_monitor::select_biased! { recv(b.1) -> got => got, recv(a.1) -> got => got };
            sender.join().unwrap();
            received.unwrap()
        },
    );
    assert_eq!(received, [1]);
}

#[test]
fn a_violation_wakes_every_waiter() {
    let woken =
        outcomes("par { a -> b: u8; } and { c -> d: u8; } and { e <-> f: u8; }", |builder| {
            let session = builder.build().unwrap();
            let open =
                |from, to, capacity| keep(session.channel::<u8>(from, to, capacity).unwrap());
            let (wrong, empty, lonely) = (open("a", "b", 1), open("c", "d", 1), open("e", "f", 0));
            let receiver = spawn(move || {
                matches!(select! { recv(empty.1) -> got => got }, Err(RecvError::Stopped(_)))
            });
            let sender = spawn(move || matches!(lonely.0.send(1), Err(SendError::Stopped(1, _))));
            assert!(wrong.0.close().is_err());
            (receiver.join().unwrap(), sender.join().unwrap())
        });
    assert_eq!(woken, [(true, true)]);
}

#[test]
fn a_deadlock_is_found_and_a_wake_up_in_flight_is_not_one() {
    for stuck in [true, false] {
        let deadlocked = outcomes("a -> b: u8; b -> a: u8;", move |builder| {
            let builder = builder.detect_deadlocks().deadlock_grace(std::time::Duration::ZERO);
            let session = builder.on_error(|_| {}).build().unwrap();
            let open = |from, to| keep(session.channel::<u8>(from, to, 1).unwrap());
            let (there, back) = (open("a", "b"), open("b", "a"));
            let b = spawn(move || back.0.send(there.1.recv().unwrap()).unwrap());
            let mut answer = back.1.recv_async();
            let mut context = std::task::Context::from_waker(std::task::Waker::noop());
            assert!(stuck || std::pin::pin!(there.0.send_async(1)).poll(&mut context).is_ready());
            let is_pending = std::pin::Pin::new(&mut answer).poll(&mut context).is_pending();
            let is_found = session.finish().is_err_and(|error| error.kind() == ErrorKind::Deadlock);
            assert!(!stuck || (is_pending && there.0.send(1).is_ok()));
            b.join().unwrap();
            is_found
        });
        assert_eq!(deadlocked.contains(&true), stuck);
    }
}

#[test]
fn a_share_is_stepped_or_called_in_and_never_both() {
    let seen = outcomes("stream a -> b: u8;", |builder| {
        let twice =
            "twice: forall w: G (send(w, _, _) -> X G (send(w, _, _) -> X G !send(w, _, _)));";
        let builder = builder.inline(Ltl::parse(twice).unwrap().monitor()).policy(Policy::Refuse);
        let session = builder.on_error(|_| {}).build().unwrap();
        let (tx, rx) = session.channel("a", "b", 3).unwrap();
        let (tx, _) = (keep(tx), keep(rx));
        tx.send(1u8).unwrap();
        let sender = spawn(move || [2, 3].map(|n| tx.send(n).is_ok()));
        session.set("p").unwrap();
        (sender.join().unwrap(), session.checked())
    });
    assert_eq!(seen, [([true, false], 3)]);
}

/// Polls `future` once, as a task that is then cancelled would.
fn poll_once<F: Future + Unpin>(future: &mut F) -> Option<F::Output> {
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    match std::pin::Pin::new(future).poll(&mut context) {
        std::task::Poll::Ready(output) => Some(output),
        std::task::Poll::Pending => None,
    }
}

/// Each kind of queue, with a protocol for it.
const KINDS: [(usize, &str); 3] =
    [(0, "repeat { a <-> b: u8; }"), (1, "stream a -> b: u8;"), (usize::MAX, "stream a -> b: u8;")];

#[test]
fn a_receive_that_is_cancelled_as_it_is_woken_loses_nothing() {
    for (capacity, body) in KINDS {
        let received = outcomes(body, move |builder| {
            let session = builder.build().unwrap();
            let (tx, rx) = keep(session.channel("a", "b", capacity).unwrap());
            let (mut cancelled, mut patient) = (rx.recv_async(), rx.recv_async());
            assert!(poll_once(&mut cancelled).is_none());
            let sender = spawn(move || tx.send(7u8).unwrap());
            // The patient one needs the wake-up that the cancelled one was first in line for.
            let mut cancelled = Some(cancelled);
            let received = block_on(std::future::poll_fn(|context| {
                let polled = std::pin::Pin::new(&mut patient).poll(context);
                cancelled = None;
                polled
            }));
            sender.join().unwrap();
            (received.unwrap(), session.finish().is_ok())
        });
        assert_eq!(received, [(7, true)]);
    }
}

#[test]
fn a_send_that_is_cancelled_as_it_is_woken_is_an_action_only_if_it_arrives() {
    for (capacity, body) in &KINDS[..2] {
        let firsts = outcomes(body, move |builder| {
            let session = builder.build().unwrap();
            let (tx, rx) = keep(session.channel("a", "b", *capacity).unwrap());
            (0..*capacity).for_each(|_| tx.send(0u8).unwrap());
            let (mut cancelled, mut patient) = (tx.send_async(1), tx.send_async(2));
            assert!(poll_once(&mut cancelled).is_none());
            let receiver = spawn(move || {
                std::iter::repeat_with(|| rx.recv().unwrap())
                    .take_while(|&n| n != 2)
                    .filter(|&n| n == 1)
                    .count()
                    > 0
            });
            let mut cancelled = Some(cancelled);
            let sent = block_on(std::future::poll_fn(|context| {
                let polled = std::pin::Pin::new(&mut patient).poll(context);
                cancelled = None;
                polled
            }));
            let arrived = receiver.join().unwrap();
            assert!(sent.is_ok() && session.finish().is_ok());
            assert_eq!(session.checked(), if *capacity == 0 { 1 + u64::from(arrived) } else { 4 });
            arrived
        });
        assert_eq!(firsts, if *capacity == 0 { &[false, true][..] } else { &[false] });
    }
}

#[test]
fn a_reply_that_races_with_its_cancellation_is_received_once() {
    let came_back = outcomes("a -> b: u8;", |builder| {
        let session = builder.build().unwrap();
        let (reply, mut answer) = session.reply_channel("a", "b").unwrap();
        assert!(poll_once(&mut answer).is_none());
        let replier = spawn(move || reply.send(1u8).is_err());
        drop(answer);
        (replier.join().unwrap(), session.checked(), session.finish().is_ok())
    });
    assert_eq!(came_back, [(false, 2, true), (true, 2, true)]);
}

#[test]
fn a_mailbox_judges_each_sender_and_wakes_a_task() {
    let orders = outcomes("par { a -> m: u8; } and { b -> m: u8; }", |builder| {
        let session = builder.build().unwrap();
        let (mailbox, inbox) = keep(session.mailbox("m", 2).unwrap());
        let [a, b] = ["a", "b"].map(|role| keep(mailbox.sender(role).unwrap()));
        let other = spawn(move || a.send(1u8).unwrap());
        b.send(2).unwrap();
        let received = [(); 2].map(|()| block_on(inbox.recv_async()).unwrap());
        other.join().unwrap();
        session.finish().unwrap();
        received
    });
    assert_eq!(orders, [[1, 2], [2, 1]]);
}

#[test]
fn a_select_takes_its_default_only_if_no_arm_was_ready_at_one_moment() {
    let defaults = outcomes("par { stream a -> c: u8; } and { stream b -> c: u8; }", |builder| {
        let session = builder.build().unwrap();
        let [a, b] = ["a", "b"].map(|from| keep(session.unbounded(from, "c").unwrap()));
        b.0.send(1u8).unwrap();
        let mover = spawn(move || drop((a.0.send(1u8), b.1.try_recv())));
        let is_default = protoll_monitor::select_biased! { recv(a.1) -> _ => false, recv(b.1) -> _ => false, default => true };
        mover.join().unwrap();
        is_default
    });
    assert_eq!(defaults, [false]);
}

#[test]
fn a_select_that_meets_a_task_as_it_is_cancelled_keeps_its_order() {
    let received = outcomes("a <-> b: u8(n) if n == 1; a <-> b: u8(n) if n == 2;", |builder| {
        let session = builder.build().unwrap();
        let (tx, rx) = keep(session.channel("a", "b", 0).unwrap());
        let sender = spawn(move || {
            select! { send(tx, 1u8) -> sent => sent.unwrap() }
            tx.send(2).unwrap();
        });
        let mut cancelled = rx.recv_async();
        let first = poll_once(&mut cancelled).unwrap_or_else(|| rx.recv());
        drop(cancelled);
        let received = [first.unwrap(), rx.recv().unwrap()];
        sender.join().unwrap();
        (received, session.finish().is_ok())
    });
    assert_eq!(received, [([1, 2], true)]);
}

#[test]
fn a_select_ends_if_the_task_that_it_met_is_aborted() {
    let sent = outcomes("repeat { a <-> b: u8; }", |builder| {
        let (tx, rx) = builder.build().unwrap().channel("a", "b", 0).unwrap();
        let message = Arc::new(1u8);
        let (tx, own) = (keep(tx), message.clone());
        let sender = spawn(move || select! { send(tx, own) -> sent => sent.is_ok() });
        drop(poll_once(&mut rx.recv_async()));
        drop(rx);
        (sender.join().unwrap(), Arc::strong_count(&message))
    });
    assert_eq!(sent, [(false, 1), (true, 1)]);
}

#[test]
fn room_that_is_handed_to_a_cancelled_task_wakes_a_thread() {
    let received = outcomes("stream a -> b: u8;", |builder| {
        let (tx, rx) = keep(builder.build().unwrap().channel("a", "b", 1).unwrap());
        tx.send(0u8).unwrap();
        let mut cancelled = tx.send_async(1);
        assert!(poll_once(&mut cancelled).is_none());
        let sender = spawn(move || tx.send(2).unwrap());
        let first = rx.recv().unwrap();
        drop(cancelled);
        sender.join().unwrap();
        [first, rx.recv().unwrap()]
    });
    assert_eq!(received, [[0, 2]]);
}

#[test]
fn the_journal_puts_a_refusal_where_it_happened() {
    let body = "par { close a -> b; } and { close b -> a; } close c -> d;";
    let protocol = Protocol::parse(&format!("protocol main {{ {body} }}")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let verdicts = outcomes(body, move |builder| {
        let builder = builder.policy(Policy::Refuse).on_error(|_| {});
        let session = builder.record(file.path()).build().unwrap();
        // No end is leaked, since the next run records to the same file.
        let open = |from, to| Arc::new(session.channel::<u8>(from, to, 1).unwrap());
        let (first, second, third) = (open("a", "b"), open("c", "d"), open("b", "a"));
        third.0.close().unwrap();
        let own = first.clone();
        let other = spawn(move || own.0.close().unwrap());
        let is_refused = second.0.close().is_err();
        other.join().unwrap();
        let _ = session.finish();

        let (trace, mut replay) =
            (std::fs::read(file.path()).unwrap(), protocol.monitor().build().unwrap());
        let mut reader = Reader::new("trace", &trace[..]);
        while let Some(event) = reader.read().unwrap() {
            let _ = replay.step(&event);
        }
        (is_refused, replay.verdict() == Verdict::Violated)
    });
    assert_eq!(verdicts, [(false, false), (true, true)]);
}
