//! How numbers, verdicts and machines are written, the same in every table.

use super::document::{ABSENT, Tone};
use super::figure::round_number;
use crate::group::distinct;
use crate::stats::Estimate;
use crate::study::{Cell, Comparison, Host, Reason, Spin, Study, Verdict};
use crate::text::join;

/// `CG class W`, or `idle`.
pub fn workload(cell: &Cell) -> String {
    match &cell.class {
        Some(class) if cell.is_kernel() => {
            format!("{} class {class}", cell.workload.to_uppercase())
        }
        Some(size) if cell.is_own() => format!("{} {size}", cell.workload),
        _ => cell.workload.clone(),
    }
}

/// `CG W`, or `idle`.
pub fn short_workload(cell: &Cell) -> String {
    workload(cell).replace(" class", "")
}

/// `1.0021 [0.9990, 1.0050]`.
pub fn ratio(Estimate { value, low, high }: Estimate) -> String {
    format!("{value:.4} [{low:.4}, {high:.4}]")
}

/// The same ratio as `+0.21% [-0.10, +0.50]`.
pub fn percent(ratio: Estimate) -> String {
    let Estimate { value, low, high } = ratio.map(|ratio| (ratio - 1.0) * 100.0);
    let places = if value.abs().max(high - low) < 10.0 { 2 } else { 1 };
    format!("{value:+.places$}% [{low:+.places$}, {high:+.places$}]")
}

/// A ratio alone, as `+0.21%`.
pub fn overhead(ratio: f64) -> String {
    format!("{:+.2}%", (ratio - 1.0) * 100.0)
}

/// `+0.21 [-0.10, +0.50]`.
pub fn signed(Estimate { value, low, high }: Estimate) -> String {
    format!("{value:+.2} [{low:+.2}, {high:+.2}]")
}

/// A setting in percent, as it was typed.
pub fn setting(percent: f64) -> String {
    format!("{}%", round_number(percent))
}

/// An amount to about three significant digits.
pub fn amount(value: f64) -> String {
    format!("{value:.*}", places(value))
}

/// Nanoseconds in the unit that suits them, such as `1.2 µs`.
pub fn time(ns: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| ns >= size * 0.9995).unwrap_or((1.0, "ns"));
    format!("{} {unit}", round_number(amount(ns / size).parse().unwrap_or_default()))
}

/// `5.21 MiB`.
pub fn bytes(bytes: f64) -> String {
    format!("{} MiB", amount(bytes / f64::from(1 << 20)))
}

pub fn amounts(Estimate { value, low, high }: Estimate) -> String {
    let places = places(value);
    format!("{value:.places$} [{low:.places$}, {high:.places$}]")
}

fn places(value: f64) -> usize {
    [100.0, 10.0, 1.0, 0.1].iter().filter(|&&bound| value != 0.0 && value.abs() < bound).count()
}

pub fn optional<T>(value: Option<T>, write: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| ABSENT.to_owned(), write)
}

/// `2, 4, 6`, if there are any.
pub fn list(numbers: impl IntoIterator<Item = usize>) -> String {
    optional(Some(join(numbers, ", ")).filter(|list| !list.is_empty()), |list| list)
}

/// What follows a verdict, such as ` (by total time)`.
pub fn why(reason: Option<Reason>) -> String {
    reason.map(|reason| format!(" ({reason})")).unwrap_or_default()
}

/// The tone of a row that has no verdict, and its note.
pub fn note(oversubscribed: bool) -> (Tone, String) {
    if oversubscribed {
        (Tone::Muted, "oversubscribed".into())
    } else {
        (Tone::Plain, ABSENT.into())
    }
}

/// The verdict against the budget, or why there is none.
pub fn verdict(comparison: &Comparison) -> (Tone, String) {
    let Comparison { verdict, reason, needs_factor, needs_seconds, .. } = *comparison;
    let why = why(reason);
    let needs = match (needs_factor, needs_seconds) {
        _ if matches!(reason, Some(Reason::Metric(it)) if comparison.metric(it).is_none()) => {
            ": it was not measured".to_owned()
        }
        _ if matches!(reason, Some(Reason::Background | Reason::Metric(_))) => String::new(),
        (Some(factor), Some(seconds)) => format!(": needs {factor}× longer (--seconds {seconds})"),
        (Some(factor), None) => format!(": needs {factor}× the rounds"),
        (None, _) => ": needs over 1000× longer".to_owned(),
    };
    match verdict {
        None => note(comparison.oversubscribed),
        Some(Verdict::Within) => (Tone::Good, "within".to_owned()),
        Some(Verdict::Over) => (Tone::Bad, format!("over{why}")),
        Some(Verdict::Inconclusive) => (Tone::Unsure, format!("inconclusive{why}{needs}")),
    }
}

/// `spin for up to 1ms before they sleep`.
pub fn waiting(spin: Spin) -> String {
    match spin.0 {
        Some(_) => format!("spin for up to {spin} before they sleep"),
        None => "wait as each library does by itself".to_owned(),
    }
}

/// The commits that a study measured, with a full hash cut to eight digits.
pub fn commits(study: &Study) -> String {
    let short = |host: &Host| {
        let commit = host.commit().unwrap_or("unknown");
        let digits = commit.bytes().take_while(u8::is_ascii_hexdigit).count();
        format!("{}{}", &commit[..digits.min(8)], &commit[digits..])
    };
    distinct(study.hosts.iter().map(short)).join(" and ")
}
