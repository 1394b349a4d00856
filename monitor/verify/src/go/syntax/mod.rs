//! Source files: parsing them with `gosyn`.

mod constraint;
mod extent;

pub(crate) use constraint::is_built;
pub(crate) use extent::{base_name, end, start, unparen};

use crate::go::Error;
use crate::source::{Source, Span};
use gosyn::token::{Keyword, Operator, Token, TokenKind};
use itertools::Itertools;

/// How deep the syntax tree may get. Each operator of a chain such as `a + b + c` is one level.
pub(crate) const MAX_DEPTH: usize = 10_000;
/// The most tokens in one package. Each can take half a kilobyte as a tree and as instructions.
pub(crate) const MAX_TOKENS: usize = 2_000_000;
/// An `else` is counted in this unit, apart from other levels, since it outlasts a semicolon.
const ELSE: usize = 1 << 16;

pub(crate) struct File {
    pub name: String,
    pub text: String,
}

/// A parsed file, and the import path of its package.
pub(crate) struct Parsed {
    pub tree: gosyn::ast::File,
    /// The byte of the file for each position in `tree`, up to the end. The parser counts
    /// characters, of a text with added semicolons.
    pub bytes: Vec<u32>,
    /// Where the file starts in its package's source.
    pub start: u32,
    pub path: String,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Only these files have entries.
    Given,
    /// From another package of the module.
    Imported,
    Model,
}

impl File {
    pub fn new(name: &str, text: &str) -> File {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
        File { name: name.to_owned(), text }
    }

    /// `room` is how many more tokens the package may have. A model takes none of it.
    pub fn parse(&self, path: &str, origin: Origin, room: &mut usize) -> Result<Parsed, Error> {
        let room = if origin == Origin::Model { &mut { MAX_TOKENS } } else { room };
        // Such a file may well parse, with all that follows its first comment unread.
        if !self.text.contains('\n') && self.text.contains('\r') {
            let message = "the lines of this file end in CR alone; Go needs LF or CRLF";
            return Err(self.error(0, message));
        }
        let tokens = gosyn::tokenize_source(&self.text).ok();
        *room = room.checked_sub(tokens.as_ref().map_or(0, Vec::len)).ok_or_else(|| {
            let name = &self.name;
            Error(format!("{name} takes its package past the limit of {MAX_TOKENS} tokens"))
        })?;
        // Where each line starts, in characters and in bytes.
        let breaks = (1..).zip(self.text.char_indices()).filter(|(_, (_, c))| *c == '\n');
        let lines =
            Vec::from_iter([(0, 0)].into_iter().chain(breaks.map(|(n, (at, _))| (n, at + 1))));
        tokens.iter().try_for_each(|tokens| self.check_depth(tokens, &lines))?;
        let wanted = tokens.as_deref().map(wanting_semicolons).unwrap_or_default();
        let (mut text, mut bytes) = (String::with_capacity(self.text.len()), Vec::new());
        for (position, (byte, c)) in self.text.char_indices().enumerate() {
            if wanted.get(bytes.len() - position) == Some(&position) {
                bytes.push(byte as u32);
                text.push(';');
            }
            bytes.push(byte as u32);
            text.push(c);
        }
        bytes.push(self.text.len() as u32);
        // A text that cannot be scanned has not had its depth checked, and so is never parsed.
        let read = |text: &str| match tokens {
            Some(_) => gosyn::parse_source(text),
            None => gosyn::tokenize_source(text).map(|_| gosyn::ast::File::default()),
        };
        let parsed = |tree| Parsed { tree, bytes, start: 0, path: path.to_owned(), origin };
        read(&text).map(parsed).map_err(|error| {
            // The parser's line numbers drift, so the line is found as the shortest beginning of
            // the file that fails in the same way.
            let said = error.to_string();
            let differs = |&(start, end): &(usize, usize)| {
                let end = end + wanted.partition_point(|&at| at < start);
                read(&text[..end]).err().is_none_or(|e| e.to_string() != said)
            };
            let line = lines[1..].partition_point(differs);
            let (column, message) = reword(error.downcast_ref()).unwrap_or((0, said));
            let last = lines.get(line + 1).map_or(usize::MAX, |next| next.0 - 1);
            self.error((lines[line].0 + column).min(last), &message)
        })
    }

