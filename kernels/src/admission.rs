//! The checks that refuse a run before any work is done.

use crate::guard::STACK_BYTES;
use crate::{Config, Definition, Error, Transport, system, team};

const ROUND_LIMIT: u64 = 1_000_000_000;

impl Config {
    /// Says why this cannot run on this machine, without running it.
    pub fn validate(&self) -> Result<(), Error> {
        self.admit(&self.variant.definition())
    }

    /// The same with `variant` in place of [`Config::variant`]. It also reads the variant's files.
    pub fn validate_as(&self, variant: &Definition) -> Result<(), Error> {
        self.admit(variant)?;
        team::check_files(self, variant)
    }

    pub(crate) fn admit(&self, variant: &Definition) -> Result<(), Error> {
        let (workload, name) = (self.workload, &variant.name);
        let refuse = |why: String| Err(Error::Invalid(why));
        let threads = self.placement()?.cpus.len();
        if !workload.has_shape(self.protocol) {
            return refuse(format!("{workload} cannot run the {} protocol", self.protocol));
        }
        if matches!(variant.transport, Transport::Pool) && !workload.has_a_thread_each() {
            return refuse(format!(
                "{workload} times channel actions, and the {name} variant has none"
            ));
        }
        if self.trace.is_some() && !variant.has_session() {
            return refuse(format!("the {name} variant has no session to record a trace of"));
        }
        if !workload.has_class() && !(1..=ROUND_LIMIT).contains(&self.round_count()) {
            return refuse(format!("rounds must be between 1 and the limit of {ROUND_LIMIT}"));
        }
        system::available_memory().map_or(Ok(()), |available| self.fit_in(available))?;
        system::address_space().map_or(Ok(()), |left| self.fit_stacks_in(threads, left))
    }

    fn data_bytes(&self) -> u64 {
        self.workload.describe(self.class, self.threads).map_or(0, |it| it.memory)
    }

    /// A thread that starts with the last of the address space aborts the process, where one that
    /// cannot start is only an error. So the run is refused with room to spare.
    fn fit_stacks_in(&self, threads: usize, left: u64) -> Result<(), Error> {
        const BESIDE_A_STACK: usize = 256 << 10;
        const SPARE: usize = 32 << 20;
        let needed = self.data_bytes() + (threads * (STACK_BYTES + BESIDE_A_STACK) + SPARE) as u64;
        if needed <= left {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{} on {threads} threads needs {} MiB of memory with their stacks, over the {} MiB \
             that the process's limit leaves",
            self.workload,
            needed.div_ceil(1 << 20),
            left >> 20
        )))
    }

    fn fit_in(&self, available: u64) -> Result<(), Error> {
        let needed = self.data_bytes();
        if needed <= available {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{} class {} needs {} MiB of memory, over the limit of {} MiB that is available",
            self.workload,
            self.class,
            needed.div_ceil(1 << 20),
            available >> 20
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Class, Workload};

    #[test]
    fn a_class_must_fit_in_memory() {
        let config = Config { class: Class::C, ..Config::new(Workload::Ft) };
        assert_eq!(config.fit_in(16 << 30), Ok(()));
        let refusal = config.fit_in(1 << 30).unwrap_err().to_string();
        assert!(
            refusal.contains("ft class C") && refusal.contains("limit of 1024 MiB"),
            "{refusal}"
        );
    }
}
