//! Sessions and channels, on real threads.

mod deadlock;
mod failures;
mod flavours;
mod messages;
mod random;
#[path = "../support/random_protocol.rs"]
mod random_protocol;
mod select;
mod violations;

use protoll_monitor::{Error, Message, Protocol, RecvError, SendError, Session, SessionBuilder};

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
