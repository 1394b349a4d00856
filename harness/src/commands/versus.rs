//! `protoll versus`: a study of commands, the first being the baseline.

use super::study::{self, Job, Options};
use crate::io::Exit;
use crate::study::{Catalog, Program, Settings, plain_names};
use anyhow::{Result, ensure};
use std::path::Path;

#[derive(clap::Args)]
pub struct Args {
    /// The baseline, and the commands to price; each is split into words, and run without a shell
    #[arg(required = true, num_args = 2.., value_name = "COMMAND")]
    commands: Vec<String>,
    /// What to call the commands, in their order [default: their programs' names]
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    names: Vec<String>,
    /// A pattern that each run's output must match
    #[arg(long, value_name = "REGEX")]
    expect: Option<String>,
    /// A pattern whose group reads a program's own time, in seconds or with a unit
    #[arg(long, value_name = "REGEX")]
    time: Option<String>,
    /// Confine each run to as many cores as --threads says; that number replaces {threads} in a command
    #[arg(long)]
    pin: bool,
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<Exit> {
    let Args { commands, mut names, expect, time, pin, options } = args;
    ensure!(
        names.is_empty() || names.len() == commands.len(),
        "--names needs one name for each command"
    );
    if names.is_empty() {
        let program = |command: &String| {
            let first = shlex::Shlex::new(command).next().unwrap_or_default();
            Path::new(&first).file_name().unwrap_or_default().display().to_string()
        };
        names = plain_names(commands.iter().map(program));
    }
    let programs = commands.into_iter().zip(names).map(|(run, name)| {
        let (expect, time, pin) = (expect.clone(), time.clone(), pin.then_some(true));
        Program { name, run, expect, time, pin, ..Program::default() }
    });
    let settings = Settings::of_commands("versus", programs.collect(), None);
    study::report(Job::new(&options, &Catalog::default(), settings, true)?.measure()?.as_deref())
}
