//! `scripts/gate` in a scratch repository, where a stand-in for cargo "builds" a shell script.

use super::{read, scratch};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

const CARGO: &str = "#!/bin/sh\necho build >>\"$LOG\"\nmkdir -p ../build/release\n\
                     cat start end >../build/release/protoll && chmod +x ../build/release/protoll\n";

/// The end of a stand-in for protoll, which logs its side and command, and gives `compare` a status.
fn program(side: &str, status: u8) -> String {
    format!("echo {side} $1 >>\"$LOG\"\n[ $1 = study ] || exit {status}\n")
}

fn repository(name: &str) -> PathBuf {
    let dir = scratch(name).join("a checkout");
    fs::create_dir_all(dir.join("scripts")).unwrap();
    fs::create_dir_all(dir.join("target/tools")).unwrap();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/gate");
    fs::copy(script, dir.join("scripts/gate")).unwrap();
    fs::write(dir.join(".gitignore"), "target/\n").unwrap();
    fs::write(dir.join("start"), "#!/bin/sh\n").unwrap();
    fs::write(dir.join("end"), program("old", 0)).unwrap();
    // A child writes the executable: another test's fork could keep our own handle to it open.
    let set_up = "printf %s \"$0\" >target/tools/cargo && chmod +x target/tools/cargo && \
                  git init -q && git add . && \
                  git -c user.name=test -c user.email= -c commit.gpgsign=false commit -qm old";
    assert!(shell(&dir, &["-c", set_up, CARGO]).status.success());
    dir
}

fn shell(dir: &Path, args: &[&str]) -> Output {
    let mut command = Command::new("bash");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("GIT_")) {
        command.env_remove(name);
    }
    let path = format!("{}:{}", dir.join("target/tools").display(), env::var("PATH").unwrap());
    command.args(args).current_dir(dir).env("PATH", path).env("LOG", dir.join("target/log"));
    command.output().unwrap()
}

fn gate(dir: &Path, args: &[&str]) -> i32 {
    shell(dir, &[&["scripts/gate"], args].concat()).status.code().unwrap()
}

#[test]
fn the_sides_take_turns_and_the_new_one_gives_the_verdict() {
    let dir = repository("gate-turns");
    fs::write(dir.join("end"), program("new", 3)).unwrap();
    assert_eq!(gate(&dir, &["--build-only"]), 0);
    assert_eq!(gate(&dir, &["--rounds=10", "HEAD"]), 3);
    let turns = "old study\nnew study\nnew study\nold study\n".repeat(5);
    assert_eq!(read(&dir, "target/log"), format!("build\nbuild\n{turns}new compare\n"));
    assert_eq!(shell(&dir, &["-c", "git status --short"]).stdout, b" M end\n");
}

#[test]
fn trouble_is_never_mistaken_for_a_verdict() {
    let dir = repository("gate-trouble");
    for args in [&["nowhere"][..], &["--rounds", "3"], &["--plan"], &["--fast"], &["HEAD", "HEAD"]]
    {
        assert_eq!(gate(&dir, args), 2, "{args:?}");
    }
    fs::write(dir.join("end"), "exit 101\n").unwrap();
    assert_eq!(gate(&dir, &[]), 2, "a crash");
    fs::remove_file(dir.join("end")).unwrap();
    assert_eq!(gate(&dir, &[]), 2, "a failed build");
}

#[test]
fn only_a_first_look_that_cannot_tell_is_followed_by_more_rounds() {
    for (status, rounds) in [(0, 24), (1, 24), (3, 96)] {
        let dir = repository("gate-looks");
        fs::write(dir.join("end"), program("new", status)).unwrap();
        assert_eq!(gate(&dir, &[]), i32::from(status));
        assert_eq!(read(&dir, "target/log").matches("old study").count(), rounds);
    }
}
