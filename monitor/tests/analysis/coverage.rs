//! Coverage: which statements and labels some runs took.

use protoll_monitor::analysis::coverage::{Coverage, Report};
use protoll_monitor::{Checker, Protocol, trace::Reader};

/// A run is messages such as `a b X 1`, each sent and at once received. `a b` alone is a close.
fn cover(text: &str, runs: &[&[&str]]) -> Report {
    let mut coverage = Coverage::new(Protocol::parse(text).unwrap().monitor()).unwrap();
    for messages in runs {
        let lines = messages.iter().map(|message| {
            let words: Vec<&str> = message.split(' ').collect();
            let ends = format!(r#""from":"{}","to":"{}""#, words[0], words[1]);
            let Some(label) = words.get(2) else { return format!("{{\"op\":\"close\",{ends}}}\n") };
            let value = words.get(3).unwrap_or(&"null");
            let send = format!(r#"{{"op":"send",{ends},"label":"{label}","value":{value}}}"#);
            format!("{send}\n{{\"op\":\"recv\",{ends}}}\n")
        });
        let trace: String = lines.collect();
        let (mut reader, mut run) = (Reader::new("run", trace.as_bytes()), coverage.run().unwrap());
        while let Some(event) = reader.read().unwrap() {
            let _ = run.step(&event);
        }
    }
    coverage.report()
}

fn counts(report: &Report) -> Vec<u64> {
    report.statements.iter().map(|statement| statement.count).collect()
}

#[test]
fn runs_add_up_in_either_order() {
    for order in ["", "causal"] {
        let text = format!(
            "{order} protocol main {{
                repeat {{ choice {{ a -> b: N(n) if n > 0; }} or {{ a -> b: N(n) if n < 0; }} }}
                choice {{ stream a -> b: X; close a -> b; }} or {{ a -> b: Quit; }}
            }}"
        );
        let (one, other) = (["a b N 1", "a b N 2", "a b X", "a b"], ["a b N 3", "a b Quit"]);
        assert_eq!(counts(&cover(&text, &[])), [0; 5]);
        assert_eq!(counts(&cover(&text, &[&one])), [2, 0, 1, 1, 0]);
        let both = cover(&text, &[&one, &other]);
        assert_eq!((counts(&both), both.taken, both.total), (vec![3, 0, 1, 1, 1], 4, 5));
        assert_eq!(both.to_string().matches("never taken").count(), 1, "{both}");
    }
}

#[test]
fn a_misspelt_label_shows_in_a_set_and_as_an_argument() {
    let text = "
        causal protocol main {
            each id { c -> s: Request(id); s -> c: Result | Failrue(id); }
            choice { say(Bye); } or { say(Qiut); } or { c -> s: _; }
        }
        protocol say(Word) { c -> s: Word; }";
    let report = cover(text, &[&["c s Request 7", "s c Result 7", "c s Bye"], &["c s Quit"]]);
    assert_eq!(report.unnamed_labels, ["Quit"]);
    assert_eq!(report.statements[1].labels["Failrue"], 0);
    let shown = report.to_string();
    for words in ["^ never taken with Failrue", "never taken with Qiut", "2 of them not with every"]
    {
        assert!(shown.contains(words), "{shown}");
    }
}

#[test]
fn only_what_the_entry_reaches_and_the_monitor_accepts_is_counted() {
    let text = "
        protocol main { for i in 0..2 { if i < 5 { a -> w[i]: X; } else { a -> b: Y; } } a -> b: Z; }
        protocol unused { a -> b: X; }";
    assert_eq!(counts(&cover(text, &[&["a w[0] X", "a w[1] X", "a b Z"]])), [2, 1]);
    assert_eq!(counts(&cover(text, &[&["a w[0] X", "a b Z", "a w[1] X"]])), [1, 0]);
}

#[test]
fn a_run_asks_for_the_values_that_its_guards_read() {
    let protocol = Protocol::parse("protocol main { a -> b: X(_, n) if n > 0; }").unwrap();
    let mut coverage = Coverage::new(protocol.monitor()).unwrap();
    assert_eq!(coverage.run().unwrap().needs().values, protoll_monitor::Reads::item("X", 1));
}
