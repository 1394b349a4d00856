//! What the parser refuses, and what it must not mind.

use protoll_monitor::analysis::migo::Model;

#[test]
fn an_error_names_its_line_and_its_cause() {
    for (second_line, cause) in [
        ("send b;", "the channel `b` is not declared"),
        ("if let b = newchan t, 0; else tau; endif; send b;", "`b` is not declared"),
        ("def f(): send a;", "`a` is not declared"),
        ("spawn g(a);", "`g` is not defined"),
        ("call f(a); def f(x, y): tau;", "`f` takes 2 arguments, but gets 1"),
        ("def main(): tau;", "`main` is defined twice"),
        ("def f(x, x): tau;", "two parameters called `x`"),
        ("letsync m spinlock;", "expected `mutex` or `rwmutex`"),
        ("lock m;", "the lock `m` is not declared"),
        ("write;", "expected a variable"),
        ("lock a;", "needs a mutex, but can get a channel"),
        ("letsync m mutex; rlock m;", "needs an rwmutex, but can get a mutex"),
        ("letmem x; call f(x); def f(c): send c;", "needs a channel, but can get a variable"),
        ("ifFor (int i = 0; (i < 2); i++ then tau; else endif;", "never closed"),
        ("ifFor (i) tau; else endif;", "expected `then`"),
        ("select case close a; endselect;", "expected `send`, `recv` or `tau`"),
        ("if tau; endif;", "expected `;` or `else`, found `endif`"),
        ("send a recv a;", "expected `;` or `def`, found `recv`"),
        ("sned a;", "found `sned`"),
        ("let b = newchan t, -1;", "expected a capacity"),
        ("let b = newchan t, 99999999999;", "limit of 4294967295"),
    ] {
        let error =
            Model::parse(&format!("def main(): let a = newchan t, 0;\n{second_line}")).unwrap_err();
        assert!(error.line() == 2 && error.message().contains(cause), "{second_line}\n{error}");
    }
    assert!(Model::parse("").unwrap_err().message().contains("expected `def`"));
    assert!(Model::parse("def f(x): send x;").unwrap_err().message().contains("is the program"));
}

#[test]
fn what_is_too_large_is_refused_by_its_limit() {
    let nested = |depth| format!("def m(): {}{}", "if ".repeat(depth), " else endif".repeat(depth));
    assert!(Model::parse(&nested(128)).is_ok());
    assert!(Model::parse(&nested(50_000)).unwrap_err().message().contains("limit of 128"));

    let lets: String = (0..300).map(|n| format!("let c{n} = newchan t, 1;")).collect();
    let sends: String = (0..300).map(|n| format!("send c{n};")).collect();
    let error = Model::parse(&format!("def m(): {lets}{sends}")).unwrap_err();
    assert!(error.message().contains("limit of 256"));
}

#[test]
fn extracted_names_and_saved_files_are_ordinary_input() {
    let text = "\u{feff}-- é\r\ndef main.main():\r\n\tlet lock = newchan main.t0_0_0, 0 ; -- note\r\n\r\n\
                spawn call.f$1#2(lock); recv lock\r\ndef call.f$1#2(größe): send größe";
    assert_eq!(super::verify(text).live, Some(true));
}

#[test]
fn damaged_files_get_an_error_or_a_verdict() {
    let mut random = fastrand::Rng::with_seed(8);
    let text = super::case("dinephil");
    let words: Vec<&str> = text.split_inclusive([' ', ';', '(', ',']).collect();
    let mut parsed = 0;
    for _ in 0..1500 {
        let mut damaged = words.clone();
        damaged[random.usize(..words.len())] = words[random.usize(..words.len())];
        if let Ok(model) = Model::parse(&damaged.concat()) {
            parsed += 1;
            let report = model.verify(&super::Options::new().max_states(20));
            assert!(report.to_string().contains(&report.verdict.to_string()));
        }
    }
    assert!((20..1400).contains(&parsed), "{parsed}");
}
