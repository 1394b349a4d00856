//! `protoll locks`: streams a trace through the lock-order checker.

use super::judge::{Judged, TraceArgs};
use crate::io::Exit;
use anyhow::Result;
use protoll_monitor::property::lock_order::{Deadlock, LockOrderMonitor, Wait};

#[derive(serde::Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    judged: &'a Judged,
    deadlock: Option<Deadlock>,
    cycle: &'a [Wait],
}

pub fn run(args: TraceArgs) -> Result<Exit> {
    let mut locks = LockOrderMonitor::new();
    let judged = args.judge(&mut locks, false, false)?;
    let json = Json { judged: &judged, deadlock: locks.deadlock(), cycle: locks.cycle() };
    args.report(&judged, &json)
}
