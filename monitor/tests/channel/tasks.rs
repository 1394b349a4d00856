//! Async ends: waking, cancelling, and cycles among tasks. The futures are polled by hand.

use crate::custom::custom;
use crate::{Msg, Task, builder, session, stopped_recv, stopped_send};
use protoll_monitor::{Policy, Select, Session};
use std::ops::ControlFlow;
use std::sync::mpsc;
use std::thread;

#[test]
fn a_dropped_receive_passes_its_wake_up_on() {
    for capacity in [1, 8, usize::MAX] {
        let (tx, rx) = session("stream a -> b: X;").channel("a", "b", capacity).unwrap();
        let [first, second, mut third] = [(); 3].map(|()| Task::waiting(rx.recv_async()));
        tx.send(Msg::X(1)).unwrap();
        // The first is parked, and so is woken beside the first in the line.
        assert!(first.is_woken() && second.is_woken() && !third.is_woken());
        drop((first, second));
        assert!(third.is_woken());
        assert_eq!(third.poll(), Some(Ok(Msg::X(1))));
    }
}

#[test]
fn a_dropped_send_on_a_buffered_channel_was_no_action() {
    let session = session("stream a -> b: X;");
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    tx.send(Msg::X(0)).unwrap();
    let wrong = Task::waiting(tx.send_async(Msg::Y(1)));
    let mut next = Task::waiting(tx.send_async(Msg::X(2)));
    assert_eq!(rx.recv(), Ok(Msg::X(0)));
    drop(wrong);
    assert!(next.is_woken() && next.poll() == Some(Ok(())));
    assert_eq!((rx.recv(), session.checked(), session.finish()), (Ok(Msg::X(2)), 4, Ok(())));
}

#[test]
fn at_a_rendezvous_the_receiver_commits() {
    let session = session("repeat { a <-> b: X; }");
    let (tx, rx) = session.channel("a", "b", 0).unwrap();
    let waiting = Task::waiting(rx.recv_async());
    assert!(tx.try_send(Msg::X(0)).unwrap_err().is_full());
    drop((Task::waiting(tx.send_async(Msg::X(1))), waiting));
    assert_eq!((rx.try_recv().is_err(), session.checked()), (true, 0));

    // One that a select has chosen is delivered although it is dropped.
    let (offer, mut select) = (Task::waiting(tx.send_async(Msg::X(2))), Select::new());
    select.recv(&rx);
    let chosen = select.select();
    drop(offer);
    assert_eq!((chosen.recv(&rx), session.checked()), (Ok(Msg::X(2)), 1));
}

#[test]
fn a_refused_offer_goes_back_with_its_own_call_site() {
    let session = builder("a <-> b: X;").policy(Policy::Refuse).build().unwrap();
    let (tx, rx) = session.channel("a", "b", 0).unwrap();
    let (line, wrong) = (line!(), Task::waiting(tx.send_async(Msg::Y(1))));
    let right = Task::waiting(tx.send_async(Msg::X(2)));
    assert_eq!(Task::new(rx.recv_async()).poll(), Some(Ok(Msg::X(2))));
    assert_eq!(stopped_send(wrong.finish()).call_site().unwrap().line(), line);
    assert_eq!((right.finish(), session.finish()), (Ok(()), Ok(())));
}

#[test]
fn a_task_meets_a_thread_that_selects() {
    let (tx, rx) = session("a <-> b: X;").channel("a", "b", 0).unwrap();
    let sender =
        thread::spawn(move || protoll_monitor::select! { send(tx, Msg::X(1)) -> sent => sent });
    assert_eq!(Task::new(rx.recv_async()).finish(), Ok(Msg::X(1)));
    sender.join().unwrap().unwrap();
}

#[test]
fn a_future_wakes_the_task_that_polled_it_last() {
    let (tx, rx) = session("a -> b: X;").channel("a", "b", 1).unwrap();
    let moved = Task::waiting(Task::waiting(rx.recv_async()).0);
    tx.send(Msg::X(1)).unwrap();
    assert!(moved.is_woken());
}

#[test]
fn a_violation_wakes_waiting_tasks() {
    let session = session("a -> b: X; b -> a: X;");
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    let (_reply, answer) = tx.reply_channel::<Msg>();
    let (receiving, calling) = (Task::waiting(rx.recv_async()), Task::waiting(answer));
    let error = stopped_send(tx.send(Msg::Y(0)));
    assert!(receiving.is_woken() && calling.is_woken());
    assert_eq!(
        [stopped_recv(receiving.finish()), stopped_recv(calling.finish())],
        [error.clone(), error]
    );
}

