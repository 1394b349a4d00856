//! What a study measures beside time: memory, the slowest steps, CPU time and counters.

protoll_kernels::named! {
    /// One such figure. Its name picks it in a budget, and starts its keys.
    Metric, "figure" {
        /// The most bytes that a run had resident.
        Memory = "memory",
        /// The 99th-percentile step, in nanoseconds.
        P99 = "p99",
        /// The longest step.
        Longest = "longest",
        /// Nanoseconds of CPU time, child processes included.
        Cpu = "cpu",
        /// Instructions outside the kernel.
        Instructions = "instructions",
        /// Cycles outside the kernel.
        Cycles = "cycles",
    }
}

impl Metric {
    /// What a table calls it.
    pub fn title(self) -> &'static str {
        match self {
            Metric::Memory => "peak memory",
            Metric::P99 => "99th-percentile step",
            Metric::Longest => "longest step",
            Metric::Cpu => "CPU time",
            Metric::Instructions | Metric::Cycles => self.name(),
        }
    }
}
