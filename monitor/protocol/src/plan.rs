//! What all runs of a protocol share: its terms, its views, and the choice of an engine for each.

use super::cast::casts;
use super::compiled::{Obstacle, Tables, compile};
use super::reads::ChannelReads;
use super::terms::{RoleId, Terms, Viewer};
use crate::SourceError;
use protoll_core::Reads;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The most statements in all views together.
const MAX_VIEWED_STATEMENTS: usize = 100_000_000;
/// Past this many, the views so far are taken as a sample of the rest, to refuse quickly.
const MANY_STATEMENTS: usize = 5_000_000;

/// A strict protocol or one view, and its tables if it has them.
#[derive(Clone)]
pub(super) struct Blueprint {
    pub terms: Arc<Terms>,
    pub tables: Result<Arc<Tables>, Obstacle>,
}

pub(super) struct Plan {
    /// The whole protocol. A causal one is never run as such.
    pub whole: Blueprint,
    /// The views of the roles and families that are written in one way only.
    views: FxHashMap<RoleId, Blueprint>,
    pub reads: ChannelReads,
    /// Why it, or one of its views, needs the reference engine.
    pub obstacle: Option<Obstacle>,
}

impl Plan {
    pub fn new(mut terms: Terms) -> Result<Plan, SourceError> {
        let mut views = FxHashMap::default();
        let reads = ChannelReads::new(&terms);
        if !terms.causal {
            let tables = compile(&mut terms).map(Arc::new);
            let obstacle = tables.as_ref().err().copied();
            let whole = Blueprint { terms: Arc::new(terms), tables };
            return Ok(Plan { whole, views, reads, obstacle });
        }
        let casts = Arc::new(if terms.complete { casts(&mut terms) } else { Default::default() });
        let roles = if terms.complete { terms.roles.as_slice() } else { Default::default() };
        let mut statements = 0;
        let mut obstacle = match terms.complete {
            true => terms.has_aliases().then_some(Obstacle::Aliased),
            false => Some(Obstacle::Unbounded),
        };
        for (role, name) in (0..).zip(roles) {
            let family = terms.families.get(&role).cloned();
            let viewer = family.map_or_else(|| Viewer::Role(name.clone()), Viewer::Family);
            let view = Terms { casts: Some((casts.clone(), role)), ..terms.view(viewer) };
            // Compiling a view can use up its limits, which the reference engine then needs afresh.
            let mut expanded = view.clone();
            let tables = compile(&mut expanded).map(Arc::new);
            statements += expanded.statements;
            let expected = statements / (role as usize + 1) * roles.len();
            if statements > MANY_STATEMENTS && expected > MAX_VIEWED_STATEMENTS {
                let message = format!(
                    "the views of these {} roles pass the limit of {MAX_VIEWED_STATEMENTS} statements for a \
                     causal protocol; roles that behave alike can be written with `each`",
                    roles.len(),
                );
                return Err(terms.file.source.error(terms.entry().span, message));
            }
            obstacle = obstacle.or(tables.as_ref().err().copied());
            let terms = Arc::new(if tables.is_ok() { expanded } else { view });
            views.insert(role, Blueprint { terms, tables });
        }
        let whole = Blueprint { terms: Arc::new(terms), tables: Err(Obstacle::Unbounded) };
        Ok(Plan { whole, views, reads, obstacle })
    }

    /// What the protocol reads of the messages from one role to another.
    pub fn reads_between(&self, from: &str, to: &str) -> Reads {
        self.reads.between(&self.whole.terms, from, to)
    }

    /// The view of `role`, in a causal protocol.
    pub fn view(&self, role: &str) -> Blueprint {
        let mut spellings = self.whole.terms.spellings(role);
        let only = spellings.next().filter(|_| spellings.next().is_none());
        only.and_then(|role| self.views.get(&role)).cloned().unwrap_or_else(|| {
            let terms = Arc::new(self.whole.terms.view(Viewer::Member(role.into())));
            Blueprint { terms, tables: Err(Obstacle::Aliased) }
        })
    }
}
