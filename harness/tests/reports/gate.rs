//! `protoll gate` and `history --revisions` in a scratch repository.
//!
//! A stand-in for cargo "builds" a script. That logs its turn, and copies a simulated study, so every
//! verdict is known.

use super::{SMALL, monitored, read, save, scratch, simulate};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const CARGO: &str = r#"#!/bin/sh
for flag; do :; done
case $flag in *shuffle*) [ -e shuffles ] || exit 101; order=${flag##*=} ;; *) order=0 ;; esac
[ -e program ] || exit 101
echo build >>"$LOG"
{ echo '#!/bin/sh'; echo "order=$order"; cat program; } >../made && chmod +x ../made
echo "{\"target\":{\"kind\":[\"bench\"]},\"executable\":\"$PWD/../made\"}"
"#;

struct Checkout(PathBuf);

impl Checkout {
    fn new(name: &str) -> Checkout {
        let checkout = Checkout(scratch(name).join("a checkout"));
        fs::create_dir_all(checkout.0.join("target/tools")).unwrap();
        fs::write(checkout.0.join(".gitignore"), "target/\n").unwrap();
        fs::write(checkout.0.join("shuffles"), "").unwrap();
        // A child writes the executable: another test's fork could keep our own handle to it open.
        let set_up =
            "printf %s \"$0\" >target/tools/cargo && chmod +x target/tools/cargo && git init -q";
        assert_eq!(checkout.run("sh", &["-c", set_up, CARGO]).0, 0);
        checkout.costs("old", [1.09; 2]);
        checkout.commit();
        checkout
    }

    /// Writes a program whose monitor has one cost in its first three link orders, and one in the rest.
    fn costs(&self, name: &str, costs: [f64; 2]) {
        let test = self.0.parent().unwrap().file_name().unwrap().display();
        let [low, high] = [0, 1].map(|half| {
            let mut study = simulate(SMALL, 2, half as u64, monitored(costs[half]));
            // Each revision may choose its compiler.
            (study.hosts[0].binary, study.hosts[0].machine.compiler) = (name.into(), name.into());
            save(&format!("{test}-{name}-{half}"), &study).display().to_string()
        });
        let program = format!(
            "echo {name} $order >>\"$LOG\"\nmkdir -p \"$3\"\n\
             if [ $order -lt 3 ]; then cp '{low}'/* \"$3\"; else cp '{high}'/* \"$3\"; fi\n"
        );
        fs::write(self.0.join("program"), program).unwrap();
    }

    /// Commits everything, and gives the start of the hash.
    fn commit(&self) -> String {
        let commit = "git add -A && git -c user.name=test -c user.email= -c commit.gpgsign=false \
                      commit -qm next && git rev-parse HEAD";
        self.run("sh", &["-c", commit]).1[..8].to_owned()
    }

    fn run(&self, program: &str, args: &[&str]) -> (i32, String) {
        let mut command = Command::new(program);
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("GIT_"))
        {
            command.env_remove(name);
        }
        let path =
            format!("{}:{}", self.0.join("target/tools").display(), env::var("PATH").unwrap());
        command
            .args(args)
            .current_dir(&self.0)
            .env("PATH", path)
            .env("LOG", self.0.join("target/log"));
        let done = command.output().unwrap();
        (
            done.status.code().unwrap(),
            String::from_utf8([done.stdout, done.stderr].concat()).unwrap(),
        )
    }

    #[track_caller]
    fn protoll(&self, args: &str, status: i32) -> String {
        let (found, printed) =
            self.run(env!("CARGO_BIN_EXE_protoll"), &Vec::from_iter(args.split(' ')));
        assert_eq!(found, status, "{args}: {printed}");
        printed
    }

    fn log(&self) -> String {
        read(&self.0, "target/log")
    }
}

