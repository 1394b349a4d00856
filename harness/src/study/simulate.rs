//! Studies with made-up times, for testing whatever reads a study.

use super::{Cell, Host, Plan, Sample, Series, Study};
use crate::machine::Machine;
use protoll_kernels::Part;

impl Study {
    /// A finished study in which every series has the plan's `min_runs`, on 16 cores, and a run
    /// takes `seconds(cell, variant, run)`. Nothing is measured.
    pub fn simulate(plan: Plan, mut seconds: impl FnMut(&Cell, &str, u32) -> f64) -> Study {
        let host = Host {
            shard: 1,
            shards: 1,
            by_curve: true,
            started: "2000-01-01T00:00:00Z".into(),
            binary: "simulated".into(),
            usable_cores: 16,
            machine: Machine::detect(),
            specs: plan.spec_digests(),
            ..Host::default()
        };
        let mut study = Study::new(plan, vec![host]);
        for task in study.tasks() {
            for series in &task.series {
                let variants = task.variants_of(series);
                let count = f64::from(task.min_runs) * variants.len() as f64;
                let steps = if *series == Series::Whole { 1 } else { 10 };
                for run in 1..=task.min_runs {
                    study.samples.extend(variants.iter().map(|&variant| {
                        let total_ns =
                            (seconds(&task.cell, &variant.name, run) * 1e9).round().max(1.0);
                        let actions = 1000 * task.cell.actions_per_phase().unwrap_or(0);
                        Sample {
                            cell: task.cell.clone(),
                            series: series.clone(),
                            run,
                            variant: variant.name.clone(),
                            total_ns: total_ns as u64,
                            step_ns: total_ns / steps as f64,
                            steps,
                            actions: if variant.part == Part::Reference { 0 } else { actions },
                            switches: Some(0),
                            wall_us: (task.share * 1e6 / count) as u64 + 1,
                            batch: Some(run),
                            ..Sample::default()
                        }
                    }));
                }
            }
        }
        // The cells take turns.
        study.samples.sort_by_key(|sample| sample.run);
        study
    }
}
