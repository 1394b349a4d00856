//! What a run asks of the operating system. Where the system has no answer, neither has this module.

use std::{fs, path::Path};

/// Where a thread ran, and whether its pin held.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pinning {
    pub cpu: Option<usize>,
    pub held: bool,
}

/// Runs `work` with the calling thread pinned for good, and confirms where it was before and after.
pub(crate) fn pinned_to<T>(cpu: usize, work: impl FnOnce() -> T) -> (T, Pinning) {
    let pinned = pin(cpu);
    let result = work();
    (result, pinning(cpu, pinned))
}

/// Pins the calling thread, and says whether it landed there.
pub fn pin(cpu: usize) -> bool {
    core_affinity::set_for_current(core_affinity::CoreId { id: cpu }) && current_cpu() == Some(cpu)
}

/// Where the calling thread is, given where it was sent and whether [`pin`] succeeded.
pub(crate) fn pinning(sent_to: usize, pinned: bool) -> Pinning {
    let cpu = current_cpu();
    Pinning { cpu, held: pinned && cpu == Some(sent_to) }
}

fn current_cpu() -> Option<usize> {
    #[cfg(target_os = "linux")]
    return nix::sched::sched_getcpu().ok();
    #[cfg(windows)]
    return Some(windows::GetCurrentProcessorNumber() as usize);
    #[cfg(not(any(target_os = "linux", windows)))]
    None
}

#[cfg(windows)]
mod windows {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        pub safe fn GetCurrentProcessorNumber() -> u32;
        pub safe fn GetCurrentThread() -> isize;
        pub safe fn SetThreadAffinityMask(thread: isize, mask: usize) -> usize;
    }
}

/// Lets the calling thread, and those that it starts from now on, run on any of `cpus`.
pub fn unpin(cpus: impl Iterator<Item = usize>) {
    #[cfg(target_os = "linux")]
    {
        let mut set = nix::sched::CpuSet::new();
        cpus.for_each(|cpu| _ = set.set(cpu));
        let _ = nix::sched::sched_setaffinity(nix::unistd::Pid::from_raw(0), &set);
    }
    #[cfg(windows)]
    {
        let bits = cpus.filter_map(|cpu| 1usize.checked_shl(cpu as u32));
        windows::SetThreadAffinityMask(
            windows::GetCurrentThread(),
            bits.fold(0, |all, bit| all | bit),
        );
    }
    #[cfg(not(any(target_os = "linux", windows)))]
    drop(cpus);
}

/// The bytes that the process's limits, such as `ulimit -v`, still let it map. Stacks count in full.
///
/// Under such a limit, threads from now on share glibc's first heap. Each would otherwise reserve
/// 64 MiB for one of its own, at a moment that nobody can foresee.
pub(crate) fn address_space() -> Option<u64> {
    let left = |(limit, used)| {
        let limit = number_after("/proc/self/limits", limit)?;
        Some(limit.saturating_sub(number_after("/proc/self/status", used)? << 10))
    };
    let limits = [("Max address space", "VmSize:"), ("Max data size", "VmData:")];
    let left = limits.into_iter().filter_map(left).min()?;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call only sets a number in the allocator, under the allocator's lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
    Some(left)
}

/// The bytes that a run may take: the lesser of free memory and the control group's room.
pub(crate) fn available_memory() -> Option<u64> {
    let free = number_after("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10);
    free.into_iter().chain(control_group_room()).min()
}

/// The least room in this process's control group and its ancestors, in either hierarchy.
fn control_group_room() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let hierarchies =
        groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(":/")? {
            ("", group) => Some(("/sys/fs/cgroup", group)),
            ("memory", group) => Some(("/sys/fs/cgroup/memory", group)),
            _ => None,
        });
    let folders = hierarchies.flat_map(|(root, group)| {
        Path::new(group).ancestors().map(move |group| Path::new(root).join(group))
    });
    folders.filter_map(|folder| room_in(&folder)).min()
}

/// A group's limit less its usage. Above `memory.high` it is throttled, which spoils any timing. Cached
/// files count as usage, but are given up on demand.
fn room_in(group: &Path) -> Option<u64> {
    let numbers =
        |files: &'static [&str]| files.iter().filter_map(|it| number_after(group.join(it), ""));
    let limit = numbers(&["memory.max", "memory.high", "memory.limit_in_bytes"]).min()?;
    let used: u64 = numbers(&["memory.current", "memory.usage_in_bytes"]).sum();
    let cached = ["active_file ", "inactive_file "].map(|key| {
        let stat = |key: &str| number_after(group.join("memory.stat"), key);
        stat(&format!("total_{key}")).or_else(|| stat(key)).unwrap_or(0)
    });
    Some(limit.saturating_sub(used.saturating_sub(cached.iter().sum())))
}

/// The number that follows `prefix` at the start of a line of a file.
pub(crate) fn number_after(file: impl AsRef<Path>, prefix: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    text.lines().find_map(|line| line.strip_prefix(prefix))?.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_s_room_is_its_lower_limit_less_what_it_cannot_give_up() {
        let group = tempfile::tempdir().unwrap();
        let room_after = |file, text| {
            fs::write(group.path().join(file), text).unwrap();
            room_in(group.path())
        };
        assert_eq!(room_after("memory.max", "max\n"), None);
        assert_eq!(room_after("memory.max", "1000\n"), Some(1000));
        assert_eq!(room_after("memory.high", "800\n"), Some(800));
        assert_eq!(room_after("memory.current", "900\n"), Some(0));
        assert_eq!(
            room_after("memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n"),
            Some(200)
        );
    }
}
