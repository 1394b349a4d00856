//! The lanes from one role to another, for a caller that holds none of the engine's locks.

use super::conversations::Name;
use super::edge::CLOSE;
use super::path::Path;
use super::{Compiled, Lane};
use crate::action::{Fault, Kind};
use crate::digest::{Digest, Probe};
use crate::eval::{self, Bindings};
use crate::expr::Expr;
use crate::family::Indices;
use crate::terms::{GuardId, LabelId, OTHER_LABEL};
use serde_json::Value;
use smallvec::SmallVec;
use std::sync::Arc;

pub struct Route {
    /// The last takes every other label.
    pub(super) ways: Box<[Way]>,
    /// The keys that the names of the two roles give.
    indices: Indices,
}

/// Where the actions with one label go.
pub struct Way {
    pub(super) label: LabelId,
    /// If they belong to conversations, this is the lane of the outermost `each`.
    pub(super) lane: Lane,
    pub(super) path: Option<Arc<Path>>,
}

/// An action that has found its way.
pub struct Action<'a> {
    pub(super) way: &'a Way,
    pub(super) kind: Kind,
    pub(super) digest: &'a Digest,
    /// It is looked at only if the way [needs it](Way::needs_value).
    pub(super) value: Option<&'a Value>,
    names: Option<SmallVec<[Name; 2]>>,
}

impl Action<'_> {
    /// The path to its conversation and the keys along it, if it names one.
    #[inline]
    pub(super) fn conversation(&self) -> Option<(&Path, &[Name])> {
        self.way.path.as_deref().zip(self.names.as_deref())
    }
}

impl Route {
    #[inline]
    pub fn way(&self, kind: Kind, digest: &Digest) -> &Way {
        let label = if kind == Kind::Close { CLOSE } else { digest.label() };
        let last = &self.ways[self.ways.len() - 1];
        self.ways.iter().find(|way| way.label == label).unwrap_or(last)
    }

    /// Whether no action needs more of a message than its label.
    pub fn reads_only_labels(&self) -> bool {
        self.ways.iter().all(|way| !way.needs_value(&Digest::default()))
    }

    /// What digests should find out, by label. [`OTHER_LABEL`] stands for those that are not listed.
    pub fn probes(&self) -> impl Iterator<Item = (LabelId, Probe)> {
        let probes =
            self.ways.iter().filter_map(|way| Some((way.label, way.path.as_ref()?.probe?)));
        probes.filter(|(_, probe)| *probe != Probe::Nothing)
    }

    /// The key that the roles' names give to the `each` at this depth.
    #[inline]
    pub(super) fn index(&self, depth: usize) -> Option<i64> {
        Some(self.indices.iter().find(|index| index.0 == depth)?.1)
    }

    #[inline]
    pub fn action<'a>(
        &'a self,
        kind: Kind,
        digest: &'a Digest,
        value: Option<&'a Value>,
    ) -> Action<'a> {
        let way = self.way(kind, digest);
        let name = |(depth, part): (usize, &Option<Expr>)| match part {
            None => self.index(depth).map(Name::Number),
            Some(_) if !way.needs_value(digest) => Some(Name::Number(digest.key)),
            Some(part) => {
                let key = eval::part(part, value).filter(|key| eval::is_key(key))?;
                Some(Name::new(key.into_owned()))
            }
        };
        let names =
            way.path.as_ref().and_then(|it| it.parts.iter().enumerate().map(name).collect());
        Action { way, kind, digest, value, names }
    }

    /// Notes a receive that was refused and happens all the same.
    pub fn skip(&self, digest: &Digest) {
        let lane = &self.way(Kind::Recv, digest).lane;
        lane.region.locked(|| lane.note(Kind::Recv));
    }
}

impl Way {
    /// Whether the digest is not enough to judge an action.
    #[inline]
    pub fn needs_value(&self, digest: &Digest) -> bool {
        match &self.path {
            Some(path) => {
                path.probe.is_none_or(|probe| probe != Probe::Nothing && probe != digest.probe())
            }
            None => self.lane.guarded,
        }
    }
}

impl Compiled {
    pub fn route(&self, from: &str, to: &str) -> Route {
        let (terms, tables) = (&self.terms, &self.tables);
        let ends = terms.spellings(from).next().zip(terms.spellings(to).next());
        let channel = ends.and_then(|ends| terms.channels.find(&ends));
        let found = channel.and_then(|channel| Some((channel, terms.route(channel, from, to)?)));
        let (channel, indices) = found.unwrap_or((tables.lanes.unused, Indices::new()));
        let whole = [(OTHER_LABEL, channel)];
        let parts = tables.lanes.split.get(&channel).map_or(&whole[..], |parts| parts);
        let way = |&(label, lane)| {
            let path = tables.paths.get(&lane).cloned();
            let top = path.as_ref().map_or(lane, |path| tables.lanes.of_each(path.eaches[0]));
            Way { label, lane: self.lane(top), path }
        };
        Route { ways: parts.iter().map(way).collect(), indices }
    }

    /// The route's only lane, if a caller may keep that lane's lock for its own.
    pub fn direct(&self, route: &Route) -> Option<Lane> {
        // A report locks the conversations that it lists, so it must be written with no lock held.
        let [only] = &route.ways[..] else { return None };
        (self.tables.outermost == 0).then(|| only.lane.clone())
    }

    /// Decides a guard of `action`. The digest will do for one that is only a pattern, since its
    /// key is the conversation's, which was found by it.
    #[inline]
    pub(super) fn passes(&self, guard: GuardId, action: &Action<'_>) -> Result<bool, Fault> {
        if action.way.needs_value(action.digest) {
            return self.holds(guard, action.value, action.names.as_deref().unwrap_or_default());
        }
        let (shape, items) = (self.tables.shapes[guard as usize], action.digest.length().into());
        Ok(shape.is_none_or(|(length, exact)| eval::has_shape(items, length, exact)))
    }

    pub(super) fn holds(
        &self,
        guard: GuardId,
        value: Option<&Value>,
        names: &[Name],
    ) -> Result<bool, Fault> {
        let keys = names.iter().enumerate().map(|(depth, name)| (Expr::Key(depth), name.value()));
        let bindings = keys.fold(Bindings::EMPTY, |bindings, key| bindings.push(key));
        eval::holds(&self.terms.guards[guard], value, &bindings, &self.predicates)
    }
}
