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
    format!("{} {} {}{mark}", found.cell, found.pair(), found.method)
}

fn host<'a>(study: &'a Study, found: &Comparison) -> &'a Host {
    study.hosts.iter().find(|host| host.shard == found.shard).unwrap_or(&study.hosts[0])
}

fn bencher(found: &Comparison) -> (String, Value) {
    let [ratio, total] = found.figures();
    let metrics = found.metrics.iter().map(|it| (format!("{}_ratio", it.metric), it.ratio));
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

/// Most are keys of `summary.json`. New ones go last, so that every other keeps its place.
const COLUMNS: &str = "workload,class,threads,protocol,variant,against,method,ratio,low,high,\
    total_ratio,pairs,oversubscribed,noise_floor,noise_floor_low,noise_floor_high,actions,\
    ns_per_action,extra_ns_per_action,context_switches,verdict,needs_seconds,shard,study,commit,cpu,\
    total_low,total_high,cpu_ratio,background,stolen_share,spin,reason,peak_bytes,memory_ratio,\
    p99_ratio,longest_ratio,instructions_ratio,cycles_ratio";

fn csv(study: &Study, summary: &Summary) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS.split(','))?;
    for found in &summary.comparisons {
        let (keys, host) = (json!(found), host(study, found));
        let others = json!({
            "noise_floor": keys["noise_floor"]["value"],
            "noise_floor_low": keys["noise_floor"]["low"],
            "noise_floor_high": keys["noise_floor"]["high"],
            "study": summary.name,
            "commit": host.commit(),
            "cpu": host.machine.cpu,
            "reason": found.reason.map(|reason| reason.to_string()),
            "peak_bytes": found.metric(Metric::Memory).map(|it| it.value),
        });
        let values = COLUMNS.split(',').map(|column| others.get(column).unwrap_or(&keys[column]));
        writer.write_record(values.map(field))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?.trim_end_matches('\n').to_owned())
}

/// Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text.
fn field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => {
            let text = printable(text);
            let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
            if is_formula { format!("'{text}") } else { text }
        }
        // JSON would give some an exponent.
        _ if let Some(number) = value.as_f64().filter(|_| value.is_f64()) => number.to_string(),
        _ => value.to_string(),
    }
}
