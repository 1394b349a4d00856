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
    /// The Mop/s of a run that verified. No other run has a speed.
    pub mops: Option<f64>,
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
        let mut mops = None;
        if find(&["Verification"])?.eq_ignore_ascii_case("SUCCESSFUL") {
            let text = find(&["Mop/s total"])?;
            let speed = text.parse().ok().filter(|mops: &f64| mops.is_finite() && *mops > 0.0);
            mops =
                Some(speed.with_context(|| format!("its Mop/s is {text:?}, which is no speed"))?);
        }
        Ok(Block { workload, class, threads, mops })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTPUT: &str = " Class = C\n Verification = SUCCESSFUL\n\n MG Benchmark Completed.\n \
        Class           =      W\n Total threads   =      2\n Mop/s total     =   1234.50\n \
        Mop/s/thread    =    617.25\n Verification    =   SUCCESSFUL\n CFLAGS = -march=native\n";

    #[test]
    fn the_ports_spellings_read_alike() {
        let expected =
            Block { workload: Workload::Mg, class: Class::W, threads: Some(2), mops: Some(1234.5) };
        for (from, to) in [
            ("", ""),
            ("\n", "\r\n"),
            ("\n", "\r"),
            ("Class ", "class_npb"),
            ("Total threads", "Total processes"),
            ("  2\n", "  2 (oversubscribed)\n"),
            ("1234.50", "1.2345E+03"),
        ] {
            assert_eq!(Block::parse(&OUTPUT.replace(from, to)).unwrap(), expected, "{to:?}");
        }
    }

    #[test]
    fn only_a_verified_run_has_a_speed() {
        for verdict in ["  UNSUCCESSFUL", "  NOT PERFORMED"] {
            assert_eq!(Block::parse(&OUTPUT.replace("  SUCCESSFUL", verdict)).unwrap().mops, None);
        }
    }

    #[test]
    fn a_faulty_block_names_its_fault() {
        for (from, to, fault) in [
            ("Completed", "Started", "no NPB result block"),
            ("MG", "LU", "\"LU\", not CG"),
            ("MG", "IDLE", "\"IDLE\", not CG"),
            ("  W\n", "  D\n", "class"),
            ("Mop/s total", "Speed", "no `Mop/s total` line"),
            ("Verification  ", "Checked", "no `Verification` line"),
            ("1234.50", "0.00", "no speed"),
            ("1234.50", "inf", "no speed"),
            ("1234.50", "*******", "no speed"),
        ] {
            let error = Block::parse(&OUTPUT.replace(from, to)).unwrap_err().to_string();
            assert!(error.contains(fault), "{error}");
        }
    }
}
