//! Tasks, polled by hand.

use crate::{Task, assert_says, builder, detecting, eventually, listening, open, stuck};
use protoll_monitor::{Message, RecvError, ReplySender};
use std::time::{Duration, Instant};

#[test]
fn a_suspected_cycle_fails_its_calls_only_if_asked_to() {
    for fails in [false, true] {
        let (session, heard) =
            listening(if fails { builder().fail_suspected_deadlocks() } else { builder() });
        let [ab, ba] = [("a", "b"), ("b", "a")]
            .map(|(from, to)| session.reply_channel::<u8>(from, to).unwrap());
        let (a, b) = (Task::new(), Task::new());
        let (mut a_waits, mut b_waits) = (a.begin(ba.1), b.begin(ab.1));
        let error = heard.recv().unwrap();
        assert_says(&error, &["a waits for a reply from b", "b waits for a reply from a"]);
        if fails {
            let stopped = || Some(Err(RecvError::Stopped(error.clone())));
            assert_eq!([a.poll(&mut a_waits), b.poll(&mut b_waits)], [stopped(), stopped()]);
            assert_eq!(session.finish(), Err(error));
        } else {
            // As a timeout does.
            drop(a_waits);
            assert_eq!((b.poll(&mut b_waits), session.finish()), (None, Ok(())));
        }
    }
}

#[test]
fn actors_are_in_a_cycle_although_they_share_a_role_and_listen_for_a_shutdown() {
    let session = detecting();
    let [left, right] = ["left", "right"].map(|role| session.mailbox::<u8>(role, 1).unwrap());
    let [to_left, to_right] = [&left, &right].map(|(mailbox, _)| mailbox.sender("client").unwrap());
    let stops = ["left", "right"].map(|role| open(&session, "client", role, 1));
    let (tasks, mut waits) = ([Task::new(), Task::new()], Vec::new());
    // The calling thread is a client too, and is not stuck.
    let own = [to_left.clone(), to_right.clone()];
    let client = Task::new();
    for (index, (inbox, peer)) in
        [(&left.1, &to_right), (&right.1, &to_left)].into_iter().enumerate()
    {
        client.run(own[index].send_async(0)).unwrap();
        tasks[index].run(inbox.recv_async()).unwrap();
        client.run(own[index].send_async(0)).unwrap();
        waits.push((tasks[index].begin(stops[index].1.recv_async()), peer));
    }
    // A call that does not wait is its executor's, for all that the detector can tell.
    assert!(to_left.try_send(0).is_err());
    let _first = tasks[0].begin(waits[0].1.send_async(1));
    assert_eq!(stuck(&session, 3), "");
    let _second = tasks[1].begin(waits[1].1.send_async(1));
    let parts = [
        "client waits for room in the mailbox of right",
        "and also plays left",
        "and also plays right",
    ];
    assert_says(&session.finish().unwrap_err(), &parts);
}

#[test]
fn a_parked_reply_is_stuck_once_its_server_idles() {
    let session = detecting();
    let (mailbox, inbox) = session.mailbox::<u8>("server", 1).unwrap();
    let (_switch, shutdown) = open(&session, "main", "server", 1);
    let (calls, client, server) = (mailbox.sender("client").unwrap(), Task::new(), Task::new());
    let (_parked, answer) = calls.reply_channel::<u8>();
    client.run(calls.send_async(0)).unwrap();
    let _answer = client.begin(answer);
    server.run(inbox.recv_async()).unwrap();
    assert_eq!(stuck(&session, 1), "");
    let _idle = (server.begin(inbox.recv_async()), server.begin(shutdown.recv_async()));
    assert_eq!(stuck(&session, 3), "client server");
}

#[test]
fn a_request_that_is_passed_on_waits_for_whoever_has_it_now() {
    #[derive(Message)]
    struct Ask(ReplySender<u8>);
    let session = detecting();
    let [(calls, front), (jobs, back)] = [("client", "front"), ("front", "worker")]
        .map(|(from, to)| session.channel(from, to, 1).unwrap());
    let [client, dispatcher, worker] = [(); 3].map(|()| Task::new());
    let (reply, answer) = calls.reply_channel();
    client.run(calls.send_async(Ask(reply))).unwrap();
    let _answer = client.begin(answer);
    let request = dispatcher.run(front.recv_async()).unwrap();
    dispatcher.run(jobs.send_async(request)).unwrap();
    let _idle = dispatcher.begin(front.recv_async());
    let _in_hand = worker.run(back.recv_async()).unwrap();
    assert_eq!(stuck(&session, 2), "");
    assert_says(&session.waits(), &["client waits for a reply from worker"]);
    let _parked = worker.begin(back.recv_async());
    assert_eq!(stuck(&session, 3), "client front worker");
}

