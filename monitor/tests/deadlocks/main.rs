//! Deadlock detection: what it finds, and what it must leave alone.
//!
//! The grace period is mostly zero, so no test depends on the machine's speed. Each waits until the calls
//! that it has started are all waiting, and then asks which are stuck.

mod channels;
mod locks;
mod random;
mod simulator;
mod tasks;

use protoll_monitor::{Error, Receiver, Sender, Session, SessionBuilder, Waits};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

fn builder() -> SessionBuilder {
    Session::unchecked().detect_deadlocks().deadlock_grace(Duration::ZERO).on_error(|_| {})
}

fn detecting() -> Session {
    builder().build().unwrap()
}

fn listening(builder: SessionBuilder) -> (Session, mpsc::Receiver<Error>) {
    let (reports, heard) = mpsc::channel();
    (builder.on_error(move |error| _ = reports.send(error.clone())).build().unwrap(), heard)
}

fn open(session: &Session, from: &str, to: &str, capacity: usize) -> (Sender<u8>, Receiver<u8>) {
    session.channel(from, to, capacity).unwrap()
}

/// Waits until `look` finds something in the session's waits.
#[track_caller]
fn eventually<T>(session: &Session, mut look: impl FnMut(&Waits) -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        let waits = session.waits();
        if let Some(found) = look(&waits) {
            return found;
        }
        if start.elapsed() > Duration::from_secs(60) {
            // A panic would wait for the scoped threads that are stuck.
            let _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("gave up at {}:\n{waits}\n", std::panic::Location::caller()).as_bytes(),
            );
            std::process::abort();
        }
        thread::sleep(Duration::from_micros(200));
    }
}

fn stuck_among(waits: &Waits) -> Vec<String> {
    let mut stuck =
        Vec::from_iter(waits.iter().filter(|it| it.is_stuck).map(|it| it.who.to_string()));
    stuck.sort();
    stuck.dedup();
    stuck
}

/// Who is stuck once `count` calls wait, in alphabetical order.
#[track_caller]
fn stuck(session: &Session, count: usize) -> String {
    eventually(session, |waits| (waits.len() == count).then(|| stuck_among(waits).join(" ")))
}

#[track_caller]
fn assert_says(text: &impl ToString, parts: &[&str]) {
    let text = text.to_string();
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in\n{text}"));
}

struct Flag(AtomicBool, Thread);

impl Wake for Flag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
        self.1.unpark();
    }
}

/// A task, whose futures are polled by hand.
struct Task(Arc<Flag>);

impl Task {
    fn new() -> Task {
        Task(Arc::new(Flag(true.into(), thread::current())))
    }

    fn is_woken(&self) -> bool {
        self.0.0.load(Ordering::SeqCst)
    }

    fn poll<F: Future + Unpin>(&self, future: &mut F) -> Option<F::Output> {
        self.0.0.store(false, Ordering::SeqCst);
        let waker = Waker::from(self.0.clone());
        match Pin::new(future).poll(&mut Context::from_waker(&waker)) {
            std::task::Poll::Ready(output) => Some(output),
            std::task::Poll::Pending => None,
        }
    }

    /// Polls a future that must wait.
    #[track_caller]
    fn begin<F: Future + Unpin>(&self, mut future: F) -> F {
        assert!(self.poll(&mut future).is_none());
        future
    }

    fn run<F: Future>(&self, future: F) -> F::Output {
        let mut future = std::pin::pin!(future);
        loop {
            if let Some(output) = self.poll(&mut future) {
                return output;
            }
            while !self.is_woken() {
                thread::park();
            }
        }
    }
}
