//! `protoll entails`: whether one timed effect is included in another.

use crate::io::{self, Exit};
use anyhow::{Result, ensure};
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
        return Ok(Effect::parse_named(side, argument)?);
    }
    Ok(Effect::parse_named(argument, &io::read_text(Path::new(argument))?)?)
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
