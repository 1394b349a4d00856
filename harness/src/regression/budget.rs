//! `--budget [WORDS=]PERCENT`: the most overhead allowed in the cells that the words pick.

use super::parse_percent;
use super::side::Key;
use anyhow::Error;
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug)]
pub struct CellBudget {
    /// Each must be the workload, class, thread count, protocol, variant or pair of variants.
    words: Vec<String>,
    pub percent: f64,
}

impl CellBudget {
    pub fn applies_to(&self, Key { cell, variant, against, .. }: &Key) -> bool {
        let (threads, pair) = (cell.threads.to_string(), format!("{variant}/{against}"));
        let names = [&cell.workload, &cell.protocol, &threads, variant, &pair];
        let names = || names.into_iter().chain(&cell.class);
        self.words.iter().all(|word| names().any(|name| name.eq_ignore_ascii_case(word)))
    }
}

impl FromStr for CellBudget {
    type Err = Error;

    fn from_str(text: &str) -> Result<CellBudget, Error> {
        let (words, percent) = text.rsplit_once('=').unwrap_or(("", text));
        // A cell as the tables print it, `cg W star k=2`, is a list of words too.
        let words = words.split([',', ' ']).filter(|word| !word.is_empty());
        Ok(CellBudget {
            words: words.map(|word| word.strip_prefix("k=").unwrap_or(word).to_owned()).collect(),
            percent: parse_percent(percent)?,
        })
    }
}

impl fmt::Display for CellBudget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let equals = if self.words.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}", self.words.join(","), self.percent)
    }
}
