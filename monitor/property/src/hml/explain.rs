//! Explains a verdict by taking a monitor's latest steps again, and noting each rule applied.

use super::expr::Scope;
use super::rewrite::{self, Fit, State, Tracer};
use super::script::{Act, ActKind, Action, NO, NodeId, Script, Slots, YES};
use super::term::{ALL, Term};
use super::watch::{Ended, Step, UNNUMBERED, Watch};
use crate::source::{self, Span, printable};
use crate::trace::Event;
use itertools::Itertools;

/// The most rules shown for one event.
const RULES: usize = 12;
/// The most undecided monitors that are listed.
const LISTED: usize = 8;
/// The most characters shown of one term.
const LONGEST: usize = 120;

const STUCK: &str =
    ", which cannot be evaluated: an operand has the wrong type, or a divisor is zero";

/// The rules that one step applied.
struct Rules<'a> {
    script: &'a Script,
    /// Whether to put them into words, which is slow.
    wanted: bool,
    lines: Vec<String>,
    left_out: usize,
    /// The first modality that gave *no*.
    refusal: Option<Span>,
    reached_tt: bool,
}

impl Rules<'_> {
    fn note(&mut self, decisive: bool, line: impl FnOnce(&Self) -> String) {
        if self.wanted && (decisive || self.lines.len() < RULES) {
            self.lines.push(line(self));
        } else {
            self.left_out += 1;
        }
    }

    /// The variables that `action` reads, or binds for `next` to read.
    fn bindings(&self, action: &Action, next: NodeId, scope: &Scope<'_>) -> String {
        let own = Slots::MAX.unbounded_shl(action.base as u32);
        let read = action.uses | self.script.live[next as usize] & own;
        let variables = &self.script.variables;
        let in_scope = std::iter::successors(action.scope, |&id| variables[id].outer);
        let mut shown: Vec<String> = in_scope
            .map(|id| &variables[id])
            .filter(|variable| read >> variable.slot & 1 == 1)
            .map(|variable| format!("{} = {}", variable.name, cut(scope.get(variable.slot))))
            .collect();
        shown.reverse();
        if shown.is_empty() { String::new() } else { format!(" with {}", shown.join(", ")) }
    }
}

impl Tracer for Rules<'_> {
    fn unfolds(&mut self, name: Span) {
        self.note(false, |rules| format!("max {} unfolds", text(rules.script, name)));
    }

    fn tries(&mut self, action: &Action, fit: Fit<'_, '_>, result: NodeId) {
        self.reached_tt |= result == YES && matches!(fit, Fit::Matches(_));
        let first_refusal = result == NO && self.refusal.is_none();
        if first_refusal {
            self.refusal = Some(action.span);
        }
        self.note(first_refusal, |rules| {
            let fit = match fit {
                Fit::WrongShape => "does not match".to_owned(),
                Fit::GuardFails(scope) => {
                    let is_stuck = action.guard.iter().all(|guard| scope.test(guard).is_none());
                    let why = if is_stuck { STUCK } else { "" };
                    format!("fails its guard{}{why}", rules.bindings(action, result, scope))
                }
                Fit::Matches(scope) => format!("matches{}", rules.bindings(action, result, scope)),
            };
            let result = match result {
                YES => ": yes",
                NO => ": no",
                _ => "",
            };
            format!("{} {fit}{result}", text(rules.script, action.span))
        });
    }
}

fn rules<'a>(script: &'a Script, own: &Term, step: &Step, wanted: bool) -> Rules<'a> {
    let mut rules =
        Rules { script, wanted, lines: Vec::new(), left_out: 0, refusal: None, reached_tt: false };
    // The step was taken once within the limits, so it is within them now.
    let _ = rewrite::step(script, own, &step.act, &step.before, &mut State::new(), &mut rules);
    rules
}

/// Whether a monitor's *yes* came only from an event that matched nothing.
pub(super) fn is_unmatched(script: &Script, watch: &Watch) -> bool {
    let last = watch.history().next_back().filter(|step| !step.before.is_empty());
    last.is_some_and(|step| !rules(script, &watch.own, step, false).reached_tt)
}