#[test]
fn a_full_outline_queue_suspends_the_task_and_not_its_thread() {
    let (permits, permitted) = mpsc::channel::<()>();
    // It takes an event only when it is let.
    let slow = custom(move |_| {
        let _ = permitted.recv();
        ControlFlow::Continue(())
    });
    let session = Session::unchecked().outline(slow).outline_capacity(2).build().unwrap();
    let (tx, rx) = session.unbounded("a", "b").unwrap();
    let mut sends = (0..5).map(|n| Task::new(tx.send_async(n)));
    let suspended = sends.find_map(|mut send| send.poll().is_none().then_some(send)).unwrap();
    let before = rx.len();
    drop(permits);
    suspended.finish().unwrap();
    assert_eq!((rx.len(), session.finish()), (before + 1, Ok(())));
}

#[cfg(feature = "stream")]
#[test]
fn a_receiver_is_a_stream() {
    use futures_core::Stream;
    let (tx, mut rx) = session("stream a -> b: X;").channel("a", "b", 2).unwrap();
    let next = std::future::poll_fn(|context| std::pin::Pin::new(&mut rx).poll_next(context));
    let mut next = Task::waiting(next);
    (0..2).for_each(|n| tx.send(Msg::X(n)).unwrap());
    assert!(next.is_woken());
    assert_eq!(
        [next.poll(), next.poll(), next.poll()],
        [Some(Some(Msg::X(0))), Some(Some(Msg::X(1))), None]
    );
    drop(tx);
    assert!(next.is_woken() && next.poll() == Some(None));
}

#[test]
fn tasks_are_woken_in_the_order_in_which_they_first_waited() {
    let (tx, rx) = Session::unchecked().build().unwrap().channel("a", "b", 4).unwrap();
    let [mut parked, mut first, second, mut third] =
        [(); 4].map(|()| Task::waiting(rx.recv_async()));
    assert!(first.poll().is_none() && parked.poll().is_none());
    drop(second);
    tx.send(1u8).unwrap();
    assert_eq!([parked.is_woken(), first.is_woken(), third.is_woken()], [true, true, false]);
    tx.send(2).unwrap();
    assert!(third.is_woken());
    assert_eq!([first.poll(), third.poll()], [Some(Ok(1)), Some(Ok(2))]);
}

#[test]
fn a_message_that_a_select_sent_to_a_cancelled_task_comes_first_or_is_dropped() {
    for is_read in [true, false] {
        let (tx, rx) = Session::unchecked().build().unwrap().channel("a", "b", 0).unwrap();
        let living = std::sync::Arc::new(1u8);
        thread::scope(|scope| {
            let send = || protoll_monitor::select! { send(tx, living.clone()) -> sent => sent };
            let sender = scope.spawn(send);
            let mut select = Select::new();
            select.recv(&rx);
            while select.try_ready().is_err() {
                thread::yield_now();
            }
            // The sender may be quick enough to deliver within this one poll.
            let early = Task::new(rx.recv_async()).poll();
            sender.join().unwrap().unwrap();
            if is_read {
                let _second = Task::waiting(tx.send_async(2.into()));
                assert!(early.into_iter().flatten().chain(rx.try_iter()).map(|n| *n).eq([1, 2]));
            }
        });
        drop(rx);
        assert_eq!(std::sync::Arc::strong_count(&living), 1);
    }
}

#[test]
fn a_task_that_never_has_to_wait_yields() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let session = Session::unchecked().build().unwrap();
    let [(a_tx, a), (b_tx, b), (_quiet, idle)] =
        ["a", "b", "c"].map(|from| session.unbounded("m", from).unwrap());
    (0..2000).for_each(|n| assert!(a_tx.send(n).is_ok() && b_tx.send(n).is_ok()));
    runtime.block_on(async {
        let other = tokio::spawn(async {});
        while !other.is_finished() {
            assert!(a.len() + b.len() > 3000);
            tokio::select! { _ = idle.recv_async() => {}, _ = a.recv_async() => {}, _ = b.recv_async() => {} }
        }
    });
}

#[test]
fn cancelling_sends_takes_no_memory() {
    let (tx, _rx) = Session::unchecked().build().unwrap().channel("a", "b", 1).unwrap();
    tx.send(0).unwrap();
    let used = allocation_counter::measure(|| {
        let mut sends: Vec<_> = (0..5000).map(|n| Task::waiting(tx.send_async(n))).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut sends);
    });
    assert_eq!(used.bytes_current, 0);
}

#[test]
fn a_session_can_have_every_call_yield_before_it_acts() {
    let session = crate::builder("a -> b: X;").yield_at_every_call().build().unwrap();
    let (tx, rx) = session.channel("a", "b", 1).unwrap();
    let mut send = Task::waiting(Box::pin(tx.send_async(Msg::X(1))));
    assert!(send.is_woken() && rx.is_empty());
    assert!(matches!(send.poll(), Some(Ok(()))));
    let mut recv = Task::waiting(Box::pin(rx.recv_async()));
    assert!(recv.is_woken() && recv.poll() == Some(Ok(Msg::X(1))));
}
