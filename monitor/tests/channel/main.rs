//! Sessions and channels, on real threads.

mod actors;
mod calls;
mod continuing;
#[path = "../support/custom.rs"]
mod custom;
mod failures;
mod flavours;
mod mailbox;
mod messages;
mod mixed;
mod model;
mod permits;
mod random;
#[path = "../support/random_protocol.rs"]
mod random_protocol;
mod recording;
mod roles;
mod select;
mod tasks;
mod timers;
mod values;
mod violations;

use protoll_monitor::trace::{Event, Reader};
use protoll_monitor::{Error, Message, Protocol, RecvError, SendError, Session, SessionBuilder};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, Wake, Waker};

#[derive(Clone, Copy, Debug, PartialEq, Message)]
enum Msg {
    X(u32),
    Y(u32),
}

/// A session whose `main` has this body.
fn builder(body: &str) -> SessionBuilder {
    Session::builder(
        &Protocol::parse_named("test.protocol", &format!("protocol main {{\n{body}\n}}")).unwrap(),
    )
}

fn session(body: &str) -> Session {
    builder(body).build().unwrap()
}

#[track_caller]
fn stopped_send<T>(result: Result<(), SendError<T>>) -> Error {
    let Err(SendError::Stopped(_, error)) = result else {
        panic!("expected the monitor to stop the send: {result:?}")
    };
    error
}

#[track_caller]
fn stopped_recv<T: std::fmt::Debug>(result: Result<T, RecvError>) -> Error {
    let Err(RecvError::Stopped(error)) = result else {
        panic!("expected the monitor to stop the receive: {result:?}")
    };
    error
}

#[track_caller]
fn assert_says(error: &Error, parts: &[&str]) {
    for part in parts {
        assert!(error.to_string().contains(part), "{part:?} is not in{error:?}");
    }
}

/// Runs the test `name` again in a process of its own, where [`child_role`] gives `role`.
fn child(name: &str, role: &str) -> std::process::Command {
    // Under an emulator, the child needs the emulator too.
    let ours = format!("CARGO_TARGET_{}_", std::env::consts::ARCH.to_uppercase());
    let runner =
        std::env::vars().find(|(key, _)| key.starts_with(&ours) && key.ends_with("_RUNNER"));
    let runner = runner.iter().flat_map(|(_, runner)| runner.split_whitespace().map(Into::into));
    let mut words = runner.chain([std::env::current_exe().unwrap()]);
    let mut command = std::process::Command::new(words.next().unwrap());
    command.args(words);
    command.args([name, "--exact", "--nocapture", "--test-threads=1"]).env("PROTOLL_CHILD", role);
    command
}

/// What [`child`] asked of this process, if it is one.
fn child_role() -> Option<String> {
    std::env::var("PROTOLL_CHILD").ok()
}

/// A waker that counts.
#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wakes {
    fn is_woken(&self) -> bool {
        self.0.load(Ordering::SeqCst) > 0
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

/// A future that is polled by hand.
struct Task<F>(F, Arc<Wakes>);

impl<F: Future + Unpin> Task<F> {
    fn new(future: F) -> Self {
        Task(future, Arc::default())
    }

    /// Polls it once, and asserts that it must wait.
    #[track_caller]
    fn waiting(future: F) -> Self {
        let mut task = Task::new(future);
        assert!(task.poll().is_none());
        task
    }

    fn poll(&mut self) -> Option<F::Output> {
        let waker = Waker::from(self.1.clone());
        match Pin::new(&mut self.0).poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => Some(output),
            Poll::Pending => None,
        }
    }

    /// Whether it has been woken since this was last asked.
    fn is_woken(&self) -> bool {
        self.1.0.swap(0, Ordering::SeqCst) > 0
    }

    /// Polls it whenever it is woken, until it is done.
    fn finish(mut self) -> F::Output {
        loop {
            if let Some(output) = self.poll() {
                return output;
            }
            while !self.is_woken() {
                std::thread::yield_now();
            }
        }
    }
}

/// The events of a trace file, which must end with a whole line.
fn events(path: &std::path::Path) -> Vec<Event<'static>> {
    let bytes = std::fs::read(path).unwrap();
    let mut reader = Reader::new("trace", &bytes[..]);
    let events = std::iter::from_fn(|| reader.read().unwrap().map(Event::into_owned)).collect();
    assert!(bytes.ends_with(b"\n"));
    events
}
