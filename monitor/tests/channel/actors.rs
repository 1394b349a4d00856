//! The example of tokio actors, and its faulty twins, on both kinds of runtime.

#[path = "../../examples/actors.rs"]
#[allow(dead_code, reason = "its `main` is not called")]
mod example;

use crate::assert_says;
use example::{Fault, run};
use protoll_monitor::ErrorKind;
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};

fn on_both_runtimes(test: impl Fn(Runtime) + Sync) {
    std::thread::scope(|scope| {
        for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
            let (test, runtime) = (&test, builder.enable_time().build().unwrap());
            scope.spawn(move || test(runtime));
        }
    });
}

fn is_reported(fault: Fault, kind: ErrorKind, parts: &[&str]) {
    on_both_runtimes(|runtime| {
        let (reports, mut heard) = tokio::sync::mpsc::unbounded_channel();
        runtime.spawn(run(100, fault, move |error| _ = reports.send(error.clone())));
        let error = runtime.block_on(heard.recv()).unwrap();
        assert_eq!(error.kind(), kind);
        assert_says(&error, parts);
        assert!(error.call_site().unwrap().file().ends_with("actors.rs"));
    });
}

#[test]
fn the_correct_shop_raises_no_alarm() {
    on_both_runtimes(|runtime| {
        let served = runtime.block_on(run(640, Fault::None, |error| panic!("{error}")));
        assert_eq!(served.unwrap(), 4 * 630);
    });
}

#[test]
fn a_dropped_reply_is_named() {
    is_reported(Fault::DroppedReply, ErrorKind::Unfinished, &["shop never answered client["]);
}

#[test]
fn a_cycle_of_full_mailboxes_is_named() {
    let waits = [
        "shop waits for room in the mailbox of store",
        "store waits for room in the mailbox of shop",
    ];
    is_reported(Fault::FullMailboxes, ErrorKind::Deadlock, &waits);
}

#[test]
fn a_cycle_of_calls_is_named() {
    let waits =
        ["shop waits for a reply from store, at ", "store waits for a reply from shop, at "];
    is_reported(Fault::CallBack, ErrorKind::Deadlock, &waits);
}

#[test]
fn a_cycle_that_a_timeout_breaks_fails_nothing() {
    on_both_runtimes(|runtime| {
        let fault = Fault::CallBackWithin(Duration::from_secs(5));
        let suspected =
            |error: &protoll_monitor::Error| assert_says(error, &["suspected deadlock"]);
        assert_eq!(runtime.block_on(run(10, fault, suspected)).unwrap(), 40);
    });
}
