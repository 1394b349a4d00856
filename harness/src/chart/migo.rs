//! The chart of the first fault of a MiGo type or a Go program. Its steps become the events that a
//! program would make.

use super::Chart;
use anyhow::Result;
use protoll_monitor::analysis::migo::{Fault, Report, Step, StepKind};
use protoll_monitor::trace::{Event, Op};
use std::collections::{HashMap, VecDeque};
use std::path::Path;

/// Draws the first fault. With none the chart holds just the verdict, so that an old one never stays.
pub fn draw(report: &Report, summary: &str, name: &str, path: &Path) -> Result<()> {
    let mut chart = Chart::default();
    let Some(fault) = report.faults.first() else {
        return chart.write(path, &format!("{name}: no fault to show"), summary);
    };
    let partners = buffered_partners(fault);
    for (index, step) in fault.run.iter().enumerate() {
        let at = place(step, fault);
        match event(step, partners.get(&index).copied()) {
            Some(op) => {
                let mut event = Event::new(op);
                event.at = Some(at.into());
                chart.push(&event);
            }
            None => match (step.kind, &step.channel, &step.partner) {
                (StepKind::Choice | StepKind::Sync | StepKind::Lock | StepKind::Unlock, ..) => {
                    chart.push_local(&step.thread, &step.statement, &at)
                }
                (StepKind::Let, ..) | (_, None, _) | (_, _, Some(_)) => {}
                (kind, Some(channel), None) => {
                    let text = format!("{kind:?}").to_lowercase() + " " + channel;
                    chart.push_local(&step.thread, &text, &at);
                }
            },
        }
    }
    chart.push_local(&fault.thread, &fault.statement, &format!("line {}", fault.line));
    chart.mark_last();
    for step in &fault.also_stuck {
        chart.push_local(&step.thread, &step.statement, &place(step, fault));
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

/// The arrow for `step`, if it has one. `other` is the thread at a buffered message's other end.
fn event<'a>(step: &'a Step, other: Option<&'a str>) -> Option<Op<'a>> {
    let (thread, label) = (step.thread.as_str(), step.channel.as_deref().map(Into::into));
    Some(match (step.kind, step.partner.as_deref()) {
        (StepKind::Spawn, Some(child)) => Op::spawn(thread, child, None, Vec::new()),
        (StepKind::Send, Some(to)) => Op::sync(thread, to, label, None),
        (StepKind::Send, None) => Op::send(thread, other?, label, None),
        (StepKind::Recv, None) => Op::recv(other?, thread),
        _ => return None,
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
