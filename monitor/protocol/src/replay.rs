//! Stands in for the channels of a recorded run: it keeps the ports and the messages in flight.

use super::action::Kind;
use super::call::Leg;
use super::digest::{Digest, Probe};
use super::explain::Deed;
use super::port::{Dispatch, Port, StepVerdict};
use super::run::Run;
use super::terms::LabelId;
use crate::Verdict;
use crate::trace::Event;
use protoll_core::{limit::Limit, value::heap_bytes};
use rustc_hash::FxHashMap;
use serde_json::Value;
use std::collections::VecDeque;
use std::sync::Arc;

/// How many of a role's last actions a report shows.
const RECALLED: usize = 4;
/// Up to this many pairs of roles, idle ones are kept.
const KEPT_PAIRS: usize = 4096;
const IN_FLIGHT: Limit = Limit::new(512 << 20, "bytes of messages that are sent and not received");

pub(super) struct Replay {
    pub run: Arc<Run>,
    /// By sender, then by receiver.
    pairs: FxHashMap<Box<str>, FxHashMap<Box<str>, Pair>>,
    /// How many pairs may be added before the idle ones are dropped.
    room: usize,
    pub actions: u64,
    /// The bytes of the messages that have been sent since those in flight were last weighed.
    growth: usize,
    /// The calls that are owed an answer, by its channel.
    calls: FxHashMap<u64, Call>,
    /// Whether a call was cancelled whose request is not known, so that its answer is still expected.
    missed_cancel: bool,
}

struct Call {
    /// Its request as it was sent, and then as it was last passed on.
    requests: Vec<Request>,
    is_given_up: bool,
}

struct Request {
    port: Port,
    label: Option<Box<str>>,
    value: Option<Value>,
}

impl Request {
    fn leg(&self) -> Leg<'_> {
        let (port, label, value) = (&self.port, self.label.as_deref(), self.value.as_ref());
        Leg { port, label, digest: port.digest_of(label, value), value }
    }
}

struct Pair {
    port: Port,
    dispatches: FxHashMap<LabelId, Dispatch>,
    /// The messages in flight on each channel, unless the port never asks to see one again.
    queues: Option<FxHashMap<u64, VecDeque<Queued>>>,
    /// Otherwise, how many are in flight on each channel that has any.
    counts: FxHashMap<u64, u64>,
    /// The last actions of the sender, and of the receiver.
    recent: [VecDeque<Past>; 2],
}

type Queued = (Digest, Option<Box<str>>, Option<Value>);

struct Past {
    number: u64,
    kind: Kind,
    label: String,
    /// Only what costs nothing to copy.
    value: Option<Value>,
    /// The key of its conversation, if that is an integer in an array.
    key: Option<i64>,
}

impl Replay {
    pub fn new(run: Arc<Run>) -> Replay {
        let (pairs, actions, growth, calls, missed_cancel) = Default::default();
        Replay { run, pairs, room: KEPT_PAIRS, actions, growth, calls, missed_cancel }
    }

    /// The final `verdict` and its reason. A violation is none if a cancellation was missed.
    pub fn conclude(&self, (verdict, why): (Verdict, String)) -> (Verdict, String) {
        if verdict != Verdict::Violated || !self.missed_cancel {
            return (verdict, why);
        }
        let cause = "no verdict: a call was cancelled, and its request is not known";
        (Verdict::Unknown, format!("{cause}\n{why}"))
    }

    /// As [`Replay::take`], for an action that may be the request or the answer of a call.
    pub fn take_in_call(
        &mut self,
        deed: Deed<'_>,
        event: &Event<'_>,
    ) -> Result<(), (Verdict, String)> {
        let Deed { kind, from, to, label, value } = deed;
        let request = |run: &Arc<Run>| Request {
            port: run.port(from, to),
            label: label.map(Box::from),
            value: value.cloned(),
        };
        let answered = (kind != Kind::Recv).then(|| self.calls.remove(&event.channel)).flatten();
        if let Some(asked) = answered.as_ref().and_then(|call| call.requests.last())
            && kind == Kind::Send
            && asked.port.has_keys()
            && let Some(report) = asked.leg().mismatch(&request(&self.run).leg())
        {
            return Err((Verdict::Violated, report));
        }
        self.take(deed, event.channel, event.at.as_deref())?;
        if kind == Kind::Send && answered.is_some_and(|call| call.is_given_up) {
            self.run.count_in_flight(-1);
            self.pair(from, to).queues.as_mut().map(|queues| queues.remove(&event.channel));
        } else if event.reply != 0 {
            let new = || Call { requests: Vec::new(), is_given_up: false };
            let requests = &mut self.calls.entry(event.reply).or_insert_with(new).requests;
            requests.truncate(1);
            requests.push(request(&self.run));
        }
        self.growth += weight(label, value);
        self.check_memory().map_err(|limit| (Verdict::Unknown, format!("reached {limit}")))
    }

