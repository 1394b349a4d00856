//! Builds the tree of regions, or says why a protocol has none.

use super::determinise::{Automata, Frame};
use super::tables::{Branch, ParId, ROOT, RegionId, Row, StateId, Tables};
use crate::SourceError;
use crate::interner::Interner;
use crate::protocol::syntax::Combine;
use crate::protocol::terms::{ChannelId, Node, Pattern, TermId, Terms};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fmt;

const MAX_DEPTH: usize = 32;

/// Why a protocol runs on the reference engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Obstacle {
    Overlap,
    Regrouped,
    Rivals,
    OpenEnded,
    Unbounded,
    TooManyGuards,
    TooLarge,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Obstacle::Overlap => "two branches of a `par` use the same channel",
            Obstacle::Regrouped => "its `par`s divide the same channels among their branches in ways that cross",
            Obstacle::Rivals => "a `par` and something else that may come at the same point begin with the same action",
            Obstacle::OpenEnded => "an action may either continue a `par` or begin what follows it",
            Obstacle::Unbounded => "its recursion has no bound, or a very large one",
            Obstacle::TooManyGuards => "too many guards compete for one message",
            Obstacle::TooLarge => "its tables would be too large",
        })
    }
}

/// Only a call that is expanded late can be in error here, and the reference engine reports it.
impl From<SourceError> for Obstacle {
    fn from(_: SourceError) -> Obstacle {
        Obstacle::Unbounded
    }
}

pub(super) struct Compiler<'a> {
    pub terms: &'a mut Terms,
    pub tables: Tables,
    /// Each is a frame, the stack below it, and its height.
    pub stacks: Interner<(Frame, u32, u16)>,
    /// The channels on which a region with children has edges of its own.
    direct: Vec<(ChannelId, RegionId)>,
    budget: usize,
}

pub(crate) fn compile(terms: &mut Terms) -> Result<Tables, Obstacle> {
    if !terms.complete {
        return Err(Obstacle::Unbounded);
    }
    let tables = Tables {
        rows: vec![Row { may_end: true, ..Row::default() }],
        leaves: vec![ROOT; terms.channels.all().len()],
        ..Tables::default()
    };
    let (root, budget) = (terms.root, (500_000 + 32 * terms.nodes.all().len()).min(8_000_000));
    let mut compiler =
        Compiler { terms, tables, stacks: Interner::default(), direct: Vec::new(), budget };
    compiler.tables.parents.push(ROOT);
    compiler.tables.start = compiler.region(ROOT, &[root], 0)?[0];
    compiler.check_determinism()?;
    let Compiler { mut tables, direct, .. } = compiler;
    tables.homes = super::homes::choose(&tables, &direct);
    Ok(tables)
}

/// The branches that one child region runs, and the channels that they use.
#[derive(Default)]
struct Group {
    branches: Vec<(ParId, TermId)>,
    channels: Vec<ChannelId>,
}

