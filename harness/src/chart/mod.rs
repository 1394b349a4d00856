//! Message sequence charts: the last events of a run, one to a row, drawn as SVG.
//!
//! Invariant: a chart's memory is bounded however many events pass through it, apart from one
//! counter for each channel that holds a message.

pub mod fault;
mod svg;

use anyhow::{Context, Result, ensure};
use protoll_monitor::Value;
use protoll_monitor::trace::{Event, Op};
use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How many rows a chart keeps. Earlier ones are counted, not drawn.
const ROWS: usize = 60;

/// Collects a run, and draws its end.
#[derive(Default)]
pub struct Chart {
    rows: VecDeque<Row>,
    /// How many rows have left the top of the chart.
    dropped: u64,
    /// For each channel, how many messages are in flight.
    in_flight: HashMap<(String, String), usize>,
}

struct Row {
    shape: Shape,
    text: String,
    /// The time and the source line, for the right margin.
    margin: String,
    marked: bool,
    /// For a receive, how many later sends there were between its own and it.
    behind: Option<usize>,
}

#[derive(PartialEq)]
enum Shape {
    /// Something that passes from one lane to another.
    Between(Arrow, String, String),
    /// Something that one lane does alone.
    Local(String),
    /// Something that holds for all lanes.
    Band,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrow {
    Send,
    Recv,
    Sync,
    Close,
    /// A spawn or a join.
    Control,
}

impl Chart {
    /// Reads `--chart`. No input is an SVG, so refusing every other file protects them all.
    pub fn target(path: &str) -> Result<PathBuf> {
        let mut start = Vec::new();
        if Path::new(path).is_file() {
            File::open(path)?.take(4).read_to_end(&mut start)?;
        }
        ensure!(b"<svg".starts_with(&start), "it would overwrite a file that is not a chart");
        Ok(path.into())
    }

    /// Adds the run's next event. Rows are numbered from 1.
    pub fn push(&mut self, event: &Event<'_>) {
        let time = event.t.map(|t| format!("{:?}", Duration::from_nanos(t)));
        let margin: Vec<&str> = time.as_deref().into_iter().chain(event.at.as_deref()).collect();
        let (shape, text) = describe(&event.op);
        self.add(shape, &text, &margin.join("  "));
    }

    /// Marks the last row as one that decided the verdict.
    pub fn mark_last(&mut self) {
        if let Some(row) = self.rows.back_mut() {
            row.marked = true;
        }
    }

    /// Writes the chart. `notes` go under it line by line, in a fixed-width font.
    pub fn write(&self, path: &Path, title: &str, notes: &str) -> Result<()> {
        std::fs::write(path, svg::draw(self, title, notes))
            .with_context(|| format!("cannot write the chart {}", path.display()))
    }

    fn add(&mut self, shape: Shape, text: &str, margin: &str) {
        let mut behind = None;
        if let Shape::Between(arrow @ (Arrow::Send | Arrow::Recv), from, to) = &shape {
            let channel = (from.clone(), to.clone());
            let before = self.in_flight.remove(&channel).unwrap_or(0);
            behind = before.checked_sub(1).filter(|_| *arrow == Arrow::Recv);
            let after = if *arrow == Arrow::Send { before + 1 } else { before.saturating_sub(1) };
            self.in_flight.extend((after > 0).then_some((channel, after)));
        }
        let (text, margin) = (text.to_owned(), margin.to_owned());
        self.rows.push_back(Row { shape, text, margin, marked: false, behind });
        if self.rows.len() > ROWS {
            self.rows.pop_front();
            self.dropped += 1;
        }
    }

