//! Specification text: one scanner for every language, and one way to point at a place in it.

mod cursor;

pub use cursor::{Cursor, is_word};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet, Title};
use std::sync::{Arc, OnceLock};
use std::{borrow::Cow, fmt, ops::Range};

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

/// The first `most` characters of `shown`, and `…` if it has more. The rest is never formatted, so
/// a term that shares its parts cannot take exponential time.
pub fn cut(shown: impl fmt::Display, most: usize) -> String {
    let mut bytes = vec![0; 4 * (most + 1)];
    let mut room = &mut bytes[..];
    let _ = std::io::Write::write_fmt(&mut room, format_args!("{shown}"));
    let unused = room.len();
    let text = String::from_utf8_lossy(&bytes[..bytes.len() - unused]);
    if text.chars().count() > most { format!("{text:.most$}…") } else { text.into() }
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

/// A place in a report, and what is said of it there.
pub type Mark<'a> = (Span, &'a str);

/// The text of one named file, or of several end to end. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Source(Arc<Files>);

#[derive(Debug, Default)]
struct Files {
    text: String,
    /// The name of each file, and where it lies in the text.
    files: Vec<(String, Range<usize>)>,
    /// Where each line starts.
    lines: OnceLock<Vec<usize>>,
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
        Ok(Source::join([(name, text)]))
    }

    /// One or more names and texts. A byte lies between two texts, so that each has its own end.
    pub fn join<'a>(named: impl IntoIterator<Item = (&'a str, &'a str)>) -> Source {
        let (mut text, mut files) = (String::new(), Vec::new());
        for (name, own) in named {
            text += if files.is_empty() { "" } else { "\n" };
            files.push((name.to_owned(), text.len()..text.len() + own.len()));
            text += own;
        }
        Source(Arc::new(Files { text, files, lines: OnceLock::new() }))
    }

    /// That of the first file.
    pub fn name(&self) -> &str {
        &self.0.files[0].0
    }

    #[inline]
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// Where each file starts in the text.
    pub fn starts(&self) -> impl Iterator<Item = u32> {
        self.0.files.iter().map(|(_, range)| range.start as u32)
    }

    fn file(&self, span: Span) -> &(String, Range<usize>) {
        let files = &self.0.files;
        &files[files.partition_point(|(_, range)| range.end < span.start as usize)]
    }

    /// The name of the file that holds `span`.
    pub fn name_at(&self, span: Span) -> &str {
        &self.file(span).0
    }

    /// A CR ends a line only in a text that has no LF.
    fn line_end(&self) -> char {
        if self.text().contains('\n') { '\n' } else { '\r' }
    }

    /// The line of the whole text that holds the byte `at`, from 0, and where it starts.
    fn line_around(&self, at: usize) -> (usize, usize) {
        let lines = self.0.lines.get_or_init(|| {
            let later = self.text().match_indices(self.line_end()).map(|(end, _)| end + 1);
            std::iter::once(0).chain(later).collect()
        });
        let line = lines.partition_point(|&start| start <= at) - 1;
        (line, lines[line])
    }

    /// The line of its file, from 1, at which `span` starts.
    pub fn line(&self, span: Span) -> usize {
        self.line_around(span.start as usize).0 - self.line_around(self.file(span).1.start).0 + 1
    }

    /// The line and column, from 1, at which `span` starts.
    pub fn position(&self, span: Span) -> (usize, usize) {
        let at = span.start as usize;
        (self.line(span), self.text()[self.line_around(at).1..at].chars().count() + 1)
    }

    /// `file:line:column` of `span`.
    pub fn place(&self, span: Span) -> String {
        let (line, column) = self.position(span);
        format!("{}:{line}:{column}", self.name_at(span))
    }

    pub fn error(&self, span: Span, message: impl Into<String>) -> SourceError {
        let message = message.into();
        let (line, column) = self.position(span);
        let shown = self.report("error", &message, &[(span, "")], &[]);
        SourceError(Box::new(Located { line, column, message, shown }))
    }

    /// Text in the shape of a compiler's message: `kind: title`, the marked lines, then notes.
    pub fn report(&self, kind: &str, title: &str, marks: &[Mark<'_>], notes: &[String]) -> String {
        self.render(Level::ERROR.with_name(kind).primary_title(title), marks, marks.len(), notes)
    }

    /// The same for a fault at the first mark. The others only explain it.
    pub fn fault(&self, kind: &str, title: &str, marks: &[Mark<'_>], notes: &[String]) -> String {
        self.render(Level::ERROR.with_name(kind).primary_title(title), marks, 1, notes)
    }

    /// The heading names the earliest place among the first so many `primary` marks.
    fn render(
        &self,
        title: Title<'_>,
        marks: &[Mark<'_>],
        primary: usize,
        notes: &[String],
    ) -> String {
        let mut group = Group::with_title(title);
        let mut files: Vec<_> = Vec::new();
        for file @ (name, range) in marks.iter().map(|mark| self.file(mark.0)) {
            if files.contains(&file) {
                continue;
            }
            files.push(file);
            let here = marks.iter().enumerate().filter(|(_, mark)| self.file(mark.0) == file);
            let here = here.map(|(index, &(span, label))| {
                let kind =
                    if index < primary { AnnotationKind::Primary } else { AnnotationKind::Context };
                kind.span(span.start as usize - range.start..span.end as usize - range.start)
                    .label((!label.is_empty()).then_some(label))
            });
            let text = self.text()[range.clone()].replace(self.line_end(), "\n");
            group = group.element(Snippet::source(text).path(name).annotations(here));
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
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.shown)]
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

/// The same text as `Display`, so that `unwrap` and `?` in `main` show the marked line.
impl fmt::Debug for SourceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\n{self}")
    }
}
