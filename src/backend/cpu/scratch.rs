//! The memory in which tasks lay out their tiles. A context keeps it from one run to the next.

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::{mem, slice};

use super::simd::Plain;
use crate::error::{Error, Result};

/// Callers' threads that find kept memory when they all run at once.
const CALLERS: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u8; 64]);

/// Slots are only ever tried, so neither a task nor a forked child waits for one.
pub struct Scratch {
    /// The callers' first, then one for each thread of the pool.
    slots: Box<[Mutex<Vec<Line>>]>,
}

pub struct Lease<'a> {
    kept: Option<MutexGuard<'a, Vec<Line>>>,
    own: Vec<Line>,
}

/// What is left of a lease.
pub struct Room<'a>(&'a mut [Line]);

/// The share of a lease that `Room::take` uses up.
pub const fn room_for<T>(count: usize) -> usize {
    (count * size_of::<T>()).div_ceil(size_of::<Line>())
}

impl Scratch {
    pub fn new(threads: usize) -> Self {
        Self { slots: (0..CALLERS + threads).map(|_| Mutex::default()).collect() }
    }

    /// `size` is a sum of `room_for`.
    pub fn lease(&self, size: usize) -> Result<Lease<'_>> {
        let first = rayon::current_thread_index().map_or(0, |index| CALLERS + index);
        let mut slots = self.slots.iter().cycle().skip(first).take(self.slots.len());
        let kept = slots.find_map(|slot| match slot.try_lock() {
            Ok(lines) => Some(lines),
            Err(TryLockError::Poisoned(lines)) => Some(lines.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        });
        let mut lease = Lease { kept, own: Vec::new() };
        let lines = lease.lines();
        if lines.len() < size {
            *lines = Vec::new();
            lines.try_reserve_exact(size).map_err(|_| {
                let bytes = size * size_of::<Line>();
                Error::OutOfMemory(format!("the host cannot allocate {bytes} bytes of scratch"))
            })?;
            lines.resize(size, Line([0; 64]));
        }
        Ok(lease)
    }
}

impl Lease<'_> {
    pub fn room(&mut self) -> Room<'_> {
        Room(self.lines())
    }

    fn lines(&mut self) -> &mut Vec<Line> {
        self.kept.as_deref_mut().unwrap_or(&mut self.own)
    }
}

impl<'a> Room<'a> {
    /// They hold whatever an earlier task left.
    pub fn take<T: Plain>(&mut self, count: usize) -> &'a mut [T] {
        let (taken, rest) = mem::take(&mut self.0).split_at_mut(room_for::<T>(count));
        self.0 = rest;
        // SAFETY: the lines are long and aligned enough, and any bytes are a `T`.
        unsafe { slice::from_raw_parts_mut(taken.as_mut_ptr().cast(), count) }
    }
}
