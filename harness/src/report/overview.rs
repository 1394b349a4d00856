//! What opens a report and closes a study: the verdicts counted, and one line for each cell.

use super::document::{Document, Record};
use super::metrics::figure_and_ratio;
use super::select::{at_full_width, is_subject, main_ones};
use super::words::{self, optional};
use crate::group::{distinct, groups};
use crate::study::{Comparison, Metric, Study, Summary, Verdict, best};
use crate::text;
use protoll_kernels::Part;

/// A variant's best comparisons in one cell: against `baseline`, and perhaps `unchecked`.
type Line<'a> = Vec<&'a Comparison>;

fn lines(shown: Vec<&Comparison>) -> Vec<Line<'_>> {
    groups(main_ones(shown), |found| (&found.cell, &found.variant))
}

/// The ratio with the worse verdict, so that a fast channel cannot hide a slow check.
fn deciding<'a>(line: &Line<'a>) -> &'a Comparison {
    // Of two that are inconclusive, the worse needs more time.
    let severity =
        |found: &&Comparison| (found.verdict, found.needs_seconds.map_or(u64::MAX, |it| it as u64));
    line.iter().copied().max_by_key(severity).expect("no group is empty")
}

/// The lines that open a report: each workload at its most threads, and only those with real work
/// if there are any. Says whether that is all of them.
pub fn short_table(document: &mut Document, summary: &Summary) -> bool {
    let all = best(&summary.comparisons);
    let has_work = |found: &&Comparison| found.cell.is_kernel() || found.cell.is_own();
    let any_has_work = all.iter().any(has_work);
    let wanted = all.iter().copied().filter(|found| has_work(found) || !any_has_work);
    let shown = at_full_width(wanted);
    let is_all = shown.len() == all.len();
    table_of(document, summary, lines(shown));
    is_all
}

pub fn table(document: &mut Document, summary: &Summary) {
    table_of(document, summary, lines(best(&summary.comparisons)));
}

fn table_of(document: &mut Document, summary: &Summary, lines: Vec<Line>) {
    document.table(lines.iter().map(|line| {
        let [switch, check] = [Part::Baseline, Part::Unchecked]
            .map(|part| line.iter().find(|found| found.against_part == part));
        let typical = |found: &&Comparison| match found.extra_ns_per_action {
            Some(extra) if found.is_bare_checking() => format!("{extra:+.1} ns an action"),
            _ => words::percent(found.estimate()),
        };
        let total = |found: &&Comparison| words::percent(found.total());
        let (first, work) = (line[0], check.filter(|found| !found.is_bare_checking()));
        let extra = first.extra_ns_per_action.filter(|_| first.cell.is_own());
        Record::of("cell", &first.cell)
            .name("variant", &first.variant)
            .name("method", first.method)
            .number("over baseline [95%]", optional(switch, typical))
            .number("in total [95%]", optional(switch, total))
            .number("over unchecked [95%]", optional(check, typical))
            .number("in total [95%]", optional(work, total))
            .number("noise floor [95%]", optional(first.noise_floor, words::percent))
            .number("extra ns an event", optional(extra, words::amount))
            .number("peak memory", optional(first.metric(Metric::Memory), figure_and_ratio))
            .remark("verdict", words::verdict(deciding(line)))
    }));
    document.table(summary.times.iter().filter(|_| lines.is_empty()).map(|timing| {
        Record::of("cell", &timing.cell)
            .name("variant", &timing.variant)
            .number("time (ms) [95%]", words::amounts(timing.seconds.map(|time| time * 1e3)))
            .remark("note", words::note(timing.oversubscribed))
    }));
}

/// Says of each command whether it differs from its baseline. It does if both of its intervals, and the
/// control's own difference, lie to one side.
pub fn commands(document: &mut Document, study: &Study, summary: &Summary) {
    let is_command = |found: &&Comparison| {
        study.plan.commands.iter().any(|it| it.workload.as_ref() == Some(&found.cell.workload))
    };
    let subjects =
        summary.comparisons.iter().filter(|found| is_subject(found) && !found.oversubscribed);
    document.list(subjects.filter(is_command).map(|found| {
        let Comparison { cell, variant, against, ratio, low, high, .. } = found;
        let floor = found.noise_floor.map_or(0.0, |floor| floor.value.ln().abs());
        let differs = found.figures().iter().all(|it| !it.covers(1.0)) && ratio.ln().abs() > floor;
        let times = format!("{ratio:.3}× [{low:.3}, {high:.3}]");
        let time = match differs {
            true => format!("“{variant}” takes {times} the time of “{against}”"),
            false => format!(
                "no difference in time is shown between “{variant}” and “{against}”: {times}"
            ),
        };
        let memory = found.metric(Metric::Memory).map(|it| {
            format!(
                ". It peaks at {}, against {}",
                words::bytes(it.value),
                words::bytes(it.against)
            )
        });
        format!("{cell}: {time}{}.", memory.unwrap_or_default())
    }));
}

pub fn tally(document: &mut Document, summary: &Summary) {
    let deciding: Vec<_> = lines(best(&summary.comparisons)).iter().map(deciding).collect();
    let count = |verdict| deciding.iter().filter(|found| found.verdict == Some(verdict)).count();
    let mut text = format!(
        "Against a budget of {}: {} within, {} over, {} inconclusive.",
        words::setting(summary.budget),
        count(Verdict::Within),
        count(Verdict::Over),
        count(Verdict::Inconclusive),
    );
    if deciding.is_empty() {
        text = "There is no ratio to judge: one needs six paired runs of two variants.".to_owned();
    }
    let own = summary.comparisons.iter().filter(|found| found.cell.is_own());
    for (cell, baseline) in distinct(own.map(|found| (&found.cell.workload, &found.against))) {
        text += &format!(" The baseline of {cell} is “{baseline}”.");
    }
    let oversubscribed = deciding.iter().filter(|found| found.oversubscribed).count();
    if oversubscribed > 0 {
        text += &format!(" No verdict for {oversubscribed} with more threads than cores.");
    }
    if summary.finished_cells < summary.cells {
        text += &format!(
            " This study is incomplete, with {} of its {} finished; the others get no verdict.",
            summary.finished_cells,
            text::count(summary.cells, "cell")
        );
    }
    document.paragraph(text);
}
