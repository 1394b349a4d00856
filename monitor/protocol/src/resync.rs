//! The way back to a protocol that a program has left, for a session that goes on after violations.
//!
//! A skipped action moves nothing, which is right if it was a stray. But if the program left out an
//! action that the protocol still waits for, all that follows is wrong too. A run of violations
//! tells the two apart. The engine then *resynchronises*, as a parser does after an error: it moves
//! to the next place that allows the latest action, or failing that to the first, and takes it.

use super::action::Kind;
use super::compiled::Step;
use super::digest::Digest;
use super::machine::End;
use super::port::{Port, Shown};
use crate::primitive::lock;
use std::sync::atomic::Ordering;

impl Port {
    /// Learns of an action that happened and moved nothing, and follows it if the run is lost. The
    /// receive of a skipped message comes here too, with no `was_judged`, so that its view keeps up
    /// with the sender's and gets no blame. The caller holds the home's lock.
    #[cold]
    pub fn resync(&self, kind: Kind, digest: &Digest, shown: Shown<'_>, was_judged: bool) {
        let is_strict = !self.run.is_causal();
        // A strict protocol follows a send and its receive in one step.
        if is_strict && kind == Kind::Recv {
            return;
        }
        let message = (shown.0, shown.1.or_else(|| digest.outline()));
        let (deed, first) = (self.deed(kind, &message), usize::from(kind == Kind::Recv));
        for side in first..=first + usize::from(self.is_joint(kind)) {
            // With a home locked, only a refused step can say where the run stands.
            let step = self.direct().map(|(engine, lane)| {
                engine.step(lane, kind, digest.label(), deed.value, &mut || false)
            });
            let Step::Refused(standing) = step.unwrap_or(Step::Refused(None)) else { return };
            let end = &self.ends[side];
            let Ok((outlook, _)) = end.explain((deed, digest), standing, false) else { return };
            // A receive that is owed will come, and must still be allowed then.
            if is_strict && outlook.allows_receive() {
                return;
            }
            let view = if is_strict { "" } else { [deed.from, deed.to][side] };
            let (scope, judged) = ((view.to_owned(), outlook.named), end.machine().counts().0);
            if !lock(&self.run.strays).note(&scope, judged, was_judged) {
                continue;
            }
            // Starting again would make a violation of every action that open conversations owe.
            let may_restart = outlook.open == 0;
            let has_moved = match end {
                End::Compiled(engine, route) => {
                    let action = route.action(kind, digest, deed.value);
                    engine.resync(&action, may_restart, self.home().is_some())
                }
                End::Reference(state) => {
                    lock(state).engine.resync(deed, may_restart).unwrap_or(false)
                }
            };
            if has_moved {
                lock(&self.run.strays).forget(&scope);
                self.run.reporter.has_resynced.store(true, Ordering::Relaxed);
            }
        }
    }
}
