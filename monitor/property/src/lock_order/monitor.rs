//! Gives each event to its thread, or to the order among threads.

use super::claim::Resource;
use super::forget::{self, Retention};
use super::graph::Graph;
use super::report::{Cycle, Deadlock, Wait};
use super::thread::{ReadLocks, Scratch, ThreadShare};
use super::threads::Threads;
use crate::backlog::Channel;
use crate::lending::{Returns, locker};
use crate::limit::{Decided, Limit, Limited};
use crate::name::Name;
use crate::trace::{Event, Op};
use crate::{Checker, Needs, Verdict};
use protoll_core::Share;
use rustc_hash::FxHashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

/// After an event that no share could take, this many that one could must pass before the next loan.
/// Lending and calling in for every other event would cost more than the common lock.
const LOAN_DELAY: u32 = 32;

/// So many locks that have been written are told apart too. Past that, any may have been.
pub(super) const READ: &Limit = &Limit::new(1_000_000, "locks that have been read and not dropped");

/// The event that is being judged.
#[derive(Clone, Copy)]
pub(super) struct Turn<'a> {
    /// Its thread.
    pub by: &'a Name,
    pub number: u64,
    /// Whether its edges are added to the graph, if they close no cycle.
    pub commit: bool,
}

/// The lock-order checker. It needs no specification.
///
/// ```
/// use protoll_monitor::{Checker, Verdict, property::lock_order::LockOrderMonitor};
///
/// assert_eq!(LockOrderMonitor::new().verdict(), Verdict::Pending);
/// ```
#[derive(Clone, Debug, Default)]
pub struct LockOrderMonitor {
    events: u64,
    /// Whether any event was about a lock.
    has_locks: bool,
    decided: Option<Box<Decided>>,
    cycle: Option<Cycle>,
    pub(super) threads: Threads,
    pub(super) graph: Graph,
    pub(super) read: ReadLocks,
    /// The locks that have been written. In a trace, any of them may turn out to have readers.
    pub(super) written: FxHashSet<Name>,
    /// Changes whenever an event that a thread has had judged could make other edges than it did.
    pub(super) epoch: u64,
    pub(super) scratch: Scratch,
    pub(super) retention: Retention,
    /// The growth at which the next sweep is due.
    pub(super) allowance: usize,
    /// How many usual events are still to pass before the next loan.
    pub(super) until_loan: u32,
    returns: Returns<ThreadShare>,
}

impl LockOrderMonitor {
    /// A checker that has seen no event.
    pub fn new() -> LockOrderMonitor {
        LockOrderMonitor::default()
    }

    /// The kind of deadlock found, if any.
    pub fn deadlock(&self) -> Option<Deadlock> {
        self.cycle.as_ref().map(|cycle| cycle.deadlock)
    }

    /// The cycle found, ending with the request that closed it. It is empty if there is none.
    pub fn cycle(&self) -> &[Wait] {
        self.cycle.as_ref().map_or(&[], |cycle| &cycle.waits)
    }

    #[inline(always)]
    fn decide(&mut self, event: &Event<'_>, is_skipped: bool) {
        if !Decided::is_open(&mut self.decided) {
            return;
        }
        self.events += 1;
        self.decided = Some(match self.take(event, is_skipped) {
            Ok(None) => return,
            Ok(Some(cycle)) if !cycle.is_certain => Decided::unknown(cycle, self.events),
            Ok(Some(cycle)) => {
                Decided::new(Verdict::Violated, self.cycle.insert(cycle).to_string())
            }
            Err(limit) => Decided::past(limit, self.events),
        });
    }

    /// Takes an event, or gives the cycle that it closes. One that `is_skipped` is taken even
    /// then, but without its edges: every search relies on a graph that has no cycle yet.
    #[inline(always)]
    fn take(&mut self, event: &Event<'_>, is_skipped: bool) -> Limited<Option<Cycle>> {
        match locker(&event.op) {
            Some(by) => {
                self.has_locks = true;
                let by = self.scratch.names.get(by);
                // A plain look-up is a tenth of a step cheaper than an entry.
                let mut thread = match self.threads.running.get_mut(&by) {
                    Some(thread) => thread,
                    None => self.threads.get(&by),
                };
                thread.enter(self.epoch);
                let is_usual = thread.is_usual(&event.op, &self.read, &mut self.scratch);
                // A usual nesting has been noted before, and so has a request that now ends.
                if (!is_usual || thread.held.is_empty())
                    && let Op::Request { lock, shared: false, is_try: false, .. }
                    | Op::Acquire { lock, shared: false, is_try: false, .. } = &event.op
                    && !thread.waits_for(Resource::Lock, lock, false)
                    && self.written.len() < READ.most
                {
                    self.written.insert(self.scratch.names.get(lock));
                }
                if is_usual {
                    self.until_loan = self.until_loan.saturating_sub(1);
                } else {
                    self.until_loan = LOAN_DELAY;
                    let cycle =
                        self.judge(Turn { by: &by, number: self.events, commit: true }, event)?;
                    thread = self.threads.get(&by);
                    thread.enter(self.epoch);
                    match cycle {
                        None => thread.remember(&self.scratch),
                        Some(cycle) if is_skipped && cycle.is_certain => {}
                        Some(cycle) => return Ok(Some(cycle)),
                    }
                }
                thread.apply(event, self.events, &mut self.scratch);
            }
            None => self.take_other(event)?,
        }
        if self.threads.growth > self.allowance.max(self.retention.growth) {
            self.allowance = forget::sweep(&mut self.graph, &mut self.threads, &self.retention)?;
        }
        Ok(None)
    }

