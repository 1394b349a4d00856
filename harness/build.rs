//! Records how the binary was built, for `protoll machine` and each study's `machine.json`.

use std::{env, fs, path::Path, process::Command};

fn main() {
    let variable = |name| env::var(name).unwrap_or_default();
    let compiler = output(&variable("RUSTC"), &["--version"]).unwrap_or_default();
    let flags = variable("CARGO_ENCODED_RUSTFLAGS").replace('\x1f', " ");
    let profile = format!("{}, opt-level {}", variable("PROFILE"), variable("OPT_LEVEL"));
    println!("cargo::rustc-env=PROTOLL_COMPILER={compiler}");
    println!("cargo::rustc-env=PROTOLL_FLAGS={flags}");
    println!("cargo::rustc-env=PROTOLL_PROFILE={profile}");
    // Whoever builds an exported tree can name its commit.
    let commit = env::var("PROTOLL_COMMIT").ok().or_else(commit).unwrap_or_default();
    println!("cargo::rustc-env=PROTOLL_COMMIT={commit}");
    println!("cargo::rerun-if-env-changed=PROTOLL_COMMIT");
    println!("cargo::rerun-if-changed=build.rs");
}

/// The commit of the sources: a published crate names it, and a checkout is asked.
fn commit() -> Option<String> {
    if let Ok(published) = fs::read_to_string(".cargo_vcs_info.json") {
        return Some(published.split_once("\"sha1\"")?.1.split('"').nth(1)?.to_owned());
    }
    // A copy that merely lies inside some other repository has no commit of its own.
    output("git", &["ls-files", "--error-unmatch", "build.rs"])?;
    let branch = output("git", &["symbolic-ref", "HEAD"]).unwrap_or_else(|| "HEAD".into());
    for name in ["HEAD", "logs/HEAD", &branch] {
        let file = output("git", &["rev-parse", "--git-path", name])?;
        // Cargo would run this script at every build if told of a file that is not there.
        if Path::new(&file).exists() {
            println!("cargo::rerun-if-changed={file}");
        }
    }
    output("git", &["rev-parse", "HEAD"])
}

fn output(program: &str, args: &[&str]) -> Option<String> {
    let output = Command::new(program).args(args).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