    /// Weighs what is kept only once it may have grown by much, so that a send pays little for it.
    fn check_memory(&mut self) -> Result<(), Limit> {
        if self.growth < IN_FLIGHT.most / 8 {
            return Ok(());
        }
        self.growth = 0;
        let pairs = self.pairs.values().flat_map(FxHashMap::values);
        let queued = pairs.flat_map(|pair| &pair.queues).flat_map(FxHashMap::values).flatten();
        let queued = queued.map(|(_, label, value)| weight(label.as_deref(), value.as_ref()));
        let requests = self.calls.values().flat_map(|call| &call.requests);
        let requests = requests.map(|it| weight(it.label.as_deref(), it.value.as_ref()));
        IN_FLIGHT.check(queued.chain(requests).sum())
    }

    /// Ends a call for its caller and, unless it is the caller that cancels, for the other role too.
    pub fn cancel(&mut self, channel: u64, by: &str, is_unread: bool) {
        self.missed_cancel |= channel == 0;
        let Some(Call { requests, is_given_up }) = self.calls.get_mut(&channel) else { return };
        let (first, last) = (&requests[0], &requests[requests.len() - 1]);
        let is_caller = *by == *first.port.from && !*is_given_up;
        *is_given_up = *is_given_up || first.leg().give_up(&last.port.to);
        if !is_caller {
            last.leg().decline(&first.port.from, is_unread);
            self.calls.remove(&channel);
        }
    }

    /// Takes an action on this `channel`, or gives the final verdict and its reason.
    fn take(
        &mut self,
        deed: Deed<'_>,
        channel: u64,
        at: Option<&str>,
    ) -> Result<(), (Verdict, String)> {
        let Deed { kind, from, to, .. } = deed;
        self.actions += 1;
        let number = self.actions;
        if channel == Event::EXTERNAL && !self.run.is_causal() {
            self.run.check_lone_role(deed.role()).map_err(|why| (Verdict::Unknown, why))?;
        }
        let pair = self.pair(from, to);
        let unsent = || {
            let why =
                format!("protocol violation: {to} receives a message that {from} has not sent");
            (Verdict::Violated, why)
        };
        let received = match (kind, &mut pair.queues) {
            _ if channel == Event::EXTERNAL => None,
            (Kind::Recv, Some(queues)) => Some(pop(queues, channel).ok_or_else(unsent)?),
            // With nothing in flight at all, the protocol refuses it and says what it expected.
            (Kind::Recv, None)
                if !pair.counts.is_empty() && !pair.counts.contains_key(&channel) =>
            {
                return Err(unsent());
            }
            _ => None,
        };
        let (digest, deed) = match &received {
            Some((digest, label, value)) => {
                (*digest, Deed { label: label.as_deref(), value: value.as_ref(), ..deed })
            }
            None => (pair.port.digest_of(deed.label, deed.value), deed),
        };
        // The same order as a live channel's, so that a trace exercises the same paths. No other
        // action is under way, so the home needs no lock.
        let dispatch = pair.dispatches.entry(digest.label());
        let dispatch = dispatch.or_insert_with(|| pair.port.new_dispatch(digest.label()));
        if dispatch.try_hop(kind, &digest) || pair.port.try_route(kind, digest, true) {
            pair.note(deed, (number, digest, channel));
            return Ok(());
        }
        let shown = || (deed.label, deed.value.cloned());
        let notes = |role: &str| {
            at.map(|at| format!("the call is at {at}"))
                .into_iter()
                .chain(self.history(role))
                .collect()
        };
        match self.pairs[from][to].port.judge(kind, &digest, &shown, &notes, &mut || true) {
            StepVerdict::Allowed => {}
            StepVerdict::Busy(_) => unreachable!("no other action is under way"),
            StepVerdict::Refused(refusal) => return Err((Verdict::Violated, refusal.report)),
            StepVerdict::Fault(fault) => {
                let (role, phrase) = (deed.role(), self.run.reporter.phrase(deed));
                return Err((
                    Verdict::Unknown,
                    format!("cannot tell whether {role} may {phrase}: {fault}"),
                ));
            }
        }
        self.pair(from, to).note(deed, (number, digest, channel));
        Ok(())
    }

