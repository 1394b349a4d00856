//! Other libraries' channels, and tracing, on the kernels that protoll's engines are priced on.
//!
//! `plan.toml` adds the engines. Every library waits as it does by itself.

use protoll::Bench;
use std::process::ExitCode;

fn main() -> ExitCode {
    // Each event is formatted as for a log, and then thrown away, so that no disk is timed.
    tracing_subscriber::fmt().with_writer(std::io::sink).init();
    Bench::new()
        .channels("std", |_| {
            let (tx, rx) = std::sync::mpsc::sync_channel(1);
            (move |parcel| tx.send(parcel).is_ok(), move || rx.recv().ok())
        })
        .channels("flume", |_| {
            let (tx, rx) = flume::bounded(1);
            (move |parcel| tx.send(parcel).is_ok(), move || rx.recv().ok())
        })
        .channels("kanal", |_| {
            let (tx, rx) = kanal::bounded(1);
            (move |parcel| tx.send(parcel).is_ok(), move || rx.recv().ok())
        })
        .channels("crossbeam + tracing", |link| {
            let (tx, rx) = crossbeam_channel::bounded(1);
            let roles = || (link.from.to_owned(), link.to.to_owned());
            let (from, to) = roles();
            let send = move |parcel| {
                tracing::info!(from, to, "send");
                tx.send(parcel).is_ok()
            };
            let (from, to) = roles();
            (send, move || rx.recv().ok().inspect(|_| tracing::info!(from, to, "recv")))
        })
        .plan("plan.toml")
        .main()
}
