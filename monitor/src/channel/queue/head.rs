//! The cache line that every send and receive writes, and the lock that guards a queue.
//!
//! Both may be the protocol's. In strict order a queue takes the lock of its edge's home, so checking
//! adds no lock, and one queue of each home also lies in that home's line.

use super::status::{Side, Status};
use crate::protocol::{Region, Room};
use std::cell::{Cell, UnsafeCell};
use std::mem::MaybeUninit;
use std::sync::Arc;

/// The oldest message, if it is small. Only the holder of the lock touches it.
#[repr(C)]
pub(super) struct Front {
    pub first: UnsafeCell<MaybeUninit<[u8; Front::SIZE]>>,
    pub has_first: Cell<bool>,
    /// Whether there are other messages, so that another line need not be read to tell.
    pub has_rest: Cell<bool>,
}

impl Front {
    pub const SIZE: usize = 40;
    /// That of its place, after the two statuses.
    pub const ALIGN: usize = 1 << size_of::<[Status; 2]>().trailing_zeros();
}

/// A region whose room holds the statuses and the front of one queue.
#[repr(transparent)]
pub(super) struct Line(Region);

impl Line {
    #[inline(always)]
    pub fn status(&self, side: Side) -> &Status {
        // SAFETY: `Head::new` wrote it.
        unsafe { &*self.0.room.get().cast::<Status>().add(side as usize) }
    }

    #[inline(always)]
    pub fn front(&self) -> &Front {
        // SAFETY: as in `status`.
        unsafe { &*self.0.room.get().add(size_of::<[Status; 2]>()).cast() }
    }
}

#[derive(Clone)]
pub(super) struct Head {
    line: Arc<Region>,
    /// Its lock is the queue's.
    pub home: Arc<Region>,
}

impl Head {
    /// `home` says too whether its room may be used.
    pub fn new(capacity: Option<usize>, home: Option<(Arc<Region>, bool)>) -> Head {
        const { assert!(size_of::<[Status; 2]>() + size_of::<Front>() <= Room::SIZE) };
        let lent = home.clone().filter(|(home, may_host)| *may_host && home.lend());
        let line = lent.map_or_else(Arc::default, |(home, _)| home);
        let status = [capacity.unwrap_or(usize::MAX), 0].map(|units| Status::new(units, 0));
        let (first, has_first, has_rest) =
            (MaybeUninit::uninit().into(), false.into(), false.into());
        // SAFETY: nobody else has the room, which is large enough, and begins an aligned region.
        unsafe {
            let room = line.room.get().cast::<[Status; 2]>();
            room.write(status);
            room.add(1).cast::<Front>().write(Front { first, has_first, has_rest });
        }
        Head { home: home.map_or_else(|| line.clone(), |(home, _)| home), line }
    }

    #[inline(always)]
    pub fn line(&self) -> &Line {
        // SAFETY: a `Line` is a region, and this one's room has been filled.
        unsafe { &*Arc::as_ptr(&self.line).cast() }
    }
}
