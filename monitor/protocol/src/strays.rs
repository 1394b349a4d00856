//! Counts violations, to tell a stray action from a run that has lost its place.

use rustc_hash::FxHashMap;

/// How many violations show that a view or a conversation has lost its place.
const LOST: u32 = 3;
/// The most views and conversations whose violations are remembered.
const REMEMBERED: usize = 4096;

/// A view, which for a strict protocol has no name, and perhaps one of its conversations.
type Scope = (String, Option<String>);

/// For each scope, its violations, and how many actions its machine had judged by the last.
#[derive(Default)]
pub(super) struct Strays(FxHashMap<Scope, (u32, u64)>);

impl Strays {
    /// Counts a violation, and says whether `scope` is lost. A view's must come in a row. A
    /// conversation's need not, since the others go on around it.
    pub fn note(&mut self, scope: &Scope, judged: u64, was_judged: bool) -> bool {
        if self.0.len() == REMEMBERED {
            self.0.clear();
        }
        let (count, last) = self.0.entry(scope.clone()).or_default();
        let follows = scope.1.is_some() || judged <= *last + u64::from(was_judged);
        (*count, *last) = (if follows { count.saturating_add(1) } else { 1 }, judged);
        *count >= LOST
    }

    /// Notes that `scope` has found its place again.
    pub fn forget(&mut self, scope: &Scope) {
        self.0.remove(scope);
    }
}
