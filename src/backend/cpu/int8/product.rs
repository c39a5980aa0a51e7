//! Exact sums of a few rows of x against rows of the weights, which are read where they lie.

use std::{ptr, slice};

use super::super::simd::{Bytes, Plain, Simd, prefetch};

/// The bytes of a row that are summed at once. More would push x out of the first-level cache.
pub const DEPTH: usize = 4096;
/// The rows whose sums fit the registers.
pub const MAX_ROWS: usize = 6;
pub const MAX_CHANNELS: usize = 256;

/// Bytes of the signedness that the weights lack. The extra line keeps rows in different sets of
/// the cache.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Line(pub [u8; DEPTH + 64]);

// SAFETY: it is bytes alone.
unsafe impl Plain for Line {}

impl Line {
    /// How much of a row fits, once it is widened.
    pub const fn terms<B: Bytes>() -> usize {
        DEPTH / size_of::<B>() * B::STEP
    }

    /// Turns the first `terms` bytes into `B`s, so that no product has to.
    #[inline(always)]
    pub fn widen<B: Bytes>(&mut self, terms: usize, are_signed: bool) {
        assert!(terms <= Self::terms::<B>());
        if size_of::<B>() == B::STEP {
            return;
        }
        let start = self.0.as_mut_ptr();
        // From the end, no byte is overwritten before it is read.
        for step in (0..terms.div_ceil(B::STEP)).rev() {
            // SAFETY: the step fits the line in both forms, and the line is aligned.
            unsafe {
                let from = start.add(step * B::STEP);
                let wide = if are_signed { B::read::<true>(from) } else { B::read::<false>(from) };
                start.cast::<B>().add(step).write(wide);
            }
        }
    }
}

pub type Sums = [i32; MAX_CHANNELS];

/// Dense rows of `depth` bytes.
#[derive(Clone, Copy)]
pub struct Weights {
    pub address: usize,
    pub pitch: isize,
    pub channels: usize,
    pub depth: usize,
    pub is_signed: bool,
}

impl Weights {
    #[inline(always)]
    pub fn row(self, channel: usize) -> *const u8 {
        let offset = (channel as isize).wrapping_mul(self.pitch);
        ptr::with_exposed_provenance(self.address.wrapping_add_signed(offset))
    }
}

/// Adds to each row's sums, which wrap round. The lines have been widened.
///
/// # Safety
/// The weights are valid memory.
#[inline(always)]
pub unsafe fn add_products<S: Simd>(x: &[Line], w: Weights, sums: &mut [Sums]) {
    assert!(w.depth <= Line::terms::<S::Bytes>() && w.channels <= MAX_CHANNELS);
    macro_rules! by_rows {
        ($($rows:literal)*) => {
            match (x.len(), w.is_signed) {
                $(
                    ($rows, true) => add_rows::<S, $rows, true>(x, w, sums),
                    ($rows, false) => add_rows::<S, $rows, false>(x, w, sums),
                )*
                _ => unreachable!("{} rows do not fit the registers", x.len()),
            }
        };
    }
    // SAFETY: the caller vouches for the weights, and their depth has been checked.
    unsafe { by_rows!(1 2 3 4 5 6) }
}

#[inline(always)]
unsafe fn add_rows<S: Simd, const ROWS: usize, const SIGNED: bool>(
    x: &[Line],
    w: Weights,
    sums: &mut [Sums],
) {
    let (x, sums) = (&x[..ROWS], &mut sums[..ROWS]);
    for first in (0..w.channels).step_by(4) {
        let mut patch = [[S::Bytes::no_sums(); 4]; ROWS];
        // SAFETY: the caller vouches for the weights and their depth.
        unsafe {
            // Beside the sums, the registers hold the weights, a piece of x and a product.
            if 4 * ROWS + 6 <= S::REGISTERS {
                patch = multiply::<S::Bytes, ROWS, 4, SIGNED>(x, w, first);
            } else {
                for half in [0, 2] {
                    let pairs = multiply::<S::Bytes, ROWS, 2, SIGNED>(x, w, first + half);
                    for (four, pair) in patch.iter_mut().zip(pairs) {
                        four[half..][..2].copy_from_slice(&pair);
                    }
                }
            }
        }
        for (sums, four) in sums.iter_mut().zip(patch) {
            for (sum, term) in sums[first..][..4].iter_mut().zip(S::Bytes::sum_four(four)) {
                *sum = sum.wrapping_add(term);
            }
        }
    }
}

/// Each row against the channels from `first`. Past the last channel, that one is read again.
///
/// # Safety
/// The weights are valid memory, and no deeper than a line.
#[inline(always)]
unsafe fn multiply<B: Bytes, const ROWS: usize, const CHANNELS: usize, const SIGNED: bool>(
    x: &[Line],
    w: Weights,
    first: usize,
) -> [[B::Sums; CHANNELS]; ROWS] {
    let mut rows = [ptr::null(); CHANNELS];
    for (row, channel) in rows.iter_mut().zip(first..) {
        *row = w.row(channel.min(w.channels - 1));
    }
    let (steps, ahead) = (w.depth / B::STEP, w.pitch.wrapping_mul(4));
    let mut patch = [[B::no_sums(); CHANNELS]; ROWS];
    let mut pieces = [B::read_part::<SIGNED>(&[]); CHANNELS];
    // SAFETY: whole steps lie within the rows of the weights, and any step within a line.
    unsafe {
        for step in 0..steps {
            for (piece, row) in pieces.iter_mut().zip(rows) {
                let from = row.add(step * B::STEP);
                *piece = B::read::<SIGNED>(from);
                prefetch(from.addr().wrapping_add_signed(ahead));
            }
            add_step::<B, ROWS, CHANNELS, SIGNED>(&mut patch, x, step, pieces);
        }
        if !w.depth.is_multiple_of(B::STEP) {
            for (piece, row) in pieces.iter_mut().zip(rows) {
                let rest = slice::from_raw_parts(row.add(steps * B::STEP), w.depth % B::STEP);
                *piece = B::read_part::<SIGNED>(rest);
            }
            add_step::<B, ROWS, CHANNELS, SIGNED>(&mut patch, x, steps, pieces);
        }
    }
    patch
}

/// # Safety
/// The step lies within a line.
#[inline(always)]
unsafe fn add_step<B: Bytes, const ROWS: usize, const CHANNELS: usize, const SIGNED: bool>(
    patch: &mut [[B::Sums; CHANNELS]; ROWS],
    x: &[Line],
    step: usize,
    pieces: [B; CHANNELS],
) {
    for (sums, line) in patch.iter_mut().zip(x) {
        // SAFETY: the caller vouches for the step. A line is aligned, and any bytes make a `B`.
        let x = unsafe { line.0.as_ptr().cast::<B>().add(step).read() };
        for (sum, w) in sums.iter_mut().zip(pieces) {
            *sum = if SIGNED { B::add_products(*sum, x, w) } else { B::add_products(*sum, w, x) };
        }
    }
}
