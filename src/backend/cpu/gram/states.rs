//! |⟨a|b⟩|² of states. Each panel is summed in registers, and the panels' sums with compensation.

use std::array;

use super::tile::{DEPTH, EDGE, Entries, MIN_EDGE, Side, add_compensated};
use crate::backend::cpu::blocks::{BLOCK, inner_product, reduce_blocks, with_zeros};
use crate::backend::cpu::complex::Complex;
use crate::backend::cpu::rows::InputRow;
use crate::backend::cpu::threads::Threads;

/// The entries that are summed at once: as many as sixteen vector registers hold beside the factors.
const PATCH_ROWS: usize = 2;
const PATCH_COLUMNS: usize = MIN_EDGE;

/// One entry, whose sum the threads share.
pub fn entry(threads: &Threads, a: InputRow, b: InputRow) -> f64 {
    let of_block = |first, a_values: &mut [Complex]| {
        with_zeros::<BLOCK, _>(a_values.len(), |b_values| {
            a.read(first, a_values);
            b.read(first, b_values);
            inner_product(a_values, b_values)
        })
    };
    reduce_blocks(threads, a.width(), of_block, |lower, upper| lower + upper).abs_squared()
}

pub fn tile(a: Side, b: Side, entries: &mut Entries) {
    if a.input.is_complex() { tile_of::<2>(a, b, entries) } else { tile_of::<1>(a, b, entries) }
}

/// A value has one part if it is real, and two if it is complex.
#[inline(never)]
fn tile_of<const PARTS: usize>(a: Side, b: Side, entries: &mut Entries) {
    let parts = |value: Complex| array::from_fn(|part| [value.re, value.im][part]);
    let (mut a_panel, mut b_panel) = ([[[0.0; EDGE]; PARTS]; DEPTH], [[[0.0; EDGE]; PARTS]; DEPTH]);
    let (mut sums, mut excesses) = ([[[0.0; EDGE]; EDGE]; PARTS], [[[0.0; EDGE]; EDGE]; PARTS]);
    for first in (0..a.input.width()).step_by(DEPTH) {
        let a_values = a.pack(first, &mut a_panel, parts);
        let b_values = b.pack(first, &mut b_panel, parts);
        for top in (0..a.len).step_by(PATCH_ROWS) {
            for left in (0..b.len).step_by(PATCH_COLUMNS) {
                let patch = sum_patch(a_values, top, b_values, left);
                for (part, patch) in patch.iter().enumerate() {
                    for (row, terms) in (top..).zip(patch) {
                        let sums = &mut sums[part][row][left..][..PATCH_COLUMNS];
                        let excesses = &mut excesses[part][row][left..][..PATCH_COLUMNS];
                        for ((sum, excess), &term) in sums.iter_mut().zip(excesses).zip(terms) {
                            add_compensated(sum, excess, term);
                        }
                    }
                }
            }
        }
    }
    for (row, entries) in entries[..a.len].iter_mut().enumerate() {
        for (column, entry) in entries[..b.len].iter_mut().enumerate() {
            *entry = sums.iter().map(|part| part[row][column].powi(2)).sum();
        }
    }
}

/// The parts of ⟨a|b⟩ over one panel, for the patch at (`top`, `left`).
#[inline(never)]
fn sum_patch<const PARTS: usize>(
    a: &[[[f64; EDGE]; PARTS]],
    top: usize,
    b: &[[[f64; EDGE]; PARTS]],
    left: usize,
) -> [[[f64; PATCH_COLUMNS]; PATCH_ROWS]; PARTS] {
    // One check here spares the loop its own.
    assert!(top <= EDGE - PATCH_ROWS && left <= EDGE - PATCH_COLUMNS);
    let mut sums = [[[0.0; PATCH_COLUMNS]; PATCH_ROWS]; PARTS];
    for (a, b) in a.iter().zip(b) {
        for (row, i) in (0..PATCH_ROWS).map(|row| (row, top + row)) {
            for (column, j) in (0..PATCH_COLUMNS).map(|column| (column, left + column)) {
                match (&mut sums[..], &a[..], &b[..]) {
                    ([re, im], [a_re, a_im], [b_re, b_im]) => {
                        re[row][column] += a_re[i] * b_re[j] + a_im[i] * b_im[j];
                        im[row][column] += a_re[i] * b_im[j] - a_im[i] * b_re[j];
                    }
                    (sums, a, b) => sums[0][row][column] += a[0][i] * b[0][j],
                }
            }
        }
    }
    sums
}
