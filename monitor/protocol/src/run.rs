//! One run of a protocol, whichever engines take it.
//!
//! A strict protocol has one [`Machine`]. A causal one has one for each role, made when a port
//! first names the role and dropped when none does and the view is back at its start.

use super::action::Fault;
use super::explain::{Outlook, SHOWN};
use super::machine::Machine;
use super::plan::Plan;
use super::report::Reporter;
use super::setup::{Engine, Setup};
use super::strays::Strays;
use crate::primitive::{Mutex, lock};
use crate::{Protocol, SourceError};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The state of a protocol while a program or a trace runs through it.
pub struct Run {
    pub(super) plan: Arc<Plan>,
    pub(super) reporter: Reporter,
    setup: Setup,
    /// The machine of a strict protocol.
    whole: Option<Machine>,
    views: Mutex<Views>,
    pub(super) strays: Mutex<Strays>,
}

#[derive(Default)]
struct Views {
    /// The machine of each role, and how many ends of ports use it.
    live: FxHashMap<Box<str>, (Machine, usize)>,
    /// The [counts](Machine::counts) of the views that are gone.
    gone: (u64, i64),
}

impl Setup {
    /// Starts a run on the fastest engine that can take the protocol.
    pub fn start(&self, protocol: &Protocol) -> Result<Arc<Run>, SourceError> {
        let plan = self.plan(protocol)?;
        let file = &protocol.file;
        if let Some((name, span)) =
            file.predicates.iter().find(|(name, _)| !self.predicates.contains_key(name))
        {
            let message =
                format!("the predicate `{name}` is not registered; only a program can supply it");
            return Err(file.source.error(*span, message));
        }
        let entry = plan.whole.terms.entry().span;
        let whole = (!plan.whole.terms.causal).then(|| Machine::new(plan.whole.clone(), self));
        let (reporter, (views, strays)) = (Reporter::new(plan.clone()), Default::default());
        let run = Run { plan, reporter, setup: self.clone(), whole, views, strays };
        let checked = self.plays.iter().try_for_each(|role| run.check_lone_role(role));
        checked.map_err(|why| file.source.error(entry, why))?;
        Ok(Arc::new(run))
    }
}

impl Run {
    pub fn engine(&self) -> Engine {
        match self.plan.obstacle {
            None if !self.setup.reference => Engine::Compiled,
            _ => Engine::Reference,
        }
    }

    pub fn is_causal(&self) -> bool {
        self.whole.is_none()
    }

    /// Catches a misspelt role where the program names it, and not at its first action.
    pub fn check_role(&self, role: &str) -> Result<(), String> {
        let terms = &self.plan.whole.terms;
        if !terms.complete || terms.spellings(role).next().is_some() {
            return Ok(());
        }
        let more = if terms.roles.len() > SHOWN { ", …" } else { "" };
        let known: Vec<&str> = terms.roles.iter().take(SHOWN).map(|role| &**role).collect();
        let (file, known) = (terms.file.source.name(), known.join(", "));
        Err(format!("{file} has no role `{role}`; its roles are: {known}{more}"))
    }

    /// As [`Run::check_role`], for a role that is to be judged without its peers.
    pub fn check_lone_role(&self, role: &str) -> Result<(), String> {
        if !self.is_causal() {
            let why = "strict order needs the actions of every role; write `causal protocol`";
            return Err(format!("`{role}` cannot be checked by itself, since {why}"));
        }
        self.check_role(role)
    }

    /// The machine that judges `role`, until [`Run::release`].
    pub(super) fn acquire(&self, role: &str) -> Machine {
        self.whole.clone().unwrap_or_else(|| {
            let live = &mut lock(&self.views).live;
            if !live.contains_key(role) {
                live.insert(role.into(), (self.new_view(role), 0));
            }
            let (machine, users) = live.get_mut(role).expect("just inserted");
            *users += 1;
            machine.clone()
        })
    }

    pub(super) fn release(&self, role: &str) {
        if !self.is_causal() {
            return;
        }
        let Views { live, gone } = &mut *lock(&self.views);
        let Some((machine, users)) = live.get_mut(role) else { return };
        *users -= 1;
        if *users == 0 && machine.is_at_start() {
            let (judged, balance) = machine.counts();
            *gone = (gone.0 + judged, gone.1 + balance);
            live.remove(role);
        }
    }

    fn new_view(&self, role: &str) -> Machine {
        Machine::new(self.plan.view(role), &self.setup)
    }

