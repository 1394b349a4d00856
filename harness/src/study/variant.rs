//! The variants of a study: the built-in ones, those that a plan defines, and those of a user's code.
//!
//! All that reads a study goes by a variant's [`Part`], never by its name. A stored plan says enough
//! to tell every part, so any `protoll` can report on a study whose code it lacks.

use anyhow::{Result, bail, ensure};
use protoll_kernels::{self as kernels, Definition, Part};
use serde::{Deserialize, Serialize};

const NAME_LIMIT: usize = 40;

/// A variant, as one cell has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    pub name: String,
    pub part: Part,
    /// Whether it is known to work on a thread of its own, without measuring.
    pub background: bool,
    /// Whether it runs under an outside monitor, and so cannot share a process.
    pub is_wrapped: bool,
    /// Its place among those that are not built in.
    pub custom: Option<usize>,
}

/// A plan's `[variant.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Custom {
    /// What a benchmark's code supplies under this name.
    pub code: Option<Code>,
    /// The variant that this one adds to; by default `unchecked`, or for `wrap` alone `baseline`.
    pub base: Option<String>,
    /// Specification files, relative to the plan.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub check: Vec<String>,
    /// Whether the checks run on threads of their own.
    pub outline: bool,
    /// Whether protocols run on the reference engine.
    pub reference_engine: bool,
    /// Whether every action is written to a trace.
    pub record: bool,
    /// Whether the lock-order monitor is attached.
    pub lock_order: bool,
    /// The words of an outside monitor to run it under.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub wrap: Vec<String>,
}

impl Custom {
    /// The variant that it adds to. An outside monitor alone watches plain channels.
    pub(super) fn base(&self) -> &str {
        self.base.as_deref().unwrap_or(if self.only_wraps() { "baseline" } else { "unchecked" })
    }

    pub(super) fn only_wraps(&self) -> bool {
        let Custom { base, wrap, .. } = self.clone();
        !wrap.is_empty() && *self == Custom { base, wrap, ..Custom::default() }
    }
}

/// The kinds of variant that a benchmark's code can supply.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Code {
    /// A `Checker`.
    Checker,
    /// Channels.
    Channels,
}

/// A stored plan's `[own.NAME]` table: a workload that a benchmark's code or the plan's commands supply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Own {
    /// The first is the baseline.
    pub variants: Vec<String>,
    /// Those that work on threads of their own, outside their steps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background: Vec<String>,
    /// The steps of each variant in a run, if the code chose them.
    pub steps: Option<u64>,
    /// Whether it takes a number of threads.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub threaded: bool,
    /// Whether it is confined to that many cores.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    /// Its sizes, unless a plan gives others. Without any it takes none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<u64>,
}

pub fn built_in(name: &str) -> Option<Definition> {
    name.parse().ok().map(kernels::Variant::definition)
}

/// Whether a built-in variant is a second run of the baseline, which any workload can have.
pub fn repeats_baseline(name: &str) -> bool {
    built_in(name).is_some_and(|found| matches!(found.part, Part::Control | Part::Planted))
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || " -_.+".contains(c)
}

/// Makes distinct names that [`check_names`] accepts, out of any texts.
pub fn plain_names(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for text in texts {
        // Paths differ most at their ends.
        let plain = Vec::from_iter(text.chars().map(|c| if is_plain(c) { c } else { '-' }));
        let end = String::from_iter(&plain[plain.len().saturating_sub(NAME_LIMIT - 6)..]);
        let stem =
            Some(end.trim_matches(|c: char| !c.is_alphanumeric())).filter(|it| !it.is_empty());
        let stem = stem.unwrap_or("command");
        let is_free = |name: &String| {
            !repeats_baseline(name)
                && names.iter().all(|it| it.to_lowercase() != name.to_lowercase())
        };
        let mut tries =
            [stem.to_owned()].into_iter().chain((2..).map(|count| format!("{stem} {count}")));
        names.extend(tries.find(is_free));
    }
    names
}

/// Names go into series, CSV, folder names and lists on the command line, so they are plain.
fn check_name(noun: &str, name: &str) -> Result<()> {
    let shown = name.escape_debug();
    if let Some(odd) = name.chars().find(|&c| !is_plain(c)) {
        bail!(
            "the {noun} `{shown}` cannot have {odd:?} in its name, which would not stay text in \
             lists and files: use letters, digits, spaces and - _ . +"
        );
    }
    ensure!(
        name.starts_with(char::is_alphanumeric) && !name.ends_with(' '),
        "the {noun} `{shown}` must start with a letter or a digit, and not end in a space"
    );
    ensure!(
        name.chars().count() <= NAME_LIMIT,
        "the name of the {noun} `{shown}` is longer than the limit of {NAME_LIMIT} characters"
    );
    Ok(())
}

/// Checks a list of new names. `is_taken` tells those that are built in.
pub fn check_names<'a>(
    noun: &str,
    names: impl IntoIterator<Item = &'a String>,
    is_taken: impl Fn(&str) -> bool,
) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    for name in names {
        check_name(noun, name)?;
        ensure!(!is_taken(name), "the {noun} `{name}` is built in: choose another name");
        ensure!(seen.insert(name.to_lowercase()), "two {noun}s are named `{name}`");
    }
    Ok(())
}
