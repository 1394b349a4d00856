//! Which files and entries are read, and the errors for those that cannot be.

use super::{patient, program, verify};
use protoll_monitor::Verdict::{self, Satisfied, Violated};
use protoll_verify::go::{self, Error, Package, Report, Sources};

fn folder(files: &[(&str, &str)], entry: Option<&str>) -> Result<Report, Error> {
    within(files, ".", entry)
}

fn within(files: &[(&str, &str)], path: &str, entry: Option<&str>) -> Result<Report, Error> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = folder.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    go::verify(Sources::read_all(&folder.path().join(path))?, entry, &patient())
}

#[test]
fn every_everyday_case_gets_its_verdict() {
    for line in include_str!("../../../tests/cases/go-everyday.jsonl").lines() {
        let case: serde_json::Value = serde_json::from_str(line).unwrap();
        let files = match case["files"].as_object() {
            Some(all) => all.iter().map(|(name, it)| (&**name, it.as_str().unwrap())).collect(),
            None => vec![("main.go", case["spec"].as_str().unwrap())],
        };
        let report = folder(&files, None).unwrap();
        let (verdict, expect) = (report.whole.verdict, &case["expect"]);
        let status =
            [(Satisfied, 0), (Violated, 1)].iter().find(|it| it.0 == verdict).map_or(3, |it| it.1);
        let allowed = expect["exit"].as_array().is_some_and(|all| all.contains(&status.into()));
        assert!(allowed || expect["verdict"] == verdict.to_string(), "{}\n{report}", case["name"]);
    }
}

#[test]
fn a_module_is_read_whole_and_each_faulty_place_is_reported_once() {
    let stuck = "package main\nfunc main() { select {} }";
    let files = [
        ("go.mod", "module m\ngo 1.25"),
        ("main.go", "package main\nimport \"m/q\"\nvar c = q.Full\nfunc main() { q.Put(c) }"),
        (
            "q/q.go",
            "package q\nvar Full chan int\nfunc init() { Full = make(chan int) }\nfunc Put(c chan int) { c <- 1 }",
        ),
        (
            "q/q_test.go",
            "package q\nimport \"os\"\nfunc TestFull() { Put(Full) }\nfunc TestRoom() { os.Getpid(); Put(make(chan int, 1)) }",
        ),
        ("no/entry.go", "package no"),
        ("testdata/main.go", stuck),
        ("other/go.mod", "module other"),
        ("other/main.go", stuck),
    ];
    let report = within(&files, "...", None).unwrap();
    let wanted = [("main", Violated), ("q.TestFull", Violated), ("q.TestRoom", Satisfied)];
    assert_eq!(verdicts(&report), wanted);
    // The variables of `main` start after the `init` of `q`, so its channel is not nil.
    let [fault] = &report.whole.faults[..] else { panic!("{report}") };
    assert!(fault.line == 4 && !fault.message.contains("nil"), "{report}");
    assert_eq!(report.entries[0].faults_at, report.entries[1].faults_at);
    assert!(report.to_string().contains("the code in 1 unread package: os"), "{report}");
    assert_eq!(verdicts(&within(&files, "main.go", None).unwrap()), wanted[..1]);
    assert!(within(&files, "no/...", None).unwrap_err().to_string().contains("--entry"));
}

#[test]
fn the_module_says_whether_a_stopped_timer_leaves_its_tick() {
    let text = program(
        "func main() {
            t := time.NewTimer(1)
            t.Stop()
            select { case <-t.C: select {}; default: }
        }",
    );
    let drains = program("func main() { if t := time.NewTimer(1); !t.Stop() { <-t.C } }");
    for (version, text, verdict) in
        [("1.22", &text, Violated), ("1.23", &text, Satisfied), ("1.22", &drains, Satisfied)]
    {
        let module = format!("module m\n\ngo {version}\n");
        let report = folder(&[("go.mod", &module), ("main.go", text)], None).unwrap();
        assert_eq!(report.whole.verdict, verdict, "{version}");
    }
}

fn verdicts(report: &Report) -> Vec<(&str, Verdict)> {
    report.entries.iter().map(|entry| (entry.name.as_str(), entry.verdict)).collect()
}

