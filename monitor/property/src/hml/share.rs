//! The monitors of one thread, while that thread steps them itself.

use super::script::{ActKind, Script, Seen};
use super::term::Body;
use super::walker::Walker;
use super::watch::{UNNUMBERED, Watch};
use crate::lending::{Direction, OwnAction, Returns, locker};
use crate::name::{Name, Names};
use crate::trace::{Event, Op};
use protoll_core::Share;
use std::sync::Arc;

pub(super) struct HmlShare {
    pub thread: Name,
    pub watches: Vec<Watch>,
    pub events: u64,
    /// Whether the monitors see the event that was prepared.
    is_seen: bool,
    /// For a thread with one monitor.
    walker: Option<Walker>,
    /// The script's, here so that the usual step does not touch the script.
    unquoted: Arc<[Name]>,
    script: Arc<Script>,
    names: Names,
    returns: Returns<HmlShare>,
}

impl Share for HmlShare {
    fn prepare(&mut self, event: &Event<'_>) -> bool {
        self.is_seen = false;
        let Some(action) = OwnAction::of(event) else {
            // A monitor sees nothing of its thread's locking.
            return locker(&event.op).is_some() || matches!(event.op, Op::Drop { .. });
        };
        let kind = match action.direction {
            _ if self.watches.is_empty() => return true,
            Direction::Close => return true,
            _ if self.unquoted.iter().any(|name| name.is(action.label.unwrap_or(""))) => {
                return false;
            }
            Direction::Recv => ActKind::Receive,
            Direction::Send => ActKind::Send,
        };
        self.is_seen = true;
        self.walker.as_mut().and_then(|walker| walker.prepare(kind, &action)).is_some()
            || self.prepare_rewriting(kind, &action)
    }

    fn commit(&mut self, _event: &Event<'_>) {
        self.events += 1;
        match &mut self.walker {
            _ if !self.is_seen => {}
            Some(walker) if walker.is_walking() => walker.commit(),
            _ => self.commit_rewriting(),
        }
    }

    fn ignores_repeats(&self) -> bool {
        true
    }

    fn give_back(mut self: Box<Self>) {
        self.stop_walking();
        std::mem::take(&mut self.returns).leave(*self);
    }
}

impl HmlShare {
    pub fn new(
        script: &Arc<Script>,
        thread: Name,
        watches: Vec<Watch>,
        returns: Returns<Self>,
    ) -> Self {
        let walker = if let [only] = &watches[..] { Walker::new(script, only) } else { None };
        let (unquoted, script, names) = (script.unquoted.clone(), script.clone(), Names::default());
        HmlShare {
            thread,
            watches,
            events: 0,
            is_seen: false,
            walker,
            unquoted,
            script,
            names,
            returns,
        }
    }

    #[inline(never)]
    fn prepare_rewriting(&mut self, kind: ActKind, action: &OwnAction<'_>) -> bool {
        self.stop_walking();
        let body = &Body::message(action.label, action.value, &mut self.names);
        let act = Seen { kind, number: UNNUMBERED, peer: &self.names.get(action.peer), body };
        let is_usual = |watch: &mut Watch| watch.prepare(&self.script, act) == Ok(false);
        self.script.obstacle(act).is_none() && self.watches.iter_mut().all(is_usual)
    }

    #[inline(never)]
    fn commit_rewriting(&mut self) {
        self.watches.iter_mut().for_each(Watch::commit);
        if let Some(walker) = &mut self.walker {
            walker.take_over(&self.script, &self.watches[0]);
        }
    }

    fn stop_walking(&mut self) {
        if let Some(walker) = &mut self.walker {
            walker.hand_back(&self.script, &mut self.watches[0]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Hml;
    use super::super::{threads::Threads, watch::Ended};
    use super::*;
    use crate::trace::Received;
    use fastrand::Rng;
    use serde_json::json;

    fn pick<'a>(random: &mut Rng, among: &[&'a str]) -> &'a str {
        among[random.usize(..among.len())]
    }

