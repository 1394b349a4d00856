//! The reference studies of the releases, and the summaries that those derived from them.
//!
//! The files are as each release stored them, compressed. They are never rewritten.

use super::{protoll, read, scratch, succeed};
use flate2::read::GzDecoder;
use serde_json::Value;
use std::{fs, io, path::Path};

fn stored(release: &str, file: &str) -> String {
    let path = format!("tests/reports/{release}-release/{file}.gz");
    let file = fs::File::open(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    io::read_to_string(GzDecoder::new(file)).unwrap()
}

fn opens_whole(release: &str) {
    let dir = scratch(release);
    fs::create_dir_all(&dir).unwrap();
    for file in ["plan.toml", "machine.json", "samples.csv"] {
        fs::write(dir.join(file), stored(release, file)).unwrap();
    }
    succeed(&["report"], &[&dir]);
    let samples = read(&dir, "samples.csv").lines().count() - 1;
    let report = read(&dir, "report.md");
    assert!(report.contains(&format!(" {samples} samples in ")), "{report}");
    assert!(report.contains("in one stretch of time"));

    // Intervals are now over blocks of time, so only what the samples alone decide is the same.
    let [released, now] = [stored(release, "summary.json"), read(&dir, "summary.json")]
        .map(|text| serde_json::from_str::<Value>(&text).unwrap());
    assert_eq!(now["finished_cells"], released["cells"]);
    let cell = ["workload", "class", "threads", "protocol", "variant", "oversubscribed", "actions"];
    for (list, keys) in [
        ("comparisons", &["against", "method", "pairs", "total_ratio"][..]),
        ("times", &["runs", "context_switches"]),
    ] {
        let [released, now] = [&released, &now].map(|summary| summary[list].as_array().unwrap());
        assert_eq!(released.len(), now.len(), "{list}");
        for (released, now) in released.iter().zip(now) {
            for key in cell.iter().chain(keys) {
                assert_eq!(released[key], now[key], "{key} of {released}");
            }
        }
    }

    let ratios = now["comparisons"].as_array().unwrap().len();
    assert_eq!(succeed(&["export", "--format", "csv"], &[&dir]).lines().count(), 1 + ratios);
    let compared = protoll(&["compare", "--require-all"], &[&dir, &dir]);
    assert!(compared.status == 0 && compared.err.contains("in one stretch of time"));
    let cells = compared.out.lines().filter_map(|row| row.split('|').nth(1)).map(str::trim);
    let cells = std::collections::HashSet::<_>::from_iter(cells.filter(|it| it.contains(" k=")));
    assert_eq!(released["cells"], cells.len());
}

#[test]
fn the_first_release_s_study_opens_whole() {
    opens_whole("first");
}

#[test]
fn the_second_release_s_study_opens_whole() {
    opens_whole("second");
}
