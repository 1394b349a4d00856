//! Source files: parsing them with `gosyn`, and pointing at places in them.

mod constraint;
mod extent;

pub(crate) use constraint::is_built;
pub(crate) use extent::{end, start, unparen};

use crate::go::Error;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use gosyn::token::{Keyword, Operator, Token, TokenKind};
use std::ops::Range;

/// How deep the syntax tree may get. Each operator of a chain such as `a + b + c` is one level.
pub(crate) const MAX_DEPTH: usize = 10_000;
/// The most tokens in one package. Each can take half a kilobyte as a tree and as instructions.
pub(crate) const MAX_TOKENS: usize = 2_000_000;
/// The most bytes of a statement that a message or a step quotes.
const MAX_EXCERPT: usize = 200;
/// An `else` is counted in this unit, apart from other levels, since it outlasts a semicolon.
const ELSE: usize = 1 << 16;

/// A stretch of one file, in characters, as the parser counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Span {
    pub file: u32,
    pub start: u32,
    pub end: u32,
}

pub(crate) struct File {
    pub name: String,
    pub text: String,
    /// Where each line starts, in characters and in bytes.
    lines: Vec<(u32, usize)>,
}

impl File {
    pub fn new(name: &str, text: &str) -> File {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
        let breaks = (1..).zip(text.char_indices()).filter(|(_, (_, c))| *c == '\n');
        let lines = [(0, 0)].into_iter().chain(breaks.map(|(n, (at, _))| (n, at + 1))).collect();
        File { name: name.to_owned(), text, lines }
    }

    /// The line and the column of a character, from 1.
    pub fn position(&self, at: u32) -> (usize, usize) {
        let line = self.lines.partition_point(|&(start, _)| start <= at);
        (line, (at - self.lines[line - 1].0) as usize + 1)
    }

    fn byte(&self, at: u32) -> usize {
        let (line, column) = self.position(at);
        let start = self.lines[line - 1].1;
        self.text[start..]
            .char_indices()
            .nth(column - 1)
            .map_or(self.text.len(), |(at, _)| start + at)
    }

    /// The bytes of `span`, as far as the end of its first line.
    fn range(&self, span: Span) -> Range<usize> {
        let start = self.byte(span.start);
        let text = &self.text[start..self.byte(span.end).max(start)];
        start..start + text.lines().next().unwrap_or_default().trim_end().len()
    }

    pub fn excerpt(&self, span: Span) -> &str {
        let text = &self.text[self.range(span)];
        &text[..text.floor_char_boundary(MAX_EXCERPT)]
    }

    /// The tree, and the positions in it of the semicolons that were added for the parser.
    /// `room` is how many more tokens its package may have.
    pub fn parse(&self, room: &mut usize) -> Result<(gosyn::ast::File, Vec<usize>), Error> {
        // Such a file may well parse, with all that follows its first comment unread.
        if self.lines.len() == 1 && self.text.contains('\r') {
            return Err(
                self.error(0, "the lines of this file end in CR alone; Go needs LF or CRLF")
            );
        }
        let tokens = gosyn::tokenize_source(&self.text).ok();
        *room = room.checked_sub(tokens.as_ref().map_or(0, Vec::len)).ok_or_else(|| {
            let name = &self.name;
            Error::plain(format!("{name} takes its package past the limit of {MAX_TOKENS} tokens"))
        })?;
        tokens.iter().try_for_each(|tokens| self.check_depth(tokens))?;
        let wanted = tokens.as_deref().map(wanting_semicolons).unwrap_or_default();
        let (mut text, mut added) = (String::with_capacity(self.text.len()), Vec::new());
        for (position, c) in self.text.chars().enumerate() {
            if wanted.get(added.len()) == Some(&position) {
                added.push(position + added.len());
                text.push(';');
            }
            text.push(c);
        }
        // A text that cannot be scanned has not had its depth checked, and so is never parsed.
        let read = |text: &str| match tokens {
            Some(_) => gosyn::parse_source(text),
            None => gosyn::tokenize_source(text).map(|_| gosyn::ast::File::default()),
        };
        read(&text).map(|tree| (tree, added)).map_err(|error| {
            // The parser's line numbers drift, so the line is found as the shortest beginning of
            // the file that fails in the same way.
            let said = error.to_string();
            let differs = |&(start, end): &(u32, usize)| {
                let end = end + wanted.partition_point(|&at| at < start as usize);
                read(&text[..end]).err().is_none_or(|e| e.to_string() != said)
            };
            let line = self.lines[1..].partition_point(differs);
            let (column, message) = match error.downcast_ref() {
                Some(gosyn::Error::UnexpectedToken { location, expect, actual, .. }) => {
                    (location.1, unexpected(expect, actual.as_ref()))
                }
                Some(gosyn::Error::Else { reason, location, .. }) if reason == "too many depth" => {
                    (location.1, "this is nested deeper than the limit of 64 levels".to_owned())
                }
                Some(gosyn::Error::Else { reason, location, .. })
                    if reason.ends_with("after go") =>
                {
                    (location.1, "`go` and `defer` need a call".to_owned())
                }
                Some(gosyn::Error::Else { location, reason, .. }) => {
                    (location.1, reason.replace("expect ", "expected "))
                }
                _ => (0, said),
            };
            let last = self.lines.get(line + 1).map_or(u32::MAX, |next| next.0 - 1);
            self.error((self.lines[line].0 + column as u32).min(last), &message)
        })
    }

