//! The lanes from one role to another, for a caller that holds none of the engine's locks.

use super::conversations::{Descent, How, Name};
use super::edge::{CLOSE, Key};
use super::path::Path;
use super::{Compiled, Lane, Step};
use crate::action::{Fault, Kind};
use crate::digest::{Digest, Probe};
use crate::eval::{self, Bindings};
use crate::expr::Expr;
use crate::family::Indices;
use crate::terms::{GuardId, LabelId, OTHER_LABEL};
use serde_json::Value;
use smallvec::SmallVec;
use std::{cell::Cell, sync::Arc};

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

pub(super) type Names = SmallVec<[Name; 2]>;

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

    /// The keys of an action, where `find` reads one from the message.
    #[inline]
    pub(super) fn names(&self, path: &Path, find: impl Fn(&Expr) -> Option<Name>) -> Option<Names> {
        let mut names = Names::new();
        for (depth, part) in path.parts.iter().enumerate() {
            names.push(match part {
                Some(part) => find(part)?,
                None => Name::Number(self.index(depth)?),
            });
        }
        Some(names)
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

pub(super) fn key_in(part: &Expr, value: Option<&Value>) -> Option<Name> {
    eval::part(part, value).filter(|key| eval::is_key(key)).map(|key| Name::new(key.into_owned()))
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

    /// Takes an action if the digest shows that it is plainly allowed. A `false` is no verdict.
    #[inline]
    pub fn try_take(&self, route: &Route, kind: Kind, digest: &Digest) -> bool {
        let way = route.way(kind, digest);
        if way.needs_value(digest) {
            return false;
        }
        let lane = &way.lane;
        let Some(path) = &way.path else {
            return lane.region.locked(|| self.try_step(lane, kind, digest.label()));
        };
        let Some(names) = route.names(path, |_| Some(Name::Number(digest.key))) else {
            return false;
        };
        let holds = |guard| Ok(self.fits(guard, digest));
        let (tables, label, fault) = (&*self.tables, digest.label(), &Cell::new(None));
        let mut open = self.open(path.eaches[0]);
        let descent =
            Descent { tables, path, names: &names, kind, label, holds, fault, how: How::Acts };
        let taken = descent.take(&mut open, 0, |more| {
            self.try_key(lane, Key::new(lane.id, Kind::Recv, more), OTHER_LABEL)
        });
        if taken {
            lane.note(kind);
            lane.region.count();
        }
        taken
    }

    /// Takes an action if the protocol allows it and then `gate` does. It looks at `value` only if
    /// the way [needs it](Way::needs_value). `counts` says whether an outcome adds to those judged.
    pub fn take(
        &self,
        route: &Route,
        (kind, digest, value): (Kind, &Digest, Option<&Value>),
        counts: fn(&Step<'_>) -> bool,
        gate: &mut dyn FnMut() -> bool,
    ) -> Step<'_> {
        let way = route.way(kind, digest);
        let lane = &way.lane;
        let counted = |step| {
            if counts(&step) {
                lane.region.count();
            }
            step
        };
        let Some(path) = &way.path else {
            return lane
                .region
                .locked(|| counted(self.step(lane, kind, digest.label(), value, gate)));
        };
        let by_value = way.needs_value(digest);
        let names = route.names(path, |part| match by_value {
            true => key_in(part, value),
            false => Some(Name::Number(digest.key)),
        });
        let mut open = self.open(path.eaches[0]);
        let Some(names) = names else { return counted(Step::Refused(None)) };
        let holds = |guard| match by_value {
            true => self.holds(guard, value, &names),
            false => Ok(self.fits(guard, digest)),
        };
        let (tables, label, fault) = (&*self.tables, digest.label(), &Cell::new(None));
        let mut step = Step::Refused(None);
        let descent =
            Descent { tables, path, names: &names, kind, label, holds, fault, how: How::Acts };
        let taken = descent.take(&mut open, 0, |more| {
            step =
                self.step_key(lane, (Key::new(lane.id, Kind::Recv, more), OTHER_LABEL), None, gate);
            matches!(step, Step::Taken)
        });
        if taken {
            lane.note(kind);
        }
        counted(fault.take().map_or(step, Step::Fault))
    }

    /// Forgets the conversation of an action. See [`End::forget`](crate::machine::End::forget).
    pub fn forget(
        &self,
        action: (&Route, Kind, &Digest, Option<&Value>),
        over_roles: bool,
    ) -> Step<'_> {
        let (route, kind, digest, value) = action;
        let Way { lane, path: Some(path), .. } = route.way(kind, digest) else {
            return Step::Refused(None);
        };
        let each = &self.terms.eaches[path.eaches[path.eaches.len() - 1] as usize];
        let names = route.names(path, |part| key_in(part, value));
        let mut step = Step::Refused(None);
        if let Some(names) = &names.filter(|_| over_roles || !each.is_over_roles()) {
            let (tables, label, fault, holds) =
                (&*self.tables, digest.label(), &Cell::new(None), |_| Ok(true));
            let descent =
                Descent { tables, path, names, kind, label, holds, fault, how: How::Forgets };
            descent.take(&mut self.open(path.eaches[0]), 0, |more| {
                let key = Key::new(lane.id, Kind::Recv, more);
                step = self.step_key(lane, (key, OTHER_LABEL), None, &mut || true);
                matches!(step, Step::Taken)
            });
        }
        step
    }

    /// Notes a receive that was refused and happens all the same.
    pub fn overlook(&self, route: &Route, digest: &Digest) {
        let lane = &route.way(Kind::Recv, digest).lane;
        lane.region.locked(|| lane.note(Kind::Recv));
    }

    /// Decides a guard that is only a pattern. Its key is the conversation's, which was found by it.
    #[inline]
    fn fits(&self, guard: GuardId, digest: &Digest) -> bool {
        let shape = self.tables.shapes[guard as usize];
        shape.is_none_or(|(length, exact)| eval::has_shape(digest.length().into(), length, exact))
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
