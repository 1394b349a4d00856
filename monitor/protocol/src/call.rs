//! Calls: a request, and the one answer that it is owed. As in affine session types, either role
//! may give a call up, which ends its conversation with no fault.
//!
//! The conversation of an `each` is simply forgotten. Anywhere else the protocol goes on as if the
//! answer had passed, and so it does first in an `each` over roles, whose conversations hold many calls.

use super::action::Kind;
use super::compiled::Step;
use super::digest::Digest;
use super::explain::{Deed, conversation};
use super::port::Port;
use super::reference::named_by;
use super::terms::{Node, Pattern, Terms};
use super::{eval, run::Run};
use crate::primitive::thread;
use serde_json::Value;
use std::sync::Arc;

/// A request or an answer, on its way from one role to another.
#[derive(Clone, Copy)]
pub struct Leg<'a> {
    pub port: &'a Port,
    pub label: Option<&'a str>,
    pub digest: Digest,
    pub value: Option<&'a Value>,
}

impl Leg<'_> {
    /// Ends the call for its caller, who sent this request, if the caller has a view of its own
    /// that allows that. `holder` owes the answer, and may still give it.
    pub fn give_up(&self, holder: &str) -> bool {
        let (run, caller) = (&self.port.run, &*self.port.from);
        let pretend = || self.pretend_answer([holder, caller], &[Kind::Recv]);
        run.is_causal() && self.end_conversation(Kind::Send, pretend)
    }

    /// Ends the call for the role that this request was sent to, which will not answer `caller`. In
    /// strict order that ends it for everyone.
    pub fn decline(&self, caller: &str, is_unread: bool) {
        let (run, roles) = (&self.port.run, [&*self.port.to, caller]);
        if !run.is_causal() {
            self.end_conversation(Kind::Send, || {
                (!is_unread || self.pretend(Kind::Recv))
                    && self.pretend_answer(roles, &[Kind::Send, Kind::Recv])
            });
            return;
        }
        run.count_in_flight(-i64::from(is_unread));
        // A view that has not seen the request needs to only if it is waiting for one.
        let waits = || self.port.ends[1].machine().may_end().is_ok_and(|may_end| !may_end);
        if !is_unread || (waits() && self.pretend(Kind::Recv)) {
            self.end_conversation(Kind::Recv, || self.pretend_answer(roles, &[Kind::Send]));
        }
    }

    /// Why `answer` is no answer to this request, if their conversations have different keys.
    pub fn mismatch(&self, answer: &Leg<'_>) -> Option<String> {
        let terms = &self.port.run.plan.whole.terms;
        terms.eaches.iter().filter_map(|each| each.key.as_ref()).find_map(|keyed| {
            let [asked, given] = [self, answer]
                .map(|leg| leg.with_deed(Kind::Send, |it| named_by(terms, keyed, it)));
            let [call, own] =
                [asked.first()?, given.first()?].map(|key| conversation([(&*keyed.name, key)]));
            (!asked.iter().any(|key| given.contains(key))).then(|| {
                let (role, phrase) =
                    (&answer.port.from, answer.with_deed(Kind::Send, |it| answer.port.phrase(it)));
                format!(
                    "protocol violation: {role} may not {phrase} in the conversation {own}, \
                     on the reply channel of the call with {call}"
                )
            })
        })
    }

    fn with_deed<R>(&self, kind: Kind, work: impl FnOnce(Deed<'_>) -> R) -> R {
        let outline = self.value.is_none().then(|| self.digest.outline()).flatten();
        let (from, to, value) = (&*self.port.from, &*self.port.to, self.value.or(outline.as_ref()));
        work(Deed { kind, from, to, label: self.label, value })
    }

    /// Ends this request's conversation in the view of the role that acts in `kind`.
    fn end_conversation(&self, kind: Kind, pretend: impl FnOnce() -> bool) -> bool {
        let end = &self.port.ends[usize::from(kind == Kind::Recv)];
        let forget = |over_roles| {
            self.with_deed(kind, |deed| is_taken(|| end.forget((deed, &self.digest), over_roles)))
        };
        forget(false) || pretend() || forget(true)
    }

    /// Takes an action that did not happen. It is not counted, as judged or as in flight.
    fn pretend(&self, kind: Kind) -> bool {
        let end = &self.port.ends[usize::from(kind == Kind::Recv)];
        let take =
            |deed: Deed<'_>| is_taken(|| end.take((deed, &self.digest), |_| false, &mut || true));
        let is_taken = self.with_deed(kind, take);
        if is_taken {
            self.port.run.count_in_flight(if kind == Kind::Recv { 1 } else { -1 });
        }
        is_taken
    }

    /// Pretends these actions of an answer between `roles`, whatever its guard.
    fn pretend_answer(&self, [from, to]: [&str; 2], kinds: &[Kind]) -> bool {
        let run: &Arc<Run> = &self.port.run;
        let (terms, port) = (&run.plan.whole.terms, &run.port(from, to));
        eval::IS_PRETENDING.set(true);
        let is_taken = self.answers(terms, [from, to]).into_iter().any(|pattern| {
            let label = pattern.label.map(|label| &*terms.labels[label]);
            let answer = Leg { port, label, digest: port.digest_of(label, None), value: None };
            kinds.iter().all(|&kind| answer.pretend(kind))
        });
        eval::IS_PRETENDING.set(false);
        is_taken
    }

    /// The messages between `roles` that may answer this request. Others may use the same channel,
    /// as a heartbeat does, so those that are written next after the request are preferred.
    fn answers(&self, terms: &Terms, roles: [&str; 2]) -> Vec<Pattern> {
        let sent = |[from, to]: [&str; 2]| {
            let offers = terms.nodes.iter().flat_map(Node::offers);
            let messages = offers.filter(|it| it.kind != Kind::Close).map(|it| it.pattern);
            let mut all: Vec<_> =
                messages.filter(|it| terms.route(it.channel, from, to).is_some()).collect();
            all.sort_by_key(|pattern| pattern.span);
            all
        };
        let (mut requests, answers) = (sent([&self.port.from, &self.port.to]), sent(roles));
        requests
            .retain(|it| it.label.is_none_or(|label| Some(&*terms.labels[label]) == self.label));
        let next = |request: &Pattern| answers.iter().find(|answer| answer.span > request.span);
        let nearest: Vec<_> = requests.iter().filter_map(next).copied().collect();
        if nearest.is_empty() { answers } else { nearest }
    }
}

fn is_taken<'a>(mut attempt: impl FnMut() -> Step<'a>) -> bool {
    loop {
        match attempt() {
            Step::Busy(_) => thread::yield_now(),
            step => return matches!(step, Step::Taken),
        }
    }
}