    #[inline(never)]
    fn take_other(&mut self, event: &Event<'_>) -> Limited<()> {
        self.until_loan = LOAN_DELAY;
        let (threads, number) = (&mut self.threads, self.events);
        let mut name = |text: &str| self.scratch.names.get(text);
        // A trace that does not say which thread is behind a role has threads named after their roles.
        let thread = |role| event.thread.as_deref().unwrap_or(role);
        match &event.op {
            Op::Spawn { parent, child, .. } => threads.spawn(&name(parent), &name(child), number),
            Op::Exit { by, .. } => threads.exit(&name(by)),
            Op::Join { by, child } => threads.join(&name(by), &name(child), number),
            Op::Send { from, to, .. } => {
                let channel = Channel { from: name(from), to: name(to), number: event.channel };
                threads.send(&name(thread(from)), &channel, number)?;
            }
            Op::Recv { from, to } => {
                let channel = Channel { from: name(from), to: name(to), number: event.channel };
                threads.receive(&name(thread(to)), &channel, number);
            }
            Op::Sync { from, to, .. } => {
                let receiver = event.peer_thread.as_deref().unwrap_or(to);
                threads.rendezvous(&name(thread(from)), &name(receiver), number);
            }
            Op::Drop { lock, .. } => {
                let lock = name(lock);
                if self.written.len() < READ.most {
                    self.written.remove(&lock);
                }
                let was_read = !self.read.is_empty() && Arc::make_mut(&mut self.read).remove(&lock);
                self.epoch += u64::from(self.graph.drop_lock(&lock) || was_read);
            }
            _ => {}
        }
        Ok(())
    }
}

impl Checker for LockOrderMonitor {
    fn step(&mut self, event: &Event<'_>) -> ControlFlow<Verdict> {
        self.decide(event, false);
        Decided::flow(&self.decided)
    }

    fn verdict(&self) -> Verdict {
        self.decided.as_ref().map_or(Verdict::Pending, |decided| decided.verdict)
    }

    fn finish(&mut self) -> Verdict {
        let why = self.explain();
        self.decided.get_or_insert_with(|| Decided::new(Verdict::Satisfied, why)).verdict
    }

    fn explain(&self) -> String {
        if let Some(decided) = &self.decided {
            return decided.why.clone();
        }
        match self.graph.size() {
            (0, _) if self.allowance > 0 => "no deadlock".into(),
            (0, _) => "no deadlock: no thread waited for a lock while it held another".into(),
            (locks, orders) => {
                format!("no deadlock (locks nested: {locks}; orders seen: {orders})")
            }
        }
    }

    fn objection(&mut self, event: &Event<'_>) -> Option<String> {
        let by = locker(&event.op).filter(|_| Decided::is_open(&mut self.decided))?;
        let by = self.scratch.names.get(by);
        let thread = self.threads.get(&by);
        thread.enter(self.epoch);
        if thread.is_usual(&event.op, &self.read, &mut self.scratch) {
            return None;
        }
        let turn = Turn { by: &by, number: self.events + 1, commit: false };
        let cycle = self.judge(turn, event).ok()??;
        cycle.is_certain.then(|| cycle.to_string())
    }

    fn overlook(&mut self, event: &Event<'_>) {
        self.decide(event, true);
    }

    fn vacuity(&self) -> Option<String> {
        (!self.has_locks).then(|| "no event is about a lock".to_owned())
    }

    fn needs(&self) -> Needs {
        Needs { threads: true, ..Needs::default() }
    }

    fn is_divisible(&self) -> bool {
        self.decided.is_none() && self.until_loan == 0
    }

    fn lend(&mut self, role: &str) -> Option<Box<dyn Share>> {
        if !self.is_divisible() {
            return None;
        }
        let name = self.scratch.names.get(role);
        self.threads.get(&name).enter(self.epoch);
        let (thread, returns) = (self.threads.running.remove(&name)?, self.returns.address());
        let (start, read, scratch) = (self.events, self.read.clone(), Scratch::default());
        Some(Box::new(ThreadShare { name, thread, events: 0, start, read, scratch, returns }))
    }

    fn reunite(&mut self) {
        while let Some(ThreadShare { name, thread, events, .. }) = self.returns.take() {
            self.events += events;
            self.has_locks |= events > 0;
            self.threads.running.insert(name, thread);
        }
    }
}