    /// Refuses a file whose tree could overflow the stack.
    fn check_depth(&self, tokens: &[gosyn::LexicalToken]) -> Result<(), Error> {
        // How many levels each open bracket has added since its last comma or statement.
        let (mut levels, mut depth) = (vec![0], 0);
        let mut ended_on = None;
        for token in tokens.iter().filter(|token| !matches!(token.token, Token::Comment(_))) {
            let line = self.position(token.start as u32).0;
            let level = levels.last_mut().expect("the outermost level stays");
            let separates =
                matches!(token.token, Token::Operator(Operator::Comma | Operator::SemiColon));
            let chains = matches!(token.token, Token::Keyword(Keyword::Else));
            if ended_on.is_some_and(|ended| ended < line) {
                depth -= std::mem::take(level);
            } else if separates {
                // An `else if` chain may have commas and semicolons in its headers.
                let kept = *level / ELSE * ELSE;
                depth -= std::mem::replace(level, kept) - kept;
            }
            ended_on = None;
            let weight = match token.token {
                Token::Literal(..) => 0,
                Token::Operator(Operator::Inc | Operator::Dec) => 0,
                Token::Operator(
                    Operator::ParenRight | Operator::BarackRight | Operator::BraceRight,
                ) => {
                    if levels.len() > 1 {
                        depth -= levels.pop().unwrap_or(0);
                    }
                    0
                }
                _ if separates => continue,
                _ if chains => ELSE,
                _ => 1,
            };
            if weight == 0 {
                ended_on = Some(line);
            }
            *levels.last_mut().expect("the outermost level stays") += weight;
            depth += weight;
            if let Token::Operator(
                Operator::ParenLeft | Operator::BarackLeft | Operator::BraceLeft,
            ) = token.token
            {
                levels.push(0);
            }
            if depth % ELSE + depth / ELSE > MAX_DEPTH {
                let message = format!("this is nested deeper than the limit of {MAX_DEPTH} levels");
                return Err(self.error(token.start as u32, &message));
            }
        }
        Ok(())
    }

    fn error(&self, at: u32, message: &str) -> Error {
        let span = Span { file: 0, start: at, end: at + 1 };
        let shown =
            render(std::slice::from_ref(self), "error", message, &[(span, String::new())], &[]);
        Error::plain(shown.trim_start_matches("error: "))
    }
}

/// Go lets the `;` before a `}` be left out, but the parser insists on it after a `defer` or an
/// `else` block. These are the positions of the `}`s of the blocks that have either.
fn wanting_semicolons(tokens: &[gosyn::LexicalToken]) -> Vec<usize> {
    let (mut blocks, mut positions) = (Vec::new(), Vec::new());
    for token in tokens {
        match token.token {
            Token::Operator(Operator::BraceLeft) => blocks.push(false),
            Token::Keyword(Keyword::Defer | Keyword::Else) => {
                blocks.last_mut().into_iter().for_each(|wants| *wants = true)
            }
            Token::Operator(Operator::BraceRight) if blocks.pop() == Some(true) => {
                positions.push(token.start)
            }
            _ => {}
        }
    }
    positions
}

fn unexpected(expected: &[TokenKind], found: Option<&Token>) -> String {
    let found = match found {
        None => "the end of the file".to_owned(),
        Some(Token::Operator(Operator::SemiColon)) => "the end of the statement".to_owned(),
        Some(Token::Literal(_, text)) => format!("`{text:.40}`"),
        Some(token) => spell(token.kind()),
    };
    let expected: Vec<String> = expected.iter().map(|&kind| spell(kind)).collect();
    match expected.as_slice() {
        [] => format!("did not expect {found}"),
        _ => format!("expected {}, found {found}", expected.join(" or ")),
    }
}

fn spell(kind: TokenKind) -> String {
    match kind {
        TokenKind::Operator(operator) => format!("`{}`", <&str>::from(operator)),
        TokenKind::Keyword(keyword) => format!("`{}`", <&str>::from(keyword)),
        TokenKind::Literal(gosyn::token::LitKind::Ident) => "a name".to_owned(),
        _ => "a literal".to_owned(),
    }
}

/// `text` without the characters that would steer a terminal, which a Go string may hold.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// Text in the shape of a compiler's message: `kind: title`, the marked lines, then notes.
pub(crate) fn render(
    files: &[File],
    kind: &str,
    title: &str,
    marks: &[(Span, String)],
    notes: &[String],
) -> String {
    let mut group = Group::with_title(Level::ERROR.with_name(kind).primary_title(title));
    let mut shown = Vec::new();
    for &(Span { file: number, .. }, _) in marks {
        if shown.contains(&number) {
            continue;
        }
        shown.push(number);
        let file = &files[number as usize];
        let here = marks.iter().enumerate().filter(|(_, (span, _))| span.file == number);
        let here = here.map(|(index, (span, label))| {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(file.range(*span)).label((!label.is_empty()).then_some(label))
        });
        group = group.element(Snippet::source(&file.text).path(&file.name).annotations(here));
    }
    let group = group.elements(notes.iter().map(|note| Level::NOTE.message(note)));
    Renderer::plain().render(&[group])
}
