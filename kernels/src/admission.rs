//! The checks that refuse a run before any work is done.

use crate::guard::STACK_BYTES;
use crate::{Config, Definition, Error, Transport, system, team};

const ROUND_LIMIT: u64 = 1_000_000_000;
/// A thread that starts with the last of the address space aborts the process, where one that cannot
/// start is only an error. So a run is refused unless it leaves these bytes to spare.
const SPARE: usize = 32 << 20;
const BESIDE_A_STACK: usize = 256 << 10;

impl Config {
    /// Says why `variant` cannot run on this machine, without running it. It reads the variant's files.
    pub fn validate(&self, variant: &Definition) -> Result<(), Error> {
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
        let data = workload.describe(self.class, self.threads).map_or(0, |it| it.memory);
        let what = format!("{workload} class {}", self.class);
        fit(&what, data, system::available_memory(), "that is available")?;
        let stacks = (threads * (STACK_BYTES + BESIDE_A_STACK) + SPARE) as u64;
        let what = format!("{workload} on {threads} threads with their stacks");
        fit(&what, data + stacks, system::address_space(), "that the process's limit leaves")
    }
}

/// Refuses `what` if it needs more bytes than the system says there are.
fn fit(what: &str, needed: u64, limit: Option<u64>, which: &str) -> Result<(), Error> {
    let Some(limit) = limit.filter(|&limit| needed > limit) else { return Ok(()) };
    let (needed, limit) = (needed.div_ceil(1 << 20), limit >> 20);
    Err(Error::Invalid(format!(
        "{what} needs {needed} MiB of memory, over the limit of {limit} MiB {which}"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Class, Workload};

    #[test]
    fn a_class_must_fit_in_memory() {
        let data = Workload::Ft.describe(Class::C, 1).unwrap().memory;
        let fit_in = |limit| fit("ft class C", data, limit, "");
        assert_eq!([Some(16 << 30), None].map(fit_in), [Ok(()), Ok(())]);
        let refusal = fit_in(Some(1 << 30)).unwrap_err().to_string();
        assert!(
            refusal.contains("ft class C") && refusal.contains("limit of 1024 MiB"),
            "{refusal}"
        );
    }
}
