//! Which statements of a protocol some recorded runs took.
//!
//! A monitor says that a run broke no rule, not that it tried them. A statement that no run takes
//! is a missing test, or a mistake such as a misspelt label.

use crate::protocol::expr::Expr;
use crate::protocol::syntax::{File, Form};
use crate::source::{Span, count};
use crate::trace::{Event, Op};
use crate::{Checker, ProtocolMonitor, ProtocolMonitorBuilder, SourceError, Verdict};
use protoll_core::Needs;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

/// The most places that a report's text marks, and the most labels that it lists in one place.
const MAX_MARKS: usize = 100;
const MAX_LABELS: usize = 20;

/// `None` for `_` and for a `close`.
type Label = Option<Arc<str>>;

/// Counts how often runs take each message and `close` of a protocol.
///
/// ```
/// use protoll_monitor::analysis::coverage::Coverage;
/// use protoll_monitor::{Checker, Protocol, trace::Reader};
///
/// let protocol = Protocol::parse("protocol main { choice { a <-> b: Yes; } or { a <-> b: No; } }")?;
/// let mut coverage = Coverage::new(protocol.monitor())?;
/// let mut trace = Reader::new("run.jsonl", &br#"{"op":"sync","from":"a","to":"b","label":"No"}"#[..]);
/// let mut run = coverage.run()?;
/// while let Some(event) = trace.read()? {
///     assert!(run.step(&event).is_continue());
/// }
/// drop(run);
/// let report = coverage.report();
/// assert_eq!((report.taken, report.total, report.statements[0].count), (1, 2, 0));
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Debug)]
pub struct Coverage {
    builder: ProtocolMonitorBuilder,
    /// For each statement that exists with these parameters, the actions with each of its labels.
    counts: BTreeMap<Span, BTreeMap<Label, u64>>,
    named: FxHashSet<Arc<str>>,
    /// Labels of the runs that no statement names.
    unnamed: BTreeSet<String>,
}

/// The monitor of one run, which counts as it judges.
struct Run<'c> {
    coverage: &'c mut Coverage,
    monitor: ProtocolMonitor,
    matched: Arc<Mutex<FxHashSet<(Span, Label)>>>,
}

/// What [`Coverage`] counted. It displays and serialises as `protoll coverage` prints it.
#[derive(Clone, Debug, Serialize, derive_more::Display)]
#[display("{shown}{}", self.summary())]
#[non_exhaustive]
pub struct Report {
    /// How many messages and closes are written, leaving out those that the entry does not reach
    /// with these parameters.
    pub total: usize,
    /// How many of them some run took.
    pub taken: usize,
    /// Each of them, in the order of the file.
    pub statements: Vec<Statement>,
    /// Up to 20 labels that the runs have and no statement names.
    pub unnamed_labels: Vec<String>,
    #[serde(skip)]
    shown: String,
}

/// A message or a `close` of a [`Report`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Statement {
    /// Its line, from 1.
    pub line: usize,
    /// Its column, from 1.
    pub column: usize,
    /// How many sends, rendezvous or closes matched it, over all of its indices and calls.
    pub count: u64,
    /// The same for each label that it names, in a set or through a parameter.
    pub labels: BTreeMap<String, u64>,
}

impl Coverage {
    /// Counts runs of the monitor that `builder` describes. It is an error if that cannot be built.
    pub fn new(builder: ProtocolMonitorBuilder) -> Result<Coverage, SourceError> {
        let (terms, _) = builder.setup.whole(&builder.protocol)?;
        let mut counts = BTreeMap::<Span, BTreeMap<Label, u64>>::new();
        for pattern in terms.patterns() {
            let label = terms.label(pattern.label).map(Arc::from);
            counts.entry(pattern.span).or_default().insert(label, 0);
        }
        let named = terms.labels.iter().cloned().collect();
        Ok(Coverage { builder, counts, named, unnamed: BTreeSet::new() })
    }

    /// A monitor for one more run. What it accepts is counted.
    pub fn run(&mut self) -> Result<impl Checker, SourceError> {
        let matched = Arc::default();
        let monitor = self.builder.clone().noting(Arc::clone(&matched)).build()?;
        Ok(Run { coverage: self, monitor, matched })
    }