#[test]
fn an_idle_server_is_not_stuck_while_another_task_may_keep_its_mailbox() {
    let session = detecting();
    let (mailbox, inbox) = session.mailbox::<u8>("server", 1).unwrap();
    let (main, server) = (Task::new(), Task::new());
    main.run(mailbox.sender("client").unwrap().send_async(0)).unwrap();
    server.run(inbox.recv_async()).unwrap();
    let _idle = server.begin(inbox.recv_async());
    assert_eq!((stuck(&session, 1), session.finish()), (String::new(), Ok(())));
}

#[test]
fn a_collector_that_keeps_the_only_mailbox_is_stuck() {
    // A thread of its own, on which no other task has run.
    let collect = || {
        let (session, collector) = (detecting(), Task::new());
        let (mailbox, inbox) = session.mailbox::<u8>("collector", 1).unwrap();
        let sender = mailbox.sender("worker").unwrap();
        std::thread::scope(|scope| scope.spawn(|| Task::new().run(sender.send_async(0))).join())
            .unwrap()
            .unwrap();
        collector.run(inbox.recv_async()).unwrap();
        let _waits = collector.begin(inbox.recv_async());
        assert_eq!(stuck(&session, 1), "");
        drop(sender);
        assert_says(&session.finish().unwrap_err(), &["collector waits to receive", "drop it"]);
    };
    std::thread::spawn(collect).join().unwrap();
}

#[test]
fn the_grace_period_starts_when_the_last_hope_goes_and_a_later_waiter_is_no_news() {
    let grace = Duration::from_millis(100);
    let (session, heard) = listening(builder().deadlock_grace(grace));
    let (tx, rx) = open(&session, "a", "b", 1);
    let (last, _idle) = (tx.clone(), Task::new().begin(rx.recv_async()));
    std::thread::sleep(2 * grace);
    let gone = Instant::now();
    drop(last);
    assert_says(&heard.recv().unwrap(), &["for 100ms"]);
    assert!(gone.elapsed() >= grace * 3 / 4);
    let elsewhere = || Task::new().begin(rx.recv_async());
    let _second = std::thread::scope(|scope| scope.spawn(elsewhere).join().unwrap());
    eventually(&session, |waits| waits.iter().all(|wait| wait.is_stuck).then_some(()));
    assert!(session.finish().is_err() && heard.try_recv().is_err());
}

#[test]
fn a_woken_future_that_is_not_polled_is_stuck_only_if_it_holds_somebody_up() {
    let session = detecting();
    let (tx, rx) = open(&session, "a", "b", 1);
    let (a, b) = (Task::new(), Task::new());
    a.run(tx.send_async(0)).unwrap();
    let mut forgotten = a.begin(tx.send_async(1));
    b.run(rx.recv_async()).unwrap();
    assert_eq!(stuck(&session, 1), "");
    // The room is the forgotten future's.
    let _next = a.begin(tx.send_async(2));
    assert_eq!(stuck(&session, 2), "a");
    assert_says(&session.waits(), &["woken, but its future is not polled"]);
    assert!(a.poll(&mut forgotten).is_some());
    assert_eq!(stuck(&session, 1), "");
}

#[test]
fn a_busy_worker_that_keeps_a_receive_on_a_shutdown_channel_is_not_stuck() {
    let session = detecting();
    let ((jobs, inbox), (_done, results)) =
        (open(&session, "boss", "worker", 1), open(&session, "worker", "boss", 1));
    let (_switch, shutdown) = open(&session, "main", "worker", 1);
    let (boss, worker) = (Task::new(), Task::new());
    let (_kept, mut job) = (worker.begin(shutdown.recv_async()), worker.begin(inbox.recv_async()));
    let (hello, _rest) = open(&session, "main", "log", 1);
    boss.run(hello.send_async(0)).and(boss.run(jobs.send_async(0))).unwrap();
    let _result = boss.begin(results.recv_async());
    assert!(worker.poll(&mut job).is_some());
    assert_eq!(stuck(&session, 2), "");
    let _next = worker.begin(inbox.recv_async());
    assert_eq!(stuck(&session, 3), "boss worker");
}
