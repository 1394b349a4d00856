//! Large zeroed arrays, on huge pages where the system gives them.
//!
//! Making a buffer touches none of it, so each page lands near the worker that first writes it. A page
//! lies on one NUMA node, so huge pages that workers on several nodes would share are refused.

use crate::{Error, team::Team};
use bytemuck::Pod;
use memmap2::MmapMut;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

const HUGE_PAGE: usize = 2 << 20;
/// A remainder smaller than this is not worth a whole huge page.
const WORTH_A_HUGE_PAGE: usize = 256 << 10;

/// In a run of this many bytes, few huge pages straddle two workers' shares.
const LONG_RUN: usize = 4 * HUGE_PAGE;

/// The bytes that a buffer of `length` items takes once all of it has been touched.
pub(crate) fn footprint<T>(length: usize) -> u64 {
    let bytes = length as u64 * size_of::<T>() as u64;
    bytes.max(on_huge_pages(bytes))
}

fn on_huge_pages(bytes: u64) -> u64 {
    (bytes + (HUGE_PAGE - WORTH_A_HUGE_PAGE) as u64) / HUGE_PAGE as u64 * HUGE_PAGE as u64
}

/// A fixed-length array that starts on a page boundary.
pub(crate) struct Buffer<T> {
    map: MmapMut,
    used: Range<usize>,
    items: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// Zeros for one worker to write.
    pub(crate) fn zeroed(length: usize) -> Result<Buffer<T>, Error> {
        Buffer::map(length, true)
    }

    /// Zeros for the whole team to write, in `runs` contiguous runs that each belong to one worker.
    pub(crate) fn shared(team: &Team, length: usize, runs: usize) -> Result<Buffer<T>, Error> {
        Buffer::map(length, !team.spans_nodes() || length / runs >= LONG_RUN / size_of::<T>())
    }

    fn map(length: usize, huge: bool) -> Result<Buffer<T>, Error> {
        let footprint = footprint::<T>(length);
        let mapped = usize::try_from(footprint).unwrap_or(usize::MAX).saturating_add(HUGE_PAGE);
        let map = MmapMut::map_anon(mapped).map_err(|error| {
            Error::Invalid(format!("cannot get {} MiB of memory: {error}", footprint >> 20))
        })?;
        let start = map.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let bytes = length * size_of::<T>();
        // Only hints: without them the kernels are slower, and no less right.
        #[cfg(target_os = "linux")]
        let _ = if huge {
            map.advise_range(memmap2::Advice::HugePage, start, on_huge_pages(bytes as u64) as usize)
        } else {
            map.advise(memmap2::Advice::NoHugePage)
        };
        #[cfg(not(target_os = "linux"))]
        let _ = huge;
        Ok(Buffer { map, used: start..start + bytes, items: PhantomData })
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.used.clone()])
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.map[self.used.clone()])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_is_zeroed_and_as_long_as_asked() {
        for length in [0, 1, 40_000, 300_000] {
            let buffer = Buffer::<f64>::zeroed(length).unwrap();
            assert_eq!(*buffer, vec![0.0; length]);
        }
    }

    /// Whether the system has been told to keep the pages at `address` small.
    #[cfg(target_os = "linux")]
    fn has_small_pages(address: usize) -> bool {
        let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let holds = |line: &str| {
            let (start, end) = line.split_once(' ')?.0.split_once('-')?;
            let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
            Some((start?..end?).contains(&address))
        };
        let mut lines = maps.lines().skip_while(|line| holds(line) != Some(true));
        let flags = lines.find(|line| line.starts_with("VmFlags:")).unwrap();
        flags.split(' ').any(|flag| flag == "nh")
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn workers_on_several_nodes_share_no_huge_page_unless_their_runs_are_long() {
        use crate::{Config, Cpu, Topology, Variant, Workload};
        if !std::path::Path::new("/sys/kernel/mm/transparent_hugepage").exists() {
            return;
        }
        // Two nodes of two cores. A thread that cannot be pinned runs all the same.
        let cpu = |id| Cpu { node: Some(id / 2), ..Cpu::new(id, 0, id, 1) };
        let topology = Topology::new((0..4).map(cpu)).unwrap();
        for (threads, mebibytes, small) in [(2, 4, false), (3, 4, true), (3, 24, false)] {
            let config = Config { threads, spin: None, ..Config::new(Workload::Idle) };
            let work = |team: &mut Team| Buffer::<u8>::shared(team, mebibytes << 20, threads);
            let (variant, placement) = (Variant::Baseline.definition(), topology.place(threads));
            let (buffer, ..) = crate::team::run(&config, &[variant], &placement, work).unwrap();
            assert_eq!(
                has_small_pages(buffer.as_ptr().addr()),
                small,
                "{threads}, {mebibytes} MiB"
            );
        }
    }

    #[test]
    fn memory_that_cannot_be_had_is_an_error() {
        let error = Buffer::<u8>::zeroed(usize::MAX / 2).err().unwrap();
        assert!(error.to_string().contains("MiB of memory"), "{error}");
    }
}
