//! Helping with a mistake in a plan: where it is in the file, the name that was meant, and flags that
//! would have no effect.

use super::{Cell, Plan};
use crate::group::distinct;
use crate::io;
use anyhow::{Error, Result, ensure};
use regex_lite::Regex;

/// An error at a byte of a plan's text.
pub fn at(file: &str, text: &str, offset: usize, message: &str) -> Error {
    let at = text.floor_char_boundary(offset);
    let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
    let (line, column) = (text[..at].matches('\n').count(), text[start..at].chars().count());
    let shown = text[start..].lines().next().unwrap_or_default();
    super::located(file, line + 1, column + 1, shown, message)
}

/// Points an error at the first key or value, from byte `from` on, that it names in backquotes.
pub fn locate(file: &str, text: &str, from: usize, error: Error) -> Error {
    let message = format!("{error:#}");
    let place = |name: &str| {
        let name = regex_lite::escape(name);
        let word =
            Regex::new(&format!(r#"(?m)^[^#\n]*?(?:^|[\s"'.\[{{,])({name})(?:["'\]]|\s*=)"#))
                .ok()?;
        Some(word.captures_at(text, from)?.get(1)?.start())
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

/// Refuses a flag that no cell heeds, and warns of a workload of the user's that passes it over.
/// `remedy` follows either message.
pub fn check_heeded(
    plan: &Plan,
    flag: &str,
    heeds: impl Fn(&Cell) -> bool,
    remedy: &str,
) -> Result<()> {
    let cells = Vec::from_iter(plan.cells().into_iter().map(|(cell, _)| cell));
    ensure!(cells.iter().any(&heeds), "--{flag} would have no effect: {remedy}");
    let deaf =
        cells.iter().filter(|cell| cell.is_own() && !heeds(cell)).map(|cell| &*cell.workload);
    if let names @ [_, ..] = &distinct(deaf)[..] {
        io::warn(format_args!("--{flag} has no effect on {}: {remedy}", names.join(", ")));
    }
    Ok(())
}