impl Compiler<'_> {
    pub fn spend(&mut self, work: usize) -> Result<(), Obstacle> {
        self.budget = self.budget.checked_sub(work).ok_or(Obstacle::TooLarge)?;
        Ok(())
    }

    /// Builds `region` and its descendants to run each of `terms`, and gives their first states.
    fn region(
        &mut self,
        region: RegionId,
        terms: &[TermId],
        depth: usize,
    ) -> Result<Vec<StateId>, Obstacle> {
        let first_edge = self.tables.edges.len();
        let mut automata = Automata::default();
        let starts = self.determinise(&mut automata, terms)?;
        if automata.pars.is_empty() {
            return Ok(starts);
        }
        if depth == MAX_DEPTH {
            return Err(Obstacle::Unbounded);
        }
        self.direct.extend(
            self.tables.edges[first_edge..].iter().map(|edge| (edge.key.channel(), region)),
        );
        let groups = self.group(&automata.pars)?;
        for group in &groups {
            let child = self.tables.parents.len() as RegionId;
            self.tables.parents.push(region);
            group.channels.iter().for_each(|&channel| self.tables.leaves[channel as usize] = child);
            // Branches of one `par` that land in one group are a smaller `par` there.
            let (mut pars, mut terms) = (Vec::new(), Vec::new());
            for together in group.branches.chunk_by(|a, b| a.0 == b.0) {
                pars.push(together[0].0);
                terms.push(match together {
                    [(_, only)] => *only,
                    _ if groups.len() == 1 => return Err(Obstacle::Regrouped),
                    _ => self.terms.combine(
                        Combine::Par,
                        &together.iter().map(|one| one.1).collect::<Vec<_>>(),
                    ),
                });
            }
            for (par, start) in pars.into_iter().zip(self.region(child, &terms, depth + 1)?) {
                self.tables.pars[par as usize].push(Branch { region: child, start });
            }
        }
        Ok(starts)
    }

    /// Divides the branches of `pars` into the most groups that share no channel.
    fn group(&mut self, pars: &[(TermId, ParId)]) -> Result<Vec<Group>, Obstacle> {
        let mut branches = Vec::new();
        // A forest over the branches, in which each tree is a group.
        let mut leaders: Vec<usize> = Vec::new();
        let mut last_user = FxHashMap::<ChannelId, usize>::default();
        let mut channels = Vec::new();
        for &(term, par) in pars {
            let Node::Par(terms) = self.terms.nodes[term].clone() else {
                unreachable!("not a par")
            };
            let first = branches.len();
            for &term in terms.iter() {
                self.channels_of(term, &mut channels)?;
                if channels.is_empty() && self.terms.may_end(term)? {
                    continue;
                }
                let branch = branches.len();
                branches.push((par, term));
                leaders.push(branch);
                for channel in channels.drain(..) {
                    match last_user.insert(channel, branch) {
                        Some(other) if (first..branch).contains(&other) => {
                            return Err(Obstacle::Overlap);
                        }
                        Some(other) => {
                            let (a, b) =
                                (leader(&mut leaders, other), leader(&mut leaders, branch));
                            leaders[a.max(b)] = a.min(b);
                        }
                        None => {}
                    }
                }
            }
        }
        let mut groups: Vec<Group> = branches.iter().map(|_| Group::default()).collect();
        for (index, branch) in branches.into_iter().enumerate() {
            groups[leader(&mut leaders, index)].branches.push(branch);
        }
        for (channel, branch) in last_user {
            groups[leader(&mut leaders, branch)].channels.push(channel);
        }
        groups.retain(|group| !group.branches.is_empty());
        Ok(groups)
    }

    /// Adds the channel of every action in `term`.
    fn channels_of(&mut self, term: TermId, channels: &mut Vec<ChannelId>) -> Result<(), Obstacle> {
        let mut unseen = smallvec::SmallVec::<[TermId; 8]>::from_slice(&[term]);
        let mut calls = FxHashSet::default();
        while let Some(term) = unseen.pop() {
            self.spend(1)?;
            match &self.terms.nodes[term] {
                Node::Done => {}
                Node::Send(Pattern { channel, .. })
                | Node::Sync(Pattern { channel, .. })
                | Node::Close(Pattern { channel, .. })
                | Node::Stream(Pattern { channel, .. }, _) => channels.push(*channel),
                Node::Sequence(head, tail) => unseen.extend([*tail, *head]),
                Node::Choice(branches) | Node::Par(branches) => unseen.extend_from_slice(branches),
                Node::Repeat(body) | Node::Loop(body) => unseen.push(*body),
                &Node::Call(call) if calls.insert(call) => unseen.push(self.terms.body(call)?),
                Node::Call(_) => {}
            }
        }
        Ok(())
    }
}

fn leader(leaders: &mut [usize], mut member: usize) -> usize {
    while leaders[member] != member {
        leaders[member] = leaders[leaders[member]];
        member = leaders[member];
    }
    member
}
