//! The result block that every NPB program prints last.
//!
//! It is a title, `CG Benchmark Completed`, and then lines of `key = value`. Ports differ in spacing,
//! letter case and the keys they add; only those read here matter.

use anyhow::{Context, Result, anyhow};
use protoll_kernels::{Class, Workload};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    pub workload: Workload,
    pub class: Class,
    /// Serial ports do not say.
    pub threads: Option<usize>,
    pub is_verified: bool,
}

/// The pattern that reads a block's speed.
pub const SPEED: &str = r"(?i)Mop/s total\s*=\s*(\S+)";

/// The pattern of a block that has verified this kernel at this class.
pub fn verified(workload: Workload, class: Class) -> String {
    format!(
        r"(?is){workload} Benchmark Completed.*Class(_npb)?\s*=\s*{class}\b.*Verification\s*=\s*SUCCESSFUL"
    )
}

impl Block {
    /// Reads the last block in a program's output.
    pub fn parse(output: &str) -> Result<Block> {
        let (before, rows) = output
            .rsplit_once("Benchmark Completed")
            .context("it printed no NPB result block (no line says `Benchmark Completed`)")?;
        let name = before.split_whitespace().next_back().unwrap_or_default();
        let workload = name.parse().ok().filter(|workload: &Workload| workload.has_class());
        let workload =
            workload.with_context(|| format!("it runs {name:?}, not CG, FT, IS or MG"))?;

        let rows = rows.split(['\n', '\r']).filter_map(|line| line.split_once('='));
        let find = |keys: &[&str]| {
            let wanted = |key: &str| keys.iter().any(|it| it.eq_ignore_ascii_case(key.trim()));
            let row = rows.clone().find(|(key, _)| wanted(key));
            row.map(|(_, value)| value.trim())
                .ok_or_else(|| anyhow!("its result block has no `{}` line", keys[0]))
        };
        let class = find(&["Class", "class_npb"])?.parse()?;
        let threads = find(&["Total threads", "Total processes"]).ok();
        let threads = threads.and_then(|text| text.split_whitespace().next()?.parse().ok());
        let is_verified = find(&["Verification"])?.eq_ignore_ascii_case("SUCCESSFUL");
        Ok(Block { workload, class, threads, is_verified })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = " Class = C\n Verification = SUCCESSFUL\n\n MG Benchmark Completed.\n \
        Class           =      W\n Total threads   =      2\n Mop/s total     =   1234.50\n \
        Mop/s/thread    =    617.25\n Verification    =   SUCCESSFUL\n CFLAGS = -march=native\n";

    fn matches(pattern: &str, output: &str) -> bool {
        regex_lite::Regex::new(pattern).unwrap().is_match(output)
    }

    #[test]
    fn the_ports_spellings_read_alike() {
        let expected =
            Block { workload: Workload::Mg, class: Class::W, threads: Some(2), is_verified: true };
        for (from, to) in [
            ("", ""),
            ("\n", "\r\n"),
            ("\n", "\r"),
            ("Class ", "class_npb"),
            ("Total threads", "Total processes"),
            ("  2\n", "  2 (oversubscribed)\n"),
            ("1234.50", "1.2345E+03"),
        ] {
            let output = OUTPUT.replace(from, to);
            assert_eq!(Block::parse(&output).unwrap(), expected, "{to:?}");
            assert!(matches(&verified(Workload::Mg, Class::W), &output) && matches(SPEED, &output));
        }
    }

    #[test]
    fn only_the_last_block_s_verdict_counts() {
        for verdict in ["  UNSUCCESSFUL", "  NOT PERFORMED"] {
            let output = OUTPUT.replace("  SUCCESSFUL", verdict);
            assert!(!Block::parse(&output).unwrap().is_verified);
            assert!(!matches(&verified(Workload::Mg, Class::W), &output));
        }
    }

    #[test]
    fn a_faulty_block_names_its_fault() {
        for (from, to, fault) in [
            ("Completed", "Started", "no NPB result block"),
            ("MG", "LU", "\"LU\", not CG"),
            ("MG", "IDLE", "\"IDLE\", not CG"),
            ("  W\n", "  D\n", "class"),
            ("Verification  ", "Checked", "no `Verification` line"),
        ] {
            let error = Block::parse(&OUTPUT.replace(from, to)).unwrap_err().to_string();
            assert!(error.contains(fault), "{error}");
        }
    }
}
