//! A study's ratios in the formats of other tools.
//!
//! Both trackers get ratios, not percentages, because they alert on new ÷ old. A benchmark's name
//! is its identity there, so it holds only the cell, the pair of variants and the method.

use super::words;
use crate::group::groups;
use crate::stats::Estimate;
use crate::study::{Comparison, Host, Method, Metric, Study, Summary, best};
use crate::text;
use crate::text::printable;
use anyhow::Result;
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// Bencher Metric Format
    #[value(alias = "bmf")]
    Bencher,
    /// github-action-benchmark's customSmallerIsBetter
    #[value(alias = "github-action-benchmark")]
    Github,
    /// One row for each ratio, with every column of the report
    Csv,
    /// A LaTeX table of the overheads, for the booktabs package
    #[value(alias = "tex")]
    Latex,
}

pub fn export(study: &Study, summary: &Summary, format: Format) -> Result<String> {
    let comparisons = summary.comparisons.iter();
    let json = match format {
        Format::Csv => return csv(study, summary),
        Format::Latex => return Ok(latex(summary)),
        Format::Bencher => Value::Object(comparisons.map(bencher).collect::<Map<_, _>>()),
        Format::Github => {
            let times = comparisons.clone().map(|found| github(found, study));
            times.chain(comparisons.filter_map(github_memory)).collect()
        }
    };
    Ok(serde_json::to_string_pretty(&json)?)
}

fn name(found: &Comparison) -> String {
    let mark = if found.oversubscribed { " oversubscribed" } else { "" };
    format!("{} {} {}{mark}", found.cell, found.pair(), found.method.name())
}

fn host<'a>(study: &'a Study, found: &Comparison) -> &'a Host {
    study.hosts.iter().find(|host| host.shard == found.shard).unwrap_or(&study.hosts[0])
}

fn bencher(found: &Comparison) -> (String, Value) {
    let [ratio, total] = found.figures();
    let metrics = found.metrics.iter().map(|it| (format!("{}_ratio", it.metric.name()), it.ratio));
    let all =
        [("ratio".to_owned(), ratio), ("total_ratio".to_owned(), total)].into_iter().chain(metrics);
    let measure =
        |it: Estimate| json!({"value": it.value, "lower_value": it.low, "upper_value": it.high});
    (name(found), all.map(|(key, figure)| (key, measure(figure))).collect())
}

/// The other figures are too noisy for a tool that alerts on one value.
fn github_memory(found: &Comparison) -> Option<Value> {
    let memory = found.metric(Metric::Memory).filter(|_| found.method == Method::Whole)?;
    Some(json!({"name": name(found) + " memory", "unit": "ratio", "value": memory.ratio.value}))
}

fn github(found: &Comparison, study: &Study) -> Value {
    let reach = (found.high - found.ratio).max(found.ratio - found.low);
    // That tool puts `extra` into pages of its own, so it holds no text that a user chose.
    let cores = text::count(host(study, found).usable_cores, "core");
    let [typical, total] = found.figures().map(words::ratio);
    json!({
        "name": name(found),
        "unit": "ratio",
        "value": found.ratio,
        "range": format!("± {reach:.4}"),
        "extra": format!("{typical}, in total {total}, from {} pairs on {cores}", found.pairs),
    })
}

/// Each pair of variants by its best method. In `\footnotesize` it fits a column of 12 cm.
fn latex(summary: &Summary) -> String {
    let figure = |ratio: Estimate| {
        let Estimate { value, low, high } = ratio.map(|ratio| (ratio - 1.0) * 100.0);
        format!("${value:+.2}$ & $[{low:+.2}, {high:+.2}]$")
    };
    let mut lines = vec![
        r"\begin{tabular}{@{}lr@{~}lr@{~}ll@{}}".to_owned(),
        r"\toprule".to_owned(),
        r"Overhead in \% & \multicolumn{2}{c}{Typical step} & \multicolumn{2}{c}{Total time} & Verdict \\"
            .to_owned(),
    ];
    for pair in groups(best(&summary.comparisons), |found| found.pair()) {
        let heading = latex_text(&pair[0].pair());
        lines.push(format!(r"\midrule\multicolumn{{6}}{{@{{}}l}}{{\emph{{{heading}}}}} \\"));
        for found in pair {
            let [typical, total] = found.figures().map(figure);
            let unjudged = if found.oversubscribed { "oversubscribed" } else { "--" };
            let verdict = found.verdict.map_or(unjudged, |verdict| verdict.name());
            let cell = latex_text(&found.cell.to_string());
            lines.push(format!(r"{cell} & {typical} & {total} & {verdict} \\"));
        }
    }
    lines.extend([r"\bottomrule", r"\end{tabular}"].map(str::to_owned));
    lines.join("\n")
}

