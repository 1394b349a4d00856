//! Calls: a reply channel belongs to its request. Each story runs on both engines, and is replayed.

use crate::{assert_says, events, stopped_recv, stopped_send};
use fastrand::Rng;
use protoll_monitor::{Checker, Error, ErrorKind, Message, Protocol, Receiver, RecvError};
use protoll_monitor::{ReplyReceiver, ReplySender, SendError, Sender, Session, Verdict};

#[derive(Message)]
enum Ask {
    Get(u32, ReplySender<u32>),
    Run(Box<dyn FnOnce(&mut u32) + Send>),
    Stop,
}

/// The same call, in every kind of conversation, with a heartbeat beside it.
const CALLS: [&str; 5] = [
    "causal protocol main { each { c -> s: Get; s -> c: u32; } }",
    "causal protocol main { each id { c -> s: Get(id); s -> c: u32(id); } }",
    "causal protocol main { par { repeat { s -> c: bool; } } and { repeat { c -> s: Get; s -> c: u32(n) if n < 99; } } }",
    "protocol main { each { c -> s: Get; s -> c: u32; } }",
    "protocol main { repeat { c -> s: Get; s -> c: u32; } }",
];

/// Gives what `finish` says of `story`, which must not depend on the engine, a recording or a replay.
#[track_caller]
fn finish(text: &str, story: impl Fn(&Session)) -> Result<(), Error> {
    let protocol = Protocol::parse(text).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let builder = || Session::builder(&protocol).on_error(|_| {});
    let ends = [builder().reference_engine(), builder().record(file.path()), builder()].map(|it| {
        let session = it.build().unwrap();
        story(&session);
        session.finish()
    });
    let kinds = ends.each_ref().map(|end| end.as_ref().err().map(Error::kind));
    assert!(kinds.iter().all(|kind| *kind == kinds[0]), "{text}: {ends:?}");
    let mut replay = protocol.monitor().build().unwrap();
    let _ = events(file.path()).iter().try_for_each(|event| replay.step(event));
    let live = match kinds[0] {
        None => Verdict::Satisfied,
        Some(ErrorKind::Limit) => Verdict::Unknown,
        Some(_) => Verdict::Violated,
    };
    assert_eq!(replay.finish(), live, "{text}: {}", replay.explain());
    ends.into_iter().next_back().unwrap()
}

fn open(session: &Session, from: &str, to: &str) -> (Sender<Ask>, Receiver<Ask>) {
    session.unbounded(from, to).unwrap()
}

#[track_caller]
fn ask(tx: &Sender<Ask>, id: u32) -> ReplyReceiver<u32> {
    let (reply, answer) = tx.reply_channel();
    tx.send(Ask::Get(id, reply)).unwrap();
    answer
}

#[track_caller]
fn next(rx: &Receiver<Ask>) -> (u32, ReplySender<u32>) {
    let Ok(Ask::Get(id, reply)) = rx.try_recv() else { panic!("expected a request") };
    (id, reply)
}

#[test]
fn a_call_whose_request_is_never_received_is_cancelled() {
    for text in CALLS {
        let story = |session: &Session| {
            let (tx, rx) = open(session, "c", "s");
            let queued = ask(&tx, 1);
            drop(rx);
            assert_eq!(queued.recv(), Err(RecvError::Disconnected));
            let (reply, late) = tx.reply_channel();
            assert!(matches!(tx.send(Ask::Get(1, reply)), Err(SendError::Disconnected(_))));
            assert_eq!(late.recv(), Err(RecvError::Disconnected));
        };
        assert_eq!(finish(text, story), Ok(()));
    }
}

#[test]
fn a_plain_message_that_is_never_received_fails_the_run() {
    let story = |session: &Session| {
        let (tx, _rx) = open(session, "c", "s");
        tx.send(Ask::Stop).unwrap();
    };
    let error = finish("causal protocol main { stream c -> s: Stop; }", story).unwrap_err();
    assert_says(&error, &["1 message was sent and has not been received"]);
}

#[test]
fn a_server_may_answer_or_skip_a_caller_that_has_gone() {
    for text in CALLS {
        let story = |session: &Session| {
            let ((tx, rx), mut rng) = (open(session, "c", "s"), Rng::with_seed(7));
            for _ in 0..60 {
                let (reply, answer) = tx.reply_channel();
                // The caller goes before its request, while that is queued, or later.
                let mut answer = rng.bool().then_some(answer);
                tx.send(Ask::Get(1, reply)).unwrap();
                answer.take_if(|_| rng.bool());
                let (_, reply) = next(&rx);
                assert_eq!(reply.is_closed(), answer.is_none());
                match rng.bool() {
                    true => assert_eq!(reply.send(1).is_ok(), answer.is_some()),
                    false => drop(reply),
                }
            }
        };
        assert_eq!(finish(text, story), Ok(()));
    }
}

