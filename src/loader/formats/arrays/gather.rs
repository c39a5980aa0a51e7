//! Copies a strided block of a file into dense memory.
//!
//! Elements that lie close together form a run, which is one read. Dense runs go straight to their
//! place. Other blocks are halved until their runs fit a window, and put in order from there.

use std::cmp::Reverse;

use super::input::Input;
use crate::error::Result;

/// Stays in a core's cache while its elements are put in order.
const WINDOW_BYTES: u64 = 256 << 10;
/// Reading over a gap this long costs about as much as another call.
const GAP_BYTES: u64 = 2 << 10;
/// Longer runs save few calls, and leave room in the window for few runs.
const RUN_BYTES: u64 = 8 << 10;

/// The steps are in bytes.
#[derive(Clone, Copy)]
struct Axis {
    count: u64,
    from: u64,
    to: u64,
}

/// Fills `into`, in row-major order, from the elements of `size` bytes that start at `position`.
/// `axes` has the count, which is not 0, and the step in bytes of each.
pub fn gather(
    input: &Input,
    position: u64,
    size: u64,
    axes: &[(u64, u64)],
    into: &mut [u8],
) -> Result<()> {
    let mut merged = Vec::<Axis>::new();
    let mut to = size;
    for &(count, from) in axes.iter().rev().filter(|(count, _)| *count > 1) {
        match merged.last_mut() {
            Some(inner) if inner.from * inner.count == from => inner.count *= count,
            _ => merged.push(Axis { count, from, to }),
        }
        to *= count;
    }
    merged.sort_by_key(|axis| axis.from);
    Gather { input, size, window: Vec::new() }.block(position, merged, into)
}

struct Gather<'a> {
    input: &'a Input,
    size: u64,
    window: Vec<u8>,
}

impl Gather<'_> {
    /// `axes` are in the order of their steps in the file.
    fn block(&mut self, position: u64, mut axes: Vec<Axis>, into: &mut [u8]) -> Result<()> {
        axes.retain(|axis| axis.count > 1);
        let (mut in_run, mut run) = (0, self.size);
        while let Some(axis) = axes.get(in_run).filter(|axis| axis.from <= run + GAP_BYTES) {
            run += (axis.count - 1) * axis.from;
            in_run += 1;
        }
        let (inner, outer) = axes.split_at(in_run);
        if inner.iter().all(|axis| axis.from == self.size && axis.to == self.size) {
            let is_worth_a_call = outer.is_empty() || run >= GAP_BYTES;
            if is_worth_a_call {
                return read_runs(self.input, position, run, outer, into);
            }
        }
        let needed = outer.iter().fold(run, |bytes, axis| bytes.saturating_mul(axis.count));
        if needed <= WINDOW_BYTES {
            return self.through_window(position, inner, run, outer, into);
        }
        let split = if run > RUN_BYTES { in_run - 1 } else { axes.len() - 1 };
        let Axis { count, from, to } = axes[split];
        let half = count / 2;
        axes[split].count = half;
        self.block(position, axes.clone(), into)?;
        axes[split].count = count - half;
        self.block(position + half * from, axes, &mut into[(half * to) as usize..])
    }

    fn through_window(
        &mut self,
        position: u64,
        inner: &[Axis],
        run: u64,
        outer: &[Axis],
        into: &mut [u8],
    ) -> Result<()> {
        let (mut inwards, mut outwards, mut packed) = (Vec::new(), inner.to_vec(), run);
        for &axis in outer {
            inwards.push(Axis { to: packed, ..axis });
            outwards.push(Axis { from: packed, ..axis });
            packed *= axis.count;
        }
        self.window.resize(self.window.len().max(packed as usize), 0);
        read_runs(self.input, position, run, &inwards, &mut self.window)?;
        outwards.sort_by_key(|axis| Reverse(axis.to));
        let copy = match self.size {
            1 => copy::<1>,
            2 => copy::<2>,
            4 => copy::<4>,
            8 => copy::<8>,
            _ => copy::<16>,
        };
        copy(&self.window, &outwards, into);
        Ok(())
    }
}

fn read_runs(input: &Input, position: u64, run: u64, axes: &[Axis], into: &mut [u8]) -> Result<()> {
    let Some((axis, rest)) = axes.split_last() else {
        return input.read_at(position, &mut into[..run as usize]);
    };
    (0..axis.count).try_for_each(|index| {
        let into = &mut into[(index * axis.to) as usize..];
        read_runs(input, position + index * axis.from, run, rest, into)
    })
}

fn copy<const SIZE: usize>(from: &[u8], axes: &[Axis], into: &mut [u8]) {
    let Some((axis, rest)) = axes.split_first() else {
        return into[..SIZE].copy_from_slice(&from[..SIZE]);
    };
    for index in 0..axis.count {
        let from = &from[(index * axis.from) as usize..];
        let into = &mut into[(index * axis.to) as usize..];
        if rest.is_empty() {
            into[..SIZE].copy_from_slice(&from[..SIZE]);
        } else {
            copy::<SIZE>(from, rest, into);
        }
    }
}