    fn pair(&mut self, from: &str, to: &str) -> &mut Pair {
        if !self.pairs.get(from).is_some_and(|pairs| pairs.contains_key(to)) {
            if self.room == 0 {
                self.drop_idle_pairs();
            }
            self.room -= 1;
            let port = self.run.port(from, to);
            let queues = port.home().is_none().then(FxHashMap::default);
            let (dispatches, counts, recent) = Default::default();
            let pair = Pair { port, dispatches, queues, counts, recent };
            self.pairs.entry(from.into()).or_default().insert(to.into(), pair);
        }
        self.pairs.get_mut(from).and_then(|pairs| pairs.get_mut(to)).expect("just inserted")
    }

    /// Lets the run forget the roles that have come and gone.
    fn drop_idle_pairs(&mut self) {
        self.room = KEPT_PAIRS;
        self.pairs.retain(|_, pairs| {
            pairs.retain(|_, pair| {
                pair.queues.iter().flat_map(FxHashMap::values).any(|queue| !queue.is_empty())
                    || !pair.counts.is_empty()
                    || self.actions - pair.last() < KEPT_PAIRS as u64
            });
            self.room += pairs.len();
            !pairs.is_empty()
        });
    }

    /// The last actions of `role`.
    fn history(&self, role: &str) -> Option<String> {
        let mut all = Vec::new();
        for (from, pairs) in &self.pairs {
            for (to, pair) in pairs {
                let own = pair.recent.iter().zip([from, to]).filter(|(_, actor)| ***actor == *role);
                all.extend(own.flat_map(|(recent, _)| recent).map(|past| (past, &**from, &**to)));
            }
        }
        all.sort_by_key(|(past, ..)| past.number);
        all.dedup_by_key(|(past, ..)| past.number);
        let lines = all[all.len().saturating_sub(RECALLED)..].iter().map(|&(past, from, to)| {
            let label = Some(&*past.label).filter(|label| !label.is_empty());
            let deed = Deed { kind: past.kind, from, to, label, value: past.value.as_ref() };
            let deed = if deed.role() == role { deed } else { Deed { kind: Kind::Recv, ..deed } };
            let key = past.key.map(|key| format!(", in the conversation {key}"));
            self.run.reporter.phrase(deed) + &key.unwrap_or_default()
        });
        let lines: Vec<_> = lines.collect();
        (!lines.is_empty())
            .then(|| format!("the last actions of {role}, oldest first:\n{}", lines.join("\n")))
    }
}

impl Pair {
    /// Notes an action that happened.
    fn note(&mut self, deed: Deed<'_>, (number, digest, channel): (u64, Digest, u64)) {
        let Deed { kind, label, value, .. } = deed;
        match (kind, &mut self.queues) {
            _ if channel == Event::EXTERNAL => self.port.leave_uncounted(kind),
            (Kind::Send, Some(queues)) => {
                let queued = (digest, label.map(Box::from), value.cloned());
                queues.entry(channel).or_default().push_back(queued);
            }
            (Kind::Send, None) => *self.counts.entry(channel).or_default() += 1,
            (Kind::Recv, None) => match self.counts.get_mut(&channel) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.counts.remove(&channel)),
            },
            _ => {}
        }
        let sides = [kind != Kind::Recv, matches!(kind, Kind::Recv | Kind::Sync)];
        for (recent, _) in self.recent.iter_mut().zip(sides).filter(|(_, acts)| *acts) {
            let oldest = if recent.len() == RECALLED { recent.pop_front() } else { None };
            let mut text = oldest.map_or_else(String::new, |past| past.label);
            label.unwrap_or_default().clone_into(&mut text);
            let value = value.filter(|value| value.is_number() || value.is_boolean()).cloned();
            let key = matches!(digest.probe(), Probe::Item(_)).then_some(digest.key);
            recent.push_back(Past { number, kind, label: text, value, key });
        }
    }

    /// The number of its last action.
    fn last(&self) -> u64 {
        self.recent.iter().filter_map(|recent| Some(recent.back()?.number)).max().unwrap_or(0)
    }
}

fn weight(label: Option<&str>, value: Option<&Value>) -> usize {
    size_of::<Queued>() + label.map_or(0, str::len) + value.map_or(0, heap_bytes)
}

fn pop(queues: &mut FxHashMap<u64, VecDeque<Queued>>, channel: u64) -> Option<Queued> {
    let queue = queues.get_mut(&channel)?;
    let oldest = queue.pop_front();
    // The other channels are often used once.
    if queue.is_empty() && channel != 0 {
        queues.remove(&channel);
    }
    oldest
}
