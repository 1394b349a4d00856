//! A worker that misses its deadline by falling silent, caught first by a watchdog and then by a
//! session.
//!
//!     cargo run -p protoll-monitor --example late_worker

use protoll_monitor::property::timed::{Effect, Watchdog};
use protoll_monitor::{Session, Verdict};
use std::{error::Error, sync::mpsc, thread};

const DEADLINE: &str = "t <= 200 : ({Request} . (Reply?)#t)*";

/// Answers two requests. On the third it waits for something that never comes, until it is told of
/// the missed deadline.
fn work(
    end_instant: impl Fn(&str),
    reports: mpsc::Receiver<String>,
) -> Result<String, mpsc::RecvError> {
    for _ in 0..2 {
        end_instant("Request");
        end_instant("Reply");
    }
    end_instant("Request");
    reports.recv()
}

fn on_its_own(effect: &Effect) -> Result<String, Box<dyn Error>> {
    let (alarm, reports) = mpsc::channel();
    let watchdog =
        Watchdog::start(effect.monitor()?, move |report| drop(alarm.send(report.into())))?;
    let end_instant = |signal: &str| {
        watchdog.emit(signal);
        let _ = watchdog.end_instant();
    };
    let report = thread::scope(|scope| scope.spawn(|| work(end_instant, reports)).join().unwrap())?;
    assert_eq!(watchdog.finish(), Verdict::Violated);
    Ok(report)
}

fn in_a_session(effect: &Effect) -> Result<String, Box<dyn Error>> {
    let (alarm, reports) = mpsc::channel();
    let session = Session::unchecked()
        .inline(effect.monitor()?)
        .on_error(move |error| drop(alarm.send(error.to_string())))
        .build()?;
    let end_instant = |signal: &str| drop(session.instant([signal]));
    let report = thread::scope(|scope| scope.spawn(|| work(end_instant, reports)).join().unwrap())?;
    assert!(session.finish().is_err());
    Ok(report)
}

/// Runs the worker both ways, and prints each report.
pub fn main() -> Result<(), Box<dyn Error>> {
    let effect = Effect::parse_named("deadline", DEADLINE)?;
    for report in [on_its_own(&effect)?, in_a_session(&effect)?] {
        assert!(report.contains("missed a deadline"), "{report}");
        println!("{report}\n");
    }
    Ok(())
}
