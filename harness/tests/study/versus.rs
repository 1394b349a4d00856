//! Commands as variants, and variants under a wrapper, with shell scripts for both.

use super::{PROTOLL, TINY, ended, protoll, scratch};
use protoll::study::{Metric, Reason, Study, Verdict};
use std::{fs, path::Path, process::Command};

/// Arguments are separated by `;`.
fn versus(dir: &Path, args: &str, status: i32) -> String {
    let mut command = Command::new(PROTOLL);
    command.args(["versus", "--seconds", "1ms"]).args(args.split(';')).current_dir(dir);
    ended(command.output().unwrap(), status)
}

#[test]
fn commands_are_an_ordinary_study_which_is_only_data_afterwards() {
    let dir = scratch("");
    let dir = dir.path();
    fs::write(dir.join("a b.sh"), "echo \"$2\" >>ran; echo took 9 ms; echo took $1 ms").unwrap();
    let commands = r"sh 'a b.sh' 2 $HOME;sh 'a b.sh' 6.5 <b>;--time;^took (.*)$";
    let printed = versus(dir, &format!("{commands};--out;s"), 0);
    assert!(printed.contains("“sh 2” takes 3.250× [3.250, 3.250] the time of “sh”"), "{printed}");
    let same = versus(dir, "sh 'a b.sh' 2;sh 'a b.sh' 2;--time;took (.*);--names;x,y", 0);
    assert!(same.contains("no difference in time is shown between “y” and “x”"), "{same}");
    let ran = fs::read_to_string(dir.join("ran")).unwrap();
    assert!(ran.contains("$HOME\n") && ran.contains("<b>\n"), "no shell read the words");
    assert!(!fs::read_to_string(dir.join("s/index.html")).unwrap().contains("<b>"));

    for args in
        ["report s", "merge s --out m", "compare s m", "export s --format csv", "history s m"]
    {
        protoll(dir, args, 0);
    }
    assert!(protoll(dir, "study s/plan.toml --dry-run", 0).contains("at least"));
    versus(dir, &format!("{commands};--out;s;--resume"), 0);
    assert_eq!(fs::read_to_string(dir.join("ran")).unwrap(), ran);
}

#[test]
fn a_plan_gives_commands_threads_cores_and_an_environment() {
    let dir = scratch(
        r#"threads = [1]
        seconds = "1ms"
        [[command]]
        name = "small"
        run = "sh -c 'echo $N {threads} $(nproc)'"
        env = { N = "n{threads}" }
        expect = "^n1 1 1$"
        pin = true
        [[command]]
        name = "large"
        run = "sh -c 'dd if=/dev/zero of=/dev/null bs=32M count=1; echo n1 1 1'""#,
    );
    protoll(dir.path(), "study tiny.toml --out s --budget 1e9 --budget memory=100", 0);
    let found = Study::open(&dir.path().join("s")).unwrap().summary().comparisons.remove(0);
    assert_eq!(found.cell.to_string(), "command pinned k=1");
    let memory = found.metric(Metric::Memory).unwrap();
    assert!(memory.against < 10e6 && (33e6..40e6).contains(&memory.value), "{memory:?}");
    assert_eq!(
        (found.verdict, found.reason),
        (Some(Verdict::Over), Some(Reason::Metric(Metric::Memory)))
    );
    assert!(found.metric(Metric::Cpu).is_some() && found.metric(Metric::P99).is_some());
}

#[test]
fn a_command_that_fails_or_hangs_is_no_sample_and_shows_its_output() {
    let dir = scratch("");
    let hangs = "echo $$ >pid; echo waiting; exec sleep 600";
    for (script, flags, cause, shown) in [
        ("echo oh no >&2; exit 7", "", "exit status: 7", "| oh no"),
        ("printf 'red \\033[31m'", ";--expect;^ok", "nothing that matches", r"| red \u{1b}[31m"),
        ("echo ok 0", ";--time;ok (.*)", "no figure above 0", "| ok 0"),
        ("yes | head -c 9000000; echo last; exit 1", "", "exit status: 1", "| last"),
        (hangs, ";--deadline;1", "did not end within", "| waiting"),
    ] {
        fs::write(dir.path().join("bad"), script).unwrap();
        let errors = versus(dir.path(), &format!("echo ok 1;sh bad{flags}"), 1);
        assert!(
            errors.contains("failed as sh") && errors.contains(cause) && errors.contains(shown),
            "{errors}"
        );
    }
    let studies = dir.path().join("results").read_dir().unwrap();
    assert!(studies.flatten().all(|it| Study::open(&it.path()).unwrap().samples.is_empty()));
    assert!(super::ends(fs::read_to_string(dir.path().join("pid")).unwrap().trim()));
}

#[test]
fn a_command_that_cannot_mean_what_it_says_is_refused() {
    let dir = scratch("");
    for (args, cause) in [
        ("true;true | cat", "needs a shell"),
        ("true;echo 'a", "unclosed quote"),
        ("true; ", "is empty"),
        ("true;./absent", "cannot start \"./absent\""),
        ("true;true;--time;took", "needs a group"),
        ("true;true;--expect;(", "not a regular expression"),
        ("true;true;--threads;1,2", "--threads would have no effect"),
        ("true;true;--spin;0", "--spin would have no effect"),
        ("true;true;--variants;delayed", "would have no effect"),
        ("true;true;--method;interleaved", "--method whole"),
        ("true;true;--names;a", "one name for each"),
    ] {
        let errors = versus(dir.path(), args, 2);
        assert!(errors.contains(cause), "{args}: {errors}");
    }
}

#[test]
fn a_wrapped_variant_runs_whole_under_its_wrapper_which_may_object() {
    let wrapped = |script: &str, status| {
        let keys = TINY.replace("monitored", "watched");
        let dir = scratch(&format!("{keys}[variant.watched]\nwrap = ['sh', 'wrapper', 'a b']"));
        fs::write(
            dir.path().join("wrapper"),
            format!("echo $1 >>ran; shift; echo noise; {script}"),
        )
        .unwrap();
        (protoll(dir.path(), "study tiny.toml --out s", status), dir)
    };
    for (script, has_cpu) in [("exec \"$@\"", true), ("\"$@\"; true", false)] {
        let (printed, dir) = wrapped(script, 0);
        let found = Study::open(&dir.path().join("s")).unwrap().summary().comparisons;
        let [found] = &found[..] else { panic!("{found:?}") };
        assert_eq!((found.method.name(), found.metric(Metric::Cpu).is_some()), ("whole", has_cpu));
        assert_eq!(
            fs::read_to_string(dir.path().join("ran")).unwrap(),
            "a b\n".repeat(found.pairs)
        );
        assert!(!printed.contains("noise\n"));
    }
    for script in ["\"$@\"; echo a race; exit 66", "echo a race; exit 66"] {
        let (errors, _) = wrapped(script, 1);
        assert!(
            errors.contains("failed as watched")
                && errors.contains("66")
                && errors.contains("| a race"),
            "{errors}"
        );
    }
}
