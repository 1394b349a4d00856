//! Helping with a mistake in a plan: where it is in the file, and the name that was meant.

use crate::text::printable;
use anyhow::Error;
use protoll_core::source::{Source, Span};
use regex_lite::Regex;

/// An error at a byte of a file's text.
pub fn at(file: &str, text: &str, offset: usize, message: &str) -> Error {
    let start = text.floor_char_boundary(offset) as u32;
    let message = printable(message.trim_end());
    Source::join([(file, text)]).error(Span { start, end: start }, message).into()
}

/// Points an error at the first key or value that it names in backquotes.
pub fn locate(file: &str, text: &str, error: Error) -> Error {
    let message = format!("{error:#}");
    let place = |name: &str| {
        let name = regex_lite::escape(name);
        let word =
            Regex::new(&format!(r#"(?m)^[^#\n]*?(?:^|[\s"'.\[{{,])({name})(?:["'\]]|\s*=)"#))
                .ok()?;
        Some(word.captures(text)?.get(1)?.start())
    };
    match message.split('`').skip(1).step_by(2).find_map(place) {
        Some(offset) => at(file, text, offset, &message),
        None => error.context(file.to_owned()),
    }
}

/// Adds the nearest name to a message of the form "unknown … `name`… expected one of a, b".
pub fn suggest(message: &str) -> String {
    let nearest = || {
        let wrong = message.strip_prefix("unknown ")?.split('`').nth(1)?.to_lowercase();
        let known = message.split_once("expected ")?.1.trim_start_matches("one of ").split(',');
        let likeness =
            |name: &&str| strsim::normalized_damerau_levenshtein(&wrong, &name.to_lowercase());
        let names =
            known.map(|name| name.trim().trim_matches('`')).filter(|name| likeness(name) >= 0.5);
        names.max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
    };
    nearest().map_or(message.to_owned(), |name| {
        format!("{}. Did you mean `{name}`?", message.trim_end())
    })
}
