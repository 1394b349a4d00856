//! Roles such as `worker[x]`, whose indices are the names of conversations.

use smallvec::SmallVec;

/// The integers that a role's name gives to keys, each with the depth of its `each`.
pub type Indices = SmallVec<[(usize, i64); 2]>;

/// The name of a role, with a gap for each key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Family {
    /// The text before each gap, and the depth of the key that fills it.
    pub gaps: Vec<(String, usize)>,
    pub end: String,
}

impl Family {
    /// The keys with which the family spells `role`, if any do.
    pub fn indices(&self, mut role: &str) -> Option<Indices> {
        let mut indices = Indices::new();
        for (before, depth) in &self.gaps {
            role = role.strip_prefix(before.as_str())?;
            let (digits, rest) = role.split_at(role.find(']')?);
            indices.push((*depth, index(digits)?));
            role = rest;
        }
        (role == self.end && agree(&indices)).then_some(indices)
    }

    /// Its name and how many indices it has. Only families that agree in this can spell one role.
    pub fn outline(&self) -> (String, usize) {
        let text = self.spell(|_| String::new());
        (text.split('[').take(1).collect(), text.matches('[').count())
    }

    /// The name with `key(depth)` in each gap.
    pub fn spell(&self, key: impl Fn(usize) -> String) -> String {
        let filled = self.gaps.iter().map(|(before, depth)| format!("{before}{}", key(*depth)));
        filled.chain([self.end.clone()]).collect()
    }
}

/// Whether no key has two values.
pub fn agree(indices: &[(usize, i64)]) -> bool {
    indices.iter().all(|a| indices.iter().all(|b| a.0 != b.0 || a.1 == b.1))
}

/// The distinct indices in the name of a role.
pub fn indices_in(role: &str) -> Vec<i64> {
    let mut all: Vec<_> =
        role.split('[').skip(1).filter_map(|part| index(part.split_once(']')?.0)).collect();
    all.sort_unstable();
    all.dedup();
    all
}

/// An integer as a protocol spells it: `w[07]` is another role than `w[7]`.
fn index(digits: &str) -> Option<i64> {
    let plain = digits == "0" || !digits.trim_start_matches('-').starts_with(['0', '+']);
    digits.parse().ok().filter(|_| plain)
}
