//! What the rounds of a comparison come to, as a table and as JSON.
//!
//! A ratio is our Mop/s over a peer's, so above 1 ours is faster. It is the typical
//! log-ratio of those rounds in which both runs verified.

use super::{Contest, Entrant};
use crate::stats;
use protoll_kernels::{Class, Workload};
use serde::Serialize;
use std::fmt;

#[derive(Serialize)]
pub struct Summary {
    kernels: Vec<Kernel>,
    /// For each class with more than one kernel, over each kernel's fastest peer.
    geometric_means: Vec<Mean>,
}

#[derive(Serialize)]
struct Kernel {
    workload: Workload,
    class: Class,
    protoll: Runs,
    peers: Vec<Peer>,
}

#[derive(Serialize)]
struct Runs {
    /// The median of the verified runs.
    mops: Option<f64>,
    peak_bytes: Option<u64>,
    /// The Mop/s in each round; `None` where the run did not count.
    samples: Vec<Option<f64>>,
}

#[derive(Serialize)]
struct Peer {
    program: String,
    #[serde(flatten)]
    runs: Runs,
    #[serde(flatten)]
    ratio: Ratio,
}

#[derive(Serialize)]
struct Mean {
    class: Class,
    workloads: Vec<Workload>,
    #[serde(flatten)]
    ratio: Ratio,
}

/// With too few pairs for an interval, the ratio is their median.
#[derive(Serialize)]
struct Ratio {
    ratio: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
    pairs: usize,
}

impl Summary {
    /// `contests` are in order of class.
    pub(super) fn of(contests: &[Contest]) -> Summary {
        let kernels: Vec<_> = contests.iter().map(Kernel::of).collect();
        let classes = kernels.chunk_by(|a, b| a.class == b.class).filter(|class| class.len() > 1);
        Summary { geometric_means: classes.map(Mean::of).collect(), kernels }
    }

    /// Whether every run counted.
    pub fn verified(&self) -> bool {
        self.kernels.iter().all(|kernel| {
            let runs = kernel.peers.iter().map(|peer| &peer.runs).chain([&kernel.protoll]);
            runs.flat_map(|runs| &runs.samples).all(Option::is_some)
        })
    }
}

impl Kernel {
    fn of(Contest { workload, class, entrants }: &Contest) -> Kernel {
        let protoll = Runs::of(&entrants[0]);
        let peer = |entrant: &Entrant| {
            let runs = Runs::of(entrant);
            let ratio = Ratio::of((0..runs.samples.len()).map(|round| protoll.over(&runs, round)));
            Peer { program: entrant.name(), runs, ratio }
        };
        let peers = entrants[1..].iter().map(peer).collect();
        Kernel { workload: *workload, class: *class, protoll, peers }
    }

    fn over_fastest_peer(&self, round: usize) -> Option<f64> {
        let peers = self.peers.iter().filter_map(|peer| Some((peer.runs.mops?, &peer.runs)));
        self.protoll.over(peers.max_by(|a, b| a.0.total_cmp(&b.0))?.1, round)
    }
}

impl Runs {
    fn of(entrant: &Entrant) -> Runs {
        let verified: Vec<f64> = entrant.mops.iter().flatten().copied().collect();
        let samples = entrant.mops.clone();
        Runs {
            mops: (!verified.is_empty()).then(|| stats::typical(&verified)),
            peak_bytes: entrant.peak_bytes,
            samples,
        }
    }

    /// The log-ratio in one round.
    fn over(&self, other: &Runs, round: usize) -> Option<f64> {
        Some(self.samples[round]?.ln() - other.samples[round]?.ln())
    }
}

impl Mean {
    fn of(kernels: &[Kernel]) -> Mean {
        let in_round = |round| {
            let logs = kernels.iter().map(|kernel| kernel.over_fastest_peer(round));
            Some(logs.sum::<Option<f64>>()? / kernels.len() as f64)
        };
        Mean {
            class: kernels[0].class,
            workloads: kernels.iter().map(|kernel| kernel.workload).collect(),
            ratio: Ratio::of((0..kernels[0].protoll.samples.len()).map(in_round)),
        }
    }
}

