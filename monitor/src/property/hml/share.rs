//! The monitors of one thread, while that thread steps them itself.

use super::script::{Kind, Script};
use super::term::Body;
use super::threads::{Seen, UNNUMBERED, Watch};
use crate::property::name::Names;
use crate::property::share::OwnAction;
use crate::protocol::action;
use std::sync::Arc;

pub(crate) struct Share {
    pub(super) watches: Vec<Watch>,
    script: Arc<Script>,
    names: Names,
}

impl Share {
    pub(super) fn new(script: &Arc<Script>, watches: Vec<Watch>) -> Share {
        Share { watches, script: script.clone(), names: Names::default() }
    }

    #[inline(always)]
    pub fn prepare(&mut self, action: &OwnAction<'_>) -> bool {
        self.watches.is_empty() || self.prepare_watches(action)
    }

    fn prepare_watches(&mut self, action: &OwnAction<'_>) -> bool {
        let kind = match action.kind {
            action::Kind::Close => return true,
            action::Kind::Recv => Kind::Receive,
            action::Kind::Send | action::Kind::Sync => Kind::Send,
        };
        let body = &Body::message(action.label, action.value, &mut self.names);
        let seen = Seen { kind, number: UNNUMBERED, peer: action.peer, body };
        self.watches.iter_mut().all(|watch| watch.prepare(&self.script, &seen) == Ok(false))
    }

    #[inline(always)]
    pub fn commit(&mut self, action: &OwnAction<'_>) {
        if action.kind != action::Kind::Close {
            self.watches.iter_mut().for_each(Watch::commit);
        }
    }
}
