//! The patch of a matrix product that fits the registers, and the panels that feed it.
//!
//! A panel is the transpose of two vectors' worth of rows: each of its entries holds one column of
//! them all. The other factor is read a number at a time, so it needs no transposing.

use super::{MAX_LANES, Simd, Vector};

pub const MAX_ROWS: usize = 8;

/// Only the first `rows` are used.
pub type Patch<V> = [[V; 2]; MAX_ROWS];

pub const fn rows<S: Simd>() -> usize {
    if S::REGISTERS >= 32 { MAX_ROWS } else { 6 }
}

/// The vectors for a row of `count` numbers, in an odd number of cache lines, so that the rows of a
/// matrix spread over the cache's sets.
pub const fn pitch<V: Vector>(count: usize) -> usize {
    ((count * size_of::<V::Scalar>()).div_ceil(64) | 1) * 64 / size_of::<V>()
}

/// Row i of the patch is Σₖ `numbers[i · row_step + k · depth_step]` · `panel[k]`.
#[inline(always)]
pub fn product<S: Simd, V: Vector>(
    numbers: &[V::Scalar],
    [row_step, depth_step]: [usize; 2],
    panel: &[[V; 2]],
) -> Patch<V> {
    let last = (rows::<S>() - 1) * row_step + panel.len().saturating_sub(1) * depth_step;
    assert!(last < numbers.len());
    let mut sums = [[V::zero(); 2]; MAX_ROWS];
    for (k, &[left, right]) in panel.iter().enumerate() {
        for (row, sums) in sums[..rows::<S>()].iter_mut().enumerate() {
            // SAFETY: the index is at most `last`.
            let number =
                V::splat(unsafe { *numbers.get_unchecked(row * row_step + k * depth_step) });
            *sums = [number.mul_add(left, sums[0]), number.mul_add(right, sums[1])];
        }
    }
    sums
}

/// Transposes the first `LANES` vectors.
#[inline(always)]
pub fn transposed<V: Vector>(mut square: [V; MAX_LANES]) -> [V; MAX_LANES] {
    for _ in 0..V::LANES.ilog2() {
        let before = square;
        for index in 0..V::LANES / 2 {
            [square[2 * index], square[2 * index + 1]] =
                before[index].zip(before[index + V::LANES / 2]);
        }
    }
    square
}

/// Makes one half of a panel from `LANES` rows, `pitch` vectors apart. The panel's length is a
/// multiple of `LANES`.
#[inline(always)]
pub fn rows_to_panel<V: Vector>(rows: &[V], pitch: usize, panel: &mut [[V; 2]], half: usize) {
    for (column, entries) in panel.chunks_exact_mut(V::LANES).enumerate() {
        let mut square = [V::zero(); MAX_LANES];
        for (row, vector) in square[..V::LANES].iter_mut().enumerate() {
            *vector = rows[row * pitch + column];
        }
        for (entry, &vector) in entries.iter_mut().zip(&transposed(square)) {
            entry[half] = vector;
        }
    }
}

/// The inverse of `rows_to_panel`.
#[inline(always)]
pub fn panel_to_rows<V: Vector>(panel: &[[V; 2]], half: usize, rows: &mut [V], pitch: usize) {
    for (column, entries) in panel.chunks_exact(V::LANES).enumerate() {
        let mut square = [V::zero(); MAX_LANES];
        for (vector, entry) in square.iter_mut().zip(entries) {
            *vector = entry[half];
        }
        for (row, &vector) in transposed(square)[..V::LANES].iter().enumerate() {
            rows[row * pitch + column] = vector;
        }
    }
}
