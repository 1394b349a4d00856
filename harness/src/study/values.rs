//! The values of a plan's keys, each checked alike in a file and in a flag.

use super::Metric;
use anyhow::{Result, anyhow, ensure};
use protoll_kernels::{Config, parse_cpu_list};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt::{self, Display};
use std::{str::FromStr, time::Duration};

const THREAD_LIMIT: usize = 1024;
const SECONDS_LIMIT: f64 = 1e6;

/// How long a waiting thread spins before it sleeps. `None` leaves each library to its own ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spin(pub Option<Duration>);

impl Default for Spin {
    fn default() -> Spin {
        Spin(Some(Config::SPIN))
    }
}

impl Display for Spin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Some(time) => humantime::format_duration(time).fmt(f),
            None => f.write_str("default"),
        }
    }
}

impl FromStr for Spin {
    type Err = anyhow::Error;

    /// A bare number other than 0 is refused: `spin = 1` would be read as milliseconds by some.
    fn from_str(text: &str) -> Result<Spin> {
        let time = match text.trim().to_lowercase().as_str() {
            "default" => return Ok(Spin(None)),
            "0" => Some(Duration::ZERO),
            _ => humantime::parse_duration(text.trim()).ok(),
        };
        let time = time.filter(|time| time.as_secs() < 60);
        ensure!(time.is_some(), "expected `default`, or a time under a minute such as 1ms or 50us");
        Ok(Spin(time))
    }
}

impl Serialize for Spin {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

/// Has a plan file's value read as its flag is, so that a number may be bare or in a string.
macro_rules! read_as_flag {
    ($name:ident) => {
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let written = toml::Value::deserialize(input)?;
                let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
                text.parse().map_err(D::Error::custom)
            }
        }
    };
}

read_as_flag!(Spin);
read_as_flag!(Grain);

/// Reads a number of seconds, or a time with units such as `1.5ms` or `2h 30m`.
pub fn seconds(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| Some(humantime::parse_duration(text).ok()?.as_secs_f64()))
}

/// How long each worker is busy in a phase of `grain`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grain(pub Duration);

/// One word, since it stands for a cell's class.
impl Display for Grain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_nanos() {
            ns if ns % 1_000_000 == 0 => write!(f, "{}ms", ns / 1_000_000),
            ns if ns % 1000 == 0 => write!(f, "{}us", ns / 1000),
            ns => write!(f, "{ns}ns"),
        }
    }
}

impl FromStr for Grain {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Grain> {
        let time = humantime::parse_duration(text.trim()).ok();
        let time = time.filter(|time| !time.is_zero() && *time <= Duration::from_secs(1));
        time.map(Grain).ok_or_else(|| anyhow!("expected a time from 1ns to 1s, such as 10us"))
    }
}

/// Declares a number that is read and checked alike in a file and in a flag.
macro_rules! checked {
    ($name:ident($number:ty), $read:expr, $is_valid:expr, $($expected:tt)*) => {
        #[derive(Clone, Copy)]
        pub struct $name(pub $number);

        impl FromStr for $name {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> Result<Self> {
                let number: Option<$number> = $read(text.trim());
                number.filter(|&it| $is_valid(it)).map($name).ok_or_else(|| anyhow!($($expected)*))
            }
        }

        read_as_flag!($name);
    };
}

checked!(
    Threads(usize),
    |text: &str| text.parse().ok(),
    |count| (1..=THREAD_LIMIT).contains(&count),
    "expected a number of threads from 1 to the limit of {THREAD_LIMIT}"
);
checked!(
    Seconds(f64),
    seconds,
    |seconds| seconds > 0.0 && seconds <= SECONDS_LIMIT,
    "expected a time above 0, such as 5 or 5s, up to the limit of {SECONDS_LIMIT} seconds"
);
checked!(
    Percent(f64),
    |text: &str| text.trim_end_matches('%').trim_end().parse().ok(),
    |percent: f64| percent > -100.0 && percent.is_finite(),
    "expected a percentage above -100, such as 5"
);

/// The value of `--budget`: `5` for time, or `memory=50`.
#[derive(Clone, Copy)]
pub struct Allowance(pub Option<Metric>, pub Percent);

impl FromStr for Allowance {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Allowance> {
        let (name, percent) = text.split_once('=').unzip();
        Ok(Allowance(name.map(str::parse).transpose()?, percent.unwrap_or(text).parse()?))
    }
}

/// CPU numbers: `0-3,8`, or in a file also `[0, 1, 2, 3, 8]`.
#[derive(Clone)]
pub struct Cpus(pub Vec<usize>);

impl FromStr for Cpus {
    type Err = protoll_kernels::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_cpu_list(text).map(Cpus)
    }
}

/// A bare number is refused: `cpus = 4` would be read as a count by some.
impl<'de> Deserialize<'de> for Cpus {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(input)? {
            toml::Value::String(text) => text,
            toml::Value::Array(cpus) if !cpus.is_empty() => itertools::join(cpus, ","),
            _ => return Err(D::Error::custom("expected CPUs, such as \"0-3,8\" or [0, 1]")),
        };
        text.parse().map_err(D::Error::custom)
    }
}
