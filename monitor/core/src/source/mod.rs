//! Specification text: one scanner for every language, and one way to point at a place in it.

mod cursor;

pub use cursor::{Cursor, is_word};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

/// The largest specification, in bytes.
pub const MAX_BYTES: usize = 1 << 20;
/// The deepest nesting in a specification.
pub const MAX_NESTING: usize = 128;

/// `1 state`, `2 states`.
pub fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `text` on one line, with each character that would steer a terminal or be invalid in XML written
/// as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let shown = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() };
    text.chars().map(shown).collect::<String>().into()
}

/// A stretch of a [`Source`], in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A named text. Clones share it.
#[derive(Clone, Debug)]
pub struct Source {
    name: Arc<str>,
    text: Arc<str>,
    shown: Arc<str>,
}

impl Source {
    /// Drops a byte-order mark, and refuses a text past the size limit.
    pub fn new(name: &str, text: &str) -> Result<Source, SourceError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        if text.len() > MAX_BYTES {
            let message =
                format!("the specification is larger than the limit of {MAX_BYTES} bytes");
            return Err(SourceError::on_line(name, 1, 1, "", message));
        }
        let text = Arc::<str>::from(text);
        let shown =
            if text.contains('\n') { text.clone() } else { text.replace('\r', "\n").into() };
        Ok(Source { name: name.into(), text, shown })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// For places and reports: the text, with LF if its lines all end in CR alone.
    pub fn shown(&self) -> &str {
        &self.shown
    }

    /// The line and column, from 1, at which `span` starts.
    pub fn position(&self, span: Span) -> (usize, usize) {
        let before = &self.shown()[..span.start as usize];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        (before.matches('\n').count() + 1, before[line_start..].chars().count() + 1)
    }

    /// `file:line:column` of `span`.
    pub fn place(&self, span: Span) -> String {
        let (line, column) = self.position(span);
        format!("{}:{line}:{column}", self.name)
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> SourceError {
        let message = message.into();
        let (line, column) = self.position(span);
        let shown = self.report("error", &message, &[(span, "")], &[]);
        SourceError(Box::new(Located { line, column, message, shown }))
    }

    /// Text in the shape of a compiler's message: `kind: title`, the marked lines, then notes.
    pub fn report(
        &self,
        kind: &str,
        title: &str,
        marks: &[(Span, &str)],
        notes: &[String],
    ) -> String {
        let mut group = Group::with_title(Level::ERROR.with_name(kind).primary_title(title));
        if !marks.is_empty() {
            let marks = marks.iter().map(|&(span, label)| {
                AnnotationKind::Primary
                    .span(span.range())
                    .label((!label.is_empty()).then_some(label))
            });
            group =
                group.element(Snippet::source(self.shown()).path(self.name()).annotations(marks));
        }
        let group = group.elements(notes.iter().map(|note| Level::NOTE.message(note)));
        Renderer::plain().render(&[group])
    }
}

/// A fault in a specification or a trace. It displays as a compiler's error does: the place, the
/// line, and what was expected.
///
/// ```
/// let error = protoll_monitor::trace::Reader::new("t.jsonl", &b"{"[..]).read().unwrap_err();
/// assert_eq!(error.line(), 1);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct SourceError(Box<Located>);

#[derive(Clone, PartialEq, Eq)]
struct Located {
    line: usize,
    column: usize,
    message: String,
    shown: String,
}

impl SourceError {
    /// An error in a streamed file, of which only the line `text` is at hand. `byte_column` counts from 1.
    pub(crate) fn on_line(
        file: &str,
        line: usize,
        byte_column: usize,
        text: &str,
        message: String,
    ) -> Self {
        // The renderer replaces the other control characters of the line.
        let text = &text.trim_end().replace(|c: char| c.is_control() && !c.is_ascii(), "\u{fffd}");
        let message = printable(&message).into_owned();
        let at = text.floor_char_boundary(byte_column.saturating_sub(1));
        let column = text[..at].chars().count() + 1;
        let shown = if text.is_empty() {
            format!("error: {message}\n --> {file}:{line}:{column}")
        } else {
            let snippet = Snippet::source(text).path(file).line_start(line);
            let snippet = snippet.annotation(AnnotationKind::Primary.span(at..at));
            Renderer::plain().render(&[Level::ERROR.primary_title(&message).element(snippet)])
        };
        SourceError(Box::new(Located { line, column, message, shown }))
    }

    /// The line of the fault, from 1.
    pub fn line(&self) -> usize {
        self.0.line
    }

    /// The column of the fault, in characters from 1.
    pub fn column(&self) -> usize {
        self.0.column
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.shown)
    }
}

/// The same text as `Display`, so that `unwrap` and `?` in `main` show the marked line.
impl fmt::Debug for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}

impl std::error::Error for SourceError {}
