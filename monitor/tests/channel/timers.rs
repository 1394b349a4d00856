//! `after`, `at`, `tick` and `never`.

use crate::{Msg, Task};
use protoll_monitor::{Receiver, Session, after, at, never, select, tick};
use std::time::{Duration, Instant};

const MOMENT: Duration = Duration::from_millis(2);

#[test]
fn a_timer_delivers_its_time_once_and_not_before() {
    let when = Instant::now() + MOMENT;
    let timer = at(when);
    assert_eq!((timer.recv(), Instant::now() >= when), (Ok(when), true));
    assert!(timer.is_empty() && timer.recv_timeout(MOMENT).unwrap_err().is_timeout());
    assert!(after(Duration::MAX).try_recv().unwrap_err().is_empty());
}

#[test]
fn a_ticker_serves_threads_and_tasks() {
    let ticker = tick(MOMENT);
    let times =
        [ticker.recv(), Task::new(ticker.recv_async()).finish(), ticker.recv()].map(Result::unwrap);
    assert!(times.windows(2).all(|pair| pair[1] - pair[0] >= MOMENT));
}

#[test]
fn timers_in_a_select_are_no_actions_and_no_deadlock() {
    let session = Session::unchecked().detect_deadlocks().same_thread(["a", "b"]).build().unwrap();
    let (_tx, rx) = session.channel::<Msg>("a", "b", 0).unwrap();
    let off: Option<&Receiver<Msg>> = std::hint::black_box(None);
    let timed_out = select! {
        recv(rx) -> _ => false,
        recv(off.unwrap_or(&never())) -> _ => false,
        recv(after(MOMENT)) -> _ => true,
    };
    assert_eq!((timed_out, session.checked(), session.finish()), (true, 0, Ok(())));
}