pub(super) fn violation(script: &Script, watch: &Watch, event: &Event<'_>) -> String {
    let last = watch.history().next_back();
    let refusal = last.and_then(|step| rules(script, &watch.own, step, false).refusal);
    let mark = (refusal.unwrap_or(script.specs[watch.spec].with.span), "this gives no");
    let number = last.map_or(0, |step| step.act.number);
    let title = format!("the monitor of {} says no at event {number}", watch.own);
    let event = event.showing(&script.reads);
    let notes = [format!("event {number}: {event}"), history(script, watch)];
    script.source.report("violation", &title, &[mark], &notes)
}

/// Names the `with`s that have matched no thread, if there are any.
pub(super) fn unmatched(script: &Script, ended: &Ended) -> Option<String> {
    let specs = script.specs.iter().enumerate().filter(|(index, _)| !ended.matched.contains(index));
    let withs =
        specs.take(LISTED).map(|(_, it)| format!("`{}`", text(script, it.with.span))).join(" or ");
    let seen = match ended.entries.iter().map(|entry| printable(entry)).join(", ") {
        entries if entries.is_empty() => "no thread has an entry".to_owned(),
        entries => format!("threads began at {entries}"),
    };
    (!withs.is_empty()).then(|| format!("no thread has matched {withs}; {seen}"))
}

pub(super) fn summary<'a>(
    script: &Script,
    ended: &Ended,
    running: impl Iterator<Item = &'a Watch>,
) -> String {
    let running = running.sorted_by_cached_key(|watch| watch.own.to_string());
    let Ended { said_yes, unmatched, undecided, .. } = *ended;
    let mut lines = vec![format!(
        "monitors: {said_yes} said yes, {undecided} stopped without a verdict, {} still running",
        running.len()
    )];
    lines.extend(self::unmatched(script, ended));
    if unmatched > 0 {
        lines.push(format!(
            "note: {unmatched} said yes only because of an unmatched event, as `[a]` does to \
             whatever is not `a`; write `<a>` to require it"
        ));
    }
    let with = |watch: &Watch| text(script, script.specs[watch.spec].with.span);
    for watch in &ended.first {
        let end = match (watch.state.is_empty(), script.specs[watch.spec].is_branching) {
            (false, _) => "was undecided when its thread ended",
            (true, true) => "stopped at an event that matches no branch",
            (true, false) if is_unmatched(script, watch) => "said yes to an unmatched event",
            (true, false) => "said yes",
        };
        lines.push(format!("{} ({}) {end}; {}", watch.own, with(watch), history(script, watch)));
    }
    lines.extend(running.take(LISTED).map(|watch @ Watch { own, steps, .. }| {
        format!("{own} ({}) is undecided after {steps} of its events", with(watch))
    }));
    lines.join("\n")
}

fn history(script: &Script, watch: &Watch) -> String {
    let kept = watch.history().count();
    let mut lines = vec![match kept {
        kept if kept == watch.steps => "its events:".to_owned(),
        kept => format!("the last {kept} of its {} events:", watch.steps),
    }];
    for (own_number, step) in (watch.steps - kept + 1..).zip(watch.history()) {
        let which = match step.act.number {
            UNNUMBERED => format!("its event {own_number}"),
            number => format!("event {number}"),
        };
        lines.push(format!("  {which}: {}", act(script, &watch.own, &step.act)));
        let rules = rules(script, &watch.own, step, true);
        lines.extend(rules.lines.iter().map(|line| format!("    {line}")));
        lines.extend((rules.left_out > 0).then(|| format!("    and {} more", rules.left_out)));
    }
    lines.join("\n")
}

/// An event in the notation of patterns.
fn act(script: &Script, own: &Term, Act { kind, peer, body, .. }: &Act) -> String {
    let entry = || match body.terms() {
        [Term::Text(entry), args @ ..] => {
            cut(printable(&format!("{entry}({})", args.iter().format(", "))))
        }
        _ => String::new(),
    };
    match kind {
        ActKind::Send => format!("{own}:{peer} ! {}", cut(body.shown(&script.reads))),
        ActKind::Receive => format!("{own} ? {}", cut(body.shown(&script.reads))),
        ActKind::Exit => format!("{own} ** {}", cut(body.shown(&ALL))),
        ActKind::Fork => format!("{own} -> {peer}, {}", entry()),
        ActKind::Init => format!("{peer} <- {own}, {}", entry()),
    }
}

/// A stretch of the script on one line.
fn text(script: &Script, span: Span) -> String {
    cut(script.source.text()[span.range()].split_whitespace().join(" "))
}

fn cut(shown: impl std::fmt::Display) -> String {
    source::cut(shown, LONGEST)
}
