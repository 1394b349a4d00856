//! The command line. Each command has a module with its `Args` and its `run`.

mod bench;
mod check;
mod compare;
mod coverage;
mod entails;
mod export;
mod gate;
mod history;
mod infer;
mod judge;
mod lint;
mod locks;
mod machine;
mod merge;
mod options;
mod peer;
mod report;
mod run;
mod study;
mod verify;
mod versus;

use crate::io::{self, Exit};
use crate::study::{BATCH, Catalog, is_failure, serve};
use anyhow::Result;
use clap::{CommandFactory, Parser};
use protoll_monitor::SourceError;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

/// Check that a program's threads keep to a protocol, and measure what the checking costs.
#[derive(Parser)]
#[command(name = "protoll", version, after_help = EXIT_STATUS)]
#[allow(clippy::large_enum_variant, reason = "a process has one")]
enum Command {
    /// Run one workload once, and verify its answer
    Run(run::Args),
    /// Measure a matrix of workloads and variants, then report
    Study(study::Args),
    /// Price commands against the first of them, in time and memory
    Versus(versus::Args),
    /// Redraw a study's tables and figures from its stored samples
    Report(report::Args),
    /// Gate a new study against an old one
    Compare(compare::Args),
    /// Fail if the monitor costs more in the working tree than at a revision
    Gate(gate::Args),
    /// Plot the monitor's cost across studies or commits
    History(history::Args),
    /// Write a study's results in another tool's format
    Export(export::Args),
    /// Join the shards of a study
    Merge(merge::Args),
    /// Time other NPB binaries beside our kernels
    Peer(peer::Args),
    /// Show the cores, the placement of threads, and what will add noise
    Machine(machine::Args),
    /// Judge a trace by a .protocol, .ltl, .hml or .effect file
    Check(check::Args),
    /// Mark the statements of a protocol that no trace took
    Coverage(coverage::Args),
    /// Find possible and actual lock deadlocks in a trace
    Locks(judge::TraceArgs),
    /// Find faults in a protocol itself
    Lint(lint::Args),
    /// Check every run of a .go, .migo, .cgo or .hh file, or of a Go package
    Verify(verify::Args),
    /// Print the MiGo type of a Go program
    Infer(infer::Args),
    /// Decide whether one timed effect is included in another
    Entails(entails::Args),
    /// Do the runs of the study that started this process
    #[command(name = BATCH, hide = true)]
    Batch,
    /// Print a completion script for a shell
    Completions {
        /// The shell that will read the script
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

const EXIT_STATUS: &str = "Exit status: 0 fine; 1 a violation, a wrong answer or a regression; \
                           2 bad usage or input; 3 no answer.";

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    status(run(Command::parse(), &Catalog::default()))
}

/// The same for a benchmark that adds `catalog`, whose command is `study` unless it names another.
pub(crate) fn bench_main(mut catalog: Catalog) -> ExitCode {
    let mut args: Vec<OsString> = std::env::args_os().collect();
    // Cargo's name for the program is the target's, and then a hash.
    let program = Path::new(&args[0]).file_stem().unwrap_or_default().to_string_lossy();
    catalog.target = Some(program.rsplit_once('-').map_or(&*program, |(name, _)| name).to_owned());
    if args.get(1).is_none_or(|word| Command::command().find_subcommand(word).is_none()) {
        return status(bench::run(&catalog));
    }
    // `cargo bench` adds this last.
    args.pop_if(|arg| arg == "--bench");
    status(run(Command::parse_from(args), &catalog))
}

fn run(command: Command, catalog: &Catalog) -> Result<Exit> {
    match command {
        Command::Run(args) => run::run(args),
        Command::Study(args) => study::run(args, catalog),
        Command::Versus(args) => versus::run(args),
        Command::Report(args) => report::run(args),
        Command::Compare(args) => compare::run(args),
        Command::Gate(args) => gate::run(args),
        Command::Batch => serve(catalog).map(|()| Exit::Fine),
        Command::History(args) => history::run(args),
        Command::Export(args) => export::run(args),
        Command::Merge(args) => merge::run(args),
        Command::Peer(args) => peer::run(args),
        Command::Machine(args) => machine::run(args),
        Command::Check(args) => check::run(args),
        Command::Coverage(args) => coverage::run(args),
        Command::Infer(args) => infer::run(args),
        Command::Locks(args) => locks::run(args),
        Command::Lint(args) => lint::run(args),
        Command::Verify(args) => verify::run(args),
        Command::Entails(args) => entails::run(args),
        Command::Completions { shell } => completions(shell),
    }
}

fn status(ended: Result<Exit>) -> ExitCode {
    ExitCode::from(match ended {
        Ok(exit) => exit as u8,
        Err(error) => {
            match error.downcast_ref::<SourceError>() {
                Some(located) => io::note(located),
                None => io::note(format_args!("error: {error:#}")),
            }
            if is_failure(&error) { Exit::Failed as u8 } else { 2 }
        }
    })
}

fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "protoll", &mut script);
    io::print(String::from_utf8(script)?.trim_end())?;
    Ok(Exit::Fine)
}
