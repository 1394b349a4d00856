//! Every example gives its answer, and the monitor stops its faulty twin, under any schedule.
#![allow(dead_code, reason = "the examples' `main`s are not called")]

#[path = "../examples/go_fish.rs"]
mod go_fish;
#[path = "../examples/job_pool.rs"]
mod job_pool;
#[path = "../examples/producer_consumer.rs"]
mod producer_consumer;
#[path = "../examples/request_server.rs"]
mod request_server;
#[path = "../examples/ring.rs"]
mod ring;
#[path = "../examples/star.rs"]
mod star;
#[path = "../examples/tic_tac_toe.rs"]
mod tic_tac_toe;
#[path = "../examples/two_buyer.rs"]
mod two_buyer;

use protoll_monitor::{Error, ErrorKind};
use std::fmt::Debug;

type Run<T> = fn(bool) -> Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Runs both twins several times, to meet several schedules.
#[track_caller]
fn twins<T: Debug + PartialEq>(run: Run<T>, answer: T, kind: ErrorKind, report: &[&str]) {
    // A deadlock takes its grace period each time.
    for _ in 0..if kind == ErrorKind::Deadlock { 2 } else { 20 } {
        assert_eq!(run(false).unwrap(), answer);
        let error = run(true).unwrap_err().downcast::<Error>().unwrap();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(report.iter().all(|part| error.to_string().contains(part)), "{error}");
    }
}

#[test]
fn bob_may_not_accept_before_he_has_heard_from_alice() {
    let report = ["bob may not send Accept to seller", "two_buyer.rs:", "two_buyer.protocol:"];
    twins(two_buyer::run, Some("Tuesday"), ErrorKind::Violation, &report);
}

#[test]
fn a_dropped_stream_is_not_a_closed_one() {
    let report = ["consumer may not send Total", "producer may close"];
    twins(producer_consumer::run, 500_500, ErrorKind::Violation, &report);
}

#[test]
fn a_request_gets_only_one_answer() {
    let report = ["server may not send Quotient([2,_]) to client", "in the conversation id = 2"];
    let quotients = vec![Some(30), Some(20), None, Some(12), Some(10)];
    twins(request_server::run, quotients, ErrorKind::Violation, &report);
}

#[test]
fn a_worker_that_holds_a_job_may_not_be_stopped() {
    let report = ["boss may not send Stop to worker[", "boss may receive Done from worker["];
    twins(job_pool::run, 4324, ErrorKind::Violation, &report);
}

#[test]
fn a_ring_in_which_everyone_receives_first_is_a_deadlock() {
    twins(ring::run, 30, ErrorKind::Deadlock, &["master", "worker[0]", "worker[1]", "worker[2]"]);
}

#[test]
fn a_round_of_the_star_may_not_start_before_the_last_has_ended() {
    twins(star::run, 2870, ErrorKind::Violation, &["master may not send Task to worker[0]"]);
}

#[test]
fn a_player_who_is_told_to_go_fish_must_draw() {
    let report = ["may not send Turn", "may send Draw to dealer"];
    twins(go_fish::run, vec![3, 2, 3], ErrorKind::Violation, &report);
}

#[test]
fn the_winner_of_tic_tac_toe_may_not_close_before_the_last_move_is_received() {
    let report = ["alice may not close its channel to bob", "bob may receive Move"];
    twins(tic_tac_toe::run, Some('x'), ErrorKind::Violation, &report);
}
