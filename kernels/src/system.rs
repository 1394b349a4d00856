//! What a run asks of the operating system. Where the system has no answer, neither has this module.

use std::{fs, path::Path};

/// Where a thread ran.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Seat {
    pub cpu: Option<usize>,
    pub pinned: bool,
}

/// Runs `work` with the calling thread pinned for good, and confirms where it was before and after.
pub(crate) fn pinned_to<T>(cpu: usize, work: impl FnOnce() -> T) -> (T, Seat) {
    let pinned = pin(cpu);
    let result = work();
    (result, seat(cpu, pinned))
}

/// Pins the calling thread, and says whether it landed there.
pub fn pin(cpu: usize) -> bool {
    core_affinity::set_for_current(core_affinity::CoreId { id: cpu }) && current_cpu() == Some(cpu)
}

/// Where the calling thread is, given where it was sent and whether [`pin`] succeeded.
pub(crate) fn seat(sent_to: usize, pinned: bool) -> Seat {
    let cpu = current_cpu();
    Seat { cpu, pinned: pinned && cpu == Some(sent_to) }
}

fn current_cpu() -> Option<usize> {
    #[cfg(target_os = "linux")]
    // SAFETY: the call takes no arguments and touches no memory of ours. Std has no way to ask.
    return usize::try_from(unsafe { libc::sched_getcpu() }).ok();
    #[cfg(not(target_os = "linux"))]
    None
}

/// The context switches of this process so far.
pub(crate) fn context_switches() -> u64 {
    #[cfg(unix)]
    {
        // SAFETY: `rusage` is plain integers, so zero is valid, and the call writes only to it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            usage
        };
        (usage.ru_nvcsw + usage.ru_nivcsw) as u64
    }
    #[cfg(not(unix))]
    0
}

/// The bytes that a run may take: the least of free memory, the control group's and the process's limits.
pub(crate) fn available_memory() -> Option<u64> {
    let free = number_after("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10);
    let limits = ["Max address space", "Max data size"];
    let process = limits.into_iter().filter_map(|limit| number_after("/proc/self/limits", limit));
    free.into_iter().chain(process).chain(control_group_limit()).min()
}

/// The tightest memory limit on this process's control group and its ancestors, in either hierarchy.
fn control_group_limit() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let hierarchies =
        groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
            ("", group) => Some(("/sys/fs/cgroup", group, "memory.max")),
            ("memory", group) => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
            _ => None,
        });
    let files = hierarchies.flat_map(|(root, group, file)| {
        Path::new(group).ancestors().map(move |group| Path::new(root).join(group).join(file))
    });
    files.filter_map(|file| number_after(file, "")).min()
}

/// The number that follows `prefix` at the start of a line of a file.
pub(crate) fn number_after(file: impl AsRef<Path>, prefix: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(prefix))?.split_whitespace().next()?.parse().ok()
}
