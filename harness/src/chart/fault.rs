//! The chart of a report's first fault. With none it holds just the verdict, so that an old one never
//! stays.

use super::{Arrow, Chart, Shape, between};
use anyhow::Result;
use protoll_monitor::analysis::lint::{self, FaultKind};
use protoll_monitor::analysis::migo::{Fault, Report, Step, StepKind};
use std::collections::{HashMap, VecDeque};
use std::path::Path;

pub fn of_protocol(report: &lint::Report, name: &str, path: &Path) -> Result<()> {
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

/// For a MiGo type or a Go program.
pub fn of_program(report: &Report, summary: &str, name: &str, path: &Path) -> Result<()> {
    let mut chart = Chart::default();
    let Some(fault) = report.faults.first() else {
        return chart.write(path, &format!("{name}: no fault to show"), summary);
    };
    let partners = buffered_partners(fault);
    for (index, step) in fault.run.iter().enumerate() {
        if let Some((shape, text)) = describe(step, partners.get(&index).copied()) {
            chart.add(shape, &text, &place(step, fault));
        }
    }
    let line = format!("line {}", fault.line);
    chart.add(Shape::Local(fault.thread.clone()), &fault.statement, &line);
    chart.mark_last();
    for step in &fault.also_stuck {
        chart.add(Shape::Local(step.thread.clone()), &step.statement, &place(step, fault));
        chart.mark_last();
    }
    chart.write(path, &format!("{name}: {}", fault.message), summary)
}

/// The line of `step`, with its file if that is not the fault's.
fn place(step: &Step, fault: &Fault) -> String {
    let other = step.file.as_deref().filter(|_| step.file != fault.file);
    match other.and_then(|file| Path::new(file).file_name()) {
        Some(file) => format!("{}:{}", file.display(), step.line),
        None => format!("line {}", step.line),
    }
}

/// The row for `step`, if it has one. `other` is the thread at a buffered message's other end.
fn describe(step: &Step, other: Option<&str>) -> Option<(Shape, String)> {
    use StepKind::*;
    let (thread, label) = (&*step.thread, step.channel.clone().unwrap_or_default());
    let local = Shape::Local(step.thread.clone());
    Some(match (step.kind, step.partner.as_deref(), other) {
        (Spawn, Some(child), _) => (between(Arrow::Control, thread, child), "spawn ".into()),
        (Send, Some(to), _) => (between(Arrow::Sync, thread, to), label),
        (Send, None, Some(to)) => (between(Arrow::Send, thread, to), label),
        (Recv, None, Some(from)) => (between(Arrow::Recv, from, thread), "recv".into()),
        (Choice | Sync | Lock | Unlock, ..) => (local, step.statement.clone()),
        (Let, ..) | (_, Some(_), _) => return None,
        (kind, ..) => (local, format!("{kind:?} ").to_lowercase() + step.channel.as_ref()?),
    })
}

/// For the steps that send and receive a buffered message, the thread at its other end.
///
/// A chart pairs the messages between two threads in order, whatever their channel. So a message
/// that is received out of that order gets no partner, and is drawn as two boxes.
fn buffered_partners(fault: &Fault) -> HashMap<usize, &str> {
    let mut partners = HashMap::new();
    let mut buffers: HashMap<_, VecDeque<usize>> = HashMap::new();
    let mut last_paired = HashMap::new();
    for (index, step) in fault.run.iter().enumerate().filter(|(_, step)| step.partner.is_none()) {
        let buffer = buffers.entry(&step.channel).or_default();
        if step.kind == StepKind::Send {
            buffer.push_back(index);
        } else if step.kind == StepKind::Recv
            && let Some(send) = buffer.pop_front()
        {
            let (from, to) = (fault.run[send].thread.as_str(), step.thread.as_str());
            let last = last_paired.entry((from, to)).or_insert(send);
            if *last <= send {
                *last = send;
                partners.extend([(send, to), (index, from)]);
            }
        }
    }
    partners
}
