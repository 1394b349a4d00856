//! One variant's time in one run, and `samples.csv`, which holds them all.
//!
//! A row ends in the word `true`, so one that was cut short can be told from one that only lacks
//! its newline. Only the file's very end may be cut; any other fault is an error.

use super::cell::Task;
use super::{Cell, Series};
use anyhow::{Result, bail, ensure};
use std::collections::{HashMap, HashSet};
use std::fmt;

pub const HEADER: &str = "workload,class,threads,protocol,series,run,variant,\
                          total_ns,step_ns,steps,actions,switches,wall_us,\
                          cpu_ns,background_ns,stolen_us,batch,round_trip_ns,verified\n";
/// The columns that a study may lack.
const OPTIONAL: [&str; 5] = ["cpu_ns", "background_ns", "stolen_us", "batch", "round_trip_ns"];

/// One variant's share of one verified run.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// What ran.
    pub cell: Cell,
    /// The series that the run belongs to.
    pub series: Series,
    /// The run within the series, from 1. Samples that share it are a pair.
    pub run: u32,
    /// The variant.
    pub variant: String,
    /// The time of all the variant's steps. A whole run is one step.
    pub total_ns: u64,
    /// Its typical step. Over the other variant's, this is the run's ratio.
    pub step_ns: f64,
    /// How many steps it carried.
    pub steps: u64,
    /// The channel actions in them.
    pub actions: u64,
    /// Context switches in the run's timed section, where the system counts them.
    pub switches: Option<u64>,
    /// Its share of the time that the run took, set-up included.
    pub wall_us: u64,
    /// The CPU time of the whole process in the run's timed section.
    pub cpu_ns: Option<u64>,
    /// How much of that was on threads outside the team.
    pub background_ns: Option<u64>,
    /// Its share of the time that the host stole from the run's CPUs, set-up included.
    pub stolen_us: Option<u64>,
    /// The process that took it, counted from 1. A study without these measured each cell in one
    /// stretch of time.
    pub batch: Option<u32>,
    /// A cache line's way to another core and back, at the start of that batch.
    pub round_trip_ns: Option<u64>,
}

impl Sample {
    /// [`Sample::wall_us`] in seconds.
    pub fn wall_seconds(&self) -> f64 {
        self.wall_us as f64 / 1e6
    }
}

/// The row. No field needs quoting, since a name has no comma or quote.
impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Sample { cell, series, run, variant, total_ns, step_ns, steps, actions, .. } = self;
        let Cell { workload, class, threads, protocol } = cell;
        let class = class.as_deref().unwrap_or_default();
        let batch = self.batch.map(u64::from);
        let [switches, cpu, background, stolen, batch, round_trip] = [
            self.switches,
            self.cpu_ns,
            self.background_ns,
            self.stolen_us,
            batch,
            self.round_trip_ns,
        ]
        .map(|count| count.map(|count| count.to_string()).unwrap_or_default());
        write!(f, "{workload},{class},{threads},{protocol},{series},{run},{variant},")?;
        write!(f, "{total_ns},{step_ns},{steps},{actions},{switches},{},", self.wall_us)?;
        writeln!(f, "{cpu},{background},{stolen},{batch},{round_trip},true")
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
    let columns = || HEADER.trim_end().split(',').filter(|column| !OPTIONAL.contains(column));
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
