//! Large zeroed arrays, on huge pages where the system gives them.
//!
//! Making a buffer touches none of it, so each page lands near the worker that first writes it.

use crate::Error;
use bytemuck::Pod;
use memmap2::MmapMut;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

const HUGE_PAGE: usize = 2 << 20;
/// A remainder smaller than this is not worth a whole huge page.
const WORTH_A_HUGE_PAGE: usize = 256 << 10;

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
    pub(crate) fn zeroed(length: usize) -> Result<Buffer<T>, Error> {
        let footprint = footprint::<T>(length);
        let mapped = usize::try_from(footprint).unwrap_or(usize::MAX).saturating_add(HUGE_PAGE);
        let map = MmapMut::map_anon(mapped).map_err(|error| {
            Error::Invalid(format!("cannot get {} MiB of memory: {error}", footprint >> 20))
        })?;
        let start = map.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        let bytes = length * size_of::<T>();
        // Only a hint: without huge pages the kernels are slower, and no less right.
        #[cfg(target_os = "linux")]
        let _ = map.advise_range(
            memmap2::Advice::HugePage,
            start,
            on_huge_pages(bytes as u64) as usize,
        );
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

    #[test]
    fn memory_that_cannot_be_had_is_an_error() {
        let error = Buffer::<u8>::zeroed(usize::MAX / 2).err().unwrap();
        assert!(error.to_string().contains("MiB of memory"), "{error}");
    }
}
