//! `finish` and `verdict` vouch only for what was checked.

use protoll_monitor::property::{hml::Hml, lock_order::LockOrderMonitor, ltl::Ltl, timed::Effect};
use protoll_monitor::trace::{Event, Op};
use protoll_monitor::{Checker, ErrorKind, Policy, Protocol, Session, Verdict};

fn inline_and_outline<C: Checker + 'static>(checker: impl Fn() -> C) -> [Session; 2] {
    let builder = || Session::unchecked().policy(Policy::Report).on_error(|_| {});
    [builder().inline(checker()), builder().outline(checker())].map(|it| it.build().unwrap())
}

#[test]
fn a_lock_reversal_after_a_first_finish_fails_the_second() {
    for session in inline_and_outline(LockOrderMonitor::new) {
        let nest = |by, locks: [&'static str; 2]| {
            locks
                .iter()
                .for_each(|&lock| session.emit(Op::acquire(by, lock, false, false)).unwrap());
            locks.iter().for_each(|&lock| session.emit(Op::release(by, lock, false)).unwrap());
        };
        nest("p", ["a", "b"]);
        session.finish().unwrap();
        nest("q", ["a", "b"]);
        session.finish().unwrap();
        nest("r", ["b", "a"]);
        assert_eq!(session.verdict(), Verdict::Violated);
        assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Violation);
    }
}

#[test]
fn what_is_owed_after_a_first_finish_fails_the_second_and_the_verdict() {
    let ltl = Ltl::parse("served: G (asked -> F done);").unwrap();
    for session in inline_and_outline(|| ltl.monitor()) {
        session.finish().unwrap();
        session.set("asked").unwrap();
        assert_eq!(session.verdict(), Verdict::Pending);
        assert_eq!(session.finish().unwrap_err().kind(), ErrorKind::Unfinished);
        assert_eq!(session.verdict(), Verdict::Violated);
    }
    let protocol = Protocol::parse("protocol main { repeat { a -> b: X; } }").unwrap();
    let mut replay = protocol.monitor().build().unwrap();
    assert_eq!(replay.finish(), Verdict::Satisfied);
    assert!(replay.step(&Event::new(Op::send("a", "b", Some("X".into()), None))).is_continue());
    assert_eq!(replay.finish(), Verdict::Violated);
}

#[test]
fn no_deadline_runs_after_finish() {
    let effect = Effect::parse("t < 300 : ({Tick}#t)*").unwrap();
    let sessions = inline_and_outline(|| effect.monitor().unwrap());
    // On a machine so busy that the deadline came first, there is nothing to see.
    let finished: Vec<_> = sessions.iter().filter(|session| session.finish().is_ok()).collect();
    std::thread::sleep(std::time::Duration::from_millis(400));
    assert!(finished.iter().all(|session| session.finish().is_ok()));
}

#[test]
fn a_script_whose_thread_never_started_vouches_for_nothing() {
    let hml = Hml::parse("with pay:out() check ff.").unwrap();
    for session in inline_and_outline(|| hml.monitor()) {
        session.emit(Op::spawn("main", "till", Some("pay:otu".into()), vec![])).unwrap();
        assert!(session.finish().unwrap_err().to_string().contains("pay:otu/0"));
        assert_eq!(session.verdict(), Verdict::Unknown);
    }
}