    /// The counts of all runs so far.
    pub fn report(&self) -> Report {
        let file = &self.builder.protocol.file;
        let statement = |(&span, labels): (&Span, &BTreeMap<Label, u64>)| {
            let (line, column) = file.source.position(span);
            let named =
                labels.iter().filter_map(|(label, &count)| Some((label.as_deref()?, count)));
            let named = named.map(|(label, count)| (label.to_owned(), count)).collect();
            Statement { line, column, count: labels.values().sum(), labels: named }
        };
        let statements: Vec<Statement> = self.counts.iter().map(statement).collect();
        let unnamed_labels = Vec::from_iter(self.unnamed.iter().cloned());
        let marks = marks(file, self.counts.keys().copied().zip(&statements));
        Report {
            total: statements.len(),
            taken: statements.iter().filter(|statement| statement.count > 0).count(),
            shown: show(file, &marks, &unnamed_labels),
            statements,
            unnamed_labels,
        }
    }
}

/// The statements that no run took, and the labels with which none took the others.
fn marks<'a>(
    file: &File,
    counted: impl Iterator<Item = (Span, &'a Statement)>,
) -> Vec<(Span, String)> {
    let forms: FxHashMap<Span, &Form> = file.statements().map(|it| (it.span, &it.form)).collect();
    let mut marks = Vec::new();
    for (span, statement) in counted {
        let mut missed: Vec<&str> =
            statement.labels.iter().filter(|it| *it.1 == 0).map(|it| &**it.0).collect();
        if statement.count == 0 {
            marks.push((span, "never taken".to_owned()));
        } else if let Form::Message { labels, .. } = forms[&span] {
            for label in labels {
                let is_written = |name: &&str| matches!(&label.expr, Expr::Const(it) if it == name);
                if let Some(at) = missed.iter().position(is_written) {
                    marks.push((label.span, format!("never taken with {}", missed.remove(at))));
                }
            }
            if !missed.is_empty() {
                let more = if missed.len() > MAX_LABELS { ", …" } else { "" };
                missed.truncate(MAX_LABELS);
                marks.push((span, format!("never taken with {}{more}", missed.join(", "))));
            }
        }
    }
    marks
}

fn show(file: &File, marks: &[(Span, String)], unnamed: &[String]) -> String {
    let mut notes = Vec::new();
    if marks.len() > MAX_MARKS {
        notes.push(format!("and {} more, which `--json` lists", marks.len() - MAX_MARKS));
    }
    if !unnamed.is_empty() {
        notes.push(format!("the runs have labels that no statement names: {}", unnamed.join(", ")));
    }
    if marks.is_empty() {
        return String::new();
    }
    let marks: Vec<_> = marks.iter().take(MAX_MARKS).map(|(span, it)| (*span, &**it)).collect();
    file.source.report("coverage", "no run took these", &marks, &notes) + "\n\n"
}

impl Checker for Run<'_> {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        let Coverage { counts, named, unnamed, .. } = self.coverage;
        let flow = self.monitor.step(event);
        let mut matched = self.matched.lock().expect("nothing panics with it locked");
        for (span, label) in matched.drain() {
            *counts.entry(span).or_default().entry(label).or_default() += 1;
        }
        if let Op::Send { label: Some(label), .. } | Op::Sync { label: Some(label), .. } = &event.op
            && unnamed.len() < MAX_LABELS
            && !named.contains(&**label)
        {
            unnamed.insert(label.to_string());
        }
        flow
    }

    fn verdict(&self) -> Verdict {
        self.monitor.verdict()
    }

    fn finish(&mut self) -> Verdict {
        self.monitor.finish()
    }

    fn explain(&self) -> String {
        self.monitor.explain()
    }

    fn vacuity(&self) -> Option<String> {
        self.monitor.vacuity()
    }

    fn needs(&self) -> Needs {
        self.monitor.needs()
    }
}

impl Report {
    /// The counts, on one line.
    pub fn summary(&self) -> String {
        let is_partial = |it: &&Statement| it.count > 0 && it.labels.values().any(|&n| n == 0);
        let partial = match self.statements.iter().filter(is_partial).count() {
            0 => String::new(),
            partial => format!(", {partial} of them not with every label"),
        };
        format!("{} of {} taken{partial}", self.taken, count(self.total, "statement"))
    }
}
