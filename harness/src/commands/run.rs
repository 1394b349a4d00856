//! `protoll run`: one verified run, reported in the form of NASA's result block.

use super::options::Threads;
use crate::io::{self, Exit};
use crate::study::{Grain, Spin};
use crate::text::join;
use anyhow::{Result, ensure};
use protoll_kernels::{Answer, Class, Config, Error, Outcome, Shape, Variant, Workload};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// cg, ft, is, mg, idle, solo, fanout or grain
    workload: Workload,
    /// A kernel's size: S, W, A, B, C or P [default: S]
    #[arg(long)]
    class: Option<Class>,
    #[command(flatten)]
    threads: Threads,
    /// star, ring, or (for idle, solo and grain) relay
    #[arg(long, default_value = "star")]
    protocol: Shape,
    /// rayon, baseline, unchecked, monitored, causal, control, delayed, paused, ltl, hml, recorded or timed
    #[arg(long, default_value = "monitored")]
    variant: Variant,
    /// The timed phases of the workloads with no class [default: 20000 ÷ threads]
    #[arg(long, value_name = "N")]
    rounds: Option<u64>,
    /// How long a worker is busy in a phase of grain [default: 10us]
    #[arg(long, value_name = "TIME")]
    grain: Option<Grain>,
    /// How long a waiting thread spins, such as 50us; `default` leaves it to each library
    #[arg(long, value_name = "TIME", default_value_t)]
    spin: Spin,
    /// Record every channel action in this file
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Seeds the order of solo's actions and where channels lie in memory
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Record<'a> {
    workload: Workload,
    class: Option<Class>,
    threads: usize,
    protocol: Shape,
    variant: Variant,
    #[serde(flatten)]
    outcome: &'a Outcome,
}

pub fn run(args: Args) -> Result<Exit> {
    let json = args.json;
    let config = configure(args)?;
    let outcome = protoll_kernels::run(&config);
    if json && let Err(Error::Failed(report)) = &outcome {
        io::print_json(&serde_json::json!({ "verified": false, "error": report }))?;
    }
    let outcome = outcome?;
    if outcome.oversubscribed {
        io::warn("threads outnumber cores, so this time says nothing of a machine that has enough");
    }
    if !outcome.pinned {
        io::warn("the threads could not be pinned, so times will vary more");
    }
    let Config { workload, threads, protocol, variant, .. } = config;
    if json {
        let class = workload.has_class().then_some(config.class);
        io::print_json(&Record { workload, class, threads, protocol, variant, outcome: &outcome })?;
    } else {
        io::print(result_block(&config, &outcome))?;
    }
    Ok(exit(&outcome))
}

fn exit(outcome: &Outcome) -> Exit {
    if outcome.verified { Exit::Fine } else { Exit::Failed }
}

fn configure(args: Args) -> Result<Config> {
    let workload = args.workload;
    ensure!(
        args.rounds.is_none() || !workload.has_class(),
        "--rounds is for idle, solo, fanout and grain; {workload} is sized by --class"
    );
    ensure!(
        args.grain.is_none() || workload == Workload::Grain,
        "--grain is for the workload grain"
    );
    if args.class.is_some() && !workload.has_class() {
        io::warn(format_args!("{workload} has no class; it is sized by --rounds"));
    }
    ensure!(
        args.trace.as_deref() != Some(Path::new("-")),
        "--trace needs a file, because the result goes to standard output"
    );
    let mut config = args.threads.config(workload)?;
    config.class = args.class.unwrap_or(config.class);
    config.protocol = args.protocol;
    config.variant = args.variant;
    config.rounds = args.rounds;
    config.trace = args.trace;
    config.seed = args.seed;
    config.grain = args.grain.map_or(config.grain, |grain| grain.0);
    config.spin = args.spin.0;
    Ok(config)
}

fn result_block(config: &Config, outcome: &Outcome) -> String {
    let Config { workload, class, .. } = *config;
    let mark = if outcome.oversubscribed { " (oversubscribed)" } else { "" };
    let operation = match workload {
        Workload::Is => "keys ranked",
        _ if workload.has_class() => "floating point",
        _ => "channel actions",
    };
    let verification = if outcome.verified { "SUCCESSFUL" } else { "UNSUCCESSFUL" };
    let per_action = format!("{:.1}", outcome.seconds * 1e9 / outcome.actions as f64);
    let kernel = workload.describe(class, config.threads);
    let rows = [
        ("Class", workload.has_class().then(|| class.to_string())),
        ("Size", kernel.as_ref().map(|it| it.size.clone())),
        ("Iterations", kernel.map(|it| it.iterations.to_string())),
        ("Time in seconds", Some(format!("{:.6}", outcome.seconds))),
        ("Total threads", Some(format!("{}{mark}", config.threads))),
        ("Mop/s total", Some(format!("{:.2}", outcome.mops))),
        ("Operation type", Some(operation.into())),
        ("Verification", Some(verification.into())),
        ("Answer", outcome.answer.map(answer)),
        ("Protocol", Some(config.protocol.to_string())),
        ("Variant", Some(config.variant.to_string())),
        ("Phases", Some(outcome.phases.to_string())),
        ("Actions", Some(outcome.actions.to_string())),
        ("Checked", Some(outcome.checked.to_string())),
        ("ns per action", (!workload.has_class() && outcome.actions > 0).then_some(per_action)),
        ("Serial fraction", outcome.serial_fraction.map(|share| format!("{:.3}%", 100.0 * share))),
        ("CPUs", Some(join(&outcome.cpus, ",")).filter(|list| !list.is_empty())),
    ];
    let lines = rows
        .into_iter()
        .filter_map(|(name, value)| Some(format!("\n {name:<15} = {:>24}", value?)));
    format!(" {} Benchmark Completed{}", workload.name().to_uppercase(), lines.collect::<String>())
}

fn answer(answer: Answer) -> String {
    match answer {
        Answer::Zeta(value) | Answer::Norm(value) => format!("{value:.13e}"),
        Answer::Checksum([re, im]) => format!("{re:.12e} {im:+.12e}i"),
        Answer::Checks(passed) => format!("{passed} checks passed"),
        other => format!("{other:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_answer_is_shown_and_exits_1() {
        let config = Config::new(Workload::Is);
        let mut outcome = protoll_kernels::run(&config).unwrap();
        assert_eq!(exit(&outcome), Exit::Fine);
        assert!(result_block(&config, &outcome).contains(" SUCCESSFUL"));
        outcome.verified = false;
        assert_eq!(exit(&outcome), Exit::Failed);
        assert!(result_block(&config, &outcome).contains(" UNSUCCESSFUL"));
    }
}