    /// For each row that sends or receives, the row at the message's other end, if it is drawn.
    fn partners(&self) -> Vec<Option<usize>> {
        let mut partners = vec![None; self.rows.len()];
        for (index, row) in self.rows.iter().enumerate() {
            let Shape::Between(_, from, to) = &row.shape else { continue };
            let send = between(Arrow::Send, from, to);
            let mut sends = (0..index).rev().filter(|&earlier| self.rows[earlier].shape == send);
            if let Some(sent) = row.behind.and_then(|later| sends.nth(later)) {
                (partners[sent], partners[index]) = (Some(index), Some(sent));
            }
        }
        partners
    }
}

fn between(arrow: Arrow, from: &str, to: &str) -> Shape {
    Shape::Between(arrow, from.into(), to.into())
}

fn describe(op: &Op<'_>) -> (Shape, String) {
    let on_lock = |by: &str, verb: &str, lock: &str, shared: bool, is_try: bool| {
        let attempt = if is_try { "try " } else { "" };
        let mode = if shared { " (shared)" } else { "" };
        (Shape::Local(by.into()), format!("{attempt}{verb} {lock}{mode}"))
    };
    match op {
        Op::Send { from, to, label, value, .. } => {
            (between(Arrow::Send, from, to), applied(label.as_deref(), value.as_deref()))
        }
        Op::Sync { from, to, label, value, .. } => {
            (between(Arrow::Sync, from, to), applied(label.as_deref(), value.as_deref()))
        }
        Op::Recv { from, to, .. } => (between(Arrow::Recv, from, to), "recv".into()),
        Op::Close { from, to, .. } => (between(Arrow::Close, from, to), "close".into()),
        Op::Spawn { parent, child, entry, args, .. } => {
            let text = format!("spawn {}", applied(entry.as_deref(), args));
            (between(Arrow::Control, parent, child), text)
        }
        Op::Join { by, child, .. } => (between(Arrow::Control, child, by), "join".into()),
        Op::Exit { by, reason, .. } => {
            (Shape::Local(by.to_string()), applied(Some("exit"), reason))
        }
        Op::Request { by, lock, shared, is_try, .. } => {
            on_lock(by, "request", lock, *shared, *is_try)
        }
        Op::Acquire { by, lock, shared, is_try, .. } => {
            on_lock(by, "acquire", lock, *shared, *is_try)
        }
        Op::Release { by, lock, shared, .. } => on_lock(by, "release", lock, *shared, false),
        Op::Props { set, release, .. } => {
            let parts = [("set", set), ("release", release)]
                .into_iter()
                .filter(|(_, names)| !names.is_empty())
                .map(|(verb, names)| format!("{verb} {}", names.join(", ")));
            (Shape::Band, parts.collect::<Vec<_>>().join("; "))
        }
        Op::Instant { signals, .. } => (Shape::Band, format!("instant {{{}}}", signals.join(", "))),
        Op::Formulas { name, .. } => (Shape::Band, format!("add the formulas of {name}")),
        Op::Drop { by, lock, .. } => on_lock(by, "drop", lock, false, false),
        Op::Wait { by, condvar, .. } => on_lock(by, "wait on", condvar, false, false),
        Op::Notify { by, condvar, .. } => on_lock(by, "notify", condvar, false, false),
        Op::Cancel { by, .. } => on_lock(by, "cancel", "a call", false, false),
    }
}

/// `name(values)`, without the parts that are absent.
fn applied<'v>(name: Option<&str>, values: impl IntoIterator<Item = &'v Value>) -> String {
    let name = name.unwrap_or_default();
    let values: Vec<String> = values.into_iter().map(protoll_core::value::show).collect();
    if values.is_empty() { name.to_owned() } else { format!("{name}({})", values.join(", ")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn send(label: &str) -> Event<'_> {
        Event::new(Op::send("a", "b", Some(label.into()), None))
    }

    fn recv() -> Event<'static> {
        Event::new(Op::recv("a", "b"))
    }

    #[test]
    fn a_receive_belongs_to_its_send_even_when_older_messages_are_off_the_chart() {
        let mut chart = Chart::default();
        for event in [send("taken"), recv(), send("old")] {
            chart.push(&event);
        }
        (3..ROWS).for_each(|_| chart.add(Shape::Local("a".into()), "tau", ""));
        for event in [send("new"), recv(), recv()] {
            chart.push(&event);
        }
        assert_eq!((chart.dropped, chart.rows.len()), (3, ROWS));
        assert_eq!(chart.partners()[ROWS - 3..], [Some(ROWS - 1), None, Some(ROWS - 3)]);
    }

    #[test]
    fn text_from_the_trace_stays_text() {
        let mut chart = Chart::default();
        chart.push(&send("<script>\u{1}&"));
        chart.add(Shape::Local("<b>".into()), "]]>", "<i>");
        let drawn = svg::draw(&chart, "<u>", "</text>\u{ffff}");
        for raw in ["<script>", "<b>", "<i>", "<u>", "]]>", "\u{1}", "\u{ffff}"] {
            assert!(!drawn.contains(raw), "{raw:?} in {drawn}");
        }
        assert!(drawn.contains("&lt;script&gt;"));
    }

    #[test]
    fn only_a_marked_row_is_highlighted() {
        let mut chart = Chart::default();
        chart.push(&send("X"));
        assert!(!svg::draw(&chart, "", "").contains(&svg::HIGHLIGHT.to_string()));
        chart.mark_last();
        assert!(svg::draw(&chart, "", "").contains(&svg::HIGHLIGHT.to_string()));
    }
}
