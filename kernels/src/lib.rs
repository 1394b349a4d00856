//! The NAS kernels CG, FT, IS and MG, on a team of threads that protoll can monitor.
//!
//! **This crate serves the `protoll` command and its benchmarks, and has no stable interface:** any
//! release may change it. To put a monitor in a program, use the `protoll-monitor` crate.
//!
//! A kernel knows only a team: it asks for a labelled phase on every worker's share. How the
//! workers hear of it (the [`Shape`]) and who checks the messages (the [`Variant`]) belong to the
//! team, so every variant runs the same machine code for the arithmetic.
//!
//! ```
//! use protoll_kernels::{Config, Shape, Variant, Workload};
//!
//! let mut config = Config::new(Workload::Idle);
//! config.threads = 2;
//! config.protocol = Shape::Ring;
//! config.variant = Variant::Baseline;
//! config.rounds = Some(10);
//! let outcome = protoll_kernels::run(&config)?;
//! assert!(outcome.verified);
//! assert_eq!(outcome.actions, 120);
//! # Ok::<(), protoll_kernels::Error>(())
//! ```

mod admission;
mod cg;
mod config;
mod error;
mod ft;
mod guard;
mod idle;
mod is;
mod mg;
mod names;
mod numeric;
mod outcome;
mod own;
mod run;
mod system;
mod team;
mod topology;
mod usage;
mod workload;

pub use config::Config;
pub use error::Error;
pub use names::{Class, Shape, Variant, Workload};
use outcome::Solution;
pub use outcome::{Answer, Description, Outcome, Sample};
pub use own::{Stepper, Subject, run_own};
pub use run::{measure, run};
pub use system::{pin, unpin};
pub use team::{Channels, Link, Parcel};
pub use team::{Check, Definition, Language, Part, Specification, Transport, Waste};
pub use topology::{Cpu, Placement, Topology, parse_cpu_list};
pub use usage::Usage;
