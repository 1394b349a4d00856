//! Locks, counted loops and memory, in the dialect of Godel2.

use super::verify;
use protoll_monitor::analysis::migo::FaultKind::{Stuck, UnlockOfFree};

#[test]
fn locks_keep_the_rules_of_go() {
    for (main, other, fault) in [
        ("lock a; lock b; unlock a; unlock b;", "lock a; lock b; unlock b; unlock a;", None),
        ("lock a; lock b; unlock a; unlock b;", "lock b; lock a; unlock b; unlock a;", Some(Stuck)),
        ("lock a; lock a;", "tau;", Some(Stuck)),
        ("rlock b; rlock b; runlock b; runlock b;", "rlock b; runlock b;", None),
        // The writer waits for the first read, and so holds up the second.
        ("rlock b; rlock b; runlock b; runlock b;", "lock b; unlock b;", Some(Stuck)),
        // A lock has no owner.
        ("lock a; send c;", "recv c; unlock a;", None),
        ("lock a;", "unlock a;", Some(UnlockOfFree)),
        ("rlock b; unlock b;", "tau;", Some(UnlockOfFree)),
        ("lock b; runlock b;", "tau;", Some(UnlockOfFree)),
        ("lock a; send c; unlock a;", "lock a; unlock a; recv c;", Some(Stuck)),
    ] {
        let report = verify(&format!(
            "def main(): letsync a mutex; letsync b rwmutex; let c = newchan t, 0;
                 spawn other(a, b, c); {main}
             def other(a, b, c): {other}"
        ));
        let found = report.faults.first().map(|fault| fault.kind);
        assert!(report.complete && found == fault, "{main} | {other}\n{report}");
    }
}

#[test]
fn a_counted_loop_is_a_free_choice_and_memory_does_nothing() {
    let text = "def main(): letmem x; letsync m mutex; call loop(x, m);
        def loop(x, m): ifFor (int i = 2; (i > 0); i--) then
            lock m; read x; write undeclared; unlock m; call loop(x, m);
        else tau; endif;";
    let report = verify(text);
    assert_eq!((report.live, report.safe), (Some(true), Some(true)));
    assert!(report.to_string().contains("data races are not checked"));
    let fault = &verify(&text.replace("unlock m;", "")).faults[0];
    assert_eq!(fault.message, "`main` waits for ever to lock `m`");
}
