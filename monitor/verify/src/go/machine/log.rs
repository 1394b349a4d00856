//! What a run writes down when it is played again: its events, a term for each unknown value, and
//! what each guess claims of those terms. See `witness`.

use crate::go::code::{Program, Site};
use crate::go::value::TermId;
use crate::go::witness::{Term, Terms};
use crate::migo::StepKind;
use crate::source::Span;
use crate::threads::Label;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) struct Log<'m> {
    pub events: Vec<Event<'m>>,
    pub terms: Terms<'m>,
    pub(super) text: &'m str,
    /// How often each call of unread code has been made.
    pub(super) calls: FxHashMap<Span, usize>,
    /// The inputs that the program has assigned to, and so decides.
    pub(super) overwritten: FxHashSet<TermId>,
    /// Whether the instruction at hand has taken a sample.
    pub(super) sampled: bool,
}

/// Something that happened. A goroutine or a channel is labelled with the number of the event that made it.
#[derive(Default)]
pub(crate) struct Event<'m> {
    pub kind: StepKind,
    pub thread: Label,
    pub site: Site,
    pub channel: Option<Label>,
    pub partner: Option<Label>,
    /// The name of what it makes.
    pub name: &'m str,
    /// For a guess about unknown data, how it went, and the terms that are true if it was right.
    pub guess: Option<&'static str>,
    pub claims: Vec<TermId>,
}

impl<'m> Log<'m> {
    pub fn new(program: &'m Program, text: &'m str) -> Self {
        let (events, calls, overwritten, sampled) = Default::default();
        Log { events, terms: Terms::new(program), text, calls, overwritten, sampled }
    }

    /// The latest event is a guess, which is right if `a` is `b`.
    pub(super) fn claim(&mut self, a: TermId, b: TermId) {
        let claim = self.terms.add(Term::Equal(a, b));
        self.events.last_mut().expect("the guess was recorded").claims.push(claim);
    }
}
