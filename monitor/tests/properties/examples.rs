//! Each property example gives its answer, and its faulty twin is caught.
#![allow(dead_code, reason = "most tests call an example's `run`, and not its `main`")]

#[path = "../../examples/late_worker.rs"]
mod late_worker;
#[path = "../../examples/lock_reversal.rs"]
mod lock_reversal;
#[path = "../../examples/token_server.rs"]
mod token_server;
#[path = "../../examples/two_clients.rs"]
mod two_clients;

#[test]
fn clients_that_do_not_take_turns_interleave() {
    assert_eq!(two_clients::run(false).unwrap(), 80);
    let report = two_clients::run(true).unwrap_err().to_string();
    assert!(report.starts_with("violation: `safe` with a = "), "{report}");
}

#[test]
fn reversed_locks_are_reported_under_any_schedule() {
    for _ in 0..20 {
        assert_eq!(lock_reversal::run(false).unwrap(), [75, 125]);
        let report = lock_reversal::run(true).unwrap_err().to_string();
        assert!(
            report.contains("alice holds savings") && report.contains("bob holds current"),
            "{report}"
        );
    }
}

#[test]
fn the_server_may_not_send_its_own_token() {
    assert_eq!(token_server::run(false).unwrap(), [8, 9, 10, 11]);
    let report = token_server::run(true).unwrap_err().to_string();
    assert!(report.contains("matches with Own = 7, Tok = 7: no"), "{report}");
}

#[test]
fn the_late_worker_is_caught() {
    late_worker::main().unwrap();
}
