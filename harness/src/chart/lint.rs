//! The chart of a protocol's first fault.

use super::Chart;
use anyhow::Result;
use protoll_monitor::analysis::lint::{FaultKind, Report};
use std::path::Path;

pub fn draw(report: &Report, name: &str, path: &Path) -> Result<()> {
    let mut chart = Chart::default();
    let Some(fault) = report.faults.first() else {
        return chart.write(path, &format!("{name}: no fault to show"), &report.summary());
    };
    fault.run.iter().for_each(|event| chart.push(event));
    if !matches!(fault.kind, FaultKind::DeadBranch | FaultKind::Stuck) {
        chart.mark_last();
    }
    chart.write(path, &format!("{name}:{}", fault.line), &fault.message)
}
