//! Where threads go, on machines that are not this one.

use protoll_kernels::{Cpu, Topology, parse_cpu_list};

fn topology(cpus: usize, cpu: impl Fn(usize) -> (usize, usize, u32)) -> Topology {
    let describe = |id| {
        let (package, core, speed) = cpu(id);
        Cpu::new(id, package, core, speed)
    };
    Topology::new((0..cpus).rev().map(describe)).unwrap()
}

#[test]
fn sixteen_workers_fill_sixteen_cores() {
    let machine = topology(16, |id| (0, id, 1));
    assert_eq!(machine.place(16).cpus, Vec::from_iter(0..16));
    assert!(!machine.place(16).oversubscribed);
    assert_eq!(machine.place(18).cpus[15..], [15, 0, 1]);
    assert!(machine.place(17).oversubscribed);
}

#[test]
fn one_socket_fills_before_the_next() {
    // The sockets alternate, and number their cores alike.
    let machine = topology(8, |id| (id % 2, id / 2, 1));
    assert_eq!(machine.cores(), 8);
    assert_eq!(machine.place(6).cpus, [0, 2, 4, 6, 1, 3]);
}

#[test]
fn a_cache_fills_and_then_a_node_however_their_cpus_are_numbered() {
    let place = |threads, node_and_cache: fn(usize) -> (usize, usize)| {
        let cpu = |id: usize| {
            let (mut cpu, (node, cache)) = (Cpu::new(id, id % 2, id, 1), node_and_cache(id));
            (cpu.node, cpu.cache) = (Some(node), Some(cache));
            cpu
        };
        Topology::new((0..16).map(cpu)).unwrap().place(threads).cpus
    };
    // Two sockets with a cache each, split into two nodes each.
    assert_eq!(place(10, |id| (id % 4, id % 2)), [0, 4, 8, 12, 2, 6, 10, 14, 1, 5]);
    // Each socket is one node with two caches.
    assert_eq!(place(6, |id| (id % 2, id % 4)), [0, 4, 8, 12, 2, 6]);
    // Each of those four nodes has two caches.
    assert_eq!(place(6, |id| (id % 4, id % 8)), [0, 8, 4, 12, 2, 10]);
}

#[test]
fn spreading_takes_each_socket_and_cache_in_turn_and_siblings_last() {
    // Two sockets, each with two caches of two cores. CPUs 8 to 15 are their siblings.
    let cpu = |id: usize| {
        let mut cpu = Cpu::new(id, id % 8 / 4, id % 8, 1);
        cpu.cache = Some(id % 8 / 2 * 2);
        cpu
    };
    let machine = Topology::new((0..16).map(cpu)).unwrap();
    let place = |ids, spread| machine.choose(ids, spread).unwrap().place(9).cpus;
    assert_eq!(place(None, false), Vec::from_iter(0..9));
    assert_eq!(place(None, true), [0, 4, 2, 6, 1, 5, 3, 7, 8]);
    assert_eq!(place(Some(&[0, 1, 5]), true)[..3], [0, 5, 1]);
    // The sockets still alternate when one has more caches than the other.
    assert_eq!(place(Some(&[0, 1, 2, 4, 5]), true)[..5], [0, 4, 2, 5, 1]);
}

#[test]
fn smt_siblings_come_last_however_they_are_numbered() {
    let adjacent = topology(8, |id| (0, id / 2, 1));
    assert_eq!(adjacent.place(8).cpus, [0, 2, 4, 6, 1, 3, 5, 7]);
    let two_sockets = topology(8, |id| (id / 4, id % 2, 1));
    assert_eq!(two_sockets.place(8).cpus, [0, 1, 4, 5, 2, 3, 6, 7]);
    assert!(!adjacent.place(4).oversubscribed && adjacent.place(5).oversubscribed);
}

#[test]
fn fast_cores_come_before_efficient_ones_and_both_before_siblings() {
    let intel = topology(7, |id| if id < 4 { (0, id / 2, 2) } else { (0, id, 1) });
    assert_eq!(intel.place(7).cpus, [0, 2, 4, 5, 6, 1, 3]);
    let arm = topology(6, |id| (0, id, [400, 400, 400, 850, 850, 1024][id]));
    assert_eq!(arm.place(4).cpus, [5, 3, 4, 0]);
}

#[test]
fn a_mask_makes_a_lone_sibling_a_core() {
    let machine = topology(8, |id| (0, id / 2, 1));
    let masked = machine.choose(Some(&[7, 3, 2, 3]), false).unwrap();
    assert_eq!((masked.cores(), masked.place(4).cpus), (2, vec![2, 7, 3, 2]));
    let refusal = machine.choose(Some(&[8]), false).unwrap_err().to_string();
    assert!(refusal.contains("CPU 8 is not available") && refusal.contains("taskset"));
    assert!(machine.choose(Some(&[]), false).is_err());
}

#[test]
fn cpu_lists() {
    assert_eq!(parse_cpu_list(" 4, 0-2,1\n").unwrap(), [0, 1, 2, 4]);
    for bad in ["", "a", "3-1", "1-", "-1", "1,,2", "0-4:0"] {
        assert!(parse_cpu_list(bad).is_err(), "{bad}");
    }
    assert!(parse_cpu_list("0-99999999999").unwrap_err().to_string().contains("limit"));
}

#[cfg(target_os = "linux")]
#[test]
fn threads_land_where_they_are_placed_and_the_caller_stays_free() {
    use crate::config;
    use protoll_kernels::{Shape, Variant, Workload, run};

    let allowed = || core_affinity::get_core_ids().unwrap();
    let before = allowed();
    for variant in [Variant::Rayon, Variant::Monitored] {
        let config = config(Workload::Idle, 3, Shape::Star, variant);
        let outcome = run(&config).unwrap();
        assert!(outcome.pinned);
        assert_eq!(outcome.cpus, config.placement().unwrap().cpus);
        assert_eq!(outcome.oversubscribed, Topology::detect().cores() < 3);
    }
    assert_eq!(allowed(), before);
}