    /// A conjunction that can take any message, so that most runs are long.
    fn state(random: &mut Rng, mut scope: Vec<String>, depth: usize) -> String {
        let (outer, mut parts) = (scope.len(), Vec::new());
        for _ in 0..random.usize(1..4) {
            scope.truncate(outer);
            let mut part = |constants: &[&str]| match random.u8(..8) {
                0..4 => "_".to_owned(),
                4..7 => {
                    scope.push(format!("V{}", scope.len()));
                    scope[scope.len() - 1].clone()
                }
                _ => pick(random, constants).to_owned(),
            };
            let (own, peer, label) = (part(&["_"]), part(&["_"]), part(&["a", "b"]));
            let head = format!("{label}, {}", part(&["1", "a", "1.0"]));
            let (pair, triple) = (format!("{{{head}}}"), format!("{{{head}, _}}"));
            let body = pick(random, &[&pair, &pair, &triple]);
            let mut operands: Vec<&str> = scope.iter().map(String::as_str).collect();
            operands.extend(["1", "b"]);
            let mut test = || {
                let comparison = pick(random, &["==", "/=", "=:=", "=/=", "<", "=<", ">", ">="]);
                format!("{} {comparison} {}", pick(random, &operands), pick(random, &operands))
            };
            let (one, two) = (format!(" when {}", test()), format!(" when {}, {}", test(), test()));
            let guard = pick(random, &["", &one, &one, &two]);
            let next = match random.u8(..12) {
                0 => "ff".to_owned(),
                1 => "tt".to_owned(),
                2..7 if depth < 2 => state(random, scope.clone(), depth + 1),
                _ => format!("X{}", random.usize(..=depth)),
            };
            parts.push(format!("[{{{own}:{peer} ! {body}{guard}}}] {next}"));
        }
        let bare = pick(random, &["[{_ ? a}] X0", "<{_:_ ! _}> tt", "[{_ ? {_, 2}}] X0", "tt"]);
        let rest = pick(random, &["[{_:_ ! _}]", "[{_:_ ! {b, _}}]", "[{_:_ ! {_, _, _}}]"]);
        let parts = parts.join(" and ");
        format!("max X{depth}.({parts} and {bare} and {rest} X{depth} and [{{_ ? _}}] X{depth})")
    }

    #[test]
    fn walking_the_table_leaves_the_state_and_history_that_rewriting_does() {
        let values = [
            json!(1),
            json!(2),
            json!(-1),
            json!("a"),
            json!([1, "b"]),
            json!([null, 1]),
            json!([2]),
            json!(1.0),
        ];
        let (mut walked, mut long_walks) = (0, 0);
        for seed in 0..4000 {
            let random = &mut Rng::with_seed(seed);
            let text =
                format!("with w:run() check [{{_ <- _, w:run()}}] {}.", state(random, vec![], 0));
            let script = Hml::parse(&text).unwrap().0;
            let own = Name::new("w");
            let mut threads = Threads {
                script: script.clone(),
                running: <_>::default(),
                ended: Ended::default(),
            };
            let body = Body::entry(Some("w:run"), &[], &mut Names::default());
            let init = Seen { kind: ActKind::Init, number: 1, peer: &Name::new("p"), body: &body };
            assert!(threads.start(&own, init).is_ok());
            let watches = threads.running.remove(&own).unwrap();
            let share = || HmlShare::new(&script, own.clone(), watches.clone(), Returns::default());
            let (mut quick, mut plain) = (share(), HmlShare { walker: None, ..share() });
            let mut run = 0;
            for _ in 0..random.usize(..40) {
                let (peer, label) = (pick(random, &["p", "q"]), pick(random, &["a", "b"]));
                let value = values.get(random.usize(..=values.len()));
                let mut action =
                    Event::new(Op::send("w", peer, Some(label.into()), value.cloned()));
                if random.bool() {
                    action = Event::new(Op::recv(peer, "w"));
                    action.received = Some(Received::new(label, value));
                }
                let usual = plain.prepare(&action);
                assert_eq!(quick.prepare(&action), usual, "seed {seed}: {text}");
                if usual && random.u8(..8) > 0 {
                    run = if quick.walker.as_ref().unwrap().is_walking() { run + 1 } else { 0 };
                    walked += usize::from(run > 0);
                    long_walks += usize::from(run == 10);
                    quick.commit(&action);
                    plain.commit(&action);
                }
            }
            let [quick, plain] = [quick, plain].map(|mut share| {
                share.stop_walking();
                let watch = &share.watches[0];
                format!("{:?}", (&watch.state, watch.steps, watch.history().collect::<Vec<_>>()))
            });
            assert_eq!(quick, plain, "seed {seed}: {text}");
        }
        assert!(walked > 5000 && long_walks > 50, "{walked} steps, {long_walks} long walks");
    }
}
