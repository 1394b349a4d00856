//! Asking git about a checkout.

use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::{Command, Stdio};

/// A git command in `dir`.
pub fn git(dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(dir).args(args).stdin(Stdio::null());
    command
}

/// What a git command prints, without the last newline.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command.output().context("cannot run git")?;
    ensure!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr).trim());
    Ok(String::from_utf8(done.stdout)?.trim_end_matches('\n').to_owned())
}

/// The commit of the checkout that holds `dir`, followed by `-dirty` if a tracked file differs from
/// it. Untracked files do not count, since a study's own folder is one.
pub fn commit(dir: &Path) -> Option<String> {
    let head = output(&mut git(dir, &["rev-parse", "--verify", "HEAD"])).ok()?;
    let status = ["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"];
    Some(if output(&mut git(dir, &status)).ok()?.is_empty() { head } else { head + "-dirty" })
}
