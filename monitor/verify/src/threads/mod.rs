//! Programs of threads, as MiGo and Go share them: their safety and liveness, on top of the search.

mod graph;
mod liveness;
mod lock;
mod report;

pub(crate) use graph::{Graph, GrowthBound};
pub(crate) use liveness::Liveness;
#[cfg(feature = "go")]
pub(crate) use liveness::is_stuck;
pub(crate) use lock::LockOp;
pub use report::{Fault, FaultKind, Report, Step, StepKind};

use crate::search::{Budget, Cutoff};
use itertools::Itertools;
use serde::{Serialize, de::DeserializeOwned};

/// Follows a thread or a channel through the renamings. It is no part of a state's identity.
pub type Label = u32;
pub const UNLABELLED: Label = Label::MAX;

/// The states of a program, and the moves between them. Every state that it hands out is reduced,
/// so that equal states pack to equal bytes.
pub trait Semantics: Copy {
    /// Its serialised form is its identity, and leaves out the labels.
    type State: Clone + Serialize + DeserializeOwned;
    type Move: Copy;

    fn initial(&self) -> Self::State;
    fn expand(&self, state: &Self::State) -> Expansion<Self::Move>;
    fn successor(&self, state: &Self::State, step: Self::Move) -> Self::State;
    /// Whether some thread offers an action that crashes the program.
    fn is_unsafe(&self, state: &Self::State) -> bool;
    /// A measure of `state` that grows with the work of handling it, unless it is past a limit.
    fn size(&self, state: &Self::State) -> Result<usize, Cutoff>;
    /// The label of each thread, in order.
    fn labels(state: &Self::State) -> impl ExactSizeIterator<Item = Label>;
    /// Fills in what packing leaves out. Each thread is labelled with its position, and nothing else is.
    fn restore(state: &mut Self::State);
    /// Marks the thread that a liveness question is about. False if plainly nobody can release it.
    fn watch(&self, state: &mut Self::State, thread: usize) -> bool;
    /// Where the marked thread is.
    fn watched(state: &Self::State) -> Option<usize>;
    /// Drops threads that cannot help the marked one.
    fn keep_helpers(&self, state: &mut Self::State);

    /// Whether a thread that is stuck in `state` is at fault there.
    fn is_judged(&self, _state: &Self::State, _waiting: &[bool]) -> bool {
        true
    }

    /// If `step` is one branch of a choice that no schedule can steer: whose choice, and how many
    /// branches it has. It helps a waiter only if all of them do.
    fn contest(&self, _state: &Self::State, _step: Self::Move) -> Option<[Label; 2]> {
        None
    }

    /// Replaces `bytes` with the identity of `state`.
    fn pack(&self, state: &Self::State, bytes: &mut Vec<u8>) {
        bytes.clear();
        *bytes = postcard::to_extend(state, std::mem::take(bytes)).expect("a state is plain data");
    }

    fn packed(&self, state: &Self::State) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.pack(state, &mut bytes);
        bytes
    }

    /// The state that `pack` wrote, with each thread labelled by its position.
    fn unpack(&self, bytes: &[u8]) -> Self::State {
        let mut state = postcard::from_bytes(bytes).expect("`pack` wrote a whole state");
        Self::restore(&mut state);
        state
    }

    /// Accounts for having computed `state`, new or not, and returns its size.
    fn charge(&self, state: &Self::State, budget: &mut Budget<'_>) -> Result<usize, Cutoff> {
        let size = self.size(state)?;
        budget.spend(size).map(|()| size)
    }
}

/// What can happen in one state.
pub struct Expansion<M> {
    pub moves: Vec<M>,
    /// The first so many moves are an ample set: no run of the other threads can affect them. A
    /// search may put the rest off, as long as it does not do so all the way round a cycle.
    pub ample: usize,
    /// For each thread, whether it is held up.
    pub waiting: Vec<bool>,
    /// Whether the state may have moves that are not listed.
    pub open: bool,
}

/// Gives each label its name, with a number where several share one. Threads and channels, which
/// the flag tells apart, are numbered separately.
pub fn number_names<'n>(
    named: impl IntoIterator<Item = (Label, bool, &'n str)>,
) -> rustc_hash::FxHashMap<Label, String> {
    let keyed = named.into_iter().map(|(label, is_thread, name)| ((is_thread, name), label));
    let mut names = rustc_hash::FxHashMap::default();
    for ((_, name), labels) in keyed.into_group_map() {
        for (number, &label) in (1..).zip(&labels) {
            let only = labels.len() == 1;
            names.insert(label, if only { name.to_owned() } else { format!("{name}[{number}]") });
        }
    }
    names
}

/// Adds `value` to a hash.
#[inline]
pub fn mix(hash: u64, value: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let product = u128::from(hash.rotate_left(23) ^ value ^ ODD.rotate_left(7)) * u128::from(ODD);
    (product >> 64) as u64 ^ product as u64
}