/// Of the characters that a name may have, only these mean something to TeX.
fn latex_text(name: &str) -> String {
    name.replace('_', r"\_").replace('-', "{-}")
}

/// A column's heading, and how to fill it.
type Column = (&'static str, fn(&Comparison) -> String);

const COLUMNS: [Column; 23] = [
    ("workload", |c| text(&c.cell.workload)),
    ("class", |c| text(c.cell.class.as_deref().unwrap_or(""))),
    ("threads", |c| c.cell.threads.to_string()),
    ("protocol", |c| text(&c.cell.protocol)),
    ("variant", |c| text(&c.variant)),
    ("against", |c| text(&c.against)),
    ("method", |c| text(c.method.name())),
    ("ratio", |c| c.ratio.to_string()),
    ("low", |c| c.low.to_string()),
    ("high", |c| c.high.to_string()),
    ("total_ratio", |c| c.total_ratio.to_string()),
    ("pairs", |c| c.pairs.to_string()),
    ("oversubscribed", |c| c.oversubscribed.to_string()),
    ("noise_floor", |c| number(c.noise_floor.map(|floor| floor.value))),
    ("noise_floor_low", |c| number(c.noise_floor.map(|floor| floor.low))),
    ("noise_floor_high", |c| number(c.noise_floor.map(|floor| floor.high))),
    ("actions", |c| c.actions.to_string()),
    ("ns_per_action", |c| number(c.ns_per_action)),
    ("extra_ns_per_action", |c| number(c.extra_ns_per_action)),
    ("context_switches", |c| number(c.context_switches)),
    ("verdict", |c| text(c.verdict.map_or("", |verdict| verdict.name()))),
    ("needs_seconds", |c| number(c.needs_seconds)),
    ("shard", |c| c.shard.to_string()),
];

/// These follow the study, commit and processor, so that every other column keeps its place.
const LAST_COLUMNS: [Column; 13] = [
    ("total_low", |c| c.total_low.to_string()),
    ("total_high", |c| c.total_high.to_string()),
    ("cpu_ratio", |c| ratio(c, Metric::Cpu)),
    ("background", |c| c.background.to_string()),
    ("stolen_share", |c| number(c.stolen_share)),
    ("spin", |c| c.spin.map(|spin| spin.to_string()).unwrap_or_default()),
    ("reason", |c| text(&c.reason.map(|reason| reason.words()).unwrap_or_default())),
    ("peak_bytes", |c| number(c.metric(Metric::Memory).map(|it| it.value))),
    ("memory_ratio", |c| ratio(c, Metric::Memory)),
    ("p99_ratio", |c| ratio(c, Metric::P99)),
    ("longest_ratio", |c| ratio(c, Metric::Longest)),
    ("instructions_ratio", |c| ratio(c, Metric::Instructions)),
    ("cycles_ratio", |c| ratio(c, Metric::Cycles)),
];

fn csv(study: &Study, summary: &Summary) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let [first, last] = [&COLUMNS[..], &LAST_COLUMNS].map(|all| all.iter().map(|(name, _)| *name));
    writer.write_record(first.chain(["study", "commit", "cpu"]).chain(last))?;
    for found in &summary.comparisons {
        let host = host(study, found);
        let source = [&summary.name, host.commit().unwrap_or(""), &host.machine.cpu];
        let [first, last] =
            [&COLUMNS[..], &LAST_COLUMNS].map(|all| all.iter().map(|(_, fill)| fill(found)));
        writer.write_record(first.chain(source.map(text)).chain(last))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end_matches('\n').to_owned())
}

/// Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text.
fn text(text: &str) -> String {
    let text = printable(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text }
}

fn ratio(found: &Comparison, metric: Metric) -> String {
    number(found.metric(metric).map(|it| it.ratio.value))
}

fn number(value: Option<f64>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
