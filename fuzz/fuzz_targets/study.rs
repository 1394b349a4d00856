//! A study's `plan.toml`, `machine.json` and `samples.csv`, read and summarised.
#![no_main]

use protoll::study::{Plan, Study};
use protoll_fuzz::{begin, show};
use std::{env, fs, process};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let files: [&[u8]; 3] = begin(input);
    let Ok(text) = str::from_utf8(files[0]) else { return };
    let Ok(plan) = Plan::parse("plan.toml", text).map_err(show) else { return };
    let stored = plan.to_toml().expect("a plan can be stored");
    assert_eq!(Plan::parse("stored", &stored).expect("a stored plan can be read"), plan);

    let dir = env::temp_dir().join(format!("protoll-fuzz-{}", process::id()));
    fs::create_dir_all(&dir).expect("the scratch folder can be made");
    for (name, bytes) in ["plan.toml", "machine.json", "samples.csv"].into_iter().zip(files) {
        fs::write(dir.join(name), bytes).expect("the scratch folder can be written");
    }
    match Study::open(&dir) {
        Ok(study) => drop(study.summary().to_json()),
        Err(error) => show(format_args!("{error:#}")),
    }
});
