//! Exact sums of a few rows of x against rows of the weights, which are read where they lie.

use std::{ptr, slice};

use super::super::simd::{Bytes, Plain, prefetch};

/// The most of a row that is summed at once. More would push x out of the first-level cache.
pub const DEPTH: usize = 4096;
/// The most of any `Bytes::ROWS`.
pub const MAX_ROWS: usize = 6;
pub const MAX_CHANNELS: usize = 256;

/// Bytes of the signedness that the weights lack. The extra line keeps rows in different sets of
/// the cache.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Line(pub [u8; DEPTH + 64]);

// SAFETY: it is bytes alone.
unsafe impl Plain for Line {}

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
    fn row(self, channel: usize) -> *const u8 {
        let offset = (channel as isize).wrapping_mul(self.pitch);
        ptr::with_exposed_provenance(self.address.wrapping_add_signed(offset))
    }
}

/// Adds to each row's sums, which wrap round. There are at most `B::ROWS` rows.
///
/// # Safety
/// The weights are valid memory.
#[inline(always)]
pub unsafe fn add_products<B: Bytes>(x: &[Line], w: Weights, sums: &mut [Sums]) {
    assert!(w.depth <= DEPTH && w.channels <= MAX_CHANNELS);
    macro_rules! by_rows {
        ($($rows:literal)*) => {
            match (x.len(), w.is_signed) {
                $(
                    ($rows, true) if $rows <= B::ROWS => add_rows::<B, $rows, true, false>(x, w, sums),
                    ($rows, false) if $rows <= B::ROWS => add_rows::<B, $rows, false, true>(x, w, sums),
                )*
                _ => unreachable!("{} rows do not fit the registers", x.len()),
            }
        };
    }
    // SAFETY: the caller vouches for the weights, and their depth has been checked.
    unsafe { by_rows!(1 2 3 4 5 6) }
}

#[inline(always)]
unsafe fn add_rows<B: Bytes, const ROWS: usize, const W_SIGNED: bool, const X_SIGNED: bool>(
    x: &[Line],
    w: Weights,
    sums: &mut [Sums],
) {
    let (x, sums) = (&x[..ROWS], &mut sums[..ROWS]);
    let whole = w.depth - w.depth % B::STEP;
    for first in (0..w.channels).step_by(4) {
        // Past the last channel, that one is read again.
        let rows = [0, 1, 2, 3].map(|channel| w.row((first + channel).min(w.channels - 1)));
        let ahead = w.pitch.wrapping_mul(4);
        let mut patch = [[B::no_sums(); 4]; ROWS];
        // SAFETY: whole steps lie within the rows of the weights, and any step within a line.
        unsafe {
            for at in (0..whole).step_by(B::STEP) {
                let mut four = [B::read::<W_SIGNED>(rows[0].add(at)); 4];
                for (bytes, row) in four.iter_mut().zip(rows) {
                    *bytes = B::read::<W_SIGNED>(row.add(at));
                    if 2 * ROWS <= B::ROWS + 1 {
                        prefetch(row.add(at).addr().wrapping_add_signed(ahead));
                    }
                }
                add_step::<B, ROWS, X_SIGNED>(&mut patch, x, at, four);
            }
            if whole < w.depth {
                let mut four = [B::read_part::<W_SIGNED>(&[]); 4];
                for (bytes, row) in four.iter_mut().zip(rows) {
                    let rest = slice::from_raw_parts(row.add(whole), w.depth - whole);
                    *bytes = B::read_part::<W_SIGNED>(rest);
                }
                add_step::<B, ROWS, X_SIGNED>(&mut patch, x, whole, four);
            }
        }
        for (sums, four) in sums.iter_mut().zip(patch) {
            for (sum, term) in sums[first..][..4].iter_mut().zip(B::sum_four(four)) {
                *sum = sum.wrapping_add(term);
            }
        }
    }
}

/// # Safety
/// `at` is at most `DEPTH`.
#[inline(always)]
unsafe fn add_step<B: Bytes, const ROWS: usize, const X_SIGNED: bool>(
    patch: &mut [[B::Sums; 4]; ROWS],
    x: &[Line],
    at: usize,
    four: [B; 4],
) {
    for (sums, line) in patch.iter_mut().zip(x) {
        // SAFETY: a line goes a step past `DEPTH`.
        let x = unsafe { B::read::<X_SIGNED>(line.0.as_ptr().add(at)) };
        for (sum, w) in sums.iter_mut().zip(four) {
            *sum = if X_SIGNED { B::add_products(*sum, w, x) } else { B::add_products(*sum, x, w) };
        }
    }
}