#[test]
fn the_sides_take_turns_in_each_link_order_and_a_dearer_monitor_fails() {
    let checkout = Checkout::new("gate-turns");
    checkout.costs("new", [1.15; 2]);
    checkout.protoll("gate --bench cost --build-only", 0);
    let printed = checkout.protoll("gate --bench cost HEAD", 1);
    assert!(printed.contains("-dirty") && printed.contains("REGRESSED"), "{printed}");
    let turns = (0..6)
        .map(|it| format!("{} {it}\n{} {it}\n", ["old", "new"][it % 2], ["new", "old"][it % 2]));
    assert_eq!(checkout.log(), "build\n".repeat(12) + &String::from_iter(turns));
    assert_eq!(checkout.run("git", &["status", "--short"]).1, " M program\n");
    checkout.protoll("gate --bench cost --threshold 10", 0);
    // The rounds themselves name their commit, though this program knows none.
    let compared = checkout.protoll("compare --anyway target/gate/old target/gate/new", 1);
    let row = printed.lines().find(|line| line.contains("REGRESSED")).unwrap();
    assert!(compared.contains("-dirty-") && compared.contains(row), "{compared}");

    // What lies outside git may have changed since, so the old side is not kept for another new one.
    checkout.costs("newer", [1.09; 2]);
    checkout.protoll("gate --bench cost --build-only", 0);
    assert_eq!(checkout.log().matches("build").count(), 24);
}

#[test]
fn a_round_may_be_a_built_in_plan() {
    let checkout = Checkout::new("gate-plan");
    let program = read(&checkout.0, "program") + "[ \"$4\" = micro ] || exit 2\n";
    fs::write(checkout.0.join("program"), program).unwrap();
    checkout.protoll("gate --bench cost --plan micro", 0);
}

#[test]
fn a_rise_in_some_link_orders_cannot_be_told_however_many_rounds_follow() {
    let checkout = Checkout::new("gate-looks");
    checkout.costs("new", [1.15, 1.07]);
    checkout.protoll("gate --bench cost --rounds 6", 3);
    assert_eq!(checkout.log().matches("old").count(), 6);
    assert!(checkout.protoll("gate --bench cost", 3).contains("more follow"));
    assert!(checkout.log().matches("old").count() >= 6 + 18);
}

#[test]
fn a_linker_that_cannot_shuffle_leaves_a_small_rise_open() {
    let checkout = Checkout::new("gate-one-order");
    fs::remove_file(checkout.0.join("shuffles")).unwrap();
    checkout.costs("new", [1.15; 2]);
    let printed = checkout.protoll("gate --bench cost --rounds 6", 3);
    assert!(printed.contains("inconclusive (one link order)"), "{printed}");
    checkout.protoll("gate --bench cost --anyway", 1);
    checkout.costs("dear", [1.3; 2]);
    checkout.protoll("gate --bench cost", 1);
}

#[test]
fn trouble_is_never_mistaken_for_a_verdict() {
    let checkout = Checkout::new("gate-trouble");
    assert!(checkout.protoll("gate", 2).contains("--bench"));
    for args in ["nowhere", "--rounds 3", "--plan", "HEAD HEAD", "-- --output=x"] {
        checkout.protoll(&format!("gate --bench cost {args}"), 2);
    }
    fs::remove_file(checkout.0.join("program")).unwrap();
    assert!(checkout.protoll("gate --bench cost", 2).contains("cannot build"));
    fs::write(checkout.0.join("program"), "exit 101\n").unwrap();
    checkout.protoll("gate --bench cost", 2);
    fs::write(checkout.0.join("program"), "echo a wrong answer >&2; exit 1\n").unwrap();
    assert!(checkout.protoll("gate --bench cost", 1).contains("a wrong answer"));
    checkout.commit();
    checkout.costs("mended", [1.09; 2]);
    checkout.protoll("gate --bench cost", 2);
}

#[test]
fn history_builds_a_range_and_names_the_commit_that_raised_the_cost() {
    let checkout = Checkout::new("gate-history");
    let commits = [("a", 1.09), ("b", 1.11), ("c", 1.12), ("broken", 0.0), ("d", 1.12)].map(
        |(name, cost)| {
            match name {
                "broken" => fs::remove_file(checkout.0.join("program")).unwrap(),
                _ => checkout.costs(name, [cost; 2]),
            }
            checkout.commit()
        },
    );
    let printed =
        checkout.protoll("history --bench cost --revisions HEAD~5.. --out target/history", 0);
    let blame = format!("flagged since study 4. Commit {} raised it most", commits[1]);
    assert!(printed.contains(&blame) && printed.contains("cannot build"), "{printed}");
    assert!(checkout.0.join("target/history/history.html").exists());
    for args in ["--revisions HEAD", "--revisions HEAD..HEAD", "target/gate/old"] {
        checkout.protoll(&format!("history --bench cost {args}"), 2);
    }
}