#[test]
fn a_caller_that_times_out_goes_on_at_once() {
    for text in &CALLS[..3] {
        let story = |session: &Session| {
            let (tx, rx) = open(session, "c", "s");
            (0..3).for_each(|_| drop(ask(&tx, 1)));
            let answer = ask(&tx, 1);
            (0..4).for_each(|_| drop(next(&rx).1.send(1)));
            assert_eq!(answer.recv(), Ok(1));
        };
        assert_eq!(finish(text, story), Ok(()));
    }
}

#[test]
fn a_server_that_drops_an_awaited_reply_is_at_fault() {
    for text in CALLS {
        let story = |session: &Session| {
            let (tx, rx) = open(session, "c", "s");
            let answer = ask(&tx, 1);
            drop(next(&rx));
            stopped_recv(answer.recv());
        };
        assert_says(&finish(text, story).unwrap_err(), &["s never answered c"]);
    }
}

#[test]
fn a_cancelled_call_excuses_no_other() {
    let text = "causal protocol main { each { c -> s: Get; s -> db: Stop; s -> c: u32; } }";
    for is_answered in [true, false] {
        let story = |session: &Session| {
            let ((tx, rx), (log, logged)) = (open(session, "c", "s"), open(session, "s", "db"));
            let (gone, waiting) = (ask(&tx, 1), ask(&tx, 2));
            let (skipped, served) = (next(&rx).1, next(&rx).1);
            assert!(log.send(Ask::Stop).is_ok() && logged.recv().is_ok());
            drop((gone, skipped));
            match is_answered {
                true => assert!(served.send(2).is_ok() && waiting.recv().is_ok()),
                false => std::mem::forget((served, waiting)),
            }
        };
        assert_eq!(finish(text, story).is_ok(), is_answered);
    }
}

#[test]
fn finish_cancels_the_calls_whose_callers_have_gone_and_names_the_others() {
    let text = "causal protocol main { par { each { c -> s: Get; s -> c: u32; } } and { repeat { c -> s: Stop; } } }";
    let protocol = Protocol::parse(text).unwrap();
    for builder in [Session::builder(&protocol), Session::builder(&protocol).reference_engine()] {
        let session = builder.build().unwrap();
        let (tx, rx) = open(&session, "c", "s");
        let (line, (reply, waiting)) = (line!(), tx.reply_channel());
        tx.send(Ask::Get(0, reply)).unwrap();
        (1..3).for_each(|id| drop(ask(&tx, id)));
        let (first, _held) = (next(&rx).1, next(&rx).1);
        let error = session.finish().unwrap_err();
        let call = format!("the call Get of c, at {}:{line}, is open: s has not answered", file!());
        assert_says(&error, &[&call, "s may send u32 to c"]);
        assert!(
            !error.to_string().contains("may send Get")
                && !error.to_string().contains("may send Stop")
        );
        assert!(first.send(0).is_ok() && waiting.recv().is_ok());
        session.finish().unwrap();
    }
}

#[test]
fn a_request_that_is_passed_on_is_answered_by_the_role_that_has_it() {
    let text = "causal protocol main { each { c -> r: Get; r -> w: Get; w -> c: u32; } }";
    for ending in 0..4 {
        let story = |session: &Session| {
            let ((tx, inbox), (forward, jobs)) = (open(session, "c", "r"), open(session, "r", "w"));
            let (answer, jobs) = (ask(&tx, 1), (ending != 3).then_some(jobs));
            drop(forward.send(inbox.recv().unwrap()));
            match (ending, jobs) {
                (0, Some(jobs)) => assert!(next(&jobs).1.send(1).is_ok() && answer.recv() == Ok(1)),
                (1, Some(jobs)) => {
                    assert_says(&stopped_recv((drop(next(&jobs)), answer.recv()).1), &["w never"])
                }
                (_, jobs) => {
                    assert_eq!((drop(jobs), answer.recv()).1, Err(RecvError::Disconnected))
                }
            }
        };
        assert_eq!(finish(text, story).is_ok(), ending != 1);
    }
}

#[test]
fn an_answer_on_the_channel_of_another_call_is_a_violation() {
    let story = |session: &Session| {
        let (tx, rx) = open(session, "c", "s");
        let _answers = [ask(&tx, 1), ask(&tx, 2)];
        let ((_, first), _second) = (next(&rx), next(&rx));
        stopped_send(first.send(2));
    };
    let error = finish(CALLS[1], story).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Violation);
    assert_says(
        &error,
        &["in the conversation id = 2, on the reply channel of the call with id = 1"],
    );
}

