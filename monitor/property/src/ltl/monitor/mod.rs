//! Judges events by a changing set of formulas.
//!
//! An event first changes the facts, and through them the counts of the atoms. Then the copies that
//! are awake take a step, so an event costs nothing for the copies that it does not concern. Every
//! next state is known before any copy moves, which lets a session look ahead and take it all back.
//!
//! Invariant: each copy's `counts` agree with the facts that hold, and the epoch changes whenever
//! the set of copies does.

mod copies;
mod lending;
mod objection;

use super::automaton::{SATISFIED, VIOLATED};
use super::facts::{FactId, Facts, Kind, NO_LABEL, Reach};
use super::template::{Instance, Template};
use super::usage::{Family, Usage};
use super::{Ltl, explain};
use crate::backlog::UNSENT;
use crate::lending::Returns;
use crate::limit::{Decided, Limited};
use crate::name::Name;
use crate::trace::{Event, Op};
use crate::{Checker, Needs, Verdict};
use protoll_core::Share;
use slab::Slab;
use smallvec::SmallVec;
use std::ops::ControlFlow;

/// A copy that an event makes false, and the values with which it counts.
type Falsified = (usize, Vec<Name>);

/// Checks [`Ltl`] formulas. More can be added between any two events.
///
/// ```
/// use protoll_monitor::property::ltl::{Ltl, LtlMonitor};
/// use protoll_monitor::trace::{Event, Op};
/// use protoll_monitor::Checker;
///
/// let close = Event::new(Op::close("a", "b"));
/// let mut monitor = LtlMonitor::new();
/// assert!(monitor.step(&close).is_continue());
/// monitor.add(&Ltl::parse("open: G !close(a, _);")?);
/// assert!(monitor.step(&close).is_break());
/// # Ok::<(), protoll_monitor::SourceError>(())
/// ```
#[derive(Clone, Debug, Default)]
// The fields that every event writes come first, and share one cache line.
#[repr(C, align(64))]
pub struct LtlMonitor {
    events: u64,
    awake: SmallVec<[usize; 4]>,
    decided: Option<Box<Decided>>,
    epoch: u64,
    /// Whether any formula tells labels apart.
    labels_matter: bool,
    /// Whether something other than the copies' states needs attention at the next `commit`.
    untidy: bool,
    /// From the first loan on, a receive shows its message, so no send is remembered.
    has_lent: bool,
    copies: Slab<Instance>,
    templates: Slab<Template>,
    facts: Facts,
    /// The templates that have had no copy yet.
    unstarted: usize,
    /// How many complete copies are undecided, and how many have been satisfied.
    open: usize,
    satisfied: u64,
    usage: Usage,
    /// How many copies have come since some were last forgotten, and how many may.
    growth: usize,
    allowance: usize,
    /// What the event being judged has added, as (template, variable) and as copies.
    new_values: Vec<(usize, usize)>,
    new_copies: Vec<usize>,
    returns: Returns<lending::Copies>,
}

impl LtlMonitor {
    /// A monitor with no formulas.
    pub fn new() -> LtlMonitor {
        LtlMonitor::default()
    }

    /// Starts checking more formulas at the next event. They see no earlier event, but what holds
    /// now holds for them too.
    pub fn add(&mut self, formulas: &Ltl) {
        if Decided::is_open(&mut self.decided)
            && let Err(limit) = self.try_add(formulas)
        {
            self.decided = Some(Decided::unknown(limit, self.events));
        }
    }

    /// Takes an event, or gives the copy that it makes false.
    #[inline(always)]
    fn take(&mut self, event: &Event<'_>) -> Limited<Option<Falsified>> {
        let Some((kind, ends, label)) = channel_action(event) else {
            return self.take_other(&event.op);
        };
        let label = label.map(|label| self.facts.names.get(label));
        let (link, pulse) = self.pulse(kind, ends, event.channel, label.as_ref())?;
        self.carry(kind, link, event.channel, label)?;
        self.advance(Some(pulse))
    }

