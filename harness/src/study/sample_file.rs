//! `samples.csv`.
//!
//! A row ends in the word `true`, so one that was cut short can be told from one that only lacks
//! its newline. Only the file's very end may be cut; any other fault is an error.

use super::{Cell, Sample, Series, Task, mistakes};
use anyhow::{Result, anyhow, bail, ensure};
use std::collections::{HashMap, HashSet};

pub const HEADER: &str = "workload,class,threads,protocol,series,run,variant,\
                          total_ns,step_ns,steps,actions,switches,wall_us,\
                          cpu_ns,background_ns,stolen_us,batch,round_trip_ns,\
                          peak_bytes,p99_ns,longest_ns,instructions,cycles,verified\n";
/// The first of the columns that a study may lack. They reach to the last but one.
const OPTIONAL: &str = "cpu_ns";

/// The samples' rows.
pub fn rows(samples: &[Sample]) -> Result<String> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    for sample in samples {
        writer.serialize((&sample.cell, sample.series.to_string(), sample, true))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Reads the file, and gives its samples and how many of its bytes hold them. The rest is what an
/// interruption left: part of a row, or half of an interleaved run.
pub fn parse(file: &str, bytes: &[u8], tasks: &[Task]) -> Result<(Vec<Sample>, usize)> {
    let last_line = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let tail = bytes[last_line..].trim_ascii().to_ascii_lowercase();
    let is_whole = ["true", "true\"", "verified"].iter().any(|end| tail.ends_with(end.as_bytes()));
    let is_cut = !is_whole && (last_line > 0 || HEADER.as_bytes().starts_with(&tail));
    let bytes = if is_cut { &bytes[..last_line] } else { bytes };
    let located = |position: Option<&csv::Position>, message: &str| {
        let offset = position.map_or(0, |at| at.byte() as usize).min(bytes.len());
        let start = bytes.len() - bytes[offset..].trim_ascii_start().len();
        mistakes::at(file, &String::from_utf8_lossy(bytes), start, message)
    };

    let mut reader =
        csv::ReaderBuilder::new().flexible(true).trim(csv::Trim::All).from_reader(bytes);
    let header = reader.byte_headers()?.clone();
    let columns = || HEADER.split(',').take_while(|column| *column != OPTIONAL).chain(["verified"]);
    let missing = columns().find(|column| !header.iter().any(|name| name == column.as_bytes()));
    if let Some(column) = missing.filter(|_| !bytes.is_empty()) {
        return Err(located(None, &format!("expected a comma-separated header with `{column}`")));
    }
    let by_cell: HashMap<&Cell, &Task> = tasks.iter().map(|task| (&task.cell, task)).collect();
    let mut samples = Vec::new();
    let mut last_row = 0;
    let mut record = csv::ByteRecord::new();
    while reader.read_byte_record(&mut record)? {
        if record.iter().any(|field| !field.is_empty()) {
            let sample = read_row(&record, &header, &by_cell);
            samples.push(sample.map_err(|fault| located(record.position(), &fault.to_string()))?);
            last_row = record.position().map_or(0, |at| at.byte() as usize);
        }
    }
    let mut kept = bytes.len();
    if ends_in_half_a_run(&samples) {
        samples.pop();
        kept = last_row;
    }
    check_runs(&samples, &by_cell).map_err(|fault| fault.context(file.to_owned()))?;
    Ok((samples, kept))
}

fn read_row(
    record: &csv::ByteRecord,
    header: &csv::ByteRecord,
    tasks: &HashMap<&Cell, &Task>,
) -> Result<Sample> {
    let (found, expected) = (record.len(), header.len());
    ensure!(found == expected, "expected {expected} fields, found {found}");
    let explain = |error: csv::Error| match error.kind() {
        csv::ErrorKind::Deserialize { err, .. } if let Some(field) = err.field() => {
            anyhow!("`{}`: {}", String::from_utf8_lossy(&header[field as usize]), err.kind())
        }
        _ => error.into(),
    };
    let cell: Cell = record.deserialize(Some(header)).map_err(explain)?;
    let row: Sample = record.deserialize(Some(header)).map_err(explain)?;
    let [name, verified] = ["series", "verified"].map(|column| {
        let field = header.iter().zip(record).find(|(name, _)| *name == column.as_bytes());
        String::from_utf8_lossy(field.expect("the header was checked").1)
    });
    let Some(task) = tasks.get(&cell) else { bail!("this study has no cell `{cell}`") };
    let Some(series) = task.series.iter().find(|series| series.to_string() == name) else {
        bail!("the plan has no series `{name}` in `{cell}`")
    };
    let is_listed = task.variants_of(series).iter().any(|listed| listed.name == row.variant);
    ensure!(is_listed, "`{series}` has no variant `{}`", row.variant);
    ensure!(verified.eq_ignore_ascii_case("true"), "expected `true`: only verified runs count");
    ensure!(row.run > 0, "expected a run number from 1");
    ensure!(
        row.total_ns > 0 && row.steps > 0 && (1e-3..1e19).contains(&row.step_ns),
        "expected `total_ns`, `step_ns` and `steps` above 0"
    );
    Ok(Sample { cell, series: series.clone(), ..row })
}

fn ends_in_half_a_run(samples: &[Sample]) -> bool {
    let Some(last) = samples.last().filter(|last| last.series != Series::Whole) else {
        return false;
    };
    let same = |s: &&Sample| s.run == last.run && s.series == last.series && s.cell == last.cell;
    samples.iter().filter(same).count() == 1
}

/// Checks that no sample was repeated or dropped: in each series, only the last whole runs may be partial.
fn check_runs(samples: &[Sample], tasks: &HashMap<&Cell, &Task>) -> Result<()> {
    let mut seen = HashSet::new();
    for Sample { cell, series, run, variant, .. } in samples {
        let is_new = seen.insert((cell, series, *run, variant.as_str()));
        ensure!(is_new, "run {run} of `{series}` in `{cell}` has two samples of {variant}");
    }
    for Sample { cell, series, run, .. } in samples {
        let complete = if *series == Series::Whole { run - 1 } else { *run };
        for run in [run - 1, complete].into_iter().filter(|&run| run > 0) {
            for variant in tasks[cell].variants_of(series).into_iter().map(|it| &*it.name) {
                ensure!(
                    seen.contains(&(cell, series, run, variant)),
                    "run {run} of `{series}` in `{cell}` has no sample of {variant}, and a study \
                     drops no samples"
                );
            }
        }
    }
    Ok(())
}
