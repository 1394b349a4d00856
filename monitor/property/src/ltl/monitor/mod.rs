//! Judges events by a changing set of formulas.
//!
//! An event first changes the facts, and through them the counts of the atoms. Then the copies that
//! are awake take a step, so an event costs nothing for the copies that it does not concern. Every
//! next state is known before any copy moves, which lets a session look ahead and take it all back.
//!
//! Invariant: each copy's `counts` agree with the facts that hold, and the epoch changes whenever
//! the set of copies does.

mod checker;
mod copies;

use super::Ltl;
use super::automaton::{SATISFIED, VIOLATED};
use super::facts::{FactId, Facts, NO_LABEL, Predicate, Reach};
use super::local::LtlShare;
use super::template::{Instance, Template};
use super::usage::{Family, Usage};
use crate::backlog::{Channel, UNSENT};
use crate::lending::Returns;
use crate::limit::{Decided, Limited};
use crate::name::Name;
use crate::trace::{Event, Op};
use slab::Slab;
use smallvec::SmallVec;

/// An action of a channel.
struct Action {
    predicate: Predicate,
    link: usize,
    channel: Channel<()>,
    /// Or why it is not known, as for a receive until its backlog has been asked.
    label: Limited<Name>,
}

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
pub struct LtlMonitor {
    events: u64,
    awake: SmallVec<[usize; 4]>,
    decided: Option<Box<Decided>>,
    epoch: u64,
    /// Whether any formula tells labels apart.
    labels_matter: bool,
    /// Whether something other than the copies' states needs attention at the next `commit`.
    untidy: bool,
    copies: Slab<Instance>,
    templates: Slab<Template>,
    facts: Facts,
    /// From the first loan on, a receive shows its message, so no send is remembered.
    has_lent: bool,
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
    returns: Returns<LtlShare>,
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
            self.decided = Some(Decided::past(limit, self.events));
        }
    }

    /// Takes an event, or gives the copy that it makes false.
    #[inline(always)]
    fn take(&mut self, event: &Event<'_>) -> Limited<Option<Falsified>> {
        if let Some(mut action) = self.action(event) {
            self.carry(&mut action)?;
            let pulse = self.pulse(action)?;
            return self.advance(Some(pulse));
        } else if is_step(&event.op) {
            self.apply_lasting(&event.op, &mut |_, _| {})?;
            return self.advance(None);
        } else if let Op::Formulas { name, text } = &event.op {
            self.add_text(name, text);
        }
        Ok(None)
    }

    #[cold]
    fn add_text(&mut self, name: &str, text: &str) {
        match Ltl::parse_named(name, text) {
            Ok(formulas) => self.add(&formulas),
            Err(error) => {
                let why = format_args!("the monitor cannot read the formulas\n{error}");
                self.decided = Some(Decided::unknown(why, self.events));
            }
        }
    }

    #[inline(always)]
    fn action(&mut self, event: &Event<'_>) -> Option<Action> {
        let received = || event.received.as_ref().map(|message| Some(&*message.label));
        let (predicate, from, to, label) = match &event.op {
            Op::Send { from, to, label, .. } => (Predicate::Send, from, to, Some(label.as_deref())),
            Op::Sync { from, to, label, .. } => (Predicate::Sync, from, to, Some(label.as_deref())),
            Op::Recv { from, to } => (Predicate::Recv, from, to, received()),
            Op::Close { from, to } => (Predicate::Close, from, to, Some(None)),
            _ => return None,
        };
        let label = match label {
            Some(Some(label)) => Ok(self.facts.names.get(label)),
            Some(None) => Ok(NO_LABEL),
            None => Err(UNSENT),
        };
        let channel = Channel { from: (), to: (), number: event.channel };
        Some(Action { predicate, link: self.facts.link(from, to), channel, label })
    }

    /// Keeps the label of a send, and gives a receive its own.
    #[inline(always)]
    fn carry(&mut self, action: &mut Action) -> Limited<()> {
        let labels = &mut self.facts.links[action.link].labels;
        match (action.predicate, &action.label) {
            (Predicate::Send, Ok(label)) if !self.has_lent => {
                labels.push(&action.channel, label.clone(), || self.labels_matter)?;
            }
            (Predicate::Recv, Ok(_)) => _ = labels.pop(&action.channel),
            (Predicate::Recv, Err(_)) => action.label = labels.pop(&action.channel),
            _ => {}
        }
        Ok(())
    }

    /// The fact that holds only at an action.
    #[inline(always)]
    fn pulse(&mut self, Action { predicate, link, label, .. }: Action) -> Limited<FactId> {
        self.usage.see(Family::Channels);
        let label = if self.labels_matter { label? } else { NO_LABEL };
        let fact = self.facts.on_link(link, predicate, label);
        self.refresh(fact).map(|()| fact)
    }

    /// Moves the copies on, once the lasting facts are up to date.
    #[inline(always)]
    fn advance(&mut self, pulse: Option<FactId>) -> Limited<Option<Falsified>> {
        let reach = pulse.map_or(Reach::Nobody, |fact| self.facts.entries[fact].reach);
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
                        log(fact, self.facts.entries[fact].held);
                        self.hold(fact, held)?;
                    }
                }
            }
            Op::Acquire { by, lock, .. } | Op::Release { by, lock, .. } => {
                self.usage.see(Family::Locks);
                let link = self.facts.link(by, lock);
                let fact = self.facts.on_link(link, Predicate::Holds, NO_LABEL);
                let held = self.facts.entries[fact].held;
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
        if (self.facts.entries[fact].held > 0) != (held > 0) {
            self.count(fact, if held > 0 { 1 } else { -1 })?;
        }
        self.facts.entries[fact].held = held;
        Ok(())
    }

    /// Changes the count of every atom that `fact` makes true, and wakes the copies.
    #[inline(always)]
    fn count(&mut self, fact: FactId, change: i32) -> Limited<()> {
        self.refresh(fact)?;
        for hit in &self.facts.entries[fact].hits {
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
        let fresh = self.facts.entries[fact].hits_at == self.epoch;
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
}

/// Whether `X` counts the event. The others make no atom true, and only serve other monitors.
#[inline(always)]
fn is_step(op: &Op<'_>) -> bool {
    use Op::{Cancel, Drop, Formulas, Notify, Wait};
    !matches!(op, Formulas { .. } | Drop { .. } | Wait { .. } | Notify { .. } | Cancel { .. })
}