    /// Every machine that decides whether the run may end, with its role. Those of roles that have
    /// not acted are made as they are asked for, and left out if another process plays them.
    fn machines(&self) -> impl Iterator<Item = (Box<str>, Machine)> {
        let terms = &self.plan.whole.terms;
        let live = &lock(&self.views).live;
        let named =
            (0..).zip(terms.roles.iter()).filter(|(role, _)| !terms.families.contains_key(role));
        let mut named: Vec<&str> =
            named.map(|(_, name)| &**name).filter(|_| self.is_causal()).collect();
        // A role with no part must wait for a `loop` too, and so must the members of a family.
        named.extend((self.is_causal() && named.is_empty()).then_some(""));
        let plays = &self.setup.plays;
        if !plays.is_empty() {
            named = plays.iter().map(String::as_str).collect();
        }
        named.retain(|name| !live.contains_key(*name));
        let mut running: Vec<_> =
            live.iter().map(|(role, view)| (role.clone(), view.0.clone())).collect();
        running.retain(|(role, view)| {
            plays.is_empty() || plays.iter().any(|it| *it == **role) || view.counts().0 > 0
        });
        running.extend(self.whole.clone().map(|whole| (Box::default(), whole)));
        running.into_iter().chain(named.into_iter().map(|name| (name.into(), self.new_view(name))))
    }

    /// The actions judged so far, and the messages in flight if the protocol is causal.
    fn counts(&self) -> (u64, i64) {
        if let Some(whole) = &self.whole {
            return (whole.counts().0, 0);
        }
        let views = lock(&self.views);
        let counts = views.live.values().map(|(machine, _)| machine.counts());
        counts.fold(views.gone, |sum, one| (sum.0 + one.0, sum.1 + one.1))
    }

    /// Corrects the number of messages in flight, for one that no view will see received.
    pub fn count_in_flight(&self, change: i64) {
        lock(&self.views).gone.1 += change;
    }

    /// The actions judged so far, refused ones too.
    pub fn judged(&self) -> u64 {
        self.counts().0
    }

    pub fn may_end(&self) -> Result<bool, Fault> {
        let mut machines = self.machines();
        machines.try_fold(self.counts().1 == 0, |all, (_, machine)| Ok(all && machine.may_end()?))
    }

    /// The report of a run that stops here, unless it may.
    pub fn unfinished(&self, mut notes: Vec<String>) -> Result<Option<String>, Fault> {
        if self.may_end()? {
            return Ok(None);
        }
        let outlook = self.outlook(&mut notes, true)?;
        Ok(Some(self.reporter.unfinished(outlook, notes)))
    }

    /// What may come next.
    pub(super) fn pending(&self) -> String {
        let mut notes = Vec::new();
        let outlook = self.outlook(&mut notes, false);
        outlook.map_or_else(|fault| fault.to_string(), |it| self.reporter.pending(it, notes))
    }

    /// Of a causal run that may not end, this shows only the views that hold it back.
    fn outlook(&self, notes: &mut Vec<String>, only_owed: bool) -> Result<Outlook, Fault> {
        if let Some(whole) = &self.whole {
            return whole.outlook(only_owed);
        }
        let mut all = Outlook { may_end: self.may_end()?, ..Outlook::default() };
        let mut shown = Vec::new();
        for (role, machine) in self.machines() {
            match machine.may_end() {
                Ok(may_end) if may_end == all.may_end => shown.push((role, machine)),
                Ok(_) => {}
                // The verdict is known without this view, and the others may take as long.
                Err(_) => break,
            }
        }
        shown.sort_by(|a, b| (a.0.len(), &a.0).cmp(&(b.0.len(), &b.0)));
        for (_, machine) in shown.iter().take(SHOWN) {
            let view = machine.outlook(only_owed)?;
            all.allowed.extend(view.allowed);
            all.open = all.open.max(view.open);
        }
        let roles: Vec<_> =
            shown.iter().map(|(role, _)| &**role).filter(|role| !role.is_empty()).collect();
        if !all.may_end && !roles.is_empty() {
            let mut note = format!("not finished: {}", roles[..roles.len().min(SHOWN)].join(", "));
            if roles.len() > SHOWN {
                note += &format!(" and {} more", roles.len() - SHOWN);
            }
            notes.push(note);
        }
        match self.counts().1 {
            ..=0 => {}
            1 => notes.push("1 message was sent and has not been received".into()),
            many => notes.push(format!("{many} messages were sent and have not been received")),
        }
        all.is_partial = shown.is_empty();
        Ok(all)
    }
}
