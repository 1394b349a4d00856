//! The variants of a study: the built-in ones, those that a plan defines, and those of a user's code.
//!
//! All that reads a study goes by a variant's [`Part`], never by its name. A stored plan says enough
//! to tell every part, so any `protoll` can report on a study whose code it lacks.

use super::{Cell, Matrix, Plan};
use anyhow::{Result, bail, ensure};
use protoll_kernels::{self as kernels, Definition, Part, Transport, Workload};
use serde::{Deserialize, Serialize};

const NAME_LIMIT: usize = 40;

/// A variant, as one cell has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    pub name: String,
    pub part: Part,
    /// Whether it is known to work on a thread of its own, without measuring.
    pub background: bool,
    /// Its place among those that are not built in.
    pub custom: Option<usize>,
}

impl Variant {
    /// Whether others are compared with it.
    pub fn is_reference(&self) -> bool {
        matches!(self.part, Part::Baseline | Part::Unchecked)
    }
}

/// A plan's `[variant.NAME]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Custom {
    /// What a benchmark's code supplies under this name.
    pub code: Option<Code>,
    /// The variant that this one adds to; by default `unchecked`.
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

/// A stored plan's `[own.NAME]` table: a workload that a benchmark's code supplies.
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
}

pub fn built_in(name: &str) -> Option<Definition> {
    name.parse().ok().map(kernels::Variant::definition)
}

/// Whether a built-in variant is a second run of the baseline, which any workload can have.
pub fn repeats_baseline(name: &str) -> bool {
    built_in(name).is_some_and(|found| matches!(found.part, Part::Control | Part::Planted))
}

/// Names go into series, CSV, folder names and lists on the command line, so they are plain.
fn check_name(noun: &str, name: &str) -> Result<()> {
    let shown = name.escape_debug();
    let is_plain = |c: char| c.is_alphanumeric() || " -_.+".contains(c);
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

impl Plan {
    /// Refuses definitions that make no sense.
    pub(super) fn check_definitions(&self) -> Result<()> {
        check_names("variant", self.custom.keys(), |name| built_in(name).is_some())?;
        check_names("workload", self.own.keys(), |name| name.parse::<Workload>().is_ok())?;
        for (name, own) in &self.own {
            check_names("variant", &own.variants, repeats_baseline)?;
            ensure!(!own.variants.is_empty(), "the workload `{name}` needs a variant");
            if let Some(odd) = own.background.iter().find(|it| !own.variants.contains(it)) {
                bail!("the workload `{name}` has no variant `{odd}`");
            }
        }
        self.custom.iter().try_for_each(|(name, custom)| self.check_custom(name, custom))
    }

    fn check_custom(&self, name: &str, custom: &Custom) -> Result<()> {
        let Custom { code, base, check, .. } = custom;
        ensure!(
            *code != Some(Code::Channels) || *custom == Custom { code: *code, ..Custom::default() },
            "`{name}` brings channels of its own, so nothing can be attached to them"
        );
        ensure!(code.is_none() || base.is_none(), "`{name}` is a checker, and has no `base`");
        if let Some(base) = base {
            let has_session =
                built_in(base).is_some_and(|it| matches!(it.transport, Transport::Session));
            let is_checker = self.custom.get(base).is_some_and(|it| it.code == Some(Code::Checker));
            ensure!(
                has_session || is_checker,
                "the base of `{name}` is `{base}`: expected a built-in variant on protoll's \
                 channels, such as monitored, or a benchmark's checker"
            );
        }
        for file in check {
            kernels::Language::of(file)?;
        }
        Ok(())
    }

    /// A variant that the built-in workloads can have.
    pub(super) fn variant(&self, name: &str) -> Option<Variant> {
        let (part, background) = match self.custom.get(name) {
            None => built_in(name).map(|found| (found.part, found.works_in_background()))?,
            Some(Custom { code: Some(Code::Channels), .. }) => (Part::Alternative, false),
            Some(Custom { base, outline, record, .. }) => {
                let base = base.as_ref().and_then(|base| self.variant(base));
                (Part::Monitor, *outline || *record || base.is_some_and(|base| base.background))
            }
        };
        let custom = self.custom.keys().position(|key| key == name);
        Some(Variant { name: name.to_owned(), part, background, custom })
    }

    /// Those of a matrix's variants that a cell can have.
    pub(super) fn variants_of(&self, matrix: &Matrix, cell: &Cell) -> Vec<Variant> {
        let listed = matrix.variants.iter().filter_map(|name| self.variant(name));
        let Some(own) = self.own.get(&cell.workload) else {
            let is_pooled = cell.workload.parse().is_ok_and(Workload::has_a_thread_each);
            return listed.filter(|variant| is_pooled || variant.part != Part::Reference).collect();
        };
        // A list that names none of the workload's own variants asks for all of them.
        let is_listed = |name: &String| matrix.variants.contains(name);
        let is_chosen = own.variants.iter().any(|name| is_listed(name) && name != "baseline");
        let all = own.variants.iter().enumerate().map(|(index, name)| Variant {
            name: name.clone(),
            part: if index == 0 { Part::Baseline } else { Part::Alternative },
            background: own.background.contains(name),
            custom: Some(index),
        });
        let wanted =
            all.filter(|it| !is_chosen || it.part == Part::Baseline || is_listed(&it.name));
        wanted.chain(listed.filter(|variant| repeats_baseline(&variant.name))).collect()
    }
}
