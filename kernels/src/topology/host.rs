//! Reads this machine's topology from Linux's sysfs. Without sysfs, each CPU counts as a core.

use super::{Cpu, Topology, parse_cpu_list};
use crate::system::number_after;
use std::{fs, path::Path, thread};

pub(super) fn read() -> Topology {
    let quota = thread::available_parallelism().map_or(1, usize::from);
    let allowed = match core_affinity::get_core_ids() {
        Some(ids) if !ids.is_empty() => ids.iter().map(|core| core.id).collect(),
        _ => Vec::from_iter(0..quota),
    };
    let topology = Topology::new(describe(Path::new("/sys/devices"), &allowed))
        .expect("at least one CPU is allowed");
    Topology { cores: topology.cores.min(quota), ..topology }
}

fn describe(devices: &Path, ids: &[usize]) -> Vec<Cpu> {
    let list = |file: &Path| parse_cpu_list(&fs::read_to_string(file).ok()?).ok();
    // Intel lists its efficient cores; Arm gives every core a capacity.
    let efficient = list(&devices.join("cpu_atom/cpus")).unwrap_or_default();
    let describe_one = |&id: &usize| {
        let folder = devices.join(format!("system/cpu/cpu{id}"));
        let package = number_after(folder.join("topology/physical_package_id"), "").unwrap_or(0);
        // `core_id` repeats across the dies of a package, so a core is named after its first CPU.
        let core = list(&folder.join("topology/thread_siblings_list")).map_or(id, |cpus| cpus[0]);
        let capacity = number_after(folder.join("cpu_capacity"), "").unwrap_or(1024) as u32;
        let speed = if efficient.contains(&id) { capacity / 2 } else { capacity };
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut nodes =
            entries.filter_map(|it| it.file_name().to_str()?.strip_prefix("node")?.parse().ok());
        let shared = |index| list(&folder.join(format!("cache/index{index}/shared_cpu_list")));
        let cache = (0..8).map_while(shared).last().map(|cpus| cpus[0]);
        Cpu { node: nodes.next(), cache, ..Cpu::new(id, package as usize, core, speed) }
    };
    ids.iter().map(describe_one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_siblings_packages_and_efficient_cores() {
        let devices = tempfile::tempdir().unwrap();
        let write = |file: &str, text: &str| {
            let path = devices.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        };
        write("cpu_atom/cpus", "2\n");
        for (id, package, siblings) in [(0, "0\n", "0-1\n"), (1, "0\n", "0-1\n"), (2, "1\n", "2\n")]
        {
            write(&format!("system/cpu/cpu{id}/topology/physical_package_id"), package);
            write(&format!("system/cpu/cpu{id}/topology/thread_siblings_list"), siblings);
        }
        let expected = [(0, 0, 0, 1024), (1, 0, 0, 1024), (2, 1, 2, 512), (7, 0, 7, 1024)];
        let mut expected =
            expected.map(|(id, package, core, speed)| Cpu::new(id, package, core, speed));
        write("system/cpu/cpu2/node3/cpulist", "2\n");
        write("system/cpu/cpu2/cache/index0/shared_cpu_list", "2\n");
        write("system/cpu/cpu2/cache/index1/shared_cpu_list", "1-2\n");
        (expected[2].node, expected[2].cache) = (Some(3), Some(1));
        assert_eq!(describe(devices.path(), &[0, 1, 2, 7]), expected);
    }
}
