//! The machine and the build that a measurement came from, as `machine.json` stores them.
//!
//! What the system does not tell is left empty, never guessed.

use crate::group::distinct;
use protoll_kernels::{Cpu, Topology};
use serde::{Deserialize, Serialize};
use std::{env::consts, fs};

/// A machine, and this build of protoll on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// The processor's model name.
    pub cpu: String,
    /// The physical cores that the process may use.
    pub cores: usize,
    /// The logical CPUs that it may use, in the order in which threads get them.
    pub topology: Vec<Cpu>,
    /// Installed memory.
    pub memory_bytes: Option<u64>,
    /// The frequency governor of the first CPU.
    pub governor: Option<String>,
    /// Whether the clock may boost.
    pub turbo: Option<bool>,
    /// The transparent huge page mode.
    pub huge_pages: Option<String>,
    /// Whether the processor reports a hypervisor.
    pub virtualised: bool,
    /// The load average over the last minute.
    pub load: Option<f64>,
    /// The operating system and architecture.
    pub os: String,
    /// The operating system's release.
    pub kernel: String,
    /// The output of `rustc --version`.
    pub compiler: String,
    /// `RUSTFLAGS` at build time.
    pub flags: String,
    /// The cargo profile and optimisation level.
    pub profile: String,
    /// The commit that was built, if the sources came from git.
    pub commit: Option<String>,
    /// Protoll's version.
    pub version: String,
}

impl Machine {
    /// Describes this machine.
    pub fn detect() -> Machine {
        let topology = Topology::detect();
        let cpuinfo = read("/proc/cpuinfo").unwrap_or_default();
        let meminfo = read("/proc/meminfo").unwrap_or_default();
        let cpus = "/sys/devices/system/cpu";
        let no_turbo = read(&format!("{cpus}/intel_pstate/no_turbo")).map(|off| off == "0");
        let kibibytes = |text: &str| text.strip_suffix(" kB")?.parse::<u64>().ok();
        let chosen = |modes: String| Some(modes.split(['[', ']']).nth(1)?.to_owned());
        Machine {
            cpu: field(&cpuinfo, "model name").unwrap_or(consts::ARCH).to_owned(),
            cores: topology.cores(),
            topology: topology.cpus().to_vec(),
            memory_bytes: field(&meminfo, "MemTotal").and_then(kibibytes).map(|size| size << 10),
            governor: read(&format!(
                "{cpus}/cpu{}/cpufreq/scaling_governor",
                topology.cpus()[0].id
            )),
            turbo: no_turbo.or_else(|| read(&format!("{cpus}/cpufreq/boost")).map(|on| on == "1")),
            huge_pages: read("/sys/kernel/mm/transparent_hugepage/enabled").and_then(chosen),
            virtualised: field(&cpuinfo, "flags").is_some_and(|flags| flags.contains("hypervisor")),
            load: read("/proc/loadavg").and_then(|loads| loads.split(' ').next()?.parse().ok()),
            os: format!("{} {}", consts::OS, consts::ARCH),
            kernel: read("/proc/sys/kernel/osrelease").unwrap_or_default(),
            compiler: env!("PROTOLL_COMPILER").into(),
            flags: env!("PROTOLL_FLAGS").into(),
            profile: env!("PROTOLL_PROFILE").into(),
            commit: Some(env!("PROTOLL_COMMIT").to_owned()).filter(|commit| !commit.is_empty()),
            version: env!("CARGO_PKG_VERSION").into(),
        }
    }

    /// What will add noise to a measurement on `cpus`, or on any, each with what to do about it.
    pub fn warnings(&self, cpus: Option<&[usize]>) -> Vec<String> {
        let (governor, load) = (self.governor.as_deref(), self.load.unwrap_or(0.0));
        let chosen =
            self.topology.iter().filter(|cpu| cpus.is_none_or(|ids| ids.contains(&cpu.id)));
        let hybrid = distinct(chosen.map(|cpu| cpu.speed)).len() > 1;
        let checks = [
            (
                self.profile.starts_with("debug"),
                "this is a debug build, so its times mean little; build with --release".into(),
            ),
            (
                !["linux", "windows"].iter().any(|os| self.os.starts_with(os)),
                "threads cannot be pinned on this system; measure on Linux if you can".into(),
            ),
            (
                self.virtualised,
                "this is a virtual machine, whose host can stall it; trust interleaved ratios over whole runs".into(),
            ),
            (
                governor.is_some_and(|name| name != "performance"),
                format!(
                    "the frequency governor is {}; run `cpupower frequency-set -g performance`",
                    governor.unwrap_or_default()
                ),
            ),
            (
                self.turbo == Some(true),
                "turbo is on, so the clock varies with heat and load; turn it off for speed-up curves".into(),
            ),
            (
                self.topology.len() > self.cores,
                format!(
                    "{} CPUs share the time of {} cores; more threads than cores are oversubscribed",
                    self.topology.len(),
                    self.cores
                ),
            ),
            (hybrid, "the cores differ in speed; choose equal ones with --cpus".into()),
            (
                load > f64::max(1.0, self.cores as f64 / 4.0),
                format!("the load average is {load:.1}; stop other programs first"),
            ),
        ];
        checks.into_iter().filter_map(|(applies, warning)| applies.then_some(warning)).collect()
    }
}

fn read(file: &str) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim().to_owned())
}

/// The value of the first `name: value` line.
fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quiet() -> Machine {
        Machine {
            cores: 2,
            topology: vec![Cpu::new(0, 0, 0, 1), Cpu::new(1, 0, 1, 1)],
            governor: Some("performance".into()),
            turbo: Some(false),
            load: Some(0.1),
            os: "linux x86_64".into(),
            profile: "release, opt-level 3".into(),
            ..Machine::default()
        }
    }

    #[test]
    fn each_source_of_noise_has_its_own_warning() {
        assert_eq!(quiet().warnings(None), [""; 0]);
        let hybrid = vec![Cpu::new(0, 0, 0, 2), Cpu::new(1, 0, 1, 1)];
        assert!(Machine { topology: hybrid.clone(), ..quiet() }.warnings(Some(&[1])).is_empty());
        for (machine, word) in [
            (Machine { profile: "debug, opt-level 0".into(), ..quiet() }, "--release"),
            (Machine { os: "macos aarch64".into(), ..quiet() }, "pinned"),
            (Machine { virtualised: true, ..quiet() }, "virtual"),
            (Machine { governor: Some("powersave".into()), ..quiet() }, "powersave"),
            (Machine { turbo: Some(true), ..quiet() }, "turbo"),
            (Machine { cores: 1, ..quiet() }, "oversubscribed"),
            (Machine { topology: hybrid, ..quiet() }, "--cpus"),
            (Machine { load: Some(3.0), ..quiet() }, "3.0"),
        ] {
            let warnings = machine.warnings(None);
            assert!(warnings.len() == 1 && warnings[0].contains(word), "{word}: {warnings:?}");
        }
    }

    #[test]
    fn this_machine_survives_its_file() {
        let machine = Machine::detect();
        assert!(machine.cores >= 1 && machine.compiler.starts_with("rustc"));
        let stored = serde_json::to_string(&machine).unwrap();
        assert_eq!(serde_json::from_str::<Machine>(&stored).unwrap(), machine);
    }
}
