//! `protoll peer`: a study of other NPB binaries, with our monitored kernels as their baselines.

use super::options::Threads;
use super::study::{self, Job, Options};
use crate::io::{self, Exit};
use crate::npb_block::{self, Block};
use crate::stats::BLOCKS;
use crate::study::{Catalog, Program, Seconds, Settings, plain_names};
use crate::{group::groups, process, report};
use anyhow::{Context, Result, ensure};
use protoll_kernels::{Config, Error::Failed, Workload};
use std::path::{Path, PathBuf};

/// How OpenMP, Rayon and NPB-Rust are told the number of threads.
const THREAD_VARIABLES: [&str; 3] = ["OMP_NUM_THREADS", "RAYON_NUM_THREADS", "RAY_NUM_THREADS"];
/// OpenMP's threads are pinned and spin, as ours do, unless the user's environment says otherwise.
const OPENMP_DEFAULTS: [(&str, &str); 2] =
    [("OMP_PROC_BIND", "true"), ("OMP_WAIT_POLICY", "active")];

#[derive(clap::Args)]
pub struct Args {
    /// Built NPB programs for CG, FT, IS or MG; each one's output tells its kernel and class
    #[arg(required = true, value_name = "BINARY")]
    binaries: Vec<PathBuf>,
    #[command(flatten)]
    threads: Threads,
    /// Runs of each program, of which an interval needs 6
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Stop a run that takes longer than this, such as 90 (seconds) or 5m
    #[arg(long, alias = "deadline", value_name = "TIME", default_value = "1h")]
    timeout: Seconds,
    /// Seeds the order of the runs
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: u64,
    /// The study's folder [default: a new one under ./results]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the study's summary.json instead of its table
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let config = args.threads.config(Workload::Idle)?;
    config.placement()?;
    if args.runs < BLOCKS as u32 {
        io::warn(format_args!("an interval needs {BLOCKS} runs, so there will be that many"));
    }
    let flags = Settings::of_runs(&config, args.runs.max(BLOCKS as u32), args.timeout, args.seed);
    let programs = programs(&args.binaries, &config, &flags)?;
    let names = programs.iter().map(|program| program.name.clone()).collect();
    let settings = Settings::of_commands("peer", programs, Some(names));
    let options = Options { out: args.out, flags, ..Options::default() };
    match Job::new(&options, &Catalog::default(), settings, true)?.measure()? {
        Some(dir) if args.json => {
            report::write(&dir, &[])?;
            io::print_json(&crate::study::Study::open(&dir)?.summary()).map(|()| Exit::Fine)
        }
        measured => study::report(measured.as_deref()),
    }
}

/// Runs each peer once, to learn its kernel and class. Each such pair is a workload.
fn programs(binaries: &[PathBuf], config: &Config, flags: &Settings) -> Result<Vec<Program>> {
    let mut peers = Vec::new();
    for path in binaries {
        let found = path.metadata().with_context(|| format!("cannot run {}", path.display()))?;
        ensure!(found.is_file(), "{} is not a program; name the binaries in it", path.display());
        // A bare file name means that file, not a program of the same name on the `PATH`.
        let peer = program(&Path::new(".").join(path), "")?;
        let output = crate::study::output_of(peer.clone(), flags)?;
        let block = Block::parse(&output).with_context(|| path.display().to_string())?;
        let (path, wanted) = (path.display().to_string(), config.threads);
        ensure!(
            block.is_verified,
            Failed(format!("{path} did not verify{}", process::last_lines(&output)))
        );
        match block.threads {
            Some(used) => ensure!(used == wanted, "{path}: it used {used} threads, not {wanted}"),
            None if wanted > 1 => {
                io::warn(format_args!("{path} does not say how many threads it used"))
            }
            None => {}
        }
        peers.push((block, Program { name: path, ..peer }));
    }
    let mut programs = Vec::new();
    for same in groups(peers, |(block, _)| (block.workload, block.class)) {
        let Block { workload, class, .. } = same[0].0;
        let flags = format!(" run {workload} --class {class} --threads {{threads}}");
        let ours =
            Program { name: "protoll".into(), ..program(&std::env::current_exe()?, &flags)? };
        let all = Vec::from_iter([ours].into_iter().chain(same.into_iter().map(|(_, peer)| peer)));
        let names = plain_names(all.iter().map(|program| program.name.clone()));
        programs.extend(all.into_iter().zip(names).map(|(program, name)| Program {
            name,
            workload: Some(format!("{workload}.{class}")),
            expect: Some(npb_block::verified(workload, class)),
            speed: Some(npb_block::SPEED.to_owned()),
            ..program
        }));
    }
    Ok(programs)
}

fn program(path: &Path, flags: &str) -> Result<Program> {
    let threads = THREAD_VARIABLES.map(|name| (name, "{threads}")).into_iter();
    let env = threads
        .chain(OPENMP_DEFAULTS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
    Ok(Program {
        name: "peer".into(),
        run: shlex::try_quote(path.to_str().context("a path must be UTF-8")?)?.into_owned() + flags,
        env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        pin: Some(true),
        ..Program::default()
    })
}
