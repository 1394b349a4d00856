//! `protoll entails`: whether one timed effect is included in another.

use crate::io::{self, Exit};
use crate::text::printable;
use anyhow::{Result, bail, ensure};
use protoll_monitor::Verdict;
use protoll_monitor::property::timed::{Effect, Witness};
use std::path::Path;

#[derive(clap::Args)]
pub struct Args {
    /// An effect such as 't < 2 : {A}#t', a .effect file, or - for standard input
    left: String,
    /// The effect that should have every trace of LEFT, given in the same ways
    right: String,
    /// Print the proof tree of an inclusion that holds
    #[arg(long)]
    explain: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// Its fields are the keys of `--json`.
#[derive(serde::Serialize)]
struct Answer<'a> {
    verdict: Verdict,
    explanation: String,
    witness: Option<&'a Witness>,
    proof: Option<String>,
}

/// Every effect has a `:`, so an argument with no `:` and no instant can only name a file.
fn effect(side: &str, argument: &str) -> Result<Effect> {
    let is_text = argument.contains([':', '{', '?', '<', '=']) || argument.trim().is_empty();
    if is_text && !Path::new(argument).is_file() {
        if let Some(comment) = effect_in_comment(argument) {
            bail!(
                "{side}: `//` starts a comment, so `{comment}` would be ignored; write `||` for parallel"
            );
        }
        return Ok(Effect::parse_named(side, argument)?);
    }
    let text = io::read_text(Path::new(argument))?;
    if let Some(comment) = effect_in_comment(&text) {
        io::warn(format_args!("{argument}: `{comment}` is a comment; parallel is `||`"));
    }
    Ok(Effect::parse_named(argument, &text)?)
}

/// A comment that reads as an effect. The paper's tool writes `//` for parallel, and leaving out the
/// rest of the line would prove something else than was asked.
fn effect_in_comment(text: &str) -> Option<String> {
    let parses = |text: &str| Effect::parse(text).is_ok();
    // Bounded, since each try reads the whole text.
    let mut starts = text.match_indices("//").take(64).map(|(at, _)| text.split_at(at));
    starts.find_map(|(before, rest)| {
        let comment = rest[2..].lines().next()?.trim();
        let is_code = !before.rsplit('\n').next()?.contains("//");
        let joined = || {
            parses(&format!(
                "{before}||{}",
                rest[2..].replacen("//", "||", comment.matches("//").count())
            ))
        };
        let reads = parses(comment) || parses(&format!("true : {comment}")) || joined();
        (is_code && !comment.is_empty() && reads).then(|| printable(comment))
    })
}

pub fn run(args: Args) -> Result<Exit> {
    ensure!(args.left != "-" || args.right != "-", "only one side can be standard input");
    let entailment = effect("LEFT", &args.left)?.entails(&effect("RIGHT", &args.right)?);
    let answer = Answer {
        verdict: entailment.verdict(),
        explanation: entailment.to_string(),
        witness: entailment.witness(),
        proof: args.explain.then(|| entailment.proof()).flatten(),
    };
    if args.json {
        io::print_json(&answer)?;
    } else {
        io::print(&answer.explanation)?;
        answer.proof.iter().try_for_each(io::print)?;
    }
    Ok(answer.verdict.into())
}