impl Ratio {
    fn of(log_ratios: impl Iterator<Item = Option<f64>>) -> Ratio {
        let logs: Vec<f64> = log_ratios.flatten().collect();
        let estimate = stats::paired(&logs).map(|estimate| estimate.map(f64::exp));
        Ratio {
            ratio: estimate
                .map(|it| it.value)
                .or((!logs.is_empty()).then(|| stats::typical(&logs).exp())),
            low: estimate.map(|it| it.low),
            high: estimate.map(|it| it.high),
            pairs: logs.len(),
        }
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&match (self.ratio, self.low.zip(self.high)) {
            (Some(ratio), Some((low, high))) => format!("{ratio:.2} [{low:.2}, {high:.2}]"),
            (Some(ratio), None) => format!("{ratio:.2} [too few runs]"),
            (None, _) => "-".into(),
        })
    }
}

impl fmt::Display for Runs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counted = format!("{}/{}", self.samples.iter().flatten().count(), self.samples.len());
        let mops = self.mops.map_or("-".into(), |mops| format!("{mops:.0}"));
        let mebibytes = self.peak_bytes.map(|bytes| bytes as f64 / f64::from(1 << 20));
        let memory = mebibytes.map_or("-".into(), |mebibytes| format!("{mebibytes:.1}"));
        write!(f, "{counted:>8} {mops:>9} {memory:>9}")
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "kernel verified     Mop/s  peak MiB  protoll ÷ peer (95%)  program")?;
        for Kernel { workload, class, protoll, peers } in &self.kernels {
            write!(f, "\n{workload}.{class}   {protoll}  {:20}  protoll", "")?;
            for Peer { program, runs, ratio } in peers {
                write!(f, "\n       {runs}  {ratio:20}  {program}")?;
            }
        }
        for Mean { class, workloads, ratio } in &self.geometric_means {
            let count = workloads.len();
            write!(
                f,
                "\nclass {class}, geometric mean of {count} kernels ÷ fastest peer: {ratio}"
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contest(workload: Workload, speeds: &[&[Option<f64>]]) -> Contest {
        let entrant = |mops: &&[Option<f64>]| Entrant { mops: mops.to_vec(), ..Entrant::default() };
        Contest { workload, class: Class::W, entrants: speeds.iter().map(entrant).collect() }
    }

    #[test]
    fn rounds_are_paired_and_the_mean_is_over_the_fastest_peers() {
        // The machine's speed drifts sevenfold, and the ratios do not.
        let drifting = |mops: f64| [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0].map(|by| Some(mops * by));
        let mut flawed = drifting(100.0);
        flawed[0] = None;
        let summary = Summary::of(&[
            contest(Workload::Cg, &[&drifting(200.0), &drifting(50.0), &flawed]),
            contest(Workload::Ft, &[&drifting(800.0), &drifting(100.0)]),
        ]);
        let [slow, fast] = &summary.kernels[0].peers[..] else { panic!("CG has two peers") };
        assert_eq!((slow.ratio.to_string(), slow.ratio.pairs), ("4.00 [4.00, 4.00]".into(), 7));
        assert_eq!((fast.ratio.to_string(), fast.ratio.pairs), ("2.00 [2.00, 2.00]".into(), 6));
        assert_eq!(fast.runs.mops, Some(450.0));
        assert_eq!(summary.geometric_means[0].ratio.to_string(), "4.00 [4.00, 4.00]");
        assert!(!summary.verified());
    }

    #[test]
    fn few_pairs_give_no_interval_and_none_give_no_ratio() {
        let summary = Summary::of(&[contest(Workload::Is, &[&[Some(3.0)], &[Some(2.0)], &[None]])]);
        let ratios = summary.kernels[0].peers.iter().map(|peer| peer.ratio.to_string());
        assert!(ratios.eq(["1.50 [too few runs]", "-"]));
        assert!(summary.geometric_means.is_empty());
    }
}
