//! `samples.csv`.
//!
//! A row ends in the word `true`, so one that was cut short can be told from one that only lacks
//! its newline. Only the file's very end may be cut; any other fault is an error.

use super::{Cell, Sample, Series, Task};
use anyhow::{Result, bail, ensure};
use std::collections::{HashMap, HashSet};
use std::fmt;

pub const HEADER: &str = "workload,class,threads,protocol,series,run,variant,\
                          total_ns,step_ns,steps,actions,switches,wall_us,\
                          cpu_ns,background_ns,stolen_us,batch,round_trip_ns,\
                          peak_bytes,p99_ns,longest_ns,instructions,cycles,verified\n";
/// The first of the columns that a study may lack. They reach to the last but one.
const OPTIONAL: &str = "cpu_ns";

/// The row. No field needs quoting, since a name has no comma or quote.
impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Sample { cell, series, run, variant, total_ns, step_ns, steps, actions, .. } = self;
        let Cell { workload, class, threads, protocol } = cell;
        let class = class.as_deref().unwrap_or_default();
        write!(f, "{workload},{class},{threads},{protocol},{series},{run},{variant},")?;
        write!(f, "{total_ns},{step_ns},{steps},{actions},")?;
        let counts = [
            self.switches,
            Some(self.wall_us),
            self.cpu_ns,
            self.background_ns,
            self.stolen_us,
            self.batch.map(u64::from),
            self.round_trip_ns,
            self.peak_bytes,
            self.p99_ns,
            self.longest_ns,
            self.instructions,
            self.cycles,
        ];
        for count in counts {
            write!(f, "{},", count.map(|count| count.to_string()).unwrap_or_default())?;
        }
        writeln!(f, "true")
    }
}

#[derive(serde::Deserialize)]
struct Row {
    workload: String,
    class: Option<String>,
    threads: usize,
    protocol: String,
    series: String,
    run: u32,
    variant: String,
    total_ns: u64,
    step_ns: f64,
    steps: u64,
    actions: u64,
    switches: Option<u64>,
    wall_us: u64,
    cpu_ns: Option<u64>,
    background_ns: Option<u64>,
    stolen_us: Option<u64>,
    batch: Option<u32>,
    round_trip_ns: Option<u64>,
    peak_bytes: Option<u64>,
    p99_ns: Option<u64>,
    longest_ns: Option<u64>,
    instructions: Option<u64>,
    cycles: Option<u64>,
    verified: String,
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
        let line = bytes[..start].iter().filter(|&&byte| byte == b'\n').count() + 1;
        let text = bytes[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        super::located(file, line, 1, String::from_utf8_lossy(text).trim_end(), message)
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
    let row: Row = record.deserialize(Some(header)).or_else(|error| {
        if let csv::ErrorKind::Deserialize { err, .. } = error.kind()
            && let Some(field) = err.field()
        {
            bail!("`{}`: {}", String::from_utf8_lossy(&header[field as usize]), err.kind())
        }
        bail!(error)
    })?;
    let Row { workload, class, threads, protocol, variant, .. } = row;
    let cell = Cell { workload, class, threads, protocol };
    let Some(task) = tasks.get(&cell) else { bail!("this study has no cell `{cell}`") };
    let Some(series) = task.series.iter().find(|series| series.is_named(&row.series)) else {
        bail!("the plan has no series `{}` in `{cell}`", row.series)
    };
    let is_listed = task.variants_of(series).iter().any(|listed| listed.name == variant);
    ensure!(is_listed, "`{series}` has no variant `{variant}`");
    ensure!(row.verified.eq_ignore_ascii_case("true"), "expected `true`: only verified runs count");
    ensure!(row.run > 0, "expected a run number from 1");
    ensure!(
        row.total_ns > 0 && row.steps > 0 && (1e-3..1e19).contains(&row.step_ns),
        "expected `total_ns`, `step_ns` and `steps` above 0"
    );
    Ok(Sample {
        cell,
        series: series.clone(),
        run: row.run,
        variant,
        total_ns: row.total_ns,
        step_ns: row.step_ns,
        steps: row.steps,
        actions: row.actions,
        switches: row.switches,
        wall_us: row.wall_us,
        cpu_ns: row.cpu_ns,
        background_ns: row.background_ns,
        stolen_us: row.stolen_us,
        batch: row.batch,
        round_trip_ns: row.round_trip_ns,
        peak_bytes: row.peak_bytes,
        p99_ns: row.p99_ns,
        longest_ns: row.longest_ns,
        instructions: row.instructions,
        cycles: row.cycles,
    })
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
