//! The scanner under every recursive-descent parser here.
//!
//! Invariant: the cursor always rests on a token or at the end, never on space or a comment.

use super::{MAX_NESTING, Source, SourceError, Span};

/// A position in a [`Source`]. Clone it to look ahead or to backtrack.
#[derive(Clone)]
pub struct Cursor<'s> {
    source: &'s Source,
    /// What starts a comment that runs to the end of the line.
    comment: &'static str,
    at: usize,
    /// Where the last token ended.
    last: usize,
    depth: usize,
}

/// Whether a name can go on with `c`: a letter, a digit, `_`, or a mark that combines with a letter.
pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || !c.is_ascii() && is_combining(c)
}

/// `std` shows its table of these marks in one place only: `escape_debug` escapes one that starts a
/// text, and leaves it alone after a letter.
fn is_combining(c: char) -> bool {
    c.escape_debug().len() > 1 && format!("a{c}").escape_debug().count() == 2
}

impl<'s> Cursor<'s> {
    pub fn new(source: &'s Source, comment: &'static str) -> Self {
        let mut cursor = Cursor { source, comment, at: 0, last: 0, depth: 0 };
        cursor.advance(0);
        cursor
    }

    pub fn source(&self) -> &'s Source {
        self.source
    }

    /// The text from the next token on.
    pub fn rest(&self) -> &'s str {
        &self.source.text()[self.at..]
    }

    pub fn at_end(&self) -> bool {
        self.rest().is_empty()
    }

    /// Takes `bytes` as one token.
    pub fn advance(&mut self, bytes: usize) -> &'s str {
        let (token, mut rest) = self.rest().split_at(bytes);
        self.last = self.at + bytes;
        loop {
            rest = rest.trim_start();
            if !rest.starts_with(self.comment) {
                break;
            }
            rest = rest.trim_start_matches(|c| c != '\n' && c != '\r');
        }
        self.at = self.source.text().len() - rest.len();
        token
    }

    /// Whether `token` is next. A token that ends in a letter matches only a whole word.
    pub fn peek(&self, token: &str) -> bool {
        let after = self.rest().strip_prefix(token);
        after.is_some_and(|after| !(token.ends_with(is_word) && after.starts_with(is_word)))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek(token);
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Result<(), SourceError> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    /// As [`Cursor::expect`], where an error says in other words what was `expected`.
    pub fn expect_as(&mut self, token: &str, expected: &str) -> Result<(), SourceError> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(expected)) }
    }

    /// Takes a token whose first character passes `first` and whose others pass `more`.
    pub fn token(
        &mut self,
        first: impl Fn(char) -> bool,
        more: impl Fn(char) -> bool,
    ) -> Option<&'s str> {
        let rest = self.rest();
        let tail = rest.strip_prefix(first)?.trim_start_matches(more);
        Some(self.advance(rest.len() - tail.len()))
    }

    /// A letter or `_`, then letters, digits, combining marks and `_`.
    pub fn name(&mut self) -> Option<&'s str> {
        self.token(|c| c.is_alphabetic() || c == '_', is_word)
    }

    /// Digits with an optional fraction and exponent, as text.
    pub fn number(&mut self) -> Option<&'s str> {
        fn digits(text: &str) -> Option<&str> {
            let digit = |c: char| c.is_ascii_digit();
            Some(text.strip_prefix(digit)?.trim_start_matches(digit))
        }
        let rest = self.rest();
        let mut tail = digits(rest)?;
        tail = tail.strip_prefix('.').and_then(digits).unwrap_or(tail);
        let exponent =
            tail.strip_prefix(['e', 'E']).map(|e| e.strip_prefix(['+', '-']).unwrap_or(e));
        tail = exponent.and_then(digits).unwrap_or(tail);
        Some(self.advance(rest.len() - tail.len()))
    }

    /// Text between two `quote`s on one line, with `\n`, `\t`, `\r`, `\\` and escaped quotes.
    pub fn quoted(&mut self, quote: char) -> Result<Option<String>, SourceError> {
        let mut chars = self.rest().chars();
        if chars.next() != Some(quote) {
            return Ok(None);
        }
        let mut text = String::new();
        loop {
            text.push(match chars.next() {
                Some(c) if c == quote => break,
                Some('\\') => match chars.next() {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some('r') => '\r',
                    Some(c @ ('\\' | '"' | '\'')) => c,
                    _ => {
                        return Err(self.error(
                            r#"unknown escape in this text; expected \n, \t, \r, \\, \" or \'"#,
                        ));
                    }
                },
                Some('\n') | None => {
                    return Err(self.error(format!("expected a closing `{quote}` on this line")));
                }
                Some(c) => c,
            });
        }
        self.advance(self.rest().len() - chars.as_str().len());
        Ok(Some(text))
    }

    /// Items separated by commas, up to and including `close`.
    pub fn list<T>(
        &mut self,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, SourceError>,
    ) -> Result<Vec<T>, SourceError> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.peek(close) {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(items)
    }

    /// Goes one level deeper, or refuses past the nesting limit. Pair it with [`Cursor::leave`].
    pub fn enter(&mut self) -> Result<(), SourceError> {
        if self.depth == MAX_NESTING {
            return Err(self.error(format!("nested deeper than the limit of {MAX_NESTING} levels")));
        }
        self.depth += 1;
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    /// The next word or character.
    pub fn here(&self) -> Span {
        let rest = self.rest();
        let word = rest.len() - rest.trim_start_matches(is_word).len();
        match rest.chars().next() {
            Some(c) => {
                Span { start: self.at as u32, end: (self.at + word.max(c.len_utf8())) as u32 }
            }
            None => Span { start: self.last as u32, end: self.last as u32 },
        }
    }

    /// From the start of `from` to the end of the last token taken.
    pub fn since(&self, from: Span) -> Span {
        Span { start: from.start, end: (self.last as u32).max(from.start) }
    }

    pub fn error_at(&self, span: Span, message: impl Into<String>) -> SourceError {
        self.source.error(span, message)
    }

    /// An error at the next token.
    pub fn error(&self, message: impl Into<String>) -> SourceError {
        self.error_at(self.here(), message)
    }

    /// "expected `what`, found …" at the next token.
    pub fn expected(&self, what: &str) -> SourceError {
        match &self.source.text()[self.here().range()] {
            "" => self.error(format!("expected {what}, found the end of the file")),
            found => self.error(format!("expected {what}, found `{found:.40}`")),
        }
    }
}