    /// Keeps the labels of the messages in flight.
    #[inline(always)]
    fn carry(&mut self, kind: Kind, link: usize, channel: u64, label: Option<Name>) -> Limited<()> {
        let labels = &mut self.facts.links[link].labels;
        match kind {
            Kind::Send if !self.has_lent => {
                labels.push(channel, label.unwrap_or(NO_LABEL), || self.labels_matter)?
            }
            Kind::Recv => labels.pop(channel),
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn take_other(&mut self, op: &Op<'_>) -> Limited<Option<Falsified>> {
        if is_step(op) {
            self.apply_lasting(op, &mut |_, _| {})?;
            return self.advance(None);
        }
        if let Op::Formulas { name, text } = op {
            self.add_text(name, text);
        }
        Ok(None)
    }

    #[cold]
    fn add_text(&mut self, name: &str, text: &str) {
        match Ltl::parse_named(name, text) {
            Ok(formulas) => self.add(&formulas),
            Err(error) => {
                let event = self.events;
                let why = format!("no verdict: cannot read the formulas of event {event}\n{error}");
                self.decided = Some(Decided::new(Verdict::Unknown, why));
            }
        }
    }

    /// The link of a channel's action, and the fact that holds only at it.
    #[inline(always)]
    fn pulse(
        &mut self,
        kind: Kind,
        ends: [&str; 2],
        channel: u64,
        label: Option<&Name>,
    ) -> Limited<(usize, FactId)> {
        let link = self.facts.link(ends[0], ends[1]);
        let label = match (kind, label) {
            _ if !self.labels_matter => None,
            (Kind::Recv, None) => {
                Some(self.facts.links[link].labels.front(channel)?.ok_or(UNSENT)?)
            }
            _ => label,
        };
        let label = label.unwrap_or(&NO_LABEL);
        let fact = match self.facts.links[link].fact(kind, label) {
            Some(fact) => fact,
            None => {
                let label = label.clone();
                self.usage.see(Family::Channels);
                self.facts.new_on_link(link, kind, ends, label)
            }
        };
        self.refresh(fact)?;
        Ok((link, fact))
    }

    /// Moves the copies on, once the lasting facts are up to date.
    #[inline(always)]
    fn advance(&mut self, pulse: Option<FactId>) -> Limited<Option<Falsified>> {
        let reach = pulse.map_or(Reach::Nobody, |fact| self.facts.entries[fact as usize].reach);
        if self.untidy || self.facts.crowded || self.advance_one(reach).is_none() {
            return self.advance_all(pulse);
        }
        Ok(None)
    }

    /// The usual step, in which at most one copy moves and nothing is decided or new. `None` means
    /// that this is not such a step, and that nothing has changed.
    #[inline(always)]
    fn advance_one(&mut self, reach: Reach) -> Option<()> {
        let (id, pulse) = match (reach, &self.awake[..]) {
            (Reach::Nobody, []) => return Some(()),
            (Reach::Nobody, &[id]) => (id, 0),
            (Reach::One(id, atoms), []) => (id, atoms),
            (Reach::One(id, atoms), &[awake]) if awake == id => (id, atoms),
            _ => return None,
        };
        let copy = &mut self.copies[id];
        let automaton = &self.templates[copy.template].automaton;
        copy.state = automaton.undecided(copy.state, copy.valuation | pulse)?;
        copy.is_excused = false;
        let awake = automaton.undecided(copy.state, copy.valuation) != Some(copy.state);
        match (std::mem::replace(&mut copy.awake, awake), awake) {
            (false, true) => self.awake.push(id),
            (true, false) => drop(self.awake.pop()),
            _ => {}
        }
        Some(())
    }

    #[inline(never)]
    fn advance_all(&mut self, pulse: Option<FactId>) -> Limited<Option<Falsified>> {
        pulse.map_or(Ok(()), |fact| self.count(fact, 1))?;
        if let Some(violated) = self.evaluate()? {
            return Ok(Some(violated));
        }
        pulse.map_or(Ok(()), |fact| self.count(fact, -1))?;
        self.commit().map(|()| None)
    }

    /// Works out the next state of each copy that is awake, up to one that would be false.
    fn evaluate(&mut self) -> Limited<Option<Falsified>> {
        for &id in &self.awake {
            let copy = &mut self.copies[id];
            let Template { automaton, rule, .. } = &mut self.templates[copy.template];
            copy.next = match automaton.known(copy.state, &copy.counts) {
                Some(next) => next,
                None => {
                    self.untidy = true;
                    automaton.explore(rule, copy.state, &copy.counts)?
                }
            };
            if copy.next == VIOLATED
                && !copy.is_excused
                && let Some(values) = self.templates[copy.template].witness(copy)?
            {
                return Ok(Some((id, values)));
            }
        }
        Ok(None)
    }

    /// Applies an event of another kind than a channel's, telling `log` the earlier count of each fact.
    #[inline(always)]
    fn apply_lasting(&mut self, op: &Op<'_>, log: &mut impl FnMut(FactId, u32)) -> Limited<()> {
        match op {
            Op::Props { set, release } => {
                self.usage.see(Family::Propositions);
                for (texts, held) in [(release, 0), (set, 1)] {
                    for text in texts {
                        let fact = self.facts.proposition(text);
                        log(fact, self.facts.entries[fact as usize].held);
                        self.hold(fact, held)?;
                    }
                }
            }
            Op::Acquire { by, lock, .. } | Op::Release { by, lock, .. } => {
                let link = self.facts.link(by, lock);
                let known = self.facts.links[link].fact(Kind::Holds, &NO_LABEL);
                let fact = known.unwrap_or_else(|| {
                    self.usage.see(Family::Locks);
                    self.facts.new_on_link(link, Kind::Holds, [by, lock], NO_LABEL)
                });
                let held = self.facts.entries[fact as usize].held;
                log(fact, held);
                let change = if matches!(op, Op::Acquire { .. }) { 1 } else { -1 };
                self.hold(fact, held.saturating_add_signed(change))?;
            }
            _ => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn hold(&mut self, fact: FactId, held: u32) -> Limited<()> {
        // Copies that this fact starts count what held before it, so `held` changes last.
        if (self.facts.entries[fact as usize].held > 0) != (held > 0) {
            self.count(fact, if held > 0 { 1 } else { -1 })?;
        }
        self.facts.entries[fact as usize].held = held;
        Ok(())
    }

    /// Changes the count of every atom that `fact` makes true, and wakes the copies.
    #[inline(always)]
    fn count(&mut self, fact: FactId, change: i32) -> Limited<()> {
        self.refresh(fact)?;
        for hit in &self.facts.entries[fact as usize].hits {
            let copy = &mut self.copies[hit.copy];
            copy.count(hit.atom, change);
            if !std::mem::replace(&mut copy.awake, true) {
                self.awake.push(hit.copy);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn refresh(&mut self, fact: FactId) -> Limited<()> {
        let fresh = self.facts.entries[fact as usize].hits_at == self.epoch;
        if fresh { Ok(()) } else { self.find_hits(fact) }
    }

    fn commit(&mut self) -> Limited<()> {
        let mut index = 0;
        while let Some(&id) = self.awake.get(index) {
            let copy = &mut self.copies[id];
            let template = &mut self.templates[copy.template];
            copy.is_excused = copy.next == VIOLATED && template.witness(copy)?.is_some();
            if copy.is_excused && copy.state != VIOLATED {
                index += 1;
                continue;
            }
            copy.state = copy.next;
            if copy.state == VIOLATED && !copy.is_excused {
                template.await_values(copy);
            }
            let is_decided = copy.state <= SATISFIED;
            if copy.state == SATISFIED && copy.is_complete() {
                self.awake.swap_remove(index);
                self.retire(id);
            } else if is_decided
                || template.automaton.known(copy.state, &copy.counts) == Some(copy.state)
            {
                copy.awake = false;
                self.awake.swap_remove(index);
            } else {
                index += 1;
            }
        }
        if self.untidy || self.facts.crowded { self.tidy() } else { Ok(()) }
    }

    #[cold]
    fn violation(&self, (id, values): Falsified, number: u64, event: &Event<'_>) -> String {
        let copy = Instance { values: values.into(), ..self.copies[id].clone() };
        self.usage.noted_in(explain::violation(
            &self.templates[copy.template],
            &copy,
            number,
            event,
        ))
    }
}

/// Whether `X` counts the event. The others make no atom true, and only serve other monitors.
#[inline(always)]
fn is_step(op: &Op<'_>) -> bool {
    !matches!(
        op,
        Op::Formulas { .. }
            | Op::Drop { .. }
            | Op::Wait { .. }
            | Op::Notify { .. }
            | Op::Cancel { .. }
    )
}

#[inline(always)]
fn channel_action<'e>(event: &'e Event<'_>) -> Option<(Kind, [&'e str; 2], Option<&'e str>)> {
    match &event.op {
        Op::Send { from, to, label, .. } => Some((Kind::Send, [from, to], label.as_deref())),
        Op::Sync { from, to, label, .. } => Some((Kind::Sync, [from, to], label.as_deref())),
        Op::Recv { from, to } => {
            Some((Kind::Recv, [from, to], event.received.as_ref().map(|message| &*message.label)))
        }
        Op::Close { from, to } => Some((Kind::Close, [from, to], None)),
        _ => None,
    }
}

impl Checker for LtlMonitor {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        if Decided::is_open(&mut self.decided) {
            self.events += 1;
            match self.take(event) {
                Ok(None) => {}
                Ok(Some(found)) => {
                    self.decided = Some(Decided::new(
                        Verdict::Violated,
                        self.violation(found, self.events, event),
                    ));
                }
                Err(limit) => self.decided = Some(Decided::unknown(limit, self.events)),
            }
        }
        Decided::flow(&self.decided)
    }

    fn verdict(&self) -> Verdict {
        match &self.decided {
            Some(decided) => decided.verdict,
            None if self.satisfied > 0
                && self.open + self.unstarted == 0
                && !self.templates.iter().any(|(_, it)| it.has_forgotten || it.is_lazy) =>
            {
                Verdict::Satisfied
            }
            None => Verdict::Pending,
        }
    }

    fn finish(&mut self) -> Verdict {
        if self.decided.is_none() {
            self.decided = Some(match explain::end(&self.templates, &self.copies) {
                Ok((verdict, why)) => Decided::new(verdict, self.usage.noted_in(why)),
                Err(limit) => Decided::unknown(limit, self.events),
            });
        }
        self.verdict()
    }

    fn explain(&self) -> String {
        self.usage.noted_in(match &self.decided {
            Some(decided) => return decided.why.clone(),
            None if self.verdict() == Verdict::Satisfied => "every formula is satisfied".to_owned(),
            None => explain::pending(&self.templates, &self.copies),
        })
    }

    fn vacuity(&self) -> Option<String> {
        self.usage.vacuity()
    }

    fn objection(&mut self, event: &Event<'_>) -> Option<String> {
        if !Decided::is_open(&mut self.decided) || !is_step(&event.op) {
            return None;
        }
        self.rehearse(event).unwrap_or_else(|limit| {
            self.decided = Some(Decided::unknown(limit, self.events + 1));
            None
        })
    }

    fn overlook(&mut self, event: &Event<'_>) {
        if Decided::is_open(&mut self.decided) {
            self.events += 1;
            let past = self.pass_over(event).err();
            self.decided = past.map(|limit| Decided::unknown(limit, self.events));
        }
    }

    fn needs(&self) -> Needs {
        Needs { formulas: true, ..Needs::default() }
    }

    fn is_divisible(&self) -> bool {
        self.decided.is_none()
            && self.templates.iter().all(|(_, template)| template.local.is_some())
    }

    fn lend(&mut self, role: &str) -> Option<Box<dyn Share>> {
        let role = self.facts.names.get(role);
        self.is_divisible().then(|| self.share(&role))
    }

    fn reunite(&mut self) {
        self.take_back();
    }
}
