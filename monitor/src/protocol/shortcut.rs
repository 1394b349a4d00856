//! What most actions of a strict protocol need of their port, for a channel to keep beside it.

use super::action::Kind;
use super::compiled::{Compiled, Lane, OTHER_LABEL};
use super::machine::Machine;
use super::plan::Plan;
use super::terms::LabelId;
use std::sync::Arc;

/// It spares each action the questions of what kind of port this is. The caller holds the home's lock.
pub(crate) struct Shortcut {
    pub(super) lane: Lane,
    pub(super) plan: Arc<Plan>,
    pub(super) machine: Arc<Machine>,
}

/// The number of a message's label.
#[derive(Clone, Copy)]
pub(crate) struct Label(LabelId);

impl Shortcut {
    /// `None` for a label that the port must look up.
    #[inline(always)]
    pub fn label(&self, text: &'static str) -> Option<Label> {
        self.plan.labels.known(text).map(Label)
    }

    #[inline(always)]
    pub fn try_send(&self, Label(label): Label) -> bool {
        self.lane.try_first_edge(Kind::Send, label) || self.try_beyond(Kind::Send, label)
    }

    #[inline(always)]
    pub fn try_recv(&self) -> bool {
        self.lane.try_first_edge(Kind::Recv, OTHER_LABEL)
            || self.try_beyond(Kind::Recv, OTHER_LABEL)
    }

    #[cold]
    fn try_beyond(&self, kind: Kind, label: LabelId) -> bool {
        let Machine::Compiled(engine) = &*self.machine else { return false };
        Compiled::try_beyond_first_edge(engine, &self.lane, kind, label)
    }
}