    /// Refuses a file whose tree could overflow the stack.
    fn check_depth(
        &self,
        tokens: &[gosyn::LexicalToken],
        lines: &[(usize, usize)],
    ) -> Result<(), Error> {
        use Operator::*;
        // How many levels each open bracket has added since its last comma or statement.
        let (mut levels, mut depth) = (vec![0], 0);
        let mut ended_on = None;
        for token in tokens.iter().filter(|token| !matches!(token.token, Token::Comment(_))) {
            let line = lines.partition_point(|line| line.0 <= token.start);
            let level = levels.last_mut().expect("the outermost level stays");
            let separates = matches!(token.token, Token::Operator(Comma | SemiColon));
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
                Token::Operator(Inc | Dec) => 0,
                Token::Operator(ParenRight | BarackRight | BraceRight) => {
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
            if let Token::Operator(ParenLeft | BarackLeft | BraceLeft) = token.token {
                levels.push(0);
            }
            if depth % ELSE + depth / ELSE > MAX_DEPTH {
                let message = format!("this is nested deeper than the limit of {MAX_DEPTH} levels");
                return Err(self.error(token.start, &message));
            }
        }
        Ok(())
    }

    /// `at` counts characters.
    fn error(&self, at: usize, message: &str) -> Error {
        let start = self.text.char_indices().nth(at).map_or(self.text.len(), |it| it.0) as u32;
        let error =
            Source::join([(&*self.name, &*self.text)]).error(Span { start, end: start }, message);
        Error(error.to_string().trim_start_matches("error: ").to_owned())
    }
}

/// The path of each import.
pub(crate) fn imports(tree: &gosyn::ast::File) -> impl Iterator<Item = &str> {
    tree.imports.iter().map(|import| import.path.value.trim_matches(['"', '`']))
}

/// Go lets the `;` before a `}` or a `)` be left out, but the parser insists on it after a `defer`,
/// an `else` block or an import. These are the positions at which to add one.
fn wanting_semicolons(tokens: &[gosyn::LexicalToken]) -> Vec<usize> {
    let (mut blocks, mut positions) = (Vec::new(), Vec::new());
    let (mut in_imports, mut path_end) = (false, None);
    for token in tokens {
        match &token.token {
            Token::Comment(_) => continue,
            Token::Keyword(Keyword::Defer | Keyword::Else) => {
                blocks.last_mut().into_iter().for_each(|wants| *wants = true)
            }
            Token::Keyword(keyword) => in_imports = *keyword == Keyword::Import,
            Token::Operator(Operator::ParenRight) if in_imports => positions.extend(path_end),
            Token::Operator(Operator::BraceLeft) => blocks.push(false),
            Token::Operator(Operator::BraceRight) if blocks.pop() == Some(true) => {
                positions.push(token.start)
            }
            _ => {}
        }
        path_end = matches!(token.token, Token::Literal(..)).then_some(token.end);
    }
    positions
}

/// The column of an error of the parser, and what to say of it.
fn reword(error: Option<&gosyn::Error>) -> Option<(usize, String)> {
    match error? {
        gosyn::Error::UnexpectedToken { location, expect, actual, .. } => {
            Some((location.1, unexpected(expect, actual.as_ref())))
        }
        gosyn::Error::Else { location, reason, .. } => {
            let words = match &**reason {
                "too many depth" => "this is nested deeper than the limit of 64 levels",
                reason if reason.ends_with("after go") => "`go` and `defer` need a call",
                reason => reason,
            };
            Some((location.1, words.replace("expect ", "expected ")))
        }
        _ => None,
    }
}

fn unexpected(expected: &[TokenKind], found: Option<&Token>) -> String {
    let found = match found {
        None => "the end of the file".to_owned(),
        Some(Token::Operator(Operator::SemiColon)) => "the end of the statement".to_owned(),
        Some(Token::Literal(_, text)) => format!("`{text:.40}`"),
        Some(token) => spell(token.kind()),
    };
    match expected.iter().map(|&kind| spell(kind)).join(" or ").as_str() {
        "" => format!("did not expect {found}"),
        expected => format!("expected {expected}, found {found}"),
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
