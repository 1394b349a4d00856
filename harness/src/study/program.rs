//! A command as a variant: a plan's `[[command]]`.

use super::variant::Own;
use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub(super) const THREADS: &str = "{threads}";
/// The workload of the commands that name none.
const WORKLOAD: &str = "command";

/// A plan's `[[command]]` table. The first of a workload is its baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// The variant's name.
    pub name: String,
    /// Split into words as a shell would, and run without one.
    pub run: String,
    /// The workload that it is a variant of.
    pub workload: Option<String>,
    /// A pattern that its output must match. This and the next three are the baseline's by default.
    pub expect: Option<String>,
    /// A pattern whose group reads its own time, in seconds or with a unit.
    pub time: Option<String>,
    /// A pattern whose group reads its own speed, whose inverse stands for the time.
    pub speed: Option<String>,
    /// Whether it is confined to as many cores as its cell has threads.
    pub pin: Option<bool>,
    /// Variables to add to its environment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

/// Fills in what each command takes from its baseline, and gives the workloads that they make.
pub(super) fn resolve(programs: &mut [Program]) -> Result<BTreeMap<String, Own>> {
    let mut workloads: BTreeMap<String, (Own, Program)> = BTreeMap::new();
    for program in programs {
        let name = program.workload.get_or_insert_with(|| WORKLOAD.to_owned()).clone();
        let (own, first) = workloads.entry(name).or_insert((Own::default(), program.clone()));
        if program.time.is_none() && program.speed.is_none() {
            (program.time, program.speed) = (first.time.clone(), first.speed.clone());
        }
        program.expect = program.expect.take().or(first.expect.clone());
        program.pin = program.pin.or(first.pin);
        program.check(first).with_context(|| format!("in the command `{}`", program.name))?;
        own.variants.push(program.name.clone());
        own.pinned = program.pin == Some(true);
        own.threaded |=
            own.pinned || program.env.values().chain([&program.run]).any(|it| it.contains(THREADS));
        own.steps = Some(1);
    }
    Ok(workloads.into_iter().map(|(name, (own, _))| (name, own)).collect())
}

pub(super) fn pattern(text: &str) -> Result<Regex> {
    let built = regex_lite::RegexBuilder::new(text).multi_line(true).crlf(true).build();
    built.with_context(|| format!("{text:?} is not a regular expression"))
}

impl Program {
    fn check(&self, first: &Program) -> Result<()> {
        self.words(1)?;
        self.expect.as_deref().map(pattern).transpose()?;
        for text in self.time.iter().chain(&self.speed) {
            ensure!(
                pattern(text)?.captures_len() > 1,
                "{text:?} needs a group in brackets round the figure"
            );
        }
        ensure!(self.time.is_none() || self.speed.is_none(), "give `time` or `speed`, not both");
        let kind = |it: &Program| (it.time.is_some(), it.speed.is_some(), it.pin == Some(true));
        ensure!(
            kind(self) == kind(first),
            "it would not be timed as `{}` is: give that command the same of `time`, `speed` and `pin`",
            first.name
        );
        Ok(())
    }

    pub(super) fn words(&self, threads: usize) -> Result<Vec<String>> {
        let text = self.run.replace(THREADS, &threads.to_string());
        let words =
            shlex::split(&text).with_context(|| format!("{:?} has an unclosed quote", self.run))?;
        ensure!(!words.is_empty(), "it is empty");
        // Passing these on as words would time another command than the one that was meant.
        let is_shell = |word: &&String| {
            ["|", "||", "&&", ";", "<", ">", ">>", "2>", "2>&1", "&"].contains(&word.as_str())
                && !["'", "\"", "\\"].iter().any(|quote| text.contains(&format!("{quote}{word}")))
        };
        if let Some(word) = words.iter().find(is_shell) {
            bail!("{word:?} needs a shell, and there is none: write sh -c '…', or quote the word");
        }
        Ok(words)
    }
}