#[test]
fn a_closure_carries_the_reply_channel_that_was_made_for_it() {
    let story = |session: &Session| {
        let (tx, rx) = open(session, "c", "s");
        let [served, unread] = [(); 2].map(|()| {
            let (reply, answer) = tx.labelled_reply_channel(|_: &u32| "Done");
            tx.send(Ask::Run(Box::new(|state| drop(reply.send(*state))))).unwrap();
            answer
        });
        let Ok(Ask::Run(job)) = rx.recv() else { panic!("expected a job") };
        job(&mut 7);
        drop(rx);
        assert_eq!([served.recv(), unread.recv()], [Ok(7), Err(RecvError::Disconnected)]);
    };
    assert_eq!(
        finish("causal protocol main { each { c -> s: Run; s -> c: Done; } }", story),
        Ok(())
    );
}

#[test]
fn a_cancelled_call_whose_request_is_not_known_leaves_no_verdict() {
    let text = "causal protocol main { each { c -> s: Vec; s -> c: u32; } }";
    let error = finish(text, |session| drop(cancel_a_hidden_call(session))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_says(&error, &["was cancelled, and its request is not known", file!()]);
}

fn cancel_a_hidden_call(session: &Session) -> impl FnOnce() -> bool + use<> {
    let (tx, rx) = session.unbounded("c", "s").unwrap();
    let (reply, answer) = tx.reply_channel::<u32>();
    tx.send(vec![reply]).unwrap();
    drop((answer, rx.recv()));
    move || tx.send(Vec::new()).is_ok() && rx.recv().is_ok()
}

#[test]
fn the_request_after_such_a_call_is_no_violation() {
    let text = "causal protocol main { repeat { c -> s: Vec; s -> c: u32; } }";
    let error = finish(text, |session| assert!(!cancel_a_hidden_call(session)())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn a_reply_channel_inside_a_result_belongs_to_its_request() {
    let story = |session: &Session| {
        let (tx, rx) = session.unbounded("c", "s").unwrap();
        let (reply, answer) = tx.reply_channel::<u32>();
        tx.send(Ok::<_, ()>(reply)).unwrap();
        drop((answer, rx.recv()));
    };
    assert_eq!(finish("causal protocol main { each { c -> s: Ok; s -> c: u32; } }", story), Ok(()));
}

#[test]
fn a_closure_that_does_not_hold_the_new_reply_channel_gives_no_wrong_verdict() {
    let text = "causal protocol main {
        par { repeat { c -> s: Run; } } and { each { c -> s: Get; s -> c: u32; } }
    }";
    for is_answered in [true, false] {
        let story = |session: &Session| {
            let (tx, rx) = open(session, "c", "s");
            let (reply, answer) = tx.reply_channel();
            tx.send(Ask::Run(Box::new(|_| {}))).unwrap();
            tx.send(Ask::Get(1, reply)).unwrap();
            let (_job, (_, reply)) = (rx.recv(), next(&rx));
            if is_answered {
                reply.send(7).unwrap();
                assert_eq!(answer.recv(), Ok(7));
            } else {
                drop((answer, reply));
            }
        };
        assert_eq!(finish(text, story), Ok(()));
    }
}

#[test]
fn pairs_reply_channels_and_closures_are_messages() {
    let (tx, _rx) = Session::unchecked().build().unwrap().unbounded::<u8>("c", "s").unwrap();
    let job: Box<dyn FnOnce() + Send> = Box::new(|| {});
    let pair = (crate::Msg::X(4), tx.reply_channel::<u8>().0);
    assert_eq!([pair.label(), pair.1.label(), job.label()], ["X", "ReplySender", "Fn"]);
    assert_eq!(pair.value(), Some(4.into()));
}

#[test]
fn a_call_makes_one_allocation_at_most() {
    let session = Session::builder(&Protocol::parse(CALLS[0]).unwrap()).build().unwrap();
    let (tx, rx) = open(&session, "c", "s");
    let four = |_| {
        let answers = [0, 1, 2, 3].map(|id| ask(&tx, id));
        (0..4).for_each(|id| next(&rx).1.send(id).unwrap());
        assert!(answers.into_iter().map(|answer| answer.recv().unwrap()).eq(0..4));
    };
    (0..2).for_each(four);
    assert_eq!(allocation_counter::measure(|| (0..10).for_each(four)).count_total, 30);
}

#[test]
fn the_ends_in_an_unread_message_are_not_blamed_for_a_panic() {
    let session = Session::unchecked().build().unwrap();
    let (tx, inbox) = session.channel::<Vec<Sender<u8>>>("client", "server", 1).unwrap();
    tx.send(vec![session.channel("audit", "client", 1).unwrap().0]).unwrap();
    assert!(std::thread::spawn(move || panic!("planted, holding {inbox:?}")).join().is_err());
    assert_says(&session.finish().unwrap_err(), &["played server panicked"]);
    session.forgive_panic("server");
    session.finish().unwrap();
}
