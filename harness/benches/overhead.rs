//! The paired study of the monitor's overhead, as part of `cargo bench`.
//!
//! Criterion times one variant after another, and cannot see 1% on a noisy machine. So it only
//! picks the cells here, by its usual flags and filters, and `protoll study` measures them. The
//! study lands under `results/`, named after `--save-baseline` if that is given.

use anyhow::{Context, Result, ensure};
use criterion::Criterion;
use protoll::study::{Cell, Plan};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, io::Write};

const PLAN: &str = r#"
name = "overhead"
threads = [2]

[[matrix]]
classes = ["W"]
seconds = 10

[[matrix]]
workloads = ["idle", "solo"]
seconds = 1.5
max_runs = 200
"#;

fn id(cell: &Cell) -> String {
    format!("overhead/{}", cell.path())
}

fn main() -> Result<ExitCode> {
    let args: Vec<String> = env::args().skip(1).collect();
    let has = |flag: &str| args.iter().any(|arg| arg.split('=').next() == Some(flag));
    let mut plan = Plan::parse("overhead", PLAN)?;
    if ["--list", "--help", "-h", "--version", "-V"].into_iter().any(has) {
        let mut criterion = Criterion::default().configure_from_args();
        for (cell, _) in plan.cells() {
            criterion.bench_function(&id(&cell), |bencher| bencher.iter(|| ()));
        }
        return Ok(ExitCode::SUCCESS);
    }
    // These ask for no new measurement, or only for one that a profiler can follow.
    if has("--load-baseline") || has("--profile-time") {
        return Ok(ExitCode::SUCCESS);
    }

    let listing = list(&args)?;
    plan.retain(|cell| listing.contains(&format!("{}: benchmark", id(cell))));
    if plan.matrices.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let mut words = args.iter().flat_map(|arg| arg.splitn(2, '='));
    if let Some(name) =
        words.find(|word| ["--save-baseline", "-s"].contains(word)).and(words.next())
    {
        plan.name = format!("overhead {name}");
    }
    study(&plan, has("--test") || !has("--bench"))
}

/// What criterion would run, given these arguments. It shows its filter only by listing.
fn list(args: &[String]) -> Result<String> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("--list").args(args.iter().filter(|arg| *arg != "--test"));
    let output = command.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "criterion refused the arguments");
    Ok(String::from_utf8(output.stdout)?)
}

fn study(plan: &Plan, dry_run: bool) -> Result<ExitCode> {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let workspace = package.parent().filter(|parent| parent.join("Cargo.toml").exists());
    let mut study = Command::new(env!("CARGO_BIN_EXE_protoll"))
        .args(["study", "-"])
        .args(dry_run.then_some("--dry-run"))
        .current_dir(workspace.unwrap_or(package))
        .stdin(Stdio::piped())
        .spawn()
        .context("cannot start protoll")?;
    study.stdin.take().context("no pipe to protoll")?.write_all(plan.to_toml()?.as_bytes())?;
    Ok(if study.wait()?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
