//! Options and values that several commands take, so that each reads the same everywhere.

use crate::study::MOST_THREADS;
use anyhow::{Context, Result};
use protoll_kernels::{Config, Topology, Workload, parse_cpu_list};
use protoll_monitor::{Protocol, ProtocolMonitorBuilder, Value};
use std::time::Duration;

// The options that say how many threads there are, and where.
#[derive(clap::Args)]
pub struct Threads {
    /// The number of threads [default: the cores, up to 16]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Place threads only on these CPUs, such as 0-3,8
    #[arg(long, value_name = "LIST")]
    cpus: Option<String>,
}

impl Threads {
    pub fn config(&self, workload: Workload) -> Result<Config> {
        let mut config = Config::new(workload);
        config.cpus = self.cpus.as_deref().map(parse_cpu_list).transpose()?;
        let cores = Topology::detect().choose(config.cpus.as_deref(), false)?.cores();
        config.threads = self.threads.unwrap_or(cores.min(MOST_THREADS));
        Ok(config)
    }
}

// The options that say where a specification starts, and with what values.
#[derive(clap::Args)]
pub struct Start {
    /// Give a parameter its value, as in k=4; may be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = parameter)]
    pub params: Vec<(String, Value)>,
    /// The protocol to start from [default: main, or the only one]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
}

impl Start {
    pub fn monitor(&self, protocol: &Protocol) -> ProtocolMonitorBuilder {
        let builder = self.entry.iter().fold(protocol.monitor(), |it, entry| it.entry(entry));
        self.params.iter().fold(builder, |it, (name, value)| it.param(name, value.clone()))
    }
}

/// Reads `NAME=VALUE`. A value that is no JSON number, Boolean or string is a role or a label.
fn parameter(text: &str) -> Result<(String, Value)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE, as in k=4")?;
    let value = value.trim();
    let json = protoll_core::value::protect_integers(value);
    Ok((name.trim().to_owned(), serde_json::from_str(&json).unwrap_or_else(|_| value.into())))
}

/// Reads a number of seconds, or a time with units such as `100ms` or `2h 30m`.
pub fn time(text: &str) -> Result<Duration> {
    let seconds =
        crate::study::seconds(text.trim()).context("expected a time, such as 90 or 5m")?;
    Ok(Duration::try_from_secs_f64(seconds)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_seconds_or_has_units() {
        for (text, milliseconds) in [("2", 2000), ("0.5", 500), ("100ms", 100), ("1m 1s", 61_000)] {
            assert_eq!(time(text).unwrap(), Duration::from_millis(milliseconds), "{text}");
        }
        for text in ["", "-1", "nan", "inf", "soon"] {
            assert!(time(text).is_err(), "{text}");
        }
    }
}