#[test]
fn each_test_of_a_package_is_an_entry() {
    let files = [
        ("go.mod", "module example.com/queue\ngo 1.22"),
        ("queue.go", "package queue\nfunc Put(n int) { make(chan int, n) <- 1 }"),
        ("own_test.go", "package queue\nfunc TestRoom() { Put(1) }\nfunc Testify() { Put(0) }"),
        (
            "use_test.go",
            "package queue_test\nimport q \"example.com/queue\"\nfunc TestFull() { q.Put(0) }",
        ),
    ];
    let report = folder(&files, None).unwrap();
    assert_eq!(verdicts(&report), [("TestRoom", Satisfied), ("TestFull", Violated)]);
    let fault = &report.whole.faults[0];
    assert!(fault.file.as_ref().unwrap().ends_with("queue.go") && fault.line == 2);
    assert_eq!(verdicts(&folder(&files, Some("Testify")).unwrap()), [("Testify", Violated)]);
    let said = folder(&files, Some("Get")).unwrap_err().to_string();
    assert!(said.contains("no function called `Get`"), "{said}");
    assert!(folder(&files[..2], None).unwrap_err().to_string().contains("--entry"));
}

#[test]
fn only_the_files_that_go_would_build_are_read() {
    for (name, header, built) in [
        ("a_linux.go", "", true),
        ("a_linux_amd64_test.go", "", true),
        ("windows.go", "", true),
        ("a_windows.go", "", false),
        ("a_linux_arm64.go", "", false),
        ("_a.go", "", false),
        ("a.go", "//go:build ignore\n", false),
        ("a.go", "// +build ignore\n", false),
        ("a.go", "// +build darwin linux,!arm\n", true),
        ("a.go", "//go:build !(windows || plan9) && go1.18\r\n", true),
        ("a.go", "//go:build unix && !linux\n", false),
    ] {
        let text = format!("{header}\npackage main\nfunc init() {{ select {{}} }}");
        let report = folder(&[("main.go", "package main\nfunc main() {}"), (name, &text)], None);
        assert_eq!(report.unwrap().whole.verdict == Violated, built, "{name} {header}");
    }
}

#[test]
fn the_module_says_whether_iterations_share_a_variable() {
    let text = program(
        "func main() { for _, c := range []chan int{make(chan int), make(chan int)} {
            go func() { close(c) }()
        } }",
    );
    for (version, verdict) in [("1.21.3", Violated), ("1.22", Satisfied)] {
        let module = format!("module m\n\ngo {version}\n");
        let report = folder(&[("go.mod", &module), ("main.go", &text)], None).unwrap();
        assert_eq!(report.whole.verdict, verdict, "{version}");
    }
}

#[test]
fn a_file_from_windows_or_with_wide_letters_has_the_same_lines() {
    let text = "package main\nfunc f() { defer f() } // 通道\nfunc main() {\n\tπ := make(chan int); defer close(π); π <- 1\n}\n";
    for text in [text, &format!("\u{feff}{}", text.replace('\n', "\r\n")), text.trim_end()] {
        let fault = &verify(text).whole.faults[0];
        assert_eq!((fault.line, fault.column, fault.statement.as_str()), (4, 39, "π <- 1"));
    }
}

#[test]
fn control_characters_in_the_source_do_not_reach_the_terminal() {
    let report =
        verify(&program("func main() { c := make(chan string, 1); for { c <- `\x1b[2J\u{9b}` } }"));
    let said = report.to_string();
    assert!(said.contains("[2J") && !said.contains(['\x1b', '\u{9b}']), "{said:?}");
}

#[test]
fn a_syntax_error_names_its_line() {
    for (text, line, cause) in [
        ("", 1, "expected `package`"),
        ("package main\n/*\n\n*/\nfunc main() {\n\tx := := 1\n}\n", 6, "expected"),
        ("package main\nvar s = `\n\n`\nfunc main() {\n\tdefer 1\n}\n", 6, "need a call"),
        ("package main\nfunc main() {\n\tprint(\"a)\n}\n", 3, "character"),
    ] {
        let said = Package::parse(Sources::file("m.go", text), None).err().unwrap().to_string();
        assert!(said.contains(&format!("m.go:{line}:")) && said.contains(cause), "{said}");
    }
    assert!(folder(&[], None).unwrap_err().to_string().contains("no .go files"));
}

#[test]
fn lines_that_end_in_a_carriage_return_alone_are_named_as_the_cause() {
    let error = folder(&[("main.go", "package main\rfunc main() {\r}\r")], None).unwrap_err();
    assert!(error.to_string().contains("end in CR alone"), "{error}");
}
